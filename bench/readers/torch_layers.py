"""Names the layer of each convolution operator in a PyTorch trace that was recorded with shapes."""

import functools
from typing import Any, NamedTuple

import msgspec

from bench.model.torch_operators import OPERATORS, NotRecorded, recorded_convolution
from bench.units import format_shape

# These operators hold a whole convolution. Each has the positions of its input and its weights.
OUTER_OPERATORS = {
    "aten::convolution": (0, 1),
    "aten::cudnn_convolution_relu": (0, 1),
    "aten::cudnn_convolution_add_relu": (0, 1),
    "aten::convolution_backward": (1, 2),
    "aten::cudnn_convolution_backward": (0, 2),  # before PyTorch 1.11
}


class LayerName(NamedTuple):
    """A layer as a case's id spells it. Before PyTorch 2.1 a trace holds only the first part."""

    text: str
    complete: bool


@functools.lru_cache(maxsize=1024)
def layer_name(operator: str, dims: bytes, values: bytes) -> LayerName | None:
    """Returns the layer of an operator from its recorded JSON, or None if that has no shapes."""
    shapes = _decoded(dims)
    if operator in OPERATORS:
        try:
            geometry = recorded_convolution(operator, shapes, None, None, _decoded(values)).geometry
            return LayerName(f"{format_shape(geometry.input)}/{geometry.filter_label}", True)
        except NotRecorded:
            pass
    try:
        x, w = (msgspec.convert(shapes[each], list[int]) for each in OUTER_OPERATORS[operator])
    except (TypeError, LookupError, msgspec.ValidationError):
        return None
    if len(x) < 3 or len(x) != len(w):
        return None
    return LayerName(f"{format_shape(x)}/f{w[0]}-k{format_shape(w[2:])}", False)


def _decoded(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
