"""Turns one logged convolution, in the legacy or the backend form, into a layer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bench.config import vocabulary
from bench.config.axes import checked_precision
from bench.config.candidates import legacy_algorithm
from bench.config.faults import Invalid
from bench.importers.inventory import Convolution
from bench.importers.log_records import LogField
from bench.importers.tensors import Window, geometry_of
from bench.model.axes import Layout, packed_layouts
from bench.model.candidate import Api
from bench.model.operation import Direction
from bench.model.precision import PRESETS, MathType, Precision
from bench.text import quote

# A backward call names the gradient of a tensor in its place.
_X, _W, _Y = ("xDesc", "dxDesc"), ("wDesc", "dwDesc"), ("yDesc", "dyDesc")


@dataclass(frozen=True)
class Logged:
    """A layer, and how the application's call differed from what a sweep will run."""

    convolution: Convolution
    differences: tuple[str, ...]
    adjustment: str | None = None
    workspace_bytes: int = 0


def legacy_call(call: LogField, direction: Direction) -> Logged:
    """Reads a call of the legacy API. One that is cut short after its shape has no algorithm."""
    logged = _shape_and_layout(call, direction)
    math = vocabulary.math_type(call.child("convDesc").word("mathType"))
    steps, differences = _steps(call)
    has_size = call.find("workSpaceSizeInBytes")
    convolution = replace(
        logged.convolution,
        precision=_precision(call, math),
        algorithm=legacy_algorithm(call.word("algo"), direction) if call.find("algo") else None,
        steps=steps,
    )
    return replace(
        logged,
        convolution=convolution,
        differences=(*differences, *logged.differences),
        workspace_bytes=call.sizes("workSpaceSizeInBytes")[0] if has_size else 0,
    )


def backend_operation(operation: LogField, direction: Direction, call: LogField) -> Logged:
    """Reads an operation of the graph API. Some versions say in the `call` whether TF32 is on."""
    logged = _shape_and_layout(operation, direction)
    precision = _precision(operation, None)
    refuses_tf32 = any(
        each.says("enable_tf32", "false") for each in (call, operation)
    ) or operation.child("convDesc").says("mathType", "CUDNN_FMA_MATH")
    if precision == PRESETS["tf32"] and refuses_tf32:
        precision = PRESETS["fp32"]
    convolution = replace(logged.convolution, precision=precision, api=Api.GRAPH)
    return replace(logged, convolution=convolution)


def _shape_and_layout(call: LogField, direction: Direction) -> Logged:
    x, w = call.child(*_X), call.child(*_W)
    shape, weights = x.sizes("dimA"), w.sizes("dimA")
    window = _window(call.child("convDesc"), shape, weights)
    geometry = geometry_of(shape, weights, window)
    differences = list(_differences(call))
    if w.find("format"):
        if "VECT" in w.word("format"):
            raise Invalid("its tensors are vectorised (NCHW_VECT_C), which bench does not run")
        of_filter = [vocabulary.layout(w.word("format"))]
    else:
        of_filter = (_packed_layouts(w) if w.find("strideA") else []) or list(Layout)
    layout = _layout(call, of_filter[0])
    if layout not in of_filter:
        differences.append("has its filter in another layout than its input")
    convolution = Convolution(geometry, layout=layout, direction=direction).unembedded()
    return Logged(convolution, tuple(differences), window.adjustment())


def _window(conv: LogField, x: tuple[int, ...], w: tuple[int, ...]) -> Window:
    """Reads a convolution's descriptor. The backend's has two paddings, and no count of groups."""
    names = ("lowerPadA", "upperPadA") if conv.find("lowerPadA") else ("padA", "padA")
    before, after = map(conv.sizes, names)
    if conv.find("groupCount"):
        groups = conv.sizes("groupCount")[0]
    else:
        groups = max(1, x[1] // w[1]) if min(len(x), len(w)) > 1 and w[1] > 0 else 1
    return Window(conv.sizes("strideA"), before, after, conv.sizes("dilationA"), groups)


def _precision(call: LogField, math: MathType | None) -> Precision:
    storage = call.child(*_X).word("dataType", "type")
    accumulation = call.child("convDesc").word("dataType", "computeType")
    try:
        types = vocabulary.data_type(storage), vocabulary.data_type(accumulation)
        usual = {(each.storage, each.accumulation): each.math for each in PRESETS.values()}
        return checked_precision(Precision(*types, math or usual[types]))
    except (Invalid, KeyError):
        raise Invalid(
            f"bench has no precision for {quote(storage)} summed in {quote(accumulation)}"
        ) from None


def _layout(call: LogField, of_filter: Layout) -> Layout:
    """Tells a call's layout from x. With one channel or pixel both fit, so y and then w decide."""
    x = call.child(*_X)
    fitting = _packed_layouts(x)
    if not fitting:
        return Layout.NHWC if x.sizes("strideA")[1:2] == (1,) else Layout.NCHW
    if len(fitting) > 1 and (y := _whole_output(call)):
        fitting = _packed_layouts(y)
    return fitting[0] if len(fitting) == 1 else of_filter


def _whole_output(call: LogField) -> LogField | None:
    """Returns the descriptor of y, unless the record ends before its strides."""
    y = call.find(*_Y)
    return y if y and y.find("strideA") else None


def _packed_layouts(tensor: LogField) -> list[Layout]:
    sizes, strides = tensor.sizes("dimA"), tensor.sizes("strideA")
    if len(sizes) != len(strides) or not 3 <= len(sizes) <= 5:
        raise Invalid("a tensor's sizes and strides differ in rank")
    return packed_layouts(sizes, strides)


def _steps(call: LogField) -> tuple[tuple[str, ...], list[str]]:
    if call.find("alpha1") is None:
        return ("conv",), []
    differences = ["adds a side input"] if _is_not_zero(call.find("alpha2")) else []
    activation = call.find("activationDesc")
    if activation and activation.says("mode", "CUDNN_ACTIVATION_IDENTITY"):
        return ("conv_bias",), differences
    if not (activation and activation.says("mode", "CUDNN_ACTIVATION_RELU")):
        differences.append("fuses its bias with an activation that is not shown to be ReLU")
    return ("conv_bias_relu",), differences


def _differences(call: LogField) -> Iterator[str]:
    x = call.child(*_X)
    y = _whole_output(call) or x
    layouts = [set(_packed_layouts(tensor)) for tensor in (x, y)]
    if not all(layouts):
        yield "has a tensor that is not packed"
    elif not layouts[0] & layouts[1]:
        yield "writes another layout than it reads"
    if x.word("dataType", "type") != y.word("dataType", "type"):
        yield "writes another data type than it reads"
    if call.child("convDesc").says("mode", "CUDNN_CONVOLUTION"):
        yield "flips its filter (CUDNN_CONVOLUTION)"
    if _is_not_zero(call.find("beta")):
        yield "adds to its output (beta is not 0)"


def _is_not_zero(number: LogField | None) -> bool:
    return number is not None and any(digit in number.value for digit in "123456789")
