"""Shows a document in a terminal, or as plain text down a pipe.

Text and tables are fitted to the width without ever cutting a word or a figure. Rich's own tables
would shorten cells to fit, and cannot move columns to a second part.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from bench.render.document import (
    Band,
    Block,
    Bullets,
    Cell,
    Column,
    Command,
    Document,
    Heading,
    Lines,
    NextSteps,
    Paragraph,
    Role,
    Row,
    Table,
)
from bench.render.shell import command_lines
from bench.text import encodable, printable

PAGE_WIDTH = 100  # of prose anywhere, and of tables where there is no terminal to ask

_STYLES = {
    Role.PLAIN: None,
    Role.MUTED: Style(dim=True),
    Role.STRONG: Style(bold=True),
    Role.BEST: Style(color="green", bold=True),
    Role.GOOD: Style(color="green"),
    Role.WARNING: Style(color="yellow"),
    Role.BAD: Style(color="red"),
}

_GUTTER = 2
_HANG = "  "  # before the later lines of a wrapped cell

# A number stays with its unit, and an arrow with what it points at.
_BREAK = re.compile(r"(?<!→)(?<!->) +(?=\S)(?!(?:[nµum]?s|min|h|[KMG]iB|B|MHz)\b|\[\d+\])")

_Line = list[Cell]
_Clean = Callable[[str], str]


def print_document(document: Document, console: Console | None = None) -> None:
    """Prints a document to stdout, unless it is given another console."""
    if console is None:
        console = Console()
        if not console.is_terminal:
            console.width = PAGE_WIDTH
    encoding, width = console.encoding, console.width

    def clean(text: str) -> str:
        return encodable(printable(text), encoding)

    for number, block in enumerate(document):
        segments = [Segment.line()] if number else []
        for line in _block_lines(block, width, clean):
            segments += (Segment(cell.text, _STYLES[cell.role]) for cell in line)
            segments.append(Segment.line())
        console.print(Segments(segments), crop=False)


def line_count(document: Document) -> int:
    """Returns the number of lines that a document takes at `PAGE_WIDTH` columns."""
    lines = sum(1 for block in document for _ in _block_lines(block, PAGE_WIDTH, printable))
    return lines + max(0, len(document) - 1)


def _block_lines(block: Block, width: int, clean: _Clean) -> Iterator[_Line]:
    def prose(text: str, role: Role, hang: str = "") -> list[_Line]:
        return [[Cell(line, role)] for line in _wrap(clean(text), min(width, PAGE_WIDTH), hang)]

    match block:
        case Heading(text, level):
            yield from prose(text, Role.STRONG)
            if level <= 2:
                yield [Cell("=" * min(width, PAGE_WIDTH), Role.MUTED)]
        case Command(text, role):
            yield [Cell(f"  {clean(text)}", role)]
        case Paragraph(text, role):
            yield from prose(text, role)
        case NextSteps(steps):
            label_width = max((len(step.label) for step in steps), default=0) + _GUTTER
            for label, command in steps:
                first, *rest = command_lines(clean(command), PAGE_WIDTH, " " * label_width)
                yield [Cell(clean(label), Role.STRONG), Cell(first[len(label) :])]
                yield from ([Cell(line)] for line in rest)
        case Lines(items):
            for item in items:
                yield from prose(item.text, item.role, hang="  ")
        case Bullets(items):
            for item in items:
                yield from prose(f"- {item.text}", item.role, hang="  ")
        case Table(title, columns, caption=caption):
            if title:
                yield from prose(title, Role.PLAIN)
            columns = [Column(clean(column.title), column.figures) for column in columns]
            rows = [_clean_row(row, clean) for row in block.text_rows()]
            yield from _table_lines(Table(title, columns, rows), width, rule=clean("─"))
            if caption:
                yield from prose(caption, Role.MUTED)


def _clean_row(row: Sequence[Cell] | Band, clean: _Clean) -> Row:
    if isinstance(row, Band):
        return Band(clean(row.text), row.role)
    return [Cell(clean(cell.text), cell.role) for cell in row]


def _wrap(text: str, width: int, hang: str = "") -> list[str]:
    """Breaks text into lines of at most `width` cells. Only a longer word runs over."""
    if cell_len(text) <= width:
        return [text]
    first, *words = _BREAK.split(text)
    lines = [first]
    for word in words:
        if cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(hang + word)
    return lines


def _table_lines(table: Table, width: int, rule: str) -> Iterator[_Line]:
    """Yields a table's header and rows.

    To make it fit, text is wrapped first, then the gutters narrow, and then the table is split.
    """
    rows = [row for row in table.text_rows() if not isinstance(row, Band)]
    texts = [[row[index].text for row in rows] for index in range(len(table.columns))]
    sizes = [_size(column, cells) for column, cells in zip(table.columns, texts, strict=True)]
    if not table.columns[-1].figures:
        # Nothing stands to its right, so a long path may run over rather than widen every row.
        sizes[-1] = (min(sizes[-1][0], width // 2), sizes[-1][1])
    least = [size for size, _ in sizes]
    gutter = 1 if _span(least, 1) <= width < _span(least, _GUTTER) else _GUTTER
    for number, part in enumerate(_parts(least, width, gutter)):
        if number:
            yield []
        widths = _widths([sizes[index] for index in part], width, gutter)
        grid = _Grid([table.columns[index] for index in part], widths, gutter)
        if any(column.title for column in table.columns):
            yield from grid.header()
        yield [Cell(rule * _span(widths, gutter), Role.MUTED)]
        for row in table.text_rows():
            if isinstance(row, Band):
                yield from ([Cell(line, row.role)] for line in _wrap(row.text, width))
            else:
                yield from grid.row([row[index] for index in part])


@dataclass(frozen=True)
class _Grid:
    """A set of columns whose widths are settled."""

    columns: Sequence[Column]
    widths: Sequence[int]
    gutter: int

    def header(self) -> Iterator[_Line]:
        pairs = zip(self.columns, self.widths, strict=True)
        titles = [_wrap(column.title, width) for column, width in pairs]
        for from_bottom in range(max(map(len, titles)), 0, -1):
            texts = [lines[-from_bottom] if from_bottom <= len(lines) else "" for lines in titles]
            yield self._aligned([Cell(text, Role.STRONG) for text in texts])

    def row(self, cells: _Line) -> Iterator[_Line]:
        pairs = zip(cells, self.widths, strict=True)
        wrapped = [(_wrap(cell.text, width, _HANG), cell.role) for cell, width in pairs]
        for depth in range(max(len(lines) for lines, _ in wrapped)):
            yield self._aligned(
                [Cell(lines[depth] if depth < len(lines) else "", role) for lines, role in wrapped]
            )

    def _aligned(self, cells: _Line) -> _Line:
        line = []
        owed = 0  # spaces are written only before text, so that no line ends in them
        for cell, column, width in zip(cells, self.columns, self.widths, strict=True):
            text = cell.text.rstrip()
            start = width - cell_len(cell.text) if column.figures else 0
            if text:
                line.append(Cell(" " * (owed + start) + text, cell.role))
                owed = width - start - cell_len(text) + self.gutter
            else:
                owed += width + self.gutter
        return line


def _size(column: Column, texts: Sequence[str]) -> tuple[int, int]:
    """Returns the least width that a column can do with, and the width that it would like."""
    title = max(map(cell_len, _wrap(column.title, 0)))
    whole = max(map(cell_len, texts), default=0)
    if column.figures:
        return max(title, whole), max(title, whole)
    pieces = (line for text in set(texts) for line in _wrap(text, 0, _HANG))
    least = min(whole, max(map(cell_len, pieces), default=0))
    return max(title, least), max(cell_len(column.title), whole)


def _span(widths: Sequence[int], gutter: int) -> int:
    return sum(widths) + gutter * (len(widths) - 1)


def _parts(least: Sequence[int], width: int, gutter: int) -> list[list[int]]:
    parts = [[0]]
    for index in range(1, len(least)):
        if len(parts[-1]) > 1 and _span([least[i] for i in (*parts[-1], index)], gutter) > width:
            parts.append([0])
        parts[-1].append(index)
    return parts


def _widths(sizes: Sequence[tuple[int, int]], width: int, gutter: int) -> list[int]:
    """Shares out the spare room, first to the columns that need little of it not to wrap."""
    widths = [least for least, _ in sizes]
    for index in sorted(range(len(sizes)), key=lambda i: sizes[i][1] - sizes[i][0]):
        spare = max(0, width - _span(widths, gutter))
        widths[index] = min(sizes[index][1], widths[index] + spare)
    return widths
