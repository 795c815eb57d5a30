"""Parses shapes as people type them, and checks that they make a convolution."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

from bench.config.faults import Invalid
from bench.config.nodes import Items, Node, items_of, text_of
from bench.config.scalars import INT_MAX, whole
from bench.model.geometry import Geometry
from bench.text import quote
from bench.units import format_shape

Sizes = tuple[int, ...]

_NUMBER = re.compile("[+-]?[0-9_]+")
_SEPARATOR = re.compile(r"\s*[xX×*,]\s*")
_BRACKETED = re.compile(r"[(\[](.*?),?\s*[)\]]")
_MAX_SHAPE_LENGTH = 100
_COLOURS = 3
_LEAST_IMAGE = 7  # Networks end at feature maps of about this size.
_LEAST_PHOTO = 28
_INPUT_FORM = "N, C, then 1 to 3 spatial sizes, whatever the layout, such as 1x64x56x56"


class Derived(Enum):
    """A value that follows from the rest of the layer."""

    SAME = "same"
    DEPTHWISE = "depthwise"


class ShapeFaults(Exception):
    """The reasons why a shape is impossible, each with the key to blame and a message."""

    def __init__(self, faults: Sequence[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults


@dataclass(frozen=True)
class TypedShape:
    """A shape's keys, each valid alone. A single size stands for every spatial axis."""

    input: Sizes
    kernel: Sizes
    filters: int | None = None  # a depthwise layer has one per channel
    stride: Sizes = (1,)
    pad: Sizes | Derived = (0,)
    dilation: Sizes = (1,)
    groups: int | Derived = 1
    size: Sizes | None = None  # these three replace a part of the input
    channels: int | None = None
    batch: int | None = None


def sizes(node: Node, least: int = 1) -> Sizes:
    """Parses sizes written as `3`, `3x3`, `(3, 3)` or `[3, 3]`."""
    if not isinstance(node, Items):
        return _sizes_in_text(text_of(node), least)
    parts = [text_of(item) for item in items_of(node)]
    for part in parts:
        if not _NUMBER.fullmatch(part):
            raise Invalid(
                f"{quote(part)} is not a whole number. This list is one shape, such as [3, 3]: "
                "put several shapes under grid."
            )
    return tuple(whole(part, least) for part in parts)


@lru_cache(maxsize=1024)
def _sizes_in_text(text: str, least: int) -> Sizes:
    if len(text) > _MAX_SHAPE_LENGTH:
        raise Invalid(f"{quote(text)} is too long for a shape. Write one such as 3x3.")
    bracketed = _BRACKETED.fullmatch(text)
    parts = _SEPARATOR.split(bracketed[1].strip() if bracketed else text)
    if not all(map(_NUMBER.fullmatch, parts)):
        raise Invalid(f"{quote(text)} is not a shape. Write whole numbers: 3, 3x3 or [3, 3].")
    return tuple(whole(part, least) for part in parts)


def input_sizes(node: Node) -> Sizes:
    """Parses an input's shape: N, C and the spatial sizes."""
    found = sizes(node)
    if not 3 <= len(found) <= 5:
        raise Invalid(f"{quote(format_shape(found))} is not an input. Write {_INPUT_FORM}.")
    return found


def doubt_about_input(shape: Sizes) -> str | None:
    """Returns a warning if an input looks like an image with no batch, or with channels last."""
    typed = format_shape(shape)
    if len(shape) == 4 and shape[3] == _COLOURS and min(shape[1:3]) >= _LEAST_PHOTO:
        meant = format_shape((shape[0], shape[3], *shape[1:3]))
        return (
            f"{typed} is read as {shape[1]} channels, since an input is N, C, H, W whatever the "
            f"layout. If it is an image with its channels last, write {meant}."
        )
    if len(shape) != 3:
        return None
    a, b, c = shape
    is_odd_square = a == b >= _LEAST_IMAGE and a.bit_count() > 1  # Batches are powers of two.
    if (is_odd_square and b != c) or (c <= _COLOURS + 1 and min(a, b) >= _LEAST_PHOTO):
        meant = format_shape((1, c, a, b))
    elif b == c >= _LEAST_IMAGE or (a == _COLOURS and min(b, c) >= _LEAST_PHOTO):
        meant = format_shape((1, *shape))
    else:
        return None
    return (
        f"{typed} is read as a 1-D layer with a batch of {a}. If it is an image that lacks its "
        f"batch, write {meant}."
    )


