"""Loads a model as one flat list of nodes, with its functions and its `If` branches laid out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper
from onnx.inliner import inline_local_functions

from bench.config.faults import Invalid
from bench.importers.onnx_models.wire import has_more_entries
from bench.text import quote
from bench.units import format_bytes

STANDARD_DOMAINS = ("", "ai.onnx")
# This stands for one output of an `If`. Its inputs are the condition and the branches' values.
CHOICE = "If"
OWN_DOMAIN = "bench"
MAX_NODES = 200_000
MAX_ENTRIES = 600_000
MAX_FUNCTION_BYTES = 256 << 20


@dataclass(frozen=True)
class Branch:
    """One side of an `If`, whose nodes run only while the condition has this value."""

    condition: str
    value: bool


def load(data: bytes) -> ModelProto:
    """Parses a model and writes out its functions. Raises ValueError if it has no graph."""
    if has_more_entries(data, MAX_ENTRIES):
        raise Invalid(
            f"it passes the limit of {MAX_ENTRIES:,} nodes, weights and stored shapes. "
            "Check that it is a model, or export a part of it."
        )
    model = onnx.load_model_from_string(data)
    if not model.HasField("graph"):
        raise ValueError("it has no graph")
    _check_expanded_size(model)
    return inline_local_functions(model) if model.functions else model


def text(value: str | bytes) -> str:
    """Returns a protobuf string as text. One that is not UTF-8 arrives as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def label(node: NodeProto) -> str:
    """Returns a node's name in quotes, for a message."""
    return quote(text(node.name) or text(next(iter(node.output), node.op_type)))


def subgraphs(node: NodeProto) -> list[GraphProto]:
    """Returns the branches or the body of a node."""
    return [each.g for each in node.attribute if each.HasField("g")]


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yields the nodes and all that are nested in them."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def replace_nodes(graph: GraphProto, nodes: Iterable[NodeProto]) -> None:
    """Gives a graph these nodes, among which may be its own."""
    copies = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(copies.node)


def lay_out_branches(graph: GraphProto) -> dict[str, tuple[Branch, ...]]:
    """Moves the nodes of both sides of each `If` into the graph, so that they get shapes.

    Returns the branches that each moved node was in, by the name of its output.
    """
    flattener = _Flattener(graph)
    if any(map(_is_if, graph.node)):
        replace_nodes(graph, list(flattener.flat(graph.node, ())))
    return flattener.branches


def _is_if(node: NodeProto) -> bool:
    sides = {each.name for each in node.attribute if each.HasField("g")}
    is_whole = len(node.input) == 1 and sides == {"then_branch", "else_branch"}
    return node.op_type == "If" and node.domain in STANDARD_DOMAINS and is_whole


class _Flattener:
    def __init__(self, graph: GraphProto) -> None:
        self.branches: dict[str, tuple[Branch, ...]] = {}
        self._graph = graph
        self._taken = {value.name for value in graph.input} | _defined(graph)

    def flat(self, nodes: Iterable[NodeProto], outer: tuple[Branch, ...]) -> Iterator[NodeProto]:
        for node in nodes:
            if not _is_if(node):
                self.branches |= dict.fromkeys(node.output, outer)
                yield node
                continue
            condition = node.input[0]
            sides = {each.name: each.g for each in node.attribute}
            results = []
            for side, value in ((sides["then_branch"], True), (sides["else_branch"], False)):
                self._adopt(side)
                yield from self.flat(side.node, (*outer, Branch(condition, value)))
                results.append([output.name for output in side.output])
            for name, *values in zip(node.output, *results, strict=True):
                yield helper.make_node(CHOICE, [condition, *values], [name], domain=OWN_DOMAIN)

    def _adopt(self, side: GraphProto) -> None:
        """Takes a branch's weights and stored shapes, once its names clash with no others."""
        clashes = _defined(side) & self._taken
        _rename(side, {name: f"{len(self._taken)}:{text(name)}" for name in clashes})
        self._taken |= _defined(side)
        self._graph.initializer.extend(side.initializer)
        self._graph.value_info.extend([*side.value_info, *side.output])


def _defined(graph: GraphProto) -> set[str]:
    outputs = {name for node in graph.node for name in node.output if name}
    return outputs | {tensor.name for tensor in graph.initializer}


def _rename(graph: GraphProto, renamed: dict[str, str]) -> None:
    for value in (*graph.initializer, *graph.value_info, *graph.output):
        value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            _rename(inner, renamed)


def _check_expanded_size(model: ModelProto) -> None:
    """Counts what writing out the functions would make, since each call can double it."""
    bodies = {_key(each.domain, each.name, each): each.node for each in model.functions}
    sizes: dict[tuple[str, str, str], tuple[int, int]] = {}

    def callee(node: NodeProto) -> tuple[str, str, str]:
        return _key(node.domain, node.op_type, node)

    def expanded(nodes: Iterable[NodeProto], own_bytes: int) -> tuple[int, int]:
        parts = [sizes.get(callee(node), (1, 0)) for node in all_nodes(nodes)]
        count, size_bytes = sum(n for n, _ in parts), own_bytes + sum(b for _, b in parts)
        if count > MAX_NODES or size_bytes > MAX_FUNCTION_BYTES:
            raise Invalid(
                f"with its functions written out, it passes the limit of {MAX_NODES:,} nodes, or "
                f"of {format_bytes(MAX_FUNCTION_BYTES)} in functions. Export a part of the model."
            )
        return max(count, 1), size_bytes

    calls = {key: set(map(callee, all_nodes(body))) & bodies.keys() for key, body in bodies.items()}
    try:
        for key in TopologicalSorter(calls).static_order():
            sizes[key] = expanded(bodies[key], sum(node.ByteSize() for node in bodies[key]))
    except CycleError:
        raise Invalid("its functions call each other without end. Export it again.") from None
    expanded(model.graph.node, 0)


def _key(domain: str, name: str, holder: object) -> tuple[str, str, str]:
    return "" if domain in STANDARD_DOMAINS else domain, name, getattr(holder, "overload", "")
