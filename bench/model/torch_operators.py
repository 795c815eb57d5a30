"""Reads the convolution that a PyTorch operator's recorded inputs describe.

With `record_shapes=True`, the profiler writes four lists with one entry for each argument of an
operator: `Input Dims`, `Input type`, `Input Strides` and `Concrete Inputs`. One convolution is
several nested operators, of which the innermost shows best what cuDNN was given.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bench.model.axes import Layout, packed_layouts
from bench.model.geometry import Geometry, transposed_output
from bench.model.operation import Direction
from bench.model.precision import DataType

_PLAIN = "input weight bias stride padding dilation"
_FLAGS = "benchmark deterministic"
# The arguments of each operator, in the order of PyTorch's schemas.
OPERATORS = {
    name: arguments.split()
    for name, arguments in {
        "aten::convolution": f"{_PLAIN} transposed output_padding groups",
        "aten::_convolution": f"{_PLAIN} transposed output_padding groups {_FLAGS} cudnn tf32",
        "aten::cudnn_convolution": f"input weight padding stride dilation groups {_FLAGS} tf32",
        "aten::cudnn_convolution_transpose": (
            f"input weight padding output_padding stride dilation groups {_FLAGS} tf32"
        ),
        "aten::cudnn_convolution_relu": f"{_PLAIN} groups",
        "aten::cudnn_convolution_add_relu": (
            "input weight z alpha bias stride padding dilation groups"
        ),
        "aten::convolution_backward": f"gradient {_PLAIN} transposed output_padding groups wanted",
    }.items()
}
DATA_TYPES = {"float": DataType.FP32, "c10::Half": DataType.FP16, "c10::BFloat16": DataType.BF16}

_INTEGERS = re.compile(r"\[?-?[0-9]{1,10}(, ?-?[0-9]{1,10})*\]?")
_TRUTHS = {"True": True, "False": False}

Sizes = tuple[int, ...]


class NotRecorded(Exception):
    """A convolution's record lacks something. The message names it, such as "shapes"."""


@dataclass(frozen=True)
class TorchConvolution:
    """One call of a convolution operator. What the record does not show is None.

    The geometry is the forward convolution's, so that of a transposed one has PyTorch's output as
    its input. Its sizes are as recorded: nothing has checked that they make a convolution.
    """

    geometry: Geometry
    directions: tuple[Direction, ...]  # in the order in which they run
    type_name: str  # as PyTorch spells it; see DATA_TYPES
    layout: Layout | None
    fused: bool  # with a bias and ReLU
    allow_tf32: bool | None
    deterministic: bool | None


def recorded_convolution(
    operator: str, dims: Any, types: Any, strides: Any, values: Any
) -> TorchConvolution:
    """Returns the convolution of one of `OPERATORS`, from its four lists as JSON gave them.

    Raises NotRecorded where the trace does not hold enough to tell the layer.
    """
    shapes, words = _by_argument(operator, dims), _by_argument(operator, values)
    x, w = _sizes(shapes.get("input")), _sizes(shapes.get("weight"))
    if len(x) < 3 or len(x) != len(w):
        raise NotRecorded("shapes")
    rank = len(x) - 2
    stride, pad, dilation = (
        _integers(words.get(name), rank) for name in ("stride", "padding", "dilation")
    )
    (groups,) = _integers(words.get("groups"), 1)
    transposed = operator.endswith("_transpose") or words.get("transposed") == "True"
    if transposed:
        extra = _integers(words.get("output_padding"), rank)
        sizes = transposed_output(x[2:], w[2:], stride, pad, dilation, extra)
        geometry = Geometry(
            (x[0], w[1] * groups, *sizes), w[0], w[2:], stride, pad, dilation, groups
        )
    else:
        geometry = Geometry(x, w[0], w[2:], stride, pad, dilation, groups)
    steps = _by_argument(operator, strides)
    return TorchConvolution(
        geometry,
        _directions(operator, transposed, str(words.get("wanted"))),
        str(_by_argument(operator, types).get("input", "")),
        _layout([(x, _sizes(steps.get("input"))), (w, _sizes(steps.get("weight")))]),
        fused=operator.endswith("_relu"),
        allow_tf32=_TRUTHS.get(str(words.get("tf32"))),
        deterministic=_TRUTHS.get(str(words.get("deterministic"))),
    )


def _by_argument(operator: str, entries: Any) -> dict[str, Any]:
    if not isinstance(entries, list):
        return {}
    return dict(zip(OPERATORS[operator], entries, strict=False))


def _sizes(entry: Any) -> Sizes:
    is_sizes = isinstance(entry, list) and all(type(size) is int for size in entry)
    return tuple(entry) if is_sizes else ()


def _integers(text: Any, rank: int) -> Sizes:
    """Reads a value such as `[2, 2]`. One number stands for every axis."""
    if isinstance(text, str) and _INTEGERS.fullmatch(text):
        numbers = tuple(map(int, text.strip("[]").split(",")))
        if len(numbers) in (1, rank):
            return numbers * (rank // len(numbers))
    raise NotRecorded("strides and padding")


def _directions(operator: str, transposed: bool, wanted: str) -> tuple[Direction, ...]:
    """Returns what cuDNN computes. A transposed layer swaps forward with backward-data."""
    own, opposite = Direction.FORWARD, Direction.BACKWARD_DATA
    if transposed:
        own, opposite = opposite, own
    if not operator.endswith("_backward"):
        return (own,)
    mask = re.findall("True|False", wanted)
    if len(mask) != 3:
        raise NotRecorded("choice of gradients")
    gradients = zip((opposite, Direction.BACKWARD_FILTER), mask, strict=False)
    return tuple(direction for direction, word in gradients if _TRUTHS[word])


def _layout(tensors: Sequence[tuple[Sizes, Sizes]]) -> Layout | None:
    """Follows PyTorch, which runs channels-last if either the input or the weights are so."""
    if any(len(sizes) != len(strides) for sizes, strides in tensors):
        return None
    for sizes, strides in tensors:
        fitting = packed_layouts(sizes, strides)
        if fitting == [Layout.NHWC] or (not fitting and strides[1] == 1 and sizes[1] > 1):
            return Layout.NHWC
    return Layout.NCHW
