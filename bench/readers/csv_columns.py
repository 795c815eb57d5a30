"""Reads a profiler's CSV as columns of text and of numbers, even after a spreadsheet saved it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.files.sheets import BadRow, Header, rows_under
from bench.files.trace_columns import plain_titles, title_and_unit
from bench.model.columns import NONE, Ints

# A comment begins with #, but so do #VALUE! and ####, which stand in for a number.
_NOT_A_ROW = re.compile(r"=+\d*=+|#(?![A-Z#]+\S*$)|Processing |Generating |NOTICE|SKIPPED")

TIME_UNITS = {
    unit: scale
    for scale, units in (
        (1, "ns nsec nanoseconds"),
        (10**3, "us usec \N{GREEK SMALL LETTER MU}s microseconds"),  # the micro sign folds to it
        (10**6, "ms msec milliseconds"),
        (10**9, "s sec seconds"),
    )
    for unit in units.split()
}
_BLANK = ("", "none", "-", "n/a", "na", "nan", "null")
_SPACING = re.compile(r"[\s'’]")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
_EITHER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or one and a bit
_LEAST_DIGITS = 12  # a spreadsheet's 1.27E+09 has lost the gaps


@dataclass(frozen=True)
class Sheet:
    """The text of those wanted columns that a file has, by plain title."""

    path: Path
    delimiter: str
    cells: dict[str, list[str]]
    units: dict[str, str]
    lines: list[int]  # of each row, counted from 1


def read_sheet(text: str, path: Path, header: Header, wanted: Collection[str]) -> Sheet:
    """Reads the wanted columns, skipping notes and the profiler's own chatter."""
    titles = plain_titles(header)
    positions = {title: titles.index(title) for title in wanted if title in titles}
    sheet = Sheet(
        path,
        header.delimiter,
        {title: [] for title in positions},
        {title: title_and_unit(header.titles[at])[1] for title, at in positions.items()},
        [],
    )
    try:
        _fill(sheet, positions, header, text)
    except BadRow as bad:
        raise InputError(
            f"{path} is truncated or damaged: line {bad.line:,} {bad}. Export it again, or give "
            "the profiler's SQLite file."
        ) from None
    if not sheet.lines:
        raise InputError(
            f"{path} has a header and no rows: it is truncated, or no GPU work was recorded. The "
            "profiler's SQLite file would say which."
        )
    return sheet


def _fill(sheet: Sheet, positions: Mapping[str, int], header: Header, text: str) -> None:
    targets = [(sheet.cells[title].append, position) for title, position in positions.items()]
    needed, width = max(positions.values()) + 1, len(header.titles)
    titled = max(index for index, title in enumerate(header.titles) if title) + 1
    shared: dict[str, str] = {}  # one object for each long name, however often it occurs
    for line, row in rows_under(header, text):
        if len(row) < needed or not row[0][:1].isdigit():
            if _is_remark(row):
                continue
            if len(row) < needed:
                raise BadRow(line, f"has {len(row)} of {titled} cells")
        if len(row) > width and any(row[width:]):
            raise BadRow(line, f"has {len(row)} cells under {titled} titles")
        for append, position in targets:
            cell = row[position]
            append(shared.setdefault(cell, cell) if len(cell) > 20 else cell)
        sheet.lines.append(line)
    if text[text.rfind("\n") + 1 :].count('"') % 2:
        raise BadRow(text.count("\n") + 1, "ends inside a quoted cell")


def _is_remark(row: list[str]) -> bool:
    first, *others = (cell for cell in row if cell.strip())
    is_note = not others and not re.fullmatch(r"[\d.,\s]+", first)
    return is_note or bool(_NOT_A_ROW.match(first))


