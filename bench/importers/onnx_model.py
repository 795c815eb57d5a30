"""Finds the layers of an ONNX model. Weights in other files are never opened."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto
from onnx.inliner import inline_local_functions

from bench.config.faults import Invalid
from bench.config.shapes import Sizes
from bench.importers.inventory import Convolution, Inventory, geometry_of
from bench.importers.onnx_shapes import (
    STANDARD_DOMAINS,
    Tensor,
    has_open_dimensions,
    how_to_set,
    infer_tensors,
    set_dimensions,
    text,
)
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from bench.text import quote

_WEIGHT_POSITIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3}
_PRECISIONS: dict[int, str] = {
    TensorProto.FLOAT: "tf32",
    TensorProto.FLOAT16: "fp16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "int8",
}
_CONVOLUTION = re.compile("Conv(?!ert)")
_SCOPED_NAME = re.compile(r"/(.+)/Conv(_\d+)?")
_NUMBERED_NAME = re.compile(r"(node_)?conv(\dd|olution)?(_\d+)?|", re.IGNORECASE)
_ONNX_ERRORS = (
    DecodeError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    *(RuntimeError, TypeError, ValueError, KeyError),
)


def read_model(data: bytes, dimensions: Sequence[str]) -> Inventory:
    """Returns the layers of a model. `dimensions` holds the values of `--dim`."""
    inventory = Inventory("an ONNX model")
    try:
        model = _load(data)
        set_dimensions(model.graph, dimensions, inventory)
        advice = how_to_set(model.graph) if has_open_dimensions(model.graph) else None
        nodes = list(model.graph.node)
        wanted = [name for node in nodes if _is_forward(node) for name in _operands(node)]
        tensors = infer_tensors(model, wanted)
    except _ONNX_ERRORS as error:
        raise Invalid(
            f"this ONNX model is damaged or cut short: {quote(str(error))}. Export it again."
        ) from None
    if advice and not all(name in tensors for name in wanted):
        raise Invalid(f"its input sizes are left open. {advice}")
    makers = {name: node for node in nodes for name in node.output}
    for node in nodes:
        if _CONVOLUTION.search(text(node.op_type)):
            try:
                inventory.add(_convolution(node, tensors, makers), _name(node))
            except Invalid as fault:
                inventory.leave_out(_label(node), str(fault))
        for inner in _nested_convolutions(node):
            reason = f"it is inside {quote(text(node.op_type))}, so how often it runs is unknown"
            inventory.leave_out(_label(inner), reason)
    return inventory


def _load(data: bytes) -> ModelProto:
    model = onnx.load_model_from_string(data)
    if not model.HasField("graph"):
        raise ValueError("it has no graph")
    return inline_local_functions(model) if model.functions else model


def _is_forward(node: NodeProto) -> bool:
    return node.domain in STANDARD_DOMAINS and node.op_type in _WEIGHT_POSITIONS


def _operands(node: NodeProto) -> list[str]:
    """Returns the names of a convolution's x and w."""
    position = _WEIGHT_POSITIONS[node.op_type]
    return [*node.input[:1], *node.input[position : position + 1]]


def _nested_convolutions(node: NodeProto) -> Iterator[NodeProto]:
    graphs: list[GraphProto] = [each.g for each in node.attribute if each.HasField("g")]
    for graph in graphs:
        for inner in graph.node:
            if _CONVOLUTION.search(text(inner.op_type)):
                yield inner
            yield from _nested_convolutions(inner)


