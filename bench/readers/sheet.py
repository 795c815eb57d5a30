"""A profiler's CSV as columns of text, also after a spreadsheet has saved it."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bench.errors import InputError

_DELIMITERS = ",;\t|"
_HEADER_LINES = 2000  # the profiled program's own output may come first
_UNIT = re.compile(r"(.*?) *(?:\((\w+)\)|:(ts|dur|mem)_(\w+))")
_LINE = re.compile(r".*\n|.+")
# A comment begins with #, but so do #VALUE! and ####, which stand in for a number.
_NOT_A_ROW = re.compile(r"=+\d*=+|#(?![A-Z#]+\S*$)|Processing |Generating |NOTICE|SKIPPED")


@dataclass(frozen=True)
class Header:
    """Titles are in lower case, with neither spaces nor units."""

    titles: list[str]
    units: list[str]
    delimiter: str
    line: int  # counted from 0


@dataclass(frozen=True)
class Sheet:
    """The wanted columns that the file has."""

    path: Path
    delimiter: str
    cells: dict[str, list[str]]
    units: dict[str, str]
    lines: list[int]  # of each row, counted from 1


def find_header(text: str, is_header: Callable[[Collection[str]], bool]) -> Header | None:
    """The first line whose titles fit, whatever separates them."""
    for number, line in enumerate(islice(_lines(text), _HEADER_LINES)):
        for delimiter in _DELIMITERS:
            if delimiter not in line or len(line) > 10_000 or "\0" in line:
                continue
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            titles, units = map(list, zip(*map(_title, cells), strict=True))
            if is_header(titles):
                return Header(titles, units, delimiter, number)
    return None


def read_sheet(text: str, path: Path, header: Header, wanted: Collection[str]) -> Sheet:
    """Skips empty rows, repeated headers and the tools' own chatter."""
    positions = {title: header.titles.index(title) for title in wanted if title in header.titles}
    sheet = Sheet(
        path,
        header.delimiter,
        {title: [] for title in positions},
        {title: header.units[position] for title, position in positions.items()},
        [],
    )
    targets = [(sheet.cells[title].append, position) for title, position in positions.items()]
    needed = max(positions.values()) + 1
    whole = max(index for index, title in enumerate(header.titles) if title) + 1
    lines = _lines(text)
    *_, header_line = islice(lines, header.line + 1)
    (titles,) = csv.reader([header_line], delimiter=header.delimiter, skipinitialspace=True)
    rows = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    shared: dict[str, str] = {}  # one object for each long name, however often it occurs
    row: list[str] = []
    try:
        for row in rows:
            number = header.line + 1 + rows.line_num
            if len(row) < needed or not row[0][:1].isdigit():
                if _is_filler(row, titles):
                    continue
                if len(row) < needed:
                    raise _damaged(path, number, f"has {len(row)} of {whole} cells")
            if len(row) > len(titles) and any(row[len(titles) :]):
                raise _damaged(path, number, f"has {len(row)} cells under {whole} titles")
            for append, position in targets:
                cell = row[position]
                append(shared.setdefault(cell, cell) if len(cell) > 20 else cell)
            sheet.lines.append(number)
    except csv.Error as error:
        raise _damaged(path, header.line + 1 + rows.line_num, f"is not CSV ({error})") from None
    if text[text.rfind("\n") + 1 :].count('"') % 2:
        raise _damaged(path, header.line + 1 + rows.line_num, "ends inside a quoted cell")
    if not sheet.lines:
        raise InputError(
            f"{path} has a header and no rows: it is truncated, or no GPU work was recorded. The "
            "profiler's SQLite file would say which."
        )
    return sheet


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in _LINE.finditer(text))


def _title(cell: str) -> tuple[str, str]:
    found = _UNIT.fullmatch(cell.strip())
    title, unit = (found[1], found[2] or found[4]) if found else (cell, "")
    return re.sub(r"[\s_]", "", title).lower(), unit


def _is_filler(row: list[str], titles: list[str]) -> bool:
    filled = [cell for cell in row if cell.strip()]
    if not filled or row == titles or _NOT_A_ROW.match(filled[0]):
        return True
    return len(filled) == 1 and not re.fullmatch(r"[\d.,\s]+", filled[0])  # a note


def _damaged(path: Path, line: int, fault: str) -> InputError:
    return InputError(
        f"{path} is truncated or damaged: line {line:,} {fault}. Export it again, or give the "
        "profiler's SQLite file."
    )
