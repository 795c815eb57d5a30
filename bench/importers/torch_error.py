"""Reads the convolution that PyTorch describes when a cuDNN call fails.

The error holds a snippet of Python that repeats the call, and then a `ConvolutionParams` block with
the descriptors. People paste either or both, among other output.
"""

import re
from collections.abc import Callable, Iterator

from bench.config import vocabulary
from bench.config.faults import Invalid
from bench.config.shapes import Sizes
from bench.files.kinds import FileKind
from bench.importers.inventory import Convolution, Inventory
from bench.importers.tensors import Window, check_output, geometry_of
from bench.model.axes import Layout, packed_layouts
from bench.model.operation import Direction
from bench.model.precision import PRESETS, Precision
from bench.text import quote

_BLOCK = re.compile(r"ConvolutionParams\s")
_RANDOM_INPUT = "data = torch.randn("
_ERROR_START = re.compile(r"import torch\b")
_LONGEST_DESCRIPTION = 8000
_FLAGS_LENGTH = 500  # The lines that set cuDNN's flags come just before the input.
_NUMBERS = r"([0-9]{1,10}(?:, ?[0-9]{1,10}){0,7})"
_DIRECTIONS = {
    "Backward data algorithm|grad_input:": Direction.BACKWARD_DATA,
    "Backward filter algorithm|grad_weight:": Direction.BACKWARD_FILTER,
    "Forward algorithm": Direction.FORWARD,
}


def read_error_text(text: str) -> Inventory:
    """Returns each convolution that the text describes, once: several ranks print the same one."""
    inventory = Inventory(FileKind.TORCH_ERROR.noun)
    for read, description in _descriptions(text):
        try:
            convolution = read(description[:_LONGEST_DESCRIPTION]).unembedded()
        except Invalid as fault:
            inventory.leave_out("a description", str(fault).rstrip("."))
            continue
        if convolution not in inventory.counts:
            inventory.add(convolution)
    if not any(re.search(pattern, text) for pattern in _DIRECTIONS):
        inventory.note(
            "The text does not say which pass failed, so this is the forward one. For the others, "
            "set direction: [forward, backward_data, backward_filter]."
        )
    return inventory


def _descriptions(text: str) -> Iterator[tuple[Callable[[str], Convolution], str]]:
    """Yields each block with its reader. A snippet stands in where no whole block follows it."""
    for part in _ERROR_START.split(text):
        snippet, *blocks = _BLOCK.split(part)
        has_snippet = _RANDOM_INPUT in snippet and "torch.nn.Conv" in snippet
        if has_snippet and not any("dimA" in block.partition("weight:")[2] for block in blocks):
            yield _from_snippet, snippet[max(0, snippet.find(_RANDOM_INPUT) - _FLAGS_LENGTH) :]
        else:
            yield from ((_from_block, block) for block in blocks)


def _from_block(block: str) -> Convolution:
    source, result, weights = (_descriptor(block, name) for name in ("input", "output", "weight"))
    x, strides = _numbers(source, "dimA"), _numbers(source, "strideA")
    geometry = geometry_of(x, _numbers(weights, "dimA"), _window(block, len(x) - 2))
    if "dimA" in result:
        check_output(geometry, _numbers(result, "dimA"))
    fitting = packed_layouts(x, strides) if len(x) == len(strides) else []
    is_last = fitting == [Layout.NHWC] if len(fitting) == 1 else "NHWC" in weights
    directions = (each for pattern, each in _DIRECTIONS.items() if re.search(pattern, block))
    return Convolution(
        geometry,
        _precision(_word(block, "data_type"), allow_tf32="allow_tf32 = false" not in block),
        Layout.NHWC if is_last else Layout.NCHW,
        direction=next(directions, Direction.FORWARD),
        deterministic="deterministic = true" in block,
    )


def _from_snippet(snippet: str) -> Convolution:
    x = _numbers(snippet.replace(_RANDOM_INPUT, "shape="), "shape")
    channels = re.search(r"Conv[123]d\([0-9]+, ?([0-9]{1,10})", snippet)
    if channels is None or len(x) < 3:
        raise Invalid("its snippet has no channels, so it may be cut short")
    window = _window(snippet, len(x) - 2)
    w = (int(channels[1]), x[1] // max(window.groups, 1), *_numbers(snippet, "kernel_size"))
    return Convolution(
        geometry_of(x, w, window),
        _precision(_word(snippet, "dtype"), allow_tf32="cudnn.allow_tf32 = False" not in snippet),
        Layout.NHWC if "channels_last" in snippet else Layout.NCHW,
        deterministic="cudnn.deterministic = True" in snippet,
    )


def _descriptor(block: str, name: str) -> str:
    """Returns the lines of one tensor, which end where the next tensor's begin."""
    parts = re.split(rf"\b{name}: \w+Descriptor", block, maxsplit=1)
    return parts[1].partition("Descriptor")[0] if len(parts) > 1 else ""


def _window(text: str, rank: int) -> Window:
    """Reads the lists, which a block fills up to three entries with zeros."""
    stride, pad, dilation = (
        _numbers(text, name)[:rank] for name in ("stride", "padding", "dilation")
    )
    return Window(stride, pad, pad, dilation, _numbers(text, "groups")[0])


def _precision(type_name: str, allow_tf32: bool) -> Precision:
    try:
        precision = vocabulary.preset(type_name)
    except Invalid:
        raise Invalid(f"bench has no precision for {quote(type_name)}") from None
    return PRESETS["tf32"] if precision == PRESETS["fp32"] and allow_tf32 else precision


def _numbers(text: str, name: str) -> Sizes:
    return tuple(map(int, _value(text, name, rf"\[?{_NUMBERS}").split(",")))


def _word(text: str, name: str) -> str:
    return _value(text, name, r"([\w.]+)")


def _value(text: str, name: str, pattern: str) -> str:
    found = re.search(rf"\b{name} ?= ?{pattern}", text)
    if found is None:
        raise Invalid(f"it has no {name}, so it may be cut short")
    return found[1]
