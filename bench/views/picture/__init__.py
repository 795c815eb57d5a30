"""Decides what timelines and series look like, whether a page or a terminal draws them."""
