"""One row of a table of shapes to a layer."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from bench.config import shapes, vocabulary
from bench.config.faults import Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import whole
from bench.config.shapes import ShapeFaults, Sizes, TypedShape, build_geometry
from bench.importers.inventory import Convolution
from bench.importers.table_columns import AXES
from bench.text import quote

T = TypeVar("T")

_ZERO_DECIMALS = re.compile(r"[.,](0{1,2}|0{4,})$")
_DEFAULTS = {"stride": "1", "pad": "0", "dilation": "1", "groups": "1", "count": "1"}


class Row:
    """Cells by key. An empty one has the key's default, if it has one."""

    def __init__(self, cells: Mapping[str, str], titles: Mapping[str, str], thousands: str) -> None:
        """`thousands` is the mark that the file's locale puts between groups of digits."""
        self._cells = {key: text.strip() for key, text in cells.items() if text.strip()}
        self._titles = titles
        self._thousands = thousands

    @property
    def name(self) -> str:
        """Empty if it has none."""
        return self._cells.get("name", "")

    @property
    def count(self) -> int:
        """How often the layer occurs."""
        return self._number("count")

    def convolution(self) -> Convolution:
        """Raises Invalid, naming the column."""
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
        """A whole number without a spreadsheet's formatting: `1,024`, `64.00`, `'64`."""
        text = unicodedata.normalize("NFKC", text).removeprefix("'")
        if re.fullmatch(r"[0-9.,]+[eE]\+?[0-9]+", text):
            raise Invalid(f"{quote(text)} may have been rounded. Format its column as Number.")
        digits = _ZERO_DECIMALS.sub("", text) if text[-2:-1] != "," or self._is_european else text
        if re.fullmatch(rf"[1-9][0-9]{{0,2}}([ '’{self._thousands}][0-9]{{3}})+", digits):
            return re.sub("[^0-9]", "", digits)
        return digits if re.fullmatch("[0-9]+", digits) else text

    @property
    def _is_european(self) -> bool:
        """Elsewhere `3,0` is a pair of sizes."""
        return self._thousands == "."
