"""A figure that a page shows large."""

from typing import NamedTuple


class Tile(NamedTuple):
    """With what it is above it, and remarks below."""

    label: str
    figure: str
    remarks: list[str]
