"""What a command has to say, apart from how it is shown. All text is literal, never markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Role(Enum):
    """Why text stands out. Colour is only ever a second signal: the words say it too."""

    PLAIN = "plain"
    MUTED = "muted"
    STRONG = "strong"
    BEST = "best"
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"


@dataclass(frozen=True)
class Heading:
    """Level 1 is the document's title."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """Prose, wrapped by whatever shows it."""

    text: str
    role: Role = Role.PLAIN


@dataclass(frozen=True)
class Command(Paragraph):
    """A line to paste into a shell, which is therefore never wrapped."""


@dataclass(frozen=True)
class Bullets:
    """A list of short paragraphs."""

    items: Sequence[Paragraph]


class Cell(NamedTuple):
    """One value of a table."""

    text: str
    role: Role = Role.PLAIN


@dataclass(frozen=True)
class Column:
    """Figures align right and stay on one line; other text aligns left and may wrap at spaces."""

    title: str
    figures: bool = True


@dataclass(frozen=True)
class Band:
    """A line across a table that names the rows below it."""

    text: str


Row = Sequence[Cell] | Band


@dataclass(frozen=True)
class Table:
    """The first column names each row, and is repeated if the table has to be split."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    caption: str = ""


Block = Heading | Paragraph | Bullets | Table
Document = Sequence[Block]