def padding(node: Node) -> Sizes | Derived:
    """Parses a padding, which is sizes, `same` or `valid`."""
    word = "" if isinstance(node, Items) else text_of(node).lower()
    if word == Derived.SAME.value:
        return Derived.SAME
    if word == "valid":
        return (0,)
    if word[:1].isalpha():
        raise Invalid(f"{quote(word)} is not a padding. Write a number, same or valid.")
    return sizes(node, least=0)


def number(node: Node) -> int:
    """Parses a count, which unlike an axis cannot be a list of several."""
    if isinstance(node, Items) and len(node.items) != 1:
        raise Invalid("this is a list. Write one number, or put the list under grid.")
    return whole(text_of(items_of(node)[0]))


def group_count(node: Node) -> int | Derived:
    """Parses a number of groups, or `depthwise`."""
    word = "" if isinstance(node, Items) else text_of(node).lower()
    if word == Derived.DEPTHWISE.value:
        return Derived.DEPTHWISE
    if word[:1].isalpha():
        raise Invalid(f"{quote(word)} is not a number of groups. Write a number or depthwise.")
    return number(node)


def build_geometry(typed: TypedShape) -> Geometry:
    """Returns the convolution that the keys describe. Raises ShapeFaults if there is none."""
    rank = len(typed.input) - 2
    channels = typed.channels or typed.input[1]
    groups = channels if isinstance(typed.groups, Derived) else typed.groups
    filters = typed.filters or channels
    spatial = {
        "size": typed.size or typed.input[2:],
        "kernel": typed.kernel,
        "stride": typed.stride,
        "pad": (0,) if isinstance(typed.pad, Derived) else typed.pad,
        "dilation": typed.dilation,
    }
    faults = list(_group_faults(channels, filters, groups))
    if rank_faults := list(_rank_faults(spatial, typed.input)):
        raise ShapeFaults(faults + rank_faults)
    size, kernel, stride, pad, dilation = (
        each * rank if len(each) == 1 else each for each in spatial.values()
    )
    shape = (typed.batch or typed.input[0], channels, *size)
    geometry = Geometry(shape, filters, kernel, stride, pad, dilation, groups)
    try:
        if typed.pad is Derived.SAME:
            geometry = replace(geometry, pad=_same_padding(geometry))
    except Invalid as fault:
        faults.append(("pad", str(fault)))
    else:
        faults += _extent_faults(geometry)
    if faults:
        raise ShapeFaults(faults)
    return geometry


def _rank_faults(spatial: dict[str, Sizes], shape: Sizes) -> Iterator[tuple[str, str]]:
    rank = len(shape) - 2
    for key, given in spatial.items():
        if len(given) not in (1, rank):
            message = (
                f"it has {len(given)} sizes, but the input {format_shape(shape)} is {rank}-D. "
                f"Give one size, or one for each spatial axis. An input is {_INPUT_FORM}."
            )
            yield key, message


def _group_faults(channels: int, filters: int, groups: int) -> Iterator[tuple[str, str]]:
    for what, count in (("input channels", channels), ("filters", filters)):
        if count % groups:
            message = (
                f"{count} {what} are not divisible by {groups} groups. "
                f"Change groups, or make the {what} a multiple of {groups}."
            )
            yield "groups", message


def _extent_faults(geometry: Geometry) -> list[tuple[str, str]]:
    padded = [size + 2 * pad for size, pad in zip(geometry.input[2:], geometry.pad, strict=True)]
    if max(padded) > INT_MAX:
        message = f"the padded input {format_shape(padded)} passes {INT_MAX}. Use less padding."
        return [("pad", message)]
    if any(reach > size for reach, size in zip(geometry.reach, padded, strict=True)):
        message = (
            f"the filter spans {format_shape(geometry.reach)}, which is larger than the padded "
            f"input, {format_shape(padded)}. Add padding, or use a smaller kernel or dilation. "
            f"An input is {_INPUT_FORM}."
        )
        return [("kernel", message)]
    return []


def _same_padding(geometry: Geometry) -> Sizes:
    """Returns the least padding that makes each output size `ceil(input / stride)`."""
    axes = zip(geometry.input[2:], geometry.reach, geometry.stride, strict=True)
    totals = [max((size - 1) // stride * stride + reach - size, 0) for size, reach, stride in axes]
    if any(total % 2 for total in totals):
        nearest = format_shape(reach // 2 for reach in geometry.reach)
        raise Invalid(
            f"same needs uneven padding for the input {format_shape(geometry.input)} "
            f"({format_shape(totals)} in all), and cuDNN pads both sides alike. "
            f"Write the padding out, such as pad: {nearest}."
        )
    return tuple(total // 2 for total in totals)
