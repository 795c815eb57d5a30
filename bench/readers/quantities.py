"""Columns of text as exact integers, in whichever way a locale or a spreadsheet spelt them."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from bench.errors import InputError
from bench.model.columns import NONE, Ints
from bench.readers.sheet import Sheet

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


class Quantities:
    """Reads the numeric columns of one sheet, which share a decimal mark."""

    def __init__(self, sheet: Sheet, time_titles: Sequence[str]) -> None:
        self._sheet = sheet
        self._mark = self._decimal_mark(time_titles)
        #: The coarsest step in which any time column read so far is written.
        self.resolution_ns = 1

    def times_ns(self, title: str) -> Ints:
        """In the unit of the column's header."""
        scale = self._scale(title, TIME_UNITS)
        if scale > 1:
            cells = self._sheet.cells[title]
            decimals = max(
                (len(cell.strip().partition(self._mark)[2]) for cell in cells), default=9
            )
            self.resolution_ns = max(self.resolution_ns, scale // 10**decimals)
        return self._scaled(title, scale, required=True)

    def sizes_bytes(self, title: str, units: Mapping[str, int]) -> Ints:
        """NONE where a cell is blank."""
        if title not in self._sheet.cells:
            return self.ids(title, NONE)
        return self._scaled(title, self._scale(title, units), required=False)

    def ids(self, title: str, default: int) -> Ints:
        """The default stands in for blank cells, and for the whole column."""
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
        """From the first time that can be read in only one way."""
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
