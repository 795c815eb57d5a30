"""Finds the layers of a Darknet cfg, by following the shape from each section to the next."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bench.config.faults import Invalid
from bench.config.scalars import INT_MAX, whole
from bench.files.kinds import FileKind
from bench.importers.inventory import Convolution, Inventory
from bench.importers.tensors import Window, geometry_of, transposed_geometry
from bench.model.operation import Direction
from bench.text import quote

_CONVOLUTIONS = ("convolutional", "conv", "deconvolutional", "deconv")
_RECURRENT_CONVOLUTIONS = ("crnn", "conv_lstm")
_KEEP_THE_SHAPE = (
    *("shortcut", "sam", "dropout", "batchnorm", "activation", "normalization", "lrn", "l2norm"),
    *("logistic", "softmax", "soft", "cost", "yolo", "gaussian_yolo", "region", "empty", "silence"),
)


class _Shape(NamedTuple):
    channels: int
    height: int
    width: int


class _Unknown(Exception):
    """A section's output cannot be worked out. The message says after which section."""


@dataclass
class _Section:
    """A bracketed title and its options, each with its line."""

    kind: str
    line: int
    options: dict[str, tuple[int, str]] = field(default_factory=dict)

    def number(self, key: str, default: int | None = None, least: int = 1) -> int:
        """Returns an option's one whole number."""
        if key not in self.options and default is not None:
            return default
        numbers = self.numbers(key, least)
        if len(numbers) > 1:
            raise Invalid(f"line {self.options[key][0]}: {key} takes one number. Correct it.")
        return numbers[0]

    def numbers(self, key: str, least: int) -> list[int]:
        """Returns an option's list of whole numbers."""
        if key not in self.options:
            raise Invalid(f"line {self.line}: the section {quote(self.kind)} has no {key}. Add it.")
        line, text = self.options[key]
        try:
            return [whole(part, least) for part in text.rstrip(",").split(",")]
        except Invalid as fault:
            raise Invalid(f"line {line}: {key}: {fault}") from None

    def strides(self) -> tuple[int, int]:
        """Returns the steps down and across."""
        both = self.number("stride", 1)
        return self.number("stride_y", both), self.number("stride_x", both)


def read_cfg(text: str) -> Inventory:
    """Returns the layers of a cfg, named by their numbers as Darknet prints them."""
    sections = _sections(text)
    if not sections or sections[0].kind not in ("net", "network"):
        raise Invalid("its first section is not [net]. Put that at the top.")
    network = _Network(sections[0])
    for section in sections[1:]:
        network.add(section)
    return network.inventory


def _sections(text: str) -> list[_Section]:
    sections: list[_Section] = []
    for number, typed in enumerate(text.split("\n"), start=1):
        line = "".join(re.split("[#;]", typed, maxsplit=1)[0].split()).lower()
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            sections.append(_Section(line[1:-1], number))
        elif equals and sections:
            sections[-1].options.setdefault(key, (number, value))  # Darknet takes the first.
        elif line and sections:
            raise Invalid(
                f"line {number}, {quote(typed)}, is neither [section] nor key=value. "
                "Correct it, or put # before it."
            )
    return sections


