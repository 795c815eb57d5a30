"""Small files in the forms that people bring. Each was written for these tests."""

from pathlib import Path

CASES = Path(__file__).parent
