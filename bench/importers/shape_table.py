"""A CSV of shapes, as a program writes it or a spreadsheet saves it, to its layers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bench.config.faults import Faults, Invalid
from bench.importers.inventory import Inventory
from bench.importers.table_columns import NEEDED, column_keys, missing_columns
from bench.importers.table_rows import Row
from bench.text import quote

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_LEAST_KNOWN_COLUMNS = 3
_REMARK = re.compile(r"#|(grand |sub)?(total|sum)\b", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/?[AV]\b|#+$)")


@dataclass(frozen=True)
class Header:
    """The row that names the columns."""

    line: int
    delimiter: str
    titles: Sequence[str]
    keys: Sequence[str | None]

    @property
    def known(self) -> dict[str, str]:
        """Titles by key."""
        return {key: title for key, title in zip(self.keys, self.titles, strict=True) if key}


def find_header(text: str) -> Header | None:
    """Of the first rows, under any delimiter, the one that names the most columns."""
    candidates = []
    for delimiter in _DELIMITERS:
        try:
            for line, cells in islice(_rows(text, delimiter), _MOST_TITLE_ROWS):
                titles = [cell.strip() for cell in cells]
                candidates.append(Header(line, delimiter, titles, column_keys(titles)))
        except Invalid:
            continue
    best = max(candidates, key=lambda header: len(header.known), default=None)
    return best if best and len(best.known) >= _LEAST_KNOWN_COLUMNS else None


def read_table(text: str, source: str) -> Inventory:
    """One InputError lists every faulty row."""
    faults = Faults(source)
    header = find_header(text)
    if header is None:
        raise Invalid(f"it has no header row. {NEEDED}")
    _check_columns(header, faults)
    inventory = Inventory("a CSV of shapes")
    pairs = zip(header.titles, header.keys, strict=True)
    if ignored := [quote(title) for title, key in pairs if title and not key]:
        inventory.note(f"Columns that were ignored: {', '.join(ignored)}.")
    for line, cells in _rows(text, header.delimiter):
        if line <= header.line or [cell.strip() for cell in cells] == header.titles:
            continue
        try:
            _add_row(inventory, header, line, cells)
        except Invalid as fault:
            faults.add(line, str(fault))
    faults.raise_any()
    return inventory


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise Invalid(f"line {reader.line_num} is not CSV: {error}. Check its quotes.") from None


def _check_columns(header: Header, faults: Faults) -> None:
    if missing := missing_columns(header.keys):
        faults.add(header.line, f"no column gives {' or '.join(missing)}. {NEEDED}")
    first: dict[str, int] = {}
    for index, key in enumerate(header.keys):
        if key and first.setdefault(key, index) != index:
            both = f"{quote(header.titles[first[key]])} and {quote(header.titles[index])}"
            faults.add(header.line, f"the columns {both} mean the same. Rename or remove one.")
    faults.raise_any()


def _add_row(inventory: Inventory, header: Header, line: int, cells: Sequence[str]) -> None:
    by_key = {key: cell for key, cell in zip(header.keys, cells, strict=False) if key}
    if _is_remark(by_key, cells):
        words = next(cell.strip() for cell in cells if cell.strip())
        inventory.leave_out(f"line {line}, {quote(words)}", "it is a remark or a total")
        return
    if any(cell.strip() for cell in cells[len(header.keys) :]):
        raise Invalid(
            f"it has more cells than the header's {len(header.keys)}. "
            f"Put quotes around any value that holds {quote(header.delimiter)}."
        )
    row = Row(by_key, header.known, thousands="." if header.delimiter == ";" else ",")
    convolution = row.convolution()
    # A missing cell would otherwise pass for a default, or shift the others.
    if lacking := [key for key in header.keys[len(cells) :] if key]:
        raise Invalid(
            f"it ends before the column {quote(header.known[lacking[0]])}. "
            "Give it a cell for each column, even an empty one."
        )
    inventory.add(convolution, row.name, row.count)


def _is_remark(by_key: dict[str, str], cells: Sequence[str]) -> bool:
    first, *others = (cell.strip() for cell in cells if cell.strip())
    if by_key.get("name", "").strip() == first and any(
        cell.strip() for key, cell in by_key.items() if key.startswith("kernel")
    ):
        return False
    if _SPREADSHEET_ERROR.match(first):
        return False
    return bool(_REMARK.match(first)) or not (others or first.isdigit())