class _Network:
    """The output of every section so far, and the convolutions among them."""

    def __init__(self, net: _Section) -> None:
        self.inventory = Inventory(FileKind.DARKNET.noun)
        self._input = _Shape(*map(net.number, ("channels", "height", "width")))
        self._outputs: list[_Shape | _Unknown] = []
        self._batch = max(1, net.number("batch", 1) // net.number("subdivisions", 1))
        if self._batch > 1:
            self.inventory.note(
                f"The batch is {self._batch:,}, which is batch over subdivisions, as in training. "
                "Darknet detects with 1: for that, sweep with --set batch=1."
            )

    def add(self, section: _Section) -> None:
        """Works out the next section's output, and counts its convolution if it has one."""
        try:
            self._outputs.append(self._output(section))
        except _Unknown as unknown:
            self._outputs.append(unknown)
            if section.kind in (*_CONVOLUTIONS, *_RECURRENT_CONVOLUTIONS):
                self.inventory.leave_out(f"line {section.line}", str(unknown))

    def _output(self, section: _Section) -> _Shape:
        kind = section.kind
        if kind == "route":
            return self._route(section)
        if kind == "scale_channels":
            return self._earlier(section, section.number("from", least=-INT_MAX))
        shape = self._earlier(section, -1) if self._outputs else self._input
        if kind in _CONVOLUTIONS:
            return self._convolve(section, shape)
        if kind in _RESHAPES:
            return _RESHAPES[kind](section, shape)
        if kind in _KEEP_THE_SHAPE:
            return shape
        raise _Unknown(f"bench cannot follow the section {quote(kind)} on line {section.line}")

    def _earlier(self, section: _Section, index: int) -> _Shape:
        """Returns a section's output by its number, which counts back from here if negative."""
        if not -len(self._outputs) <= index < len(self._outputs):
            raise Invalid(f"line {section.line}: there is no layer {index} before it. Correct it.")
        output = self._outputs[index]
        if isinstance(output, _Unknown):
            raise _Unknown(*output.args)
        return output

    def _route(self, section: _Section) -> _Shape:
        joined = [self._earlier(section, index) for index in section.numbers("layers", -INT_MAX)]
        if len({shape[1:] for shape in joined}) > 1:
            raise Invalid(
                f"line {section.line}: the route joins outputs of different sizes. "
                "Check its layers, and that width and height are multiples of the strides."
            )
        channels = sum(shape.channels for shape in joined) // section.number("groups", 1)
        return joined[0]._replace(channels=channels)

    def _convolve(self, section: _Section, shape: _Shape) -> _Shape:
        filters, size = section.number("filters", 1), section.number("size", 1)
        pad = size // 2 if section.number("pad", 0, 0) else section.number("padding", 0, 0)
        if section.kind.startswith("de"):
            window = Window(section.strides(), (pad, pad), (pad, pad), (1, 1))
            return self._count(section, shape, filters, size, window, Direction.BACKWARD_DATA)
        dilation = section.number("dilation", 1) if size > 1 else 1
        pads, groups = (pad * dilation,) * 2, section.number("groups", 1)
        window = Window(section.strides(), pads, pads, (dilation, dilation), groups)
        blur = section.number("antialiasing", 0, 0)
        if not blur:
            return self._count(section, shape, filters, size, window)
        # The stride moves to a second, depthwise convolution that blurs.
        shape = self._count(section, shape, filters, size, replace(window, stride=(1, 1)))
        size, pads = (2, (0, 0)) if blur == 2 else (3, (1, 1))
        window = Window(section.strides(), pads, pads, (1, 1), filters)
        return self._count(section, shape, filters, size, window)

    def _count(
        self,
        section: _Section,
        shape: _Shape,
        filters: int,
        size: int,
        window: Window,
        direction: Direction = Direction.FORWARD,
    ) -> _Shape:
        x = (self._batch, *shape)
        try:
            if direction is Direction.FORWARD:
                w = (filters, shape.channels // window.groups, size, size)
                geometry = geometry_of(x, w, window)
            else:
                w = (shape.channels, filters, size, size)
                geometry = transposed_geometry(x, w, window, (0, 0))
        except Invalid as fault:
            raise Invalid(f"line {section.line}: {fault}. Correct the section.") from None
        self.inventory.add(Convolution(geometry, direction=direction), f"conv{len(self._outputs)}")
        return _Shape(*(geometry.output if direction is Direction.FORWARD else geometry.input)[1:])


def _pool(section: _Section, shape: _Shape) -> _Shape:
    if section.number("maxpool_depth", 0, 0):
        return shape._replace(channels=section.number("out_channels", 1))
    size = section.number("size", section.number("stride", 1))
    padding = section.number("padding", size - 1, 0)  # This is both sides together.
    axes = zip(shape[1:], section.strides(), strict=True)
    return _Shape(shape.channels, *((each + padding - size) // step + 1 for each, step in axes))


def _upsample(section: _Section, shape: _Shape) -> _Shape:
    stride = section.number("stride", 2, least=-INT_MAX)
    sizes = (size * stride if stride >= 0 else size // -stride for size in shape[1:])
    return _Shape(shape.channels, *sizes)


def _reorg(section: _Section, shape: _Shape) -> _Shape:
    stride = section.number("stride", 1)
    if section.number("reverse", 0, 0):
        return _Shape(shape.channels // stride**2, shape.height * stride, shape.width * stride)
    return _Shape(shape.channels * stride**2, shape.height // stride, shape.width // stride)


def _crop(section: _Section, shape: _Shape) -> _Shape:
    return _Shape(shape.channels, section.number("crop_height", 1), section.number("crop_width", 1))


_RESHAPES: dict[str, Callable[[_Section, _Shape], _Shape]] = {
    **dict.fromkeys(("maxpool", "max", "local_avgpool", "local_avg"), _pool),
    **dict.fromkeys(("avgpool", "avg"), lambda _, shape: _Shape(shape.channels, 1, 1)),
    **dict.fromkeys(("connected", "conn"), lambda each, _: _Shape(each.number("output", 1), 1, 1)),
    **dict.fromkeys(("reorg", "reorg3d"), _reorg),
    "upsample": _upsample,
    "crop": _crop,
}
