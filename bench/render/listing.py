"""A table that the reader can sort and filter, and whose rows can be picked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bench.render.document import Column, Role
from bench.render.numbers import MISSING, TimeScale


class Field(NamedTuple):
    """One value. A column of figures sorts by `order`, and those without one go last."""

    text: str
    order: float | None = None
    role: Role = Role.PLAIN
    span: int = 1  # the last field of a row may be a remark across the remaining columns


class Item(NamedTuple):
    """One row. With a key, its first field is a button that hands the key to the page's script."""

    fields: Sequence[Field]
    key: int | None = None


@dataclass(frozen=True)
class Listing:
    """`facets` are the titles of the columns that get a menu of their values to filter by."""

    id: str
    title: str
    columns: Sequence[Column]
    items: Sequence[Item]
    facets: Sequence[str] = ()


def time_field(time_ns: float | None, scale: TimeScale, role: Role = Role.PLAIN) -> Field:
    """In the column's unit."""
    if time_ns is None:
        return Field(MISSING, role=Role.MUTED)
    return Field(scale.format(time_ns), round(time_ns), role)


def text_columns(*titles: str) -> list[Column]:
    """Columns that hold no figures."""
    return [Column(title, figures=False) for title in titles]