def _convolution(
    node: NodeProto, tensors: Mapping[str, Tensor], makers: Mapping[str, NodeProto]
) -> Convolution:
    if "Transpose" in text(node.op_type):
        raise Invalid("a transposed convolution, and bench measures the forward one")
    if not _is_forward(node):
        raise Invalid(f"{quote(text(node.op_type))} is not one of ONNX's plain convolutions")
    names = _operands(node)
    if len(names) < 2:
        raise Invalid("it has no weights")
    for name in names:
        if name not in tensors:
            raise Invalid(f"its shape is unknown{_lost_at(name, tensors, makers)}")
    x, w = (_as_stored(name, tensors, makers) for name in names)
    # With only one operand quantised, the arithmetic is still in floating point.
    quantised = _PRECISIONS.get(w.element_type) == "int8"
    element_type = x.element_type if quantised else tensors[names[0]].element_type
    if element_type not in _PRECISIONS:
        known = element_type in TensorProto.DataType.values()
        kind = TensorProto.DataType.Name(element_type).lower() if known else "its type"
        raise Invalid(f"bench has no precision for {kind}")
    return Convolution(_geometry(node, x.shape, w.shape), PRESETS[_PRECISIONS[element_type]])


def _as_stored(name: str, tensors: Mapping[str, Tensor], makers: Mapping[str, NodeProto]) -> Tensor:
    """Returns an operand with the type that it has before any `DequantizeLinear`.

    A quantised model dequantises each operand on paper, but runs the layer on the integers.
    """
    maker = makers.get(name)
    if maker and maker.op_type == "DequantizeLinear" and maker.input and maker.input[0] in tensors:
        return replace(tensors[name], element_type=tensors[maker.input[0]].element_type)
    return tensors[name]


def _lost_at(name: str, tensors: Mapping[str, Tensor], makers: Mapping[str, NodeProto]) -> str:
    """Names the earliest node on the way whose output could not be inferred."""
    culprit, visited = None, set()
    while name in makers and name not in visited:
        visited.add(name)
        culprit = makers[name]
        name = next((each for each in culprit.input if each and each not in tensors), "")
    return f" after the operator {quote(text(culprit.op_type))}" if culprit else ""


def _geometry(node: NodeProto, x: Sizes, w: Sizes) -> Geometry:
    attributes = {each.name: each for each in node.attribute}
    rank = max(0, len(x) - 2)

    def sizes(name: str, default: Sizes) -> Sizes:
        given = attributes[name].ints if name in attributes else ()
        return tuple(given) or default

    stride, dilation = sizes("strides", (1,) * rank), sizes("dilations", (1,) * rank)
    pads = sizes("pads", (0,) * 2 * rank)
    before, after = pads[:rank], pads[rank:]
    rule = text(attributes["auto_pad"].s) if "auto_pad" in attributes else ""
    if rule in ("SAME_UPPER", "SAME_LOWER"):
        totals = list(map(_same_total, x[2:], w[2:], stride, dilation))
        less, more = tuple(t // 2 for t in totals), tuple(t - t // 2 for t in totals)
        before, after = (less, more) if rule == "SAME_UPPER" else (more, less)
    elif rule == "VALID":
        before = after = (0,) * rank
    elif rule not in ("", "NOTSET"):
        raise Invalid(f"its auto_pad, {quote(rule)}, is not one of ONNX's")
    groups = attributes["group"].i if "group" in attributes else 1
    return geometry_of(x, w, stride, (before, after), dilation, groups)


def _same_total(size: int, kernel: int, stride: int, dilation: int) -> int:
    """Returns the padding, both sides together, that makes the output `ceil(size / stride)`."""
    last_start = (size - 1) // max(stride, 1) * stride
    return max(0, last_start + (kernel - 1) * dilation + 1 - size)


def _name(node: NodeProto) -> str:
    """Names a layer after its PyTorch module, if the node's or the weights' name shows that."""
    name = text(node.name)
    if scoped := _SCOPED_NAME.fullmatch(name):
        scopes = scoped[1].split("/")
        # A container's children repeat its name: /layer1/layer1.0/conv1.
        following = [*scopes[1:], ""]
        kept = (a for a, b in zip(scopes, following, strict=True) if not b.startswith(f"{a}."))
        return ".".join(kept) + (scoped[2] or "")
    weights = next((text(each) for each in node.input if text(each).endswith(".weight")), "")
    return weights.removesuffix(".weight") if weights and _NUMBERED_NAME.fullmatch(name) else name


def _label(node: NodeProto) -> str:
    return quote(text(node.name) or text(next(iter(node.output), node.op_type)))
