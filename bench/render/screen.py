"""Fits a document to one screen of a terminal.

A view lists the parts of its screen in order. A plain block, such as the answer, is always shown.
An `Elastic` part shows as many of its items as there is room for, and all of them share that room.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

from bench.render.document import (
    Band,
    Block,
    Bullets,
    Command,
    Document,
    Heading,
    NextStep,
    NextSteps,
    Paragraph,
    Role,
    Row,
    Table,
)
from bench.render.terminal import PAGE_WIDTH, line_count
from bench.text import counted, elide, printable

SCREEN_LINES = 50
_MOST_STEP_LINES = 6
_LONGEST_WORD = PAGE_WIDTH - 8  # It may follow a bullet's indent, and keep its unit after it.
_LONGEST_WORD_IN_TABLE = 44  # A table is split down to its first column and one other.


@dataclass(frozen=True)
class Elastic:
    """A part of a screen that can be shown with fewer of its items."""

    show: Callable[[int], Document]  # Returns the part with its first so many items, even none.
    count: int
    least: int = 1  # It has this many before any part has more than its own least.
    urgent: bool = False  # It gets its least before the parts above it do.
    spare: bool = False  # It grows only into the room that all other parts leave.


Part = Block | Elastic


def elastic_table(table: Table, noun: str, least: int = 3) -> Elastic:
    """Returns a table whose last rows can give way to one such as "8 more layers"."""
    ends = [index + 1 for index, row in enumerate(table.rows) if not isinstance(row, Band)]

    def show(count: int) -> Document:
        if count == len(ends):
            return [table]
        if count == 0:
            return []
        rest = Band(more(len(ends) - count, noun), Role.MUTED)
        return [replace(table, rows=[*table.rows[: ends[count - 1]], rest])]

    return Elastic(show, len(ends), least)


def elastic_list(bullets: Bullets, noun: str, least: int = 1) -> Elastic:
    """Returns a list whose last items can give way to one such as "8 more warnings"."""

    def show(count: int) -> Document:
        items = list(bullets.items[:count])
        if hidden := bullets.items[count:]:
            items.append(Paragraph(more(len(hidden), noun), hidden[0].role))
        return [replace(bullets, items=items)] if items else []

    return Elastic(show, len(bullets.items), least)


def optional(*blocks: Block) -> Elastic:
    """Returns a part that is shown whole if there is room to spare, and otherwise not at all."""
    return Elastic(lambda count: blocks if count else [], count=1, least=0)


def closing(steps: Sequence[NextStep]) -> Document:
    """Returns the next commands as a plain block, without any that would crowd out the answer."""
    short = [step for step in steps if line_count([NextSteps([step])]) <= _MOST_STEP_LINES]
    return [NextSteps(short)] if short else []


def more(count: int, noun: str) -> str:
    """Returns the words that stand for items left off the screen."""
    return f"{counted(count, f'more {noun}')} (see --full)"


def fit(parts: Sequence[Part], lines: int = SCREEN_LINES) -> Document:
    """Returns the parts as a document of at most so many lines of `PAGE_WIDTH` columns.

    Each elastic part first gets its least, urgent and earlier parts before the others. Then they
    take turns to add an item. A word too long for a line loses its middle, except in a command.
    Plain blocks are never left out, so the caller keeps them few and short.
    """
    elastics = [part if isinstance(part, Elastic) else _rigid(part) for part in parts]
    counts = [0] * len(elastics)
    shown = [_shortened(part.show(0)) for part in elastics]
    heights = list(map(_height, shown))

    def grow(index: int, count: int) -> bool:
        blocks = _shortened(elastics[index].show(count))
        height = _height(blocks)
        if sum(heights) - heights[index] + height > lines + 1:
            return False
        counts[index], shown[index], heights[index] = count, blocks, height
        return True

    def add_item(index: int) -> bool:
        left = elastics[index].count - counts[index]
        if left > 0 and grow(index, counts[index] + 1):
            return True
        # The last item takes the place of the line that counts the rest, so two may fit for one.
        return left == 2 and grow(index, counts[index] + 2)

    for index, part in sorted(enumerate(elastics), key=lambda pair: not pair[1].urgent):
        while counts[index] < part.least and add_item(index):
            pass
    for spare in (False, True):
        growing = [index for index, part in enumerate(elastics) if part.spare is spare]
        while growing:
            growing = [index for index in growing if add_item(index)]
    return [block for blocks in shown for block in blocks]


def whole(parts: Sequence[Part]) -> Document:
    """Returns the parts with every item, as `--full` and files show them."""
    return [
        block
        for part in parts
        for block in (part.show(part.count) if isinstance(part, Elastic) else [part])
    ]


def _rigid(block: Block) -> Elastic:
    return Elastic(lambda _: [block], count=0)


def _height(blocks: Document) -> int:
    """Returns the lines that some blocks take, with the empty line that follows each."""
    return line_count(blocks) + 1 if blocks else 0


def _shortened(blocks: Document) -> Document:
    return list(map(_short_block, blocks))


def _short_block(block: Block) -> Block:
    match block:
        case Command() | NextSteps():
            return block
        case Heading(text) | Paragraph(text):
            return replace(block, text=_short_words(text))
        case Bullets(items):
            return replace(block, items=[replace(i, text=_short_words(i.text)) for i in items])
        case Table(title, columns, caption=caption):
            width = _LONGEST_WORD_IN_TABLE
            return Table(
                _short_words(title),
                [replace(each, title=_short_words(each.title, width)) for each in columns],
                list(map(_short_row, block.text_rows())),
                _short_words(caption),
            )


def _short_row(row: Row) -> Row:
    if isinstance(row, Band):
        return replace(row, text=_short_words(row.text))
    assert isinstance(row, Sequence)
    width = _LONGEST_WORD_IN_TABLE
    return [cell._replace(text=_short_words(cell.text, width), span=1) for cell in row]


def _short_words(text: str, width: int = _LONGEST_WORD) -> str:
    def shorten(match: re.Match[str]) -> str:
        word = match[0]
        if cell_len(word) <= width:
            return word
        return elide(word, width if word.isascii() else width // 2)  # Some take two columns.

    return re.sub("[^ ]+", shorten, printable(text))
