"""The shape of every tensor in an ONNX model.

ONNX's own inference stops where a shape is computed, as PyTorch's exporter does for `chunk`, `pad`
and `interpolate`. So inference alternates with working out those small integer sums.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.shape_inference import infer_shapes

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
    """Tensors by name, going on until the wanted ones are known or nothing more can be.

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
    """Inference copies the model each time, and needs only the shapes of weights."""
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
    """Replaces each node that can be worked out by its value. False if there was none."""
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
