"""Works out the shape of every tensor in an ONNX model, from its inputs alone.

ONNX's own inference stops where a shape is computed, as PyTorch's exporter does for `chunk`, `pad`
and `interpolate`. So inference alternates with working out those small integer sums. The shapes
that a model stores are often stale, and serve only to get past an operator that nothing else knows.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    helper,
    numpy_helper,
)
from onnx.shape_inference import infer_shapes

from bench.importers.onnx_models.graph import (
    CHOICE,
    OWN_DOMAIN,
    STANDARD_DOMAINS,
    all_nodes,
    subgraphs,
    text,
)
from bench.importers.onnx_models.inputs import Sizing
from bench.importers.onnx_models.runtime_operators import product_shape

_MOST_ELEMENTS = 256  # of a tensor that may hold sizes
_ARITHMETIC = frozenset(
    {
        *("Abs", "Add", "Ceil", "Div", "Floor", "Max", "Min", "Mod", "Mul", "Neg", "Sqrt", "Sub"),
        *("And", "Equal", "Greater", "Less", "Not", "Or", "Where", "ReduceProd", "Cast"),
        *("Concat", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose"),
        *("Unsqueeze", "Constant", "ConstantOfShape", "Expand", "Shape", "Size"),
    }
)

_Values = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Tensor:
    """A tensor whose shape is wholly known."""

    shape: tuple[int, ...]
    element_type: int


class _Stored(NamedTuple):
    """A shape as the model states it. An open size is its symbol, which may be empty."""

    axes: tuple[int | str, ...]
    element_type: int


@dataclass
class Shapes:
    """What inference found out about a model."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    conditions: dict[str, bool] = field(
        default_factory=dict
    )  # of each `If` that always goes one way
    stored_are_stale: bool = False
    stored_after: list[str] = field(default_factory=list)  # the operators that only those got past


def infer(model: ModelProto, sizing: Sizing, wanted: Collection[str]) -> Shapes:
    """Returns the shapes, once the wanted tensors are known or nothing more can be.

    The model loses its weights, its stored shapes, and the nodes that were worked out.
    """
    graph, shapes = model.graph, Shapes()
    stored = _take_stored(graph)
    _drop_weights(graph)
    _import_domains(model)
    while True:
        shapes.tensors = tensors = _tensors(infer_shapes(model).graph)
        shapes.stored_are_stale = any(
            _contradicts(sizing.resolve(stored[name].axes), tensors[name].shape)
            for name in stored.keys() & tensors.keys()
        )
        if _decide_choices(graph, shapes.conditions):
            continue
        is_done = all(name in tensors for name in wanted)
        if is_done and not any(map(_is_choice, graph.node)):
            return shapes
        if _fold(model, tensors) or _declare(graph, _derived(graph, tensors)):
            continue
        if is_done or not _declare(graph, _from_stored(graph, shapes, stored, sizing)):
            return shapes


def _take_stored(graph: GraphProto) -> dict[str, _Stored]:
    """Removes every shape but those of the inputs, and returns those of the main graph."""
    stored = {}
    for value in (*graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and tensor.shape.dim:
            axes = (a.dim_value if a.dim_value > 0 else text(a.dim_param) for a in tensor.shape.dim)
            stored[value.name] = _Stored(tuple(axes), tensor.elem_type)
    del graph.value_info[:], graph.output[:]
    for body in (each for node in all_nodes(graph.node) for each in subgraphs(node)):
        del body.value_info[:]
        for output in body.output:
            output.ClearField("type")
    return stored


def _import_domains(model: ModelProto) -> None:
    """Declares the domain of every node, since inference stops at one that is not declared."""
    declared = {each.domain for each in model.opset_import} | set(STANDARD_DOMAINS)
    for domain in {node.domain for node in all_nodes(model.graph.node)} - declared:
        model.opset_import.append(helper.make_opsetid(domain, 1))


def _contradicts(stored: Sequence[int | str], shape: Sequence[int]) -> bool:
    pairs = zip(stored, shape, strict=False)
    return len(stored) != len(shape) or any(isinstance(a, int) and a != b for a, b in pairs)


def _is_choice(node: NodeProto) -> bool:
    return bool(node.domain == OWN_DOMAIN and node.op_type == CHOICE and len(node.input) == 3)


def _decide_choices(graph: GraphProto, conditions: dict[str, bool]) -> bool:
    """Passes on the chosen value of each `If` whose condition is a constant, if there is any."""
    constants = {each.name: each for each in graph.initializer if prod(each.dims) == 1}
    decided = [node for node in graph.node if _is_choice(node) and node.input[0] in constants]
    for node in decided:
        condition, if_true, if_false = node.input
        conditions[condition] = bool(numpy_helper.to_array(constants[condition]).item())
        node.op_type, node.domain = "Identity", ""
        node.input[:] = [if_true if conditions[condition] else if_false]
    return bool(decided)


def _derived(graph: GraphProto, tensors: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """Yields the outputs of an `If` whose branches agree, and those of `FusedMatMul`."""
    for node in graph.node:
        operands = [tensors[name] for name in node.input[-2:] if name in tensors]
        if len(operands) < 2 or not node.output or node.output[0] in tensors:
            continue
        a, b = operands
        if _is_choice(node) and a == b:
            yield node.output[0], a
        elif node.op_type == "FusedMatMul" and (shape := product_shape(node, a.shape, b.shape)):
            yield node.output[0], Tensor(shape, a.element_type)


def _from_stored(
    graph: GraphProto, shapes: Shapes, stored: dict[str, _Stored], sizing: Sizing
) -> Iterator[tuple[str, Tensor]]:
    """Yields the stored shapes of the outputs at which inference is stuck, if they can hold."""
    for node in graph.node if not shapes.stored_are_stale else ():
        is_stuck = all(name in shapes.tensors for name in node.input if name)
        if not is_stuck and node.domain in STANDARD_DOMAINS:
            continue
        for name in node.output:
            if (
                name in shapes.tensors
                or name not in stored
                or not sizing.reaches(stored[name].axes)
            ):
                continue
            axes = sizing.resolve(stored[name].axes)
            known = tuple(axis for axis in axes if isinstance(axis, int))
            if known == axes:
                shapes.stored_after.append(text(node.op_type))
                yield name, Tensor(known, stored[name].element_type)


def _declare(graph: GraphProto, found: Iterable[tuple[str, Tensor]]) -> bool:
    """Tells inference about these tensors, and returns whether any is new to it."""
    declared = {value.name for value in graph.value_info}
    new = [
        helper.make_tensor_value_info(name, tensor.element_type, tensor.shape)
        for name, tensor in found
        if name not in declared
    ]
    graph.value_info.extend(new)
    return bool(new)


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
    if node.op_type == "Size" and names and names[0] in tensors:
        count = min(prod(tensors[names[0]].shape), np.iinfo(np.int64).max)
        return {name: np.array(count, np.int64) for name in node.output}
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
