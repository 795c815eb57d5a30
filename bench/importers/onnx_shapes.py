"""Works out the shape of every tensor in an ONNX model, from its inputs and `--dim`.

ONNX's own inference stops where a shape is computed, as PyTorch's exporter does for `chunk`, `pad`
and `interpolate`. So inference alternates with working out those small integer sums.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
)
from onnx.shape_inference import infer_shapes

from bench.config.faults import Invalid
from bench.config.nodes import Scalar
from bench.config.scalars import whole
from bench.config.shapes import sizes
from bench.importers.inventory import Inventory
from bench.text import printable, quote
from bench.units import format_shape

STANDARD_DOMAINS = ("", "ai.onnx")

_MOST_ELEMENTS = 256  # of a tensor that may hold sizes
_ARITHMETIC = frozenset(
    {
        *("Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Sqrt", "Sub"),
        *("And", "Equal", "Greater", "Less", "Not", "Or", "Where", "ReduceProd", "Cast"),
        *("Concat", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose"),
        *("Unsqueeze", "Constant", "ConstantOfShape", "Expand", "Shape"),
    }
)

_Values = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Tensor:
    """A tensor whose shape is wholly known."""

    shape: tuple[int, ...]
    element_type: int


def infer_tensors(model: ModelProto, wanted: Collection[str]) -> dict[str, Tensor]:
    """Returns tensors by name, once the wanted ones are known or nothing more can be.

    The model loses its weights, and the nodes that were worked out.
    """
    _drop_weights(model.graph)
    while True:
        tensors = _tensors(infer_shapes(model, data_prop=True).graph)
        if all(name in tensors for name in wanted) or not _fold(model, tensors):
            return tensors


def _is_small(tensor: TensorProto) -> bool:
    return prod(tensor.dims) <= _MOST_ELEMENTS and tensor.data_location != TensorProto.EXTERNAL


def _drop_weights(graph: GraphProto) -> None:
    """Keeps only the shapes of large weights, since inference copies the model each time."""
    inputs = {value.name for value in graph.input}
    for index in reversed(range(len(graph.initializer))):
        tensor = graph.initializer[index]
        if tensor.name not in inputs:
            declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            graph.input.append(declared)
        if not _is_small(tensor):
            del graph.initializer[index]


def _tensors(graph: GraphProto) -> dict[str, Tensor]:
    tensors = {each.name: Tensor(tuple(each.dims), each.data_type) for each in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        axes = tensor.shape.dim
        if tensor.HasField("shape") and all(axis.HasField("dim_value") for axis in axes):
            tensors[value.name] = Tensor(tuple(axis.dim_value for axis in axes), tensor.elem_type)
    return tensors


def _fold(model: ModelProto, tensors: dict[str, Tensor]) -> bool:
    """Replaces each node that can be worked out by its value, and tells whether there was any."""
    graph = model.graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    folded = []
    for index, node in enumerate(graph.node):
        results = _evaluate(node, model, values, tensors)
        if results and all(value.size <= _MOST_ELEMENTS for value in results.values()):
            values |= results
            graph.initializer.extend(numpy_helper.from_array(v, n) for n, v in results.items())
            folded.append(index)
    for index in reversed(folded):
        del graph.node[index]
    _drop_weights(graph)  # declares the new values, as old models must
    return bool(folded)


def _evaluate(
    node: NodeProto, model: ModelProto, values: _Values, tensors: dict[str, Tensor]
) -> _Values | None:
    if node.op_type not in _ARITHMETIC or node.domain not in STANDARD_DOMAINS:
        return None
    if any(each.HasField("t") and not _is_small(each.t) for each in node.attribute):
        return None
    names = [name for name in node.input if name]
    if node.op_type == "Shape" and names and names[0] in tensors:
        ends = {each.name: each.i for each in node.attribute}
        shape = tensors[names[0]].shape[ends.get("start") : ends.get("end")]
        return {name: np.array(shape, np.int64) for name in node.output}
    if not all(name in values for name in names):
        return None
    if node.op_type in ("ConstantOfShape", "Expand") and (
        not names or prod(values[names[-1]].flatten().tolist()) > _MOST_ELEMENTS
    ):
        return None
    return _run(node, model, {name: values[name] for name in names})


def _run(node: NodeProto, model: ModelProto, inputs: _Values) -> _Values | None:
    from onnx.reference import ReferenceEvaluator

    graph = helper.make_graph(
        [node],
        "node",
        [helper.make_empty_tensor_value_info(name) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
    )
    versions = (each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS)
    opsets = {"": max(versions, default=1)}
    try:
        with np.errstate(all="raise"):
            results = ReferenceEvaluator(graph, opsets=opsets).run(None, inputs)
        return dict(zip(node.output, map(np.asarray, results), strict=True))
    except Exception:  # It has no error type of its own. The layers after the node are left out.
        return None


def set_dimensions(graph: GraphProto, settings: Sequence[str], inventory: Inventory) -> None:
    """Applies each `SYMBOL=SIZE` or `INPUT=SHAPE`. A first axis that is still open becomes 1."""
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


def text(value: str | bytes) -> str:
    """Returns a protobuf string as text. One that is not UTF-8 arrives as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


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
