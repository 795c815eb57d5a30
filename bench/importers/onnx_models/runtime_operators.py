"""Replaces ONNX Runtime's own operators by standard ones whose outputs have the same shapes.

Its optimiser and its quantiser write these, and ONNX's inference does not know them. The stand-ins
are never run, so they need not compute the same values.
"""

from collections.abc import Sequence

from onnx import GraphProto, NodeProto, TensorProto, helper

from bench.importers.onnx_models.graph import STANDARD_DOMAINS, replace_nodes, text

CHANNELS_FIRST_SUFFIX = ":channels_first"  # This ends the name of a tensor that was channels-last.

_DOMAIN = "com.microsoft"
_CHANNELS_LAST_DOMAIN = "com.ms.internal.nhwc"
_ALL = slice(None)
_LIKE_THE_FIRST_INPUT = (
    *("QuickGelu", "Gelu", "FastGelu", "BiasGelu", "BiasAdd", "BiasSoftmax", "BiasDropout"),
    *("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", "GroupNorm", "SkipGroupNorm"),
    *("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
)
_NORMALISATIONS = ("LayerNormalization", "SimplifiedLayerNormalization")  # These have no domain.
# Each operator's stand-in, and which of its inputs that takes.
_STAND_INS: dict[str, tuple[str, slice | tuple[int, ...]]] = {
    **dict.fromkeys(_LIKE_THE_FIRST_INPUT, ("Identity", (0,))),
    **dict.fromkeys(("FusedConv", "NhwcConv", "NhwcFusedConv"), ("Conv", (0, 1))),
    "QLinearConv": ("QLinearConv", _ALL),
    "QuantizeLinear": ("QuantizeLinear", _ALL),
    "DequantizeLinear": ("DequantizeLinear", _ALL),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearWhere": ("Where", (0, 1, 4)),
    "QLinearAveragePool": ("AveragePool", (0,)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", (0,)),
    "NhwcMaxPool": ("MaxPool", (0,)),
    "FusedGemm": ("Gemm", (0, 1)),
    "QGemm": ("Gemm", (0, 3)),
    "DynamicQuantizeMatMul": ("MatMul", (0, 1)),
    "MatMulIntegerToFloat": ("MatMul", (0, 1)),
}
_QGEMM_OUTPUT_SCALE = 7


def standardise(graph: GraphProto) -> None:
    """Puts stand-ins in place of all the operators that have one."""
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    replacements = [_stand_ins(node, ranks) for node in graph.node]
    if any(replacements):
        pairs = zip(graph.node, replacements, strict=True)
        replace_nodes(graph, [each for node, new in pairs for each in new or [node]])


def product_shape(node: NodeProto, a: Sequence[int], b: Sequence[int]) -> tuple[int, ...] | None:
    """Returns the output's shape of a `FusedMatMul`, whose stand-in would depend on the ranks."""
    flags = {each.name for each in node.attribute if each.i}
    if min(len(a), len(b)) < 2 or flags & {"transBatchA", "transBatchB"}:
        return None
    rank = max(len(a), len(b))
    stacks = ((*[1] * (rank - len(each)), *each[:-2]) for each in (a, b))
    rows, columns = a[-1 if "transA" in flags else -2], b[-2 if "transB" in flags else -1]
    return (*map(max, *stacks), rows, columns)


def _stand_ins(node: NodeProto, ranks: dict[str, int]) -> list[NodeProto]:
    operator = text(node.op_type)
    if node.domain == _DOMAIN and operator in _STAND_INS:
        standard, taken = _STAND_INS[operator]
    elif node.domain == _CHANNELS_LAST_DOMAIN:
        standard, taken = operator, _ALL
    elif node.domain in STANDARD_DOMAINS and operator in _NORMALISATIONS:
        standard, taken = "Identity", (0,)
    else:
        return []
    given = list(node.input)
    inputs = (
        given[taken] if isinstance(taken, slice) else [given[i] for i in taken if i < len(given)]
    )
    if not (inputs and node.output):
        return []
    stand_in = helper.make_node(standard, inputs, node.output[:1], node.name)
    stand_in.attribute.extend(node.attribute)
    flagged = any(each.name == "channels_last" and each.i for each in node.attribute)
    if flagged or operator.startswith("Nhwc") or node.domain == _CHANNELS_LAST_DOMAIN:
        return _transposed_around(stand_in, _rank(node, ranks), operator)
    gives_float = operator == "MatMulIntegerToFloat" or (
        operator == "QGemm" and not any(given[_QGEMM_OUTPUT_SCALE:])
    )
    if gives_float:
        return [stand_in, _followed_by(stand_in, "Cast", to=TensorProto.FLOAT)]
    if operator.startswith("Skip"):  # The last output is the sum before it was normalised.
        last = [name for name in node.output[1:][-1:] if name]
        return [stand_in, *(helper.make_node("Identity", inputs, [name]) for name in last)]
    return [stand_in]


def _rank(node: NodeProto, ranks: dict[str, int]) -> int:
    """Returns the rank of a node's input, from its kernel or weights, or else an image's."""
    for attribute in node.attribute:
        if attribute.name == "kernel_shape":
            return len(attribute.ints) + 2
    return next((ranks[name] for name in node.input[1:] if ranks.get(name, 0) > 2), 4)


def _transposed_around(node: NodeProto, rank: int, operator: str) -> list[NodeProto]:
    """Returns nodes that run a channels-first operator on channels-last tensors."""
    has_weights_last = operator in ("NhwcConv", "NhwcFusedConv")
    order = [0, rank - 1, *range(1, rank - 1)]
    before = []
    for position, name in enumerate(node.input[: 2 if has_weights_last else 1]):
        node.input[position] = f"{text(node.output[0])}:{position}{CHANNELS_FIRST_SUFFIX}"
        before.append(helper.make_node("Transpose", [name], [node.input[position]], perm=order))
    return [*before, node, _followed_by(node, "Transpose", perm=[0, *range(2, rank), 1])]


def _followed_by(node: NodeProto, operator: str, **attributes: object) -> NodeProto:
    """Returns a new node that takes over this one's output."""
    result = node.output[0]
    node.output[0] = f"{text(result)}:before_{operator}"
    return helper.make_node(operator, [node.output[0]], [result], **attributes)
