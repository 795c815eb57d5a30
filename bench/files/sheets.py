"""Reads a CSV file as a program writes it or a spreadsheet saves it.

Its delimiter is unknown, and anything may come above its header. So a caller chooses among the
`possible_headers`, by the titles that it knows, and then reads the `rows_under` that one.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

_DELIMITERS = ",;\t|"
_LINE = re.compile(r".*\n|.+")
_FILLED = re.compile(rf'[^\s"{_DELIMITERS}]')
_MOST_HEADER_CHARACTERS = 10_000
_MOST_HEADER_LINES = 100  # A spreadsheet's titles can hold line breaks.


@dataclass(frozen=True)
class Header:
    """A row that names the columns."""

    line: int  # on which it ends, counted from 1
    delimiter: str
    titles: list[str]


class BadRow(Exception):
    """A row that cannot be read. The message continues the words "The line"."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(fault)
        self.line = line


def possible_headers(text: str, most_lines: int) -> Iterator[Header]:
    """Yields each of the first lines that hold anything, split at each delimiter that it has.

    Every line is parsed afresh, so that a stray quote above the header does no harm.
    """
    numbered = enumerate(_LINE.finditer(text))
    filled = ((above, line) for above, line in numbered if _FILLED.search(line[0]))
    for above, line in islice(filled, most_lines):
        rest = text[line.start() : line.start() + _MOST_HEADER_CHARACTERS]
        for delimiter in _DELIMITERS:
            if delimiter not in line[0] and '"' not in line[0]:
                continue
            lines = islice(_lines(rest), _MOST_HEADER_LINES)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            yield Header(above + reader.line_num, delimiter, [cell.strip() for cell in cells])


def rows_under(header: Header, text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and the cells of each row, but for empty rows and repeated headers."""
    lines = islice(_lines(text), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    # A trace has millions of rows, and the first cell alone shows that most are worth keeping.
    suspect = ("", header.titles[0])
    try:
        for cells in reader:
            if not cells or cells[0].strip() in suspect:
                stripped = [cell.strip() for cell in cells]
                if not any(stripped) or stripped == header.titles:
                    continue
            yield header.line + reader.line_num, cells
    except csv.Error as error:
        raise BadRow(header.line + reader.line_num, f"is not CSV ({error})") from None


def _lines(text: str) -> Iterator[str]:
    """Yields the lines one by one. `io.StringIO` would hold a copy at four bytes a character."""
    return (found[0] for found in _LINE.finditer(text))
