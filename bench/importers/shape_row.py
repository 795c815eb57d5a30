"""Reads one row of a CSV of shapes as a layer, and holds it against the output that it states."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bench.config import shapes, vocabulary
from bench.config.faults import Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import flag, whole
from bench.config.shapes import Derived, ShapeFaults, Sizes, TypedShape, build_geometry
from bench.files.shape_columns import AXES, plain_title
from bench.importers.inventory import Convolution
from bench.importers.tensors import Window, geometry_of, transposed_geometry
from bench.model.axes import Layout, packed_layouts
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import PRESETS, Precision
from bench.text import quote
from bench.units import format_shape

_ZERO_DECIMALS = re.compile(r"[.,](0{1,2}|0{4,})$")
_DEFAULTS = {"stride": "1", "pad": "0", "groups": "1", "count": "1", "outputpad": "0"}
_ANOTHER_KIND = re.compile(
    r"pool|relu|norm|softmax|dropout|concat|upsampl|flatten|linear|dense|gemm|matmul|^(fc|bn|add)$"
)
_TRANSPOSED = re.compile("deconv|transpos")
_DEPTHWISE = re.compile(r"depthwise|^dw(conv)?$")
# The first pattern that fits a row's direction or type decides.
_DIRECTIONS = {
    r"^bwdwb?$|wgrad|wrw|(bwd|backward)(filter|weight)": (Direction.BACKWARD_FILTER,),
    r"^bwdd$|dgrad|(bwd|backward)(data|input)": (Direction.BACKWARD_DATA,),
    r"bwd|backward": (Direction.BACKWARD_DATA, Direction.BACKWARD_FILTER),
    r"fwd|forward|fprop": (Direction.FORWARD,),
}
_SWAPPED = {Direction.FORWARD: Direction.BACKWARD_DATA, Direction.BACKWARD_DATA: Direction.FORWARD}
_TOOLS_TYPES = {"f32": "fp32", "f16": "fp16", "s8": "int8", "u8": "int8"}

T = TypeVar("T")


@dataclass(frozen=True)
class TableStyle:
    """What the header and the whole table say about how to read each row."""

    titles: Mapping[str, str]  # by key
    thousands: str  # the mark between groups of digits
    is_onednn: bool
    is_scale_sim: bool
    least_dilations: tuple[int, ...]  # the number that may stand for none: oneDNN's is 0


class LayerRow:
    """One row's cells, by key. An empty cell takes its key's default, if there is one."""

    def __init__(self, cells: Mapping[str, str], style: TableStyle) -> None:
        self.adjustments: list[str] = []  # how the layer differs from a plain reading of the row
        self.doubt: str | None = None
        self._cells = {key: text.strip() for key, text in cells.items() if text.strip()}
        self._style = style
        self._titles = style.titles
        name = self._cells.get("name", "")
        self._is_operator = name.startswith("aten::")  # TraceLens names a row by its operator.
        self._kind = plain_title(self._cells.get("kind") or (name if self._is_operator else ""))
        self.name = "" if self._is_operator else name

    @property
    def count(self) -> int:
        """Returns how often the layer occurs."""
        return self._number("count")

    @property
    def is_another_kind(self) -> bool:
        """Tells whether the row's type says that it is no convolution, such as a pooling."""
        return "conv" not in self._kind and bool(_ANOTHER_KIND.search(self._kind))

    def convolutions(self) -> list[Convolution]:
        """Returns the row's layer in each of its directions. Raises Invalid for a faulty cell."""
        transposed = bool(_TRANSPOSED.search(self._kind))
        if "transposed" in self._cells:
            transposed = self._read("transposed", flag)
        geometry = self._checked_geometry(transposed)
        directions = self._directions()
        if transposed:
            directions = tuple(_SWAPPED.get(each, each) for each in directions)
        precision = self._read("precision", _precision) if "precision" in self._cells else None
        layout = self._layout()
        return [Convolution(geometry, precision, layout, direction=each) for each in directions]

    def _checked_geometry(self, transposed: bool) -> Geometry:
        """Returns the reading of the row that gives its stated output, if it states one."""
        stated, leasts = self._stated_output(), self._style.least_dilations
        if len(leasts) > 1 and not stated:
            raise Invalid(
                "dh and dw count from 0 in oneDNN and from 1 elsewhere, and nothing here shows "
                "which is meant. Add oh and ow, or use dilation_h and dilation_w, counted from 1."
            )
        for least in leasts:
            geometry = self._geometry(least, transposed)
            made = geometry.input if transposed else geometry.output
            if stated and self._style.is_onednn and not transposed and least == leasts[-1]:
                geometry = self._padded_to(geometry, stated)
                made = geometry.output
            if not stated or _fits(stated, made):
                if least == 0 and max(geometry.dilation) > 1:
                    self.adjustments.append("its dilation counts from 0, as in oneDNN")
                return geometry
        raise Invalid(self._mismatch(stated, made))

    def _geometry(self, least_dilation: int, transposed: bool) -> Geometry:
        shape = self._input()
        axes = AXES[5 - len(shape) :]
        groups = self._shape("groups", shapes.group_count)
        if "groups" not in self._cells and _DEPTHWISE.search(self._kind):
            groups = Derived.DEPTHWISE
        groups = shape[1] if isinstance(groups, Derived) else groups
        filters, kernel, groups = self._filters(shape, axes, groups, transposed)
        dilation = self._per_axis("dilation", axes, least_dilation)
        typed = TypedShape(
            input=shape,
            kernel=kernel,
            filters=filters,
            stride=self._per_axis("stride", axes),
            pad=self._shape("pad", shapes.padding)
            if "pad" in self._cells
            else self._per_axis("pad", axes, least=0),
            dilation=tuple(each + 1 - least_dilation for each in dilation),
            groups=groups,
        )
        if transposed:
            return self._transposed(typed, filters, groups)
        try:
            return build_geometry(typed)
        except ShapeFaults as impossible:
            raise Invalid(impossible.faults[0][1]) from None

    def _filters(
        self, shape: Sizes, axes: tuple[str, ...], groups: int, transposed: bool
    ) -> tuple[int, Sizes, int]:
        """Returns the channels that the layer makes, its kernel and its groups."""
        weights = self._shape("weights", shapes.sizes) if "weights" in self._titles else ()
        if len(weights) != len(shape):
            filters, kernel = self._number("filters"), weights or self._per_axis("kernel", axes)
            if self._style.is_scale_sim and "DP" in self.name:
                self.adjustments.append("DP in its name makes it depthwise, as in SCALE-Sim")
                return filters * shape[1], kernel, shape[1]
            return filters, kernel, groups
        if "groups" not in self._cells and not transposed:
            groups = max(1, shape[1] // weights[1])
        made, taken = weights[0], weights[1] * groups
        if transposed:
            made, taken = taken, made
        if taken != shape[1]:
            raise Invalid(
                f"its input has {shape[1]} channels, but its weights take {taken}. "
                "Write their shape as filters, channels in a group, then the kernel."
            )
        return made, weights[2:], groups

    def _transposed(self, typed: TypedShape, filters: int, groups: int) -> Geometry:
        if isinstance(typed.pad, Derived) or filters % groups:
            raise Invalid("a transposed layer needs a number as its pad, and whole groups. Fix it.")
        extra = self._shape("outputpad", partial(shapes.sizes, least=0))
        kernel, stride, pad, dilation, extra = (
            each * (len(typed.input) - 2) if len(each) == 1 else each
            for each in (typed.kernel, typed.stride, typed.pad, typed.dilation, extra)
        )
        w = (typed.input[1], filters // groups, *kernel)
        try:
            return transposed_geometry(
                typed.input, w, Window(stride, pad, pad, dilation, groups), extra
            )
        except Invalid as fault:
            raise Invalid(f"{fault}. Correct the row.") from None

    def _padded_to(self, geometry: Geometry, stated: Sizes) -> Geometry:
        """Adds the one pixel of far-side padding that oneDNN leaves to follow from the output."""
        if len(stated) != geometry.rank:
            return geometry
        pad = geometry.pad
        axes = zip(pad, stated, geometry.output[2:], strict=True)
        after = tuple(each + (wanted > made) for each, wanted, made in axes)
        window = Window(geometry.stride, pad, after, geometry.dilation, geometry.groups)
        padded = geometry_of(geometry.input, geometry.filter, window)
        how = window.adjustment()
        if how is None or padded.output[2:] != stated:
            return geometry
        self.adjustments.append(how)
        return padded

    def _stated_output(self) -> Sizes:
        if "output" in self._cells:
            return self._shape("output", shapes.sizes)
        keys = [f"output_{axis}" for axis in AXES if f"output_{axis}" in self._cells]
        return tuple(self._number(key, least=0) for key in keys)

    def _mismatch(self, stated: Sizes, made: Sizes) -> str:
        titles = [quote(title) for key, title in self._titles.items() if key.startswith("output")]
        cause = (
            f"its output in {' and '.join(titles)} is {format_shape(stated)}, but its other "
            f"columns make {format_shape(made if len(stated) > len(made) - 2 else made[2:])}."
        )
        if any(key.startswith("pad") for key in self._titles):
            return f"{cause} Correct the row."
        if plain_title(self._titles.get("output_h", "")) == "p":
            return (
                f"{cause} If P and Q are the padding, call them pad_h and pad_w; if not, add those."
            )
        return f"{cause} If the layer is padded, add a column pad."

    def _input(self) -> Sizes:
        if "input" in self._titles:
            shape = self._shape("input", shapes.input_sizes)
            self.doubt = shapes.doubt_about_input(shape)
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

    def _directions(self) -> tuple[Direction, ...]:
        word = plain_title(self._cells.get("direction", ""))
        for pattern, directions in _DIRECTIONS.items():
            if re.search(pattern, word or self._kind):
                if len(directions) > 1:
                    self.adjustments.append("a backward row is taken as both gradients")
                return directions
        if word:
            raise Invalid(
                f"{quote(self._cells['direction'])} is not a direction. "
                "Write forward, backward_data or backward_filter."
            )
        return (Direction.FORWARD,)

    def _layout(self) -> Layout | None:
        if "layout" in self._cells:
            return self._read("layout", vocabulary.layout)
        if "memorysteps" not in self._cells:
            return None
        shape, steps = self._input(), self._shape("memorysteps", partial(shapes.sizes, least=0))
        if len(steps) != len(shape):
            raise Invalid(
                f"column {quote(self._titles['memorysteps'])}: it is not one step in memory for "
                "each of the input's axes. If it is the convolution's stride, call it stride."
            )
        return Layout.NHWC if packed_layouts(shape, steps) == [Layout.NHWC] else Layout.NCHW

    def _per_axis(self, key: str, axes: tuple[str, ...], least: int = 1) -> Sizes:
        own = [f"{key}_{axis}" for axis in AXES if f"{key}_{axis}" in self._titles]
        if key == "dilation" and not self._cells.keys() & {key, *own}:
            return (least,)
        if key in self._cells or not own:
            return self._shape(key, partial(shapes.sizes, least=least))
        if len(own) == 1 and (len(axes) == 1 or key == "kernel"):
            return (self._number(own[0], least),)
        return tuple(
            self._number(each, least) if key != "dilation" or each in self._cells else least
            for each in (f"{key}_{axis}" for axis in axes)
        )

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
        thousands = self._style.thousands
        has_decimal_comma = thousands == "."  # Elsewhere `3,0` is a pair of sizes.
        digits = _ZERO_DECIMALS.sub("", text) if text[-2:-1] != "," or has_decimal_comma else text
        if re.fullmatch(rf"[1-9][0-9]{{0,2}}([ '’{thousands}][0-9]{{3}})+", digits):
            return re.sub("[^0-9]", "", digits)
        return digits if re.fullmatch("[0-9]+", digits) else text


def _fits(stated: Sizes, made: Sizes) -> bool:
    """Tells whether a stated output is the end of this shape. One size stands for every axis."""
    return stated == made[-len(stated) :] if len(stated) > 1 else set(made[2:]) == set(stated)


def _precision(text: str) -> Precision:
    """Reads a precision, or PyTorch's types of the input and weights as TraceLens gives them."""
    if recorded := re.match(r"\(\s*'(?:c10::)?(\w+)'", text):
        return PRESETS["tf32"] if recorded[1] == "float" else vocabulary.preset(recorded[1])
    return vocabulary.preset(_TOOLS_TYPES.get(text.lower(), text))
