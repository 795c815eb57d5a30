"""Gives a model's inputs their sizes, from `--dim`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onnx import GraphProto, ValueInfoProto

from bench.config.faults import Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import whole
from bench.config.shapes import sizes
from bench.importers.inventory import Inventory
from bench.importers.onnx_models.graph import text
from bench.text import printable, quote
from bench.units import format_shape


@dataclass
class Sizing:
    """What was done to the inputs, which tells whether a shape that the model stores can hold."""

    symbols: dict[str, int] = field(default_factory=dict)
    given: set[str] = field(default_factory=set)  # the symbols that `--dim` set
    reshaped: bool = False  # `--dim` changed an axis that has no symbol

    def resolve(self, stored: Sequence[int | str]) -> tuple[int | str, ...]:
        """Returns a stored shape with sizes in place of the symbols that have one."""
        return tuple(
            self.symbols.get(axis, axis) if isinstance(axis, str) else axis for axis in stored
        )

    def reaches(self, stored: Sequence[int | str]) -> bool:
        """Tells whether a stored shape follows every change that `--dim` made."""
        return not self.reshaped and self.given.issubset(stored)


def set_dimensions(graph: GraphProto, settings: Sequence[str], inventory: Inventory) -> Sizing:
    """Applies each `SYMBOL=SIZE` or `INPUT=SHAPE`. A first axis that is still open becomes 1."""
    inputs = {text(value.name): value for value in _inputs(graph)}
    symbols, sizing = _symbols(graph), Sizing()
    for setting in settings:
        name, equals, size = setting.rpartition("=")
        if not equals:
            raise Invalid(f"--dim {quote(setting)} has no =. {how_to_set(graph)}")
        try:
            if name in symbols:
                sizing.symbols[name] = whole(size)
                sizing.given.add(name)
            elif name in inputs:
                _set_input(inputs[name], sizes(Scalar(0, size)), sizing)
            else:
                raise Invalid(f"the model has no such dimension or input. {how_to_set(graph)}")
        except Invalid as fault:
            raise Invalid(f"--dim {quote(setting)}: {fault}") from None
    _apply_symbols(graph, sizing)
    for name, value in inputs.items():
        axes = value.type.tensor_type.shape.dim
        if len(axes) > 1 and axes[0].dim_value <= 0:
            symbol = text(axes[0].dim_param)
            if symbol:
                sizing.symbols[symbol] = 1
                _apply_symbols(graph, sizing)
            axes[0].dim_value = 1
            flag = f"{symbol}=SIZE" if symbol else f"{name}=SHAPE"
            inventory.note(f"The batch of {quote(name)} is taken as 1. Set it with --dim {flag}.")
    return sizing


def has_open_dimensions(graph: GraphProto) -> bool:
    """Tells whether any input still lacks a size."""
    tensors = [value.type.tensor_type for value in _inputs(graph)]
    return any(
        not tensor.HasField("shape") or any(axis.dim_value <= 0 for axis in tensor.shape.dim)
        for tensor in tensors
    )


def how_to_set(graph: GraphProto) -> str:
    """Describes the inputs as they stand, and the flags that would complete them."""
    inputs = _inputs(graph)
    shapes = ", ".join(f"{quote(text(value.name))} is {_shape_text(value)}" for value in inputs[:8])
    whole_input = "--dim INPUT=1x3x224x224"
    if symbols := _symbols(graph):
        flags = " ".join(f"--dim {printable(symbol)}=SIZE" for symbol in symbols)
        return f"The input {shapes}. Add {flags}, or give a whole shape: {whole_input}."
    return f"The input {shapes}. Give a whole shape: {whole_input}."


def _inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Returns the real inputs. Old models list their weights as inputs too."""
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


def _set_input(value: ValueInfoProto, shape: tuple[int, ...], sizing: Sizing) -> None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        tensor.shape.dim.extend(type(tensor.shape).Dimension() for _ in shape)
    if len(tensor.shape.dim) != len(shape):
        raise Invalid(f"{format_shape(shape)} does not fit {_shape_text(value)}. Give every axis.")
    for axis, size in zip(tensor.shape.dim, shape, strict=True):
        if symbol := text(axis.dim_param):
            sizing.symbols[symbol] = size
            sizing.given.add(symbol)
        else:
            sizing.reshaped |= axis.dim_value != size
        axis.dim_value = size


def _apply_symbols(graph: GraphProto, sizing: Sizing) -> None:
    for value in graph.input:
        for axis in value.type.tensor_type.shape.dim:
            if text(axis.dim_param) in sizing.symbols:
                axis.dim_value = sizing.symbols[text(axis.dim_param)]
