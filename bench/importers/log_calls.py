"""Turns one logged convolution, in the legacy or the backend form, into a layer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

from bench.config import vocabulary
from bench.config.axes import checked_precision
from bench.config.candidates import legacy_algorithm
from bench.config.faults import Invalid
from bench.importers.inventory import Convolution, geometry_of
from bench.importers.log_records import LogField
from bench.model.axes import Embedding, Layout
from bench.model.case import at_least_2d
from bench.model.operation import Direction
from bench.model.precision import PRESETS, MathType, Precision
from bench.text import quote


@dataclass(frozen=True)
class Logged:
    """A layer, and how the application's call differed from what a sweep will run."""

    convolution: Convolution
    differences: tuple[str, ...]
    workspace_bytes: int = 0


def legacy_call(call: LogField) -> Logged:
    """Reads a call of `cudnnConvolutionForward` or `cudnnConvolutionBiasActivationForward`."""
    x, w, conv = call.child("xDesc"), call.child("wDesc"), call.child("convDesc")
    pad = conv.sizes("padA")
    geometry = geometry_of(
        *(x.sizes("dimA"), w.sizes("dimA"), conv.sizes("strideA")),
        pads=(pad, pad),
        dilation=conv.sizes("dilationA"),
        groups=conv.sizes("groupCount")[0],
    )
    if "VECT" in w.word("format"):
        raise Invalid("its tensors are vectorised (NCHW_VECT_C), which bench does not run")
    filter_layout = vocabulary.layout(w.word("format"))
    layout = _layout(call, filter_layout)
    math = vocabulary.math_type(conv.word("mathType"))
    precision = _precision(x.word("dataType"), conv.word("dataType"), math)
    algorithm = legacy_algorithm(call.word("algo"), Direction.FORWARD)
    steps, differences = _steps(call)
    differences += _differences(call)
    if filter_layout is not layout:
        differences.append("has its filter in another layout than its input")
    return Logged(
        _unembedded(Convolution(geometry, precision, layout, algorithm, steps)),
        tuple(differences),
        call.sizes("workSpaceSizeInBytes")[0],
    )


def backend_operation(operation: LogField) -> Logged:
    """Reads a forward operation's descriptor, which has no groups, math type or algorithm."""
    x, w, conv = (operation.child(name) for name in ("xDesc", "wDesc", "convDesc"))
    shape, weights = x.sizes("dimA"), w.sizes("dimA")
    has_channels = min(len(shape), len(weights)) > 1 and weights[1] > 0
    geometry = geometry_of(
        *(shape, weights, conv.sizes("strideA")),
        pads=(conv.sizes("lowerPadA"), conv.sizes("upperPadA")),
        dilation=conv.sizes("dilationA"),
        groups=max(1, shape[1] // weights[1]) if has_channels else 1,
    )
    precision = _precision(x.word("type", "dataType"), conv.word("computeType", "dataType"), None)
    layout = _layout(operation, (_packed_layouts(w) or list(Layout))[0])
    convolution = _unembedded(Convolution(geometry, precision, layout))
    return Logged(convolution, tuple(_differences(operation)))


def _unembedded(convolution: Convolution) -> Convolution:
    """Turns a 2-D layer one pixel high or wide into a 1-D one, so both embeddings can be tried."""
    flat = convolution.geometry
    if len(flat.kernel) != 2:
        return convolution
    for axis, embedding in ((1, Embedding.ROW), (0, Embedding.COLUMN)):
        line = replace(
            flat,
            input=(*flat.input[:2], flat.input[2 + axis]),
            kernel=(flat.kernel[axis],),
            stride=(flat.stride[axis],),
            pad=(flat.pad[axis],),
            dilation=(flat.dilation[axis],),
        )
        if line.input[2] > 1 and at_least_2d(line, embedding) == flat:
            return replace(convolution, geometry=line, embedding=embedding)
    return convolution


def _precision(storage: str, accumulation: str, math: MathType | None) -> Precision:
    try:
        types = vocabulary.data_type(storage), vocabulary.data_type(accumulation)
        usual = {(each.storage, each.accumulation): each.math for each in PRESETS.values()}
        return checked_precision(Precision(*types, math or usual.get(types, MathType.DEFAULT)))
    except Invalid:
        raise Invalid(
            f"bench has no precision for {quote(storage)} summed in {quote(accumulation)}"
        ) from None


def _layout(call: LogField, of_filter: Layout) -> Layout:
    """Tells a call's layout from x. With one channel or pixel both fit, so y and then w decide."""
    x = call.child("xDesc")
    fitting = _packed_layouts(x)
    if not fitting:
        return Layout.NHWC if x.sizes("strideA")[1:2] == (1,) else Layout.NCHW
    if len(fitting) > 1:
        fitting = _packed_layouts(call.child("yDesc"))
    return fitting[0] if len(fitting) == 1 else of_filter


def _packed_layouts(tensor: LogField) -> list[Layout]:
    sizes, strides = tensor.sizes("dimA"), tensor.sizes("strideA")
    if len(sizes) != len(strides) or len(sizes) < 3:
        raise Invalid("a tensor's sizes and strides differ in rank")
    axes = list(range(len(sizes)))
    orders = {Layout.NCHW: axes, Layout.NHWC: [0, *axes[2:], 1]}
    return [
        layout
        for layout, order in orders.items()
        if all(
            sizes[axis] == 1 or strides[axis] == prod(sizes[inner] for inner in order[place + 1 :])
            for place, axis in enumerate(order)
        )
    ]


def _steps(call: LogField) -> tuple[tuple[str, ...], list[str]]:
    if call.find("alpha1") is None:
        return ("conv",), []
    differences = ["adds a side input"] if _is_not_zero(call.find("alpha2")) else []
    if call.child("activationDesc").word("mode") != "CUDNN_ACTIVATION_RELU":
        differences.append("fuses its bias with another activation than ReLU")
    return ("conv_bias_relu",), differences


def _differences(call: LogField) -> Iterator[str]:
    x, y = call.child("xDesc"), call.child("yDesc")
    layouts = [set(_packed_layouts(tensor)) for tensor in (x, y)]
    if not all(layouts):
        yield "has a tensor that is not packed"
    elif not layouts[0] & layouts[1]:
        yield "writes another layout than it reads"
    if x.word("dataType", "type") != y.word("dataType", "type"):
        yield "writes another data type than it reads"
    if call.child("convDesc").word("mode") == "CUDNN_CONVOLUTION":
        yield "flips its filter (CUDNN_CONVOLUTION)"
    if _is_not_zero(call.find("beta")):
        yield "adds to its output (beta is not 0)"


def _is_not_zero(number: LogField | None) -> bool:
    return number is not None and any(digit in number.value for digit in "123456789")
