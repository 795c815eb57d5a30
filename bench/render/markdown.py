"""Writes a document as GitHub-flavoured Markdown."""

import re

from bench.render.document import (
    Band,
    Block,
    Bullets,
    Command,
    Document,
    Heading,
    NextSteps,
    Paragraph,
    Role,
    Table,
)
from bench.text import printable

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~#$@]
    | (?<![^\W_])_ | _(?![^\W_])    # inside a word an underscore is already text
    | :(?=//) | (?<=www)\.          # bare addresses become links
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^(\d*)([-+=.)])")
_BOLD = (Role.STRONG, Role.BEST, Role.BAD)


def render_markdown(document: Document) -> str:
    """Returns the text of the whole Markdown file."""
    return "\n\n".join(map(_block, document)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case Command(text):
            return f"    {printable(text)}"
        case Paragraph(text, role):
            return _paragraph(text, role)
        case Bullets(items):
            return "\n".join(f"- {_paragraph(item.text, item.role)}" for item in items)
        case NextSteps(steps):
            return "\n\n".join(
                f"{_paragraph(label)}:\n\n{_block(Command(command))}" for label, command in steps
            )
        case Table():
            parts = (_paragraph(block.title), _table(block), _paragraph(block.caption))
            return "\n\n".join(filter(None, parts))


def _table(table: Table) -> str:
    lines = [
        [_inline(column.title) for column in table.columns],
        ["---:" if column.figures else ":---" for column in table.columns],
    ]
    for row in table.text_rows():
        if isinstance(row, Band):
            lines.append([_inline(row.text, row.role), *[""] * (len(table.columns) - 1)])
        else:
            lines.append([_inline(cell.text, cell.role) for cell in row])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _paragraph(text: str, role: Role = Role.PLAIN) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _inline(text, role))


def _inline(text: str, role: Role = Role.PLAIN) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    return f"**{escaped}**" if escaped and role in _BOLD else escaped
