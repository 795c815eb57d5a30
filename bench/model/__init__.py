"""The domain's types, which every other folder may import: cases, stored schemas and timelines."""
