"""Gives an ONNX model's inputs whole shapes, from `--dim`."""

from collections.abc import Sequence

from onnx import GraphProto, ValueInfoProto

from bench.config.faults import Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import whole
from bench.config.shapes import sizes
from bench.importers.inventory import Inventory
from bench.text import printable, quote
from bench.units import format_shape


def set_dimensions(graph: GraphProto, settings: Sequence[str], inventory: Inventory) -> None:
    """Each is `SYMBOL=SIZE` or `INPUT=SHAPE`. A first axis that is still open becomes 1."""
    inputs = {text(value.name): value for value in _inputs(graph)}
    symbols = _symbols(graph)
    for setting in settings:
        name, equals, size = setting.rpartition("=")
        if not equals:
            raise Invalid(f"--dim {quote(setting)} has no =. {how_to_set(graph)}")
        try:
            if name in symbols:
                _set_symbol(graph, name, whole(size))
            elif name in inputs:
                _set_input(graph, inputs[name], sizes(Scalar(0, size)))
            else:
                raise Invalid(f"the model has no such dimension or input. {how_to_set(graph)}")
        except Invalid as fault:
            raise Invalid(f"--dim {quote(setting)}: {fault}") from None
    for name, value in inputs.items():
        axes = value.type.tensor_type.shape.dim
        if len(axes) > 1 and axes[0].dim_value <= 0:
            symbol = text(axes[0].dim_param)
            _set_symbol(graph, symbol, 1)
            axes[0].dim_value = 1
            flag = f"{symbol}=N" if symbol else f"{name}=SHAPE"
            inventory.note(f"The batch of {quote(name)} is taken as 1. Set it with --dim {flag}.")


def has_open_dimensions(graph: GraphProto) -> bool:
    """Whether any input's shape is still not whole."""
    tensors = [value.type.tensor_type for value in _inputs(graph)]
    return any(
        not tensor.HasField("shape") or any(axis.dim_value <= 0 for axis in tensor.shape.dim)
        for tensor in tensors
    )


def how_to_set(graph: GraphProto) -> str:
    """The inputs as they stand, and the flags that would complete them."""
    inputs = _inputs(graph)
    shapes = ", ".join(f"{quote(text(value.name))} is {_shape_text(value)}" for value in inputs[:8])
    whole_input = "--dim INPUT=1x3x224x224"
    if symbols := _symbols(graph):
        flags = " ".join(f"--dim {printable(symbol)}=SIZE" for symbol in symbols)
        return f"The input {shapes}. Add {flags}, or give a whole shape: {whole_input}."
    return f"The input {shapes}. Give a whole shape: {whole_input}."


def text(value: str | bytes) -> str:
    """protobuf hands over a string that is not UTF-8 as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Old models list their weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    tensors = (value for value in graph.input if value.type.HasField("tensor_type"))
    return [value for value in tensors if value.name not in weights]


def _symbols(graph: GraphProto) -> list[str]:
    axes = (axis for value in _inputs(graph) for axis in value.type.tensor_type.shape.dim)
    return list(dict.fromkeys(text(axis.dim_param) for axis in axes if axis.dim_param))


def _shape_text(value: ValueInfoProto) -> str:
    axes = value.type.tensor_type.shape.dim
    parts = (str(a.dim_value) if a.dim_value > 0 else text(a.dim_param) or "?" for a in axes)
    return printable(f"[{', '.join(parts)}]")


def _set_symbol(graph: GraphProto, symbol: str, size: int) -> None:
    for value in (*graph.input, *graph.value_info, *graph.output):
        for axis in value.type.tensor_type.shape.dim:
            if symbol and text(axis.dim_param) == symbol:
                axis.dim_value = size


def _set_input(graph: GraphProto, value: ValueInfoProto, shape: tuple[int, ...]) -> None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        tensor.shape.dim.extend(type(tensor.shape).Dimension() for _ in shape)
    if len(tensor.shape.dim) != len(shape):
        raise Invalid(f"{format_shape(shape)} does not fit {_shape_text(value)}. Give every axis.")
    axes = list(zip(tensor.shape.dim, shape, strict=True))
    if any(0 < axis.dim_value != size for axis, size in axes):
        # The shapes that the exporter recorded were for another input.
        del graph.value_info[:]
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
    for axis, size in axes:
        _set_symbol(graph, text(axis.dim_param), size)
        axis.dim_value = size
