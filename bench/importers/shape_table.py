"""Reads the layers in a CSV of shapes."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from bench.config import shapes, vocabulary
from bench.config.faults import Faults, Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import whole
from bench.config.shapes import ShapeFaults, Sizes, TypedShape, build_geometry
from bench.files.shape_columns import AXES, NEEDED, column_keys, find_shape_header, missing_columns
from bench.files.sheets import BadRow, Header, rows_under
from bench.importers.inventory import Convolution, Inventory
from bench.text import quote

_MOST_TITLE_ROWS = 50
_LEAST_KNOWN_COLUMNS = 3
_TOTAL = re.compile(r"(grand |sub)?(total|sum)\b:?", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/?[AV]\b|#+$)")
_ZERO_DECIMALS = re.compile(r"[.,](0{1,2}|0{4,})$")
_DEFAULTS = {"stride": "1", "pad": "0", "dilation": "1", "groups": "1", "count": "1"}

T = TypeVar("T")


def read_table(text: str, source: str) -> Inventory:
    """Returns the layers of a CSV of shapes. One InputError lists every faulty row."""
    faults = Faults(source)
    header = find_shape_header(text)
    if header is None:
        raise Invalid(f"it has no header row. {NEEDED}")
    keys = column_keys(header.titles)
    _check_columns(header, keys, faults)
    inventory = Inventory("a CSV of shapes")
    pairs = zip(header.titles, keys, strict=True)
    if ignored := [quote(title) for title, key in pairs if title and not key]:
        inventory.note(f"Columns that were ignored: {', '.join(ignored)}.")
    try:
        for line, cells in rows_under(header, text):
            try:
                _add_row(inventory, header, keys, line, cells)
            except Invalid as fault:
                faults.add(line, str(fault))
    except BadRow as bad:
        raise Invalid(f"line {bad.line} {bad}. Check its quotes.") from None
    faults.raise_any()
    return inventory


def _check_columns(header: Header, keys: Sequence[str | None], faults: Faults) -> None:
    if missing := missing_columns(keys):
        faults.add(header.line, f"no column gives {' or '.join(missing)}. {NEEDED}")
    first: dict[str, int] = {}
    for index, key in enumerate(keys):
        if key and first.setdefault(key, index) != index:
            both = f"{quote(header.titles[first[key]])} and {quote(header.titles[index])}"
            faults.add(header.line, f"the columns {both} mean the same. Rename or remove one.")
    faults.raise_any()


def _add_row(
    inventory: Inventory,
    header: Header,
    keys: Sequence[str | None],
    line: int,
    cells: Sequence[str],
) -> None:
    by_key = {key: cell for key, cell in zip(keys, cells, strict=False) if key}
    if _is_remark(by_key, cells):
        words = next(cell.strip() for cell in cells if cell.strip())
        inventory.leave_out(f"line {line}, {quote(words)}", "it is a remark or a total")
        return
    if any(cell.strip() for cell in cells[len(keys) :]):
        raise Invalid(
            f"it has more cells than the header's {len(keys)}. "
            f"Put quotes around any value that holds {quote(header.delimiter)}."
        )
    titles = {key: title for key, title in zip(keys, header.titles, strict=True) if key}
    row = _LayerRow(by_key, titles, thousands="." if header.delimiter == ";" else ",")
    convolution = row.convolution()
    # A missing cell would otherwise pass for a default, or shift the others.
    if lacking := [key for key in keys[len(cells) :] if key]:
        raise Invalid(
            f"it ends before the column {quote(titles[lacking[0]])}. "
            "Give it a cell for each column, even an empty one."
        )
    if _TOTAL.fullmatch(row.name):
        inventory.note(
            f"Line {line}, {quote(row.name)}, has a whole shape, so it is taken as a layer. "
            "If it is a total, remove it."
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
    return first.startswith("#") or bool(_TOTAL.match(first)) or not (others or first.isdigit())


class _LayerRow:
    """One row's cells, by key. An empty cell takes its key's default, if there is one."""

    def __init__(self, cells: Mapping[str, str], titles: Mapping[str, str], thousands: str) -> None:
        """Keeps the cells. `thousands` is the mark that the file puts between groups of digits."""
        self._cells = {key: text.strip() for key, text in cells.items() if text.strip()}
        self._titles = titles
        self._thousands = thousands

    @property
    def name(self) -> str:
        """Returns the layer's name, which may be empty."""
        return self._cells.get("name", "")

    @property
    def count(self) -> int:
        """Returns how often the layer occurs."""
        return self._number("count")

    def convolution(self) -> Convolution:
        """Returns the row's layer. Raises Invalid with the name of a faulty column."""
        shape = self._input()
        axes = AXES[5 - len(shape) :]
        typed = TypedShape(
            input=shape,
            kernel=self._per_axis("kernel", axes),
            filters=self._number("filters"),
            stride=self._per_axis("stride", axes),
            pad=self._shape("pad", shapes.padding)
            if "pad" in self._cells
            else self._per_axis("pad", axes),
            dilation=self._per_axis("dilation", axes),
            groups=self._shape("groups", shapes.group_count),
        )
        try:
            geometry = build_geometry(typed)
        except ShapeFaults as impossible:
            raise Invalid(impossible.faults[0][1]) from None
        return Convolution(
            geometry,
            self._read("precision", vocabulary.preset) if "precision" in self._cells else None,
            self._read("layout", vocabulary.layout) if "layout" in self._cells else None,
        )

    def _input(self) -> Sizes:
        if "input" in self._titles:
            shape = self._shape("input", shapes.input_sizes)
            return (self._number("batch"), *shape[1:]) if "batch" in self._cells else shape
        if "size" in self._titles:
            size = self._shape("size", shapes.sizes)
            size = size * 2 if len(size) == 1 else size  # one size is a square image
            if len(size) > len(AXES):
                raise Invalid("size: it has over three axes. Give the spatial sizes alone.")
        else:
            keys = [f"size_{axis}" for axis in AXES if f"size_{axis}" in self._titles]
            if "size_d" not in self._cells and len(keys) == len(AXES):
                del keys[0]  # a 2-D layer among 3-D ones
            size = tuple(map(self._number, keys))
        batch = self._number("batch") if "batch" in self._titles else 1
        return (batch, self._number("channels"), *size)

    def _per_axis(self, key: str, axes: tuple[str, ...]) -> Sizes:
        least = 0 if key == "pad" else 1
        own = [f"{key}_{axis}" for axis in AXES if f"{key}_{axis}" in self._titles]
        if key in self._cells or not own:
            return self._shape(key, partial(shapes.sizes, least=least))
        if len(own) == 1 and (len(axes) == 1 or key == "kernel"):
            return (self._number(own[0], least),)
        return tuple(self._number(f"{key}_{axis}", least) for axis in axes)

    def _number(self, key: str, least: int = 1) -> int:
        return self._read(key, lambda text: whole(self._plain(text), least))

    def _shape(self, key: str, read: Callable[[Scalar], T]) -> T:
        return self._read(key, lambda text: read(Scalar(0, self._plain(text))))

    def _read(self, key: str, read: Callable[[str], T]) -> T:
        text = self._cells.get(key) or _DEFAULTS.get(key.partition("_")[0])
        try:
            if text is None:
                raise Invalid("it is empty. Fill it in, or remove the row.")
            return read(text)
        except Invalid as fault:
            raise Invalid(f"column {quote(self._titles.get(key, key))}: {fault}") from None

    def _plain(self, text: str) -> str:
        """Strips a spreadsheet's formatting from a whole number: `1,024`, `64.00`, `'64`."""
        text = unicodedata.normalize("NFKC", text).removeprefix("'")
        if re.fullmatch(r"[0-9.,]+[eE]\+?[0-9]+", text):
            raise Invalid(f"{quote(text)} may have been rounded. Format its column as Number.")
        digits = _ZERO_DECIMALS.sub("", text) if text[-2:-1] != "," or self._is_european else text
        if re.fullmatch(rf"[1-9][0-9]{{0,2}}([ '’{self._thousands}][0-9]{{3}})+", digits):
            return re.sub("[^0-9]", "", digits)
        return digits if re.fullmatch("[0-9]+", digits) else text

    @property
    def _is_european(self) -> bool:
        """Tells whether the comma is the decimal mark. Elsewhere `3,0` is a pair of sizes."""
        return self._thousands == "."
