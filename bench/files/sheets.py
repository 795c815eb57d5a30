"""Reads a CSV file as a program writes it or a spreadsheet saves it.

Its delimiter is unknown, and anything may come above its header. So a caller chooses among the
`possible_headers`, by the titles that it knows, and then reads the `rows_under` that one.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

COMMENT_MARKS = ("#", "//")

_DELIMITERS = ",;\t|"
_WORD = re.compile(rf'[^\s"{_DELIMITERS}]+')
_LEAST_NUMBERS = 3  # A remark may hold a date and a time, and a row holds more.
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
    """Yields the line number and the cells of each row, but for empty rows and repeated headers.

    A row that has ended up inside one cell raises BadRow, since it would pass for a remark.
    """
    lines = islice(_lines(text), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    # A trace has millions of rows, and the first cell alone shows that most are worth keeping.
    suspect = ("", header.titles[0])
    width, lines_read = len(header.titles), 0
    try:
        for cells in reader:
            first_line = header.line + lines_read + 1
            has_line_break, lines_read = reader.line_num > lines_read + 1, reader.line_num
            if has_line_break and _swallows_a_row(cells, header):
                raise BadRow(first_line, "has a quote that is not closed before the next row")
            if (len(cells) < width or not any(cells[1:3])) and _is_one_cell_row(cells, header):
                raise BadRow(
                    first_line,
                    f"is not split into cells at {header.delimiter!r}, as the header is: it has "
                    "another separator, or quotes around all of it",
                )
            if not cells or cells[0].strip() in suspect:
                stripped = [cell.strip() for cell in cells]
                if not any(stripped) or stripped == header.titles:
                    continue
            yield header.line + reader.line_num, cells
    except csv.Error as error:
        raise BadRow(header.line + reader.line_num, f"is not CSV ({error})") from None


def _is_one_cell_row(cells: list[str], header: Header) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) != 1 or filled[0].startswith(COMMENT_MARKS):
        return False
    words = _WORD.findall(filled[0])
    numbers = sum(word[0].isdigit() for word in words)
    if numbers >= _LEAST_NUMBERS and (words[0][0].isdigit() or 2 * numbers > len(words)):
        return True
    return any(_has_a_rows_cells(filled[0], delimiter, header) for delimiter in _DELIMITERS)


def _swallows_a_row(cells: list[str], header: Header) -> bool:
    inner = (line for cell in cells for line in cell.split("\n")[1:])
    return any(_has_a_rows_cells(line, header.delimiter, header) for line in inner)


def _has_a_rows_cells(text: str, delimiter: str, header: Header) -> bool:
    """Tells whether a text splits into about as many cells as a row, with a number among them."""
    pieces = [piece.strip(' "') for piece in text.split(delimiter)]
    titled = sum(map(bool, header.titles))
    return len(pieces) >= max(2, titled - 1) and any(piece.isdigit() for piece in pieces)


def _lines(text: str) -> Iterator[str]:
    """Yields the lines one by one. `io.StringIO` would hold a copy at four bytes a character."""
    return (found[0] for found in _LINE.finditer(text))
