"""Finds the layers of an ONNX model. Weights in other files are never opened."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, TensorProto

from bench.config.faults import Invalid
from bench.config.shapes import Sizes
from bench.files.kinds import FileKind
from bench.importers.inventory import Convolution, Inventory
from bench.importers.onnx_models.graph import (
    STANDARD_DOMAINS,
    all_nodes,
    label,
    lay_out_branches,
    load,
    subgraphs,
    text,
)
from bench.importers.onnx_models.inputs import has_open_dimensions, how_to_set, set_dimensions
from bench.importers.onnx_models.runtime_operators import CHANNELS_FIRST_SUFFIX, standardise
from bench.importers.onnx_models.shapes import Shapes, Tensor, infer
from bench.importers.tensors import Window, check_sizes, geometry_of, transposed_geometry
from bench.model.axes import Layout
from bench.model.geometry import transposed_output
from bench.model.operation import Direction
from bench.model.precision import PRESETS, Precision
from bench.text import listed, quote

_WEIGHT_POSITIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "ConvTranspose": 1}
_PRECISIONS: dict[int, str] = {
    TensorProto.FLOAT: "tf32",
    TensorProto.FLOAT16: "fp16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "int8",
    TensorProto.UINT8: "int8",
}
_CONVOLUTION = re.compile("Conv(?!ert)")
_SCOPED_NAME = re.compile(r"/(.+)/Conv(?:Transpose)?(_\d+)?(?:_quant)?")
_BLOCKED_DOMAIN = "com.microsoft.nchwc"
_SAME = ("SAME_UPPER", "SAME_LOWER")
_NUMBERED_NAME = re.compile(r"(node_)?conv(\dd|olution)?(_\d+)?|", re.IGNORECASE)
_ONNX_ERRORS = (
    DecodeError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    *(RuntimeError, TypeError, ValueError, LookupError, OverflowError),
)


def read_model(data: bytes, dimensions: Sequence[str]) -> Inventory:
    """Returns the layers of a model. `dimensions` holds the values of `--dim`."""
    inventory = Inventory(FileKind.ONNX.noun)
    try:
        model = load(data)
        branches = lay_out_branches(model.graph)
        standardise(model.graph)
        sizing = set_dimensions(model.graph, dimensions, inventory)
        advice = how_to_set(model.graph) if has_open_dimensions(model.graph) else None
        nodes = list(model.graph.node)
        wanted = [name for node in nodes if _is_plain(node) for name in _operands(node)]
        shapes = infer(model, sizing, wanted)
    except _ONNX_ERRORS as error:
        raise Invalid(
            f"this ONNX model is damaged or cut short: {quote(str(error))}. Export it again."
        ) from None
    if advice and not all(name in shapes.tensors for name in wanted):
        raise Invalid(f"its input sizes are left open. {advice}")
    makers = {name: node for node in nodes for name in node.output}
    alternatives = []
    for node in nodes:
        sides = branches.get(next(iter(node.output), ""), ())
        if _is_convolution(node):
            if any(shapes.conditions.get(side.condition) is (not side.value) for side in sides):
                inventory.leave_out(label(node), "it is in a branch of 'If' that is never taken")
            elif _add(inventory, node, shapes.tensors, makers):
                alternatives += [label(node) for s in sides if s.condition not in shapes.conditions]
        inside = (inner for body in subgraphs(node) for inner in all_nodes(body.node))
        for inner in filter(_is_convolution, inside):
            reason = f"it is inside {quote(text(node.op_type))}, so how often it runs is unknown"
            inventory.leave_out(label(inner), reason)
    if alternatives:
        inventory.note(
            f"The branches of an 'If' are alternatives, but totals will count them all: see "
            f"{listed(alternatives, most=3)}. Remove those that do not run."
        )
    _note_doubts(inventory, nodes, shapes)
    return inventory


def _note_doubts(inventory: Inventory, nodes: Sequence[NodeProto], shapes: Shapes) -> None:
    if shapes.stored_are_stale:
        inventory.note("The shapes stored in the model do not fit its inputs, and were not used.")
    if shapes.stored_after:
        operators = listed(map(quote, shapes.stored_after), most=3)
        inventory.note(f"The shapes after {operators} are the model's own, and cannot be checked.")
    for node in nodes:
        ends = [shapes.tensors.get(name) for name in (*node.input[:1], *node.output[:1])]
        if node.op_type == "Reshape" and len({prod(each.shape) for each in ends if each}) > 1:
            raise Invalid(
                f"its Reshape {label(node)} has a fixed shape that does not fit these inputs. "
                "Export the model for the size that you want, or with dynamic axes."
            )


def _is_convolution(node: NodeProto) -> bool:
    return bool(_CONVOLUTION.search(text(node.op_type)))


def _is_plain(node: NodeProto) -> bool:
    return node.domain in STANDARD_DOMAINS and node.op_type in _WEIGHT_POSITIONS


def _operands(node: NodeProto) -> list[str]:
    """Returns the names of a convolution's x and w."""
    position = _WEIGHT_POSITIONS[node.op_type]
    return [*node.input[:1], *node.input[position : position + 1]]