class Quantities:
    """A reader of one sheet's numeric columns, in whichever way a locale spelt them."""

    def __init__(self, sheet: Sheet, time_titles: Sequence[str]) -> None:
        self._sheet = sheet
        self._mark = self._decimal_mark(time_titles)
        #: The coarsest step in which any time column read so far is written.
        self.resolution_ns = 1

    def times_ns(self, title: str) -> Ints:
        """Reads a column of times, whose unit is in the header."""
        scale = self._scale(title, TIME_UNITS)
        if scale > 1:
            cells = self._sheet.cells[title]
            decimals = max(
                (len(cell.strip().partition(self._mark)[2]) for cell in cells), default=9
            )
            self.resolution_ns = max(self.resolution_ns, scale // 10**decimals)
        return self._scaled(title, scale, required=True)

    def sizes_bytes(self, title: str, units: Mapping[str, int]) -> Ints:
        """Reads a column of sizes. A blank cell gives NONE."""
        if title not in self._sheet.cells:
            return self.ids(title, NONE)
        return self._scaled(title, self._scale(title, units), required=False)

    def ids(self, title: str, default: int) -> Ints:
        """Reads a column of ids. The default stands in for a blank cell or a missing column."""
        if title not in self._sheet.cells:
            return np.full(len(self._sheet.lines), default)
        numbers = self._scaled(title, 1, required=False)
        return np.where(numbers == NONE, default, numbers)

    def _scale(self, title: str, units: Mapping[str, int]) -> int:
        unit = self._sheet.units[title]
        if unit.casefold() not in units:
            fault = f"has the unknown unit {unit!r}" if unit else "has no unit"
            raise InputError(
                f"In {self._sheet.path}, the {title} column {fault}. Keep the header, and the row "
                "of units if there is one, as the profiler wrote them."
            )
        return units[unit.casefold()]

    def _scaled(self, title: str, scale: int, required: bool) -> Ints:
        cells = self._sheet.cells[title]
        try:
            if scale == 1:
                return np.array(list(map(int, cells)), np.int64)
        except (ValueError, OverflowError):
            pass
        values = [
            NONE
            if not required and cell.strip().lower() in _BLANK
            else self._one(title, row, scale, required)
            for row, cell in enumerate(cells)
        ]
        return np.array(values, np.int64)

    def _one(self, title: str, row: int, scale: int, exact: bool) -> int:
        text = self._sheet.cells[title][row]
        if self._mark == "," or not _PLAIN.fullmatch(text):
            grouping = "." if self._mark == "," else ","
            text = _SPACING.sub("", text).replace(grouping, "").replace(self._mark, ".")
        found = _PLAIN.fullmatch(text)
        if found is None or len(text) > 40:
            raise self._fault(title, row, "is not a number. Export the trace again")
        value = Decimal(text) * scale
        exponent = value.as_tuple().exponent
        rounded = isinstance(exponent, int) and exponent > 0 and len(found[1]) < _LEAST_DIGITS
        if exact and found[2] and rounded and value:
            advice = "Give the original file, or format the column as whole numbers and save again"
            raise self._fault(title, row, f"has been rounded by a spreadsheet. {advice}")
        if abs(value) >= 2**62:
            raise self._fault(title, row, "is too large. Export the trace again")
        return round(value)

    def _decimal_mark(self, titles: Sequence[str]) -> str:
        """Finds the decimal mark, from the first time that can be read in only one way."""
        unsure = None
        for title in titles:
            whole = TIME_UNITS.get(self._sheet.units[title].casefold()) == 1
            for row, cell in enumerate(self._sheet.cells[title]):
                if "." not in cell and "," not in cell:
                    continue
                last = max(".,", key=cell.rfind)
                either = _EITHER.fullmatch(cell.strip())
                if cell.count(last) > 1 or (either and whole):  # nanoseconds have no decimals
                    return "." if last == "," else ","
                if not either:
                    return last
                if last == "," or self._sheet.delimiter == ";":
                    unsure = unsure or (title, row)
        if unsure:
            advice = "Save the file without thousands separators, with a decimal point"
            raise self._fault(
                *unsure, f"could have a decimal mark or a thousands separator. {advice}"
            )
        return "."

    def _fault(self, title: str, row: int, fault: str) -> InputError:
        sheet = self._sheet
        cell = sheet.cells[title][row][:40]
        return InputError(f"{sheet.path}, line {sheet.lines[row]:,}: the {title} {cell!r} {fault}.")
