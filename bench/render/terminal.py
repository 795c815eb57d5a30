"""Shows a document in a terminal, or as plain text down a pipe."""

from collections.abc import Callable, Iterator, Sequence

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
    Paragraph,
    Role,
    Row,
    Table,
)
from bench.render.layout import Line, table_lines, wrap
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

_Clean = Callable[[str], str]


def print_document(document: Document, console: Console | None = None) -> None:
    """Prints to stdout, unless given another console."""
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


def _block_lines(block: Block, width: int, clean: _Clean) -> Iterator[Line]:
    def prose(text: str, role: Role, hang: str = "") -> list[Line]:
        return [[Cell(line, role)] for line in wrap(clean(text), min(width, PAGE_WIDTH), hang)]

    match block:
        case Heading(text, level):
            yield from prose(text, Role.STRONG)
            if level <= 2:
                yield [Cell("=" * min(width, PAGE_WIDTH), Role.MUTED)]
        case Command(text, role):
            yield [Cell(f"  {clean(text)}", role)]
        case Paragraph(text, role):
            yield from prose(text, role)
        case Bullets(items):
            for item in items:
                yield from prose(f"- {item.text}", item.role, hang="  ")
        case Table(title, columns, caption=caption):
            yield from prose(title, Role.PLAIN)
            columns = [Column(clean(column.title), column.figures) for column in columns]
            rows = [_clean_row(row, clean) for row in block.text_rows()]
            yield from table_lines(Table(title, columns, rows), width, rule=clean("─"))
            if caption:
                yield from prose(caption, Role.MUTED)


def _clean_row(row: Sequence[Cell] | Band, clean: _Clean) -> Row:
    if isinstance(row, Band):
        return Band(clean(row.text))
    return [Cell(clean(cell.text), cell.role) for cell in row]
