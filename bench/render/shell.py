"""Breaks a long shell command into lines that still run when they are pasted together."""

import re
import shlex
from collections.abc import Iterator

from rich.cells import cell_len

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\\.|\S)+""")
_GOES_ON = " \\"


def command_lines(command: str, width: int, start: str) -> list[str]:
    """Returns a command, after `start`, on lines of at most `width` columns.

    Every line but the last ends in a backslash.
    """
    if cell_len(start + command) <= width:
        return [start + command]
    indent = " " * (cell_len(start) + 2)
    room = width - len(indent) - len(_GOES_ON)
    lines: list[str] = []
    for word in _WORD.findall(command):
        first, *rest = [word] if cell_len(word) <= room else _pieces(word, room)
        if not lines:
            lines.append(start + first)
        elif cell_len(f"{lines[-1]} {first}{_GOES_ON}") <= width:
            lines[-1] += f" {first}"
        else:
            lines[-1] += _GOES_ON
            lines.append(indent + first)
        for piece in rest:  # A space or an indent would end the word.
            lines[-1] += "\\"
            lines.append(piece)
    return lines


def _pieces(word: str, width: int) -> Iterator[str]:
    """Yields a word in pieces that are each quoted, since a line cannot go on inside quotes."""
    piece = ""
    for char in "".join(shlex.split(word)):
        if piece and cell_len(shlex.quote(piece + char)) > width:
            yield shlex.quote(piece)
            piece = ""
        piece += char
    yield shlex.quote(piece)