def _add(
    inventory: Inventory,
    node: NodeProto,
    tensors: Mapping[str, Tensor],
    makers: Mapping[str, NodeProto],
) -> bool:
    """Counts a node as a layer or as left out, and tells whether it is a layer."""
    transposed = node.op_type == "ConvTranspose"
    try:
        x, w, precision = _operand_shapes(node, tensors, makers)
        window, extra = _window(node, x, w)
        convolution = Convolution(
            transposed_geometry(x, w, window, extra) if transposed else geometry_of(x, w, window),
            precision,
            Layout.NHWC if text(node.input[0]).endswith(CHANNELS_FIRST_SUFFIX) else None,
            direction=Direction.BACKWARD_DATA if transposed else Direction.FORWARD,
        )
    except Invalid as fault:
        inventory.leave_out(label(node), str(fault))
        return False
    inventory.add(convolution, _name(node))
    inventory.adjust(label(node), window.adjustment(transposed))
    return True


def _operand_shapes(
    node: NodeProto, tensors: Mapping[str, Tensor], makers: Mapping[str, NodeProto]
) -> tuple[Sizes, Sizes, Precision]:
    """Returns the shapes of a convolution's x and w, and the precision in which it runs."""
    if node.domain == _BLOCKED_DOMAIN:
        raise Invalid(
            "ONNX Runtime has padded its channels for one kind of CPU; import the original model, "
            "or one saved with ORT_ENABLE_EXTENDED"
        )
    if not _is_plain(node):
        raise Invalid(f"{quote(text(node.op_type))} is not one of ONNX's plain convolutions")
    names = _operands(node)
    if len(names) < 2:
        raise Invalid("it has no weights")
    for name in names:
        if name not in tensors:
            raise Invalid(f"its shape is unknown{_lost_at(name, tensors, makers)}")
    x, w = (_as_stored(name, tensors, makers) for name in names)
    # With only one operand quantised, the arithmetic is still in floating point.
    # So it is for a transposed layer, which has no integer form in ONNX Runtime or in cuDNN.
    quantised = _PRECISIONS.get(w.element_type) == "int8" and node.op_type != "ConvTranspose"
    element_type = x.element_type if quantised else tensors[names[0]].element_type
    if element_type not in _PRECISIONS:
        known = element_type in TensorProto.DataType.values()
        kind = TensorProto.DataType.Name(element_type).lower() if known else "its type"
        raise Invalid(f"bench has no precision for {kind}")
    return x.shape, w.shape, PRESETS[_PRECISIONS[element_type]]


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


def _window(node: NodeProto, x: Sizes, w: Sizes) -> tuple[Window, Sizes]:
    """Returns how a node's filter moves, and the padding of its output if it is transposed."""
    attributes = {each.name: each for each in node.attribute}
    rank = max(0, len(x) - 2)
    zeros, ones = (0,) * rank, (1,) * rank

    def sizes(name: str, default: Sizes) -> Sizes:
        given = attributes[name].ints if name in attributes else ()
        return tuple(given) or default

    rule = text(attributes["auto_pad"].s) if "auto_pad" in attributes else ""
    if rule not in ("", "NOTSET", "VALID", *_SAME):
        raise Invalid(f"its auto_pad, {quote(rule)}, is not one of ONNX's")
    pads = zeros * 2 if rule in ("VALID", *_SAME) else sizes("pads", zeros * 2)
    groups = attributes["group"].i if "group" in attributes else 1
    window = Window(
        sizes("strides", ones), pads[:rank], pads[rank:], sizes("dilations", ones), groups
    )
    check_sizes(x, w, window)
    if node.op_type != "ConvTranspose":
        if rule in _SAME:
            window = window.padded_by(window.same_totals(x[2:], w[2:]), rule == "SAME_UPPER")
        return window, zeros

    scaled = tuple(size * stride for size, stride in zip(x[2:], window.stride, strict=True))
    output = sizes("output_shape", scaled if rule in _SAME else ())[-rank:]
    if not output:
        return window, sizes("output_padding", zeros)
    if len(output) != rank:
        raise Invalid("its input and its output_shape differ in rank")
    whole = transposed_output(x[2:], w[2:], window.stride, zeros, window.dilation, zeros)
    excess = [full - size for full, size in zip(whole, output, strict=True)]
    window = window.padded_by(tuple(max(0, each) for each in excess), rule == "SAME_UPPER")
    return window, tuple(max(0, -each) for each in excess)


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
