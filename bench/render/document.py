"""Holds what a command has to say, apart from how it is shown. Its text is never markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from bench.render.numbers import MISSING, TimeScale


class Role(Enum):
    """The reason why some text stands out. Colour is only a second signal: the words say it too."""

    PLAIN = "plain"
    MUTED = "muted"
    STRONG = "strong"
    BEST = "best"
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"


@dataclass(frozen=True)
class Heading:
    """The title of a section. Level 1 is the title of the whole document."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """A piece of prose, which is wrapped by whatever shows it."""

    text: str
    role: Role = Role.PLAIN


@dataclass(frozen=True)
class Command(Paragraph):
    """A line to paste into a shell, which is therefore never wrapped."""


@dataclass(frozen=True)
class Bullets:
    """A list of short paragraphs."""

    items: Sequence[Paragraph]


@dataclass(frozen=True)
class Lines(Bullets):
    """Short paragraphs that a terminal shows one under another, without bullets."""


class NextStep(NamedTuple):
    """Something to do next: a few words, and the command or the path to paste."""

    label: str
    command: str


@dataclass(frozen=True)
class NextSteps:
    """The commands that close a screen."""

    steps: Sequence[NextStep]


class Cell(NamedTuple):
    """One value of a table."""

    text: str
    role: Role = Role.PLAIN
    order: float | None = None  # A page sorts figures by this, and puts those without it last.
    span: int = 1  # The last cell of a row may be a remark across the remaining columns.


def time_cell(time_ns: float | None, scale: TimeScale) -> Cell:
    """Returns a time in its column's unit, or a dash where there is none."""
    if time_ns is None:
        return Cell(MISSING, Role.MUTED)
    return Cell(scale.format(time_ns), order=round(time_ns))


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Figures align right and stay on one line. Other text aligns left and may wrap at spaces.
    """

    title: str
    figures: bool = True


def text_columns(*titles: str) -> list[Column]:
    """Returns columns that hold no figures."""
    return [Column(title, figures=False) for title in titles]


@dataclass(frozen=True)
class Band:
    """A line across a table that names the rows below it, or counts those left out."""

    text: str
    role: Role = Role.STRONG


@dataclass(frozen=True)
class KeyedRow:
    """A row that can be picked on a page: its first cell hands the key to the page's script."""

    cells: Sequence[Cell]
    key: int | None  # Without a key the row leads nowhere.


Row = Sequence[Cell] | KeyedRow | Band


@dataclass(frozen=True)
class Table:
    """A table for a terminal, for Markdown or for a page.

    The first column names each row, and is repeated if a terminal has to split the table.
    On a page, a table with an `id` can be sorted, and scripts find it by that id.
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    caption: str = ""
    id: str = ""
    facets: Sequence[str] = ()  # A page offers a menu to filter by each column with such a title.

    def text_rows(self) -> Iterator[Sequence[Cell] | Band]:
        """Yields the rows as plain text can show them: without keys, and one cell to a column."""
        for row in self.rows:
            if isinstance(row, Band):
                yield row
            else:
                cells = row.cells if isinstance(row, KeyedRow) else row
                yield [*cells, *[Cell("")] * (cells[-1].span - 1)]


class Tile(NamedTuple):
    """A figure that a page shows large, with a label above it and remarks below."""

    label: str
    figure: str
    remarks: list[str]


Block = Heading | Paragraph | Bullets | Table | NextSteps
Document = Sequence[Block]
