"""Reads the layers of a TensorRT engine, as `trtexec --exportLayerInfo` writes them."""

import re
from collections.abc import Sequence

import msgspec

from bench.config.faults import Invalid
from bench.config.shapes import Sizes
from bench.files.decoding import as_utf8
from bench.files.kinds import FileKind
from bench.importers.inventory import Convolution, Inventory
from bench.importers.tensors import (
    Window,
    check_output,
    check_sizes,
    geometry_of,
    transposed_geometry,
)
from bench.model.axes import Layout
from bench.model.geometry import Geometry, transposed_output
from bench.model.operation import Direction
from bench.model.precision import PRESETS, Precision
from bench.text import quote

_HOW_TO_EXPORT = (
    "Build the engine again with: trtexec --onnx=MODEL --profilingVerbosity=detailed "
    "--exportLayerInfo=layers.json"
)
_CONVOLUTION = re.compile("conv(?!er)|correlation", re.IGNORECASE)
_PRECISIONS = {
    "int8": "int8",
    "bf16|bfloat16": "bf16",
    "fp16|half": "fp16",
    r"fp32|\bfloat\b": "tf32",
}
_CHANNELS_LAST = re.compile("channel major|hwc", re.IGNORECASE)
_CHANNELS_FIRST = re.compile("row major linear|^linear", re.IGNORECASE)


class _Tensor(msgspec.Struct, rename="pascal"):
    dimensions: Sizes = ()
    both: str = msgspec.field(default="", name="Format/Datatype")
    format: str = ""
    datatype: str = ""

    @property
    def description(self) -> str:
        return f"{self.both} {self.format} {self.datatype}".strip()


class _Layer(msgspec.Struct, rename="pascal"):
    name: str = ""
    inputs: list[_Tensor] = []
    outputs: list[_Tensor] = []
    kernel: Sizes = ()
    padding_mode: str = ""
    pre_padding: Sizes = ()
    post_padding: Sizes = ()
    stride: Sizes = ()
    dilation: Sizes = ()
    out_maps: int = 0
    groups: int = 1


class _Heading(msgspec.Struct, rename="pascal"):
    """The fields that every layer has. Others differ in type from one kind of layer to the next."""

    name: str = ""
    layer_type: str = ""
    parameter_type: str = ""


class _Engine(msgspec.Struct, rename="pascal"):
    layers: list[msgspec.Raw]


def read_layer_info(content: bytes | bytearray) -> Inventory:
    """Returns the convolutions of an engine, without what TensorRT fused to them."""
    inventory = Inventory(FileKind.TRTEXEC_LAYERS.noun)
    try:
        engine = msgspec.json.decode(as_utf8(content), type=_Engine | list[msgspec.Raw])
        for entry in engine.layers if isinstance(engine, _Engine) else engine:
            heading = msgspec.json.decode(entry, type=_Heading | str)
            if isinstance(heading, str):
                raise Invalid(f"it holds only the layers' names. {_HOW_TO_EXPORT}")
            kind = f"{heading.layer_type} {heading.parameter_type}"
            if _CONVOLUTION.search(kind):
                _add(inventory, msgspec.json.decode(entry, type=_Layer), "deconv" in kind.lower())
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"this list of layers is damaged ({error}). {_HOW_TO_EXPORT}") from None
    inventory.note("TensorRT runs kernels of its own, so a sweep shows what cuDNN would take.")
    return inventory


def _add(inventory: Inventory, layer: _Layer, transposed: bool) -> None:
    name = layer.name.partition(" + ")[0]  # The names of what was fused follow.
    try:
        if not (layer.inputs and layer.outputs and layer.kernel):
            raise Invalid("the engine does not give its kernel and shapes; import the ONNX model")
        source = layer.inputs[0]
        if min(source.dimensions, default=0) < 0:
            raise Invalid("its shape is dynamic; build the engine for one shape with --shapes")
        window = _window(layer, transposed)
        convolution = Convolution(
            _geometry(layer, window, transposed),
            _precision(source.description),
            _layout(source.description),
            direction=Direction.BACKWARD_DATA if transposed else Direction.FORWARD,
        )
    except Invalid as fault:
        inventory.leave_out(quote(name), str(fault))
        return
    inventory.add(convolution.unembedded(), name)
    inventory.adjust(quote(name), window.adjustment(transposed))
    if convolution.layout is None:
        inventory.note("Some layers have a layout that only TensorRT has, and get the default one.")


def _window(layer: _Layer, transposed: bool) -> Window:
    zeros, ones = (0,) * len(layer.kernel), (1,) * len(layer.kernel)
    before = layer.pre_padding or zeros
    window = Window(
        layer.stride or ones,
        before,
        layer.post_padding or before,
        layer.dilation or ones,
        layer.groups,
    )
    if "SAME" not in layer.padding_mode or transposed:
        return window
    totals = window.same_totals(layer.inputs[0].dimensions[2:], layer.kernel)
    return window.padded_by(totals, extra_after="LOWER" not in layer.padding_mode)


def _geometry(layer: _Layer, window: Window, transposed: bool) -> Geometry:
    x, y = layer.inputs[0].dimensions, layer.outputs[0].dimensions
    check_sizes(x, (1, 1, *layer.kernel), window)
    if len(x) != len(y):
        raise Invalid("its input and its output differ in rank")
    filters = layer.out_maps or y[1]
    if transposed:
        w = (x[1], filters // window.groups, *layer.kernel)
        return transposed_geometry(x, w, window, _output_padding(x, y, layer.kernel, window))
    geometry = geometry_of(x, (filters, x[1] // window.groups, *layer.kernel), window)
    check_output(geometry, y)
    return geometry


def _output_padding(x: Sizes, y: Sizes, kernel: Sequence[int], window: Window) -> Sizes:
    """Returns how much larger a transposed layer's output is than its padding alone makes it."""
    zeros = (0,) * len(kernel)
    whole = transposed_output(x[2:], kernel, window.stride, zeros, window.dilation, zeros)
    axes = zip(y[2:], whole, window.before, window.after, strict=True)
    return tuple(size - (full - before - after) for size, full, before, after in axes)


def _precision(description: str) -> Precision:
    for pattern, name in _PRECISIONS.items():
        if re.search(pattern, description, re.IGNORECASE):
            return PRESETS[name]
    raise Invalid(f"bench has no precision for the format {quote(description)}")


def _layout(description: str) -> Layout | None:
    if _CHANNELS_LAST.search(description):
        return Layout.NHWC
    return Layout.NCHW if _CHANNELS_FIRST.search(description) else None
