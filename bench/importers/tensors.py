"""Makes a layer's geometry from tensors and padding, as libraries describe them.

Whatever cannot be a layer raises Invalid with the reason to leave it out.
"""

from dataclasses import dataclass, replace

from bench.config.faults import Invalid
from bench.config.scalars import INT_MAX
from bench.config.shapes import ShapeFaults, Sizes, TypedShape, build_geometry
from bench.model.geometry import Geometry, transposed_output
from bench.units import format_shape


@dataclass(frozen=True)
class Window:
    """How a filter moves over its input: one entry for each spatial axis, and the groups."""

    stride: Sizes
    before: Sizes
    after: Sizes
    dilation: Sizes
    groups: int = 1

    @property
    def even_pad(self) -> Sizes:
        """The padding that both sides have."""
        return tuple(map(min, self.before, self.after))

    def adjustment(self, transposed: bool = False) -> str | None:
        """Says how the layer is changed for cuDNN, which pads both sides alike, if it is."""
        if self.before == self.after:
            return None
        sides = f"{format_shape(self.before)} before, {format_shape(self.after)} after"
        change = "output is cropped afterwards" if transposed else "input is padded beforehand"
        return f"uneven padding ({sides}), so its {change}, which is not timed"

    def padded_by(self, totals: Sizes, extra_after: bool) -> "Window":
        """Returns the window with these totals of padding shared between the two sides."""
        less = tuple(total // 2 for total in totals)
        more = tuple(total - total // 2 for total in totals)
        before, after = (less, more) if extra_after else (more, less)
        return replace(self, before=before, after=after)

    def same_totals(self, sizes: Sizes, kernel: Sizes) -> Sizes:
        """Returns the padding, both sides together, that gives `ceil(size / stride)` outputs."""
        axes = zip(sizes, kernel, self.stride, self.dilation, strict=False)
        return tuple(
            max(0, (size - 1) // max(stride, 1) * stride + (k - 1) * dilation + 1 - size)
            for size, k, stride, dilation in axes
        )


def geometry_of(x: Sizes, w: Sizes, window: Window) -> Geometry:
    """Returns a convolution's geometry. The padding that only one side has joins the input."""
    check_sizes(x, w, window)
    if w[1] * window.groups != x[1]:
        raise Invalid(
            f"its input has {x[1]} channels, but its filter takes {w[1]} in each of "
            f"{window.groups} groups"
        )
    axes = zip(x[2:], window.before, window.after, strict=True)
    shape = (*x[:2], *(size + abs(after - before) for size, before, after in axes))
    typed = TypedShape(
        shape, w[2:], w[0], window.stride, window.even_pad, window.dilation, window.groups
    )
    try:
        return build_geometry(typed)
    except ShapeFaults as impossible:
        raise Invalid(impossible.faults[0][1].partition(". ")[0]) from None


def transposed_geometry(x: Sizes, w: Sizes, window: Window, extra: Sizes) -> Geometry:
    """Returns the convolution whose backward-data pass a transposed one is.

    `w` has the input's channels first, and `extra` is the padding of the output.
    """
    check_sizes(x, w, window)
    if len(extra) != len(x) - 2:
        raise Invalid("its input and its output padding differ in rank")
    pad = window.even_pad
    sizes = transposed_output(x[2:], w[2:], window.stride, pad, window.dilation, extra)
    made = (x[0], w[1] * window.groups, *sizes)
    geometry = geometry_of(made, w, replace(window, before=pad, after=pad))
    if geometry.output != x:
        raise Invalid(f"no convolution turns its output, {format_shape(made)}, back into its input")
    return geometry


def checked(geometry: Geometry) -> Geometry:
    """Returns a geometry that was put together from a file's numbers, if it is a convolution."""
    pad, groups = geometry.pad, geometry.groups
    w = (geometry.filters, geometry.input[1] // max(groups, 1), *geometry.kernel)
    return geometry_of(
        geometry.input, w, Window(geometry.stride, pad, pad, geometry.dilation, groups)
    )


def check_sizes(x: Sizes, w: Sizes, window: Window) -> None:
    """Checks that the ranks agree, and that every size is one that cuDNN can be given."""
    rank = len(x) - 2
    if not 1 <= rank <= 3:
        raise Invalid(f"its input has {len(x)} dimensions, and cuDNN takes 3 to 5")
    per_axis = (w[2:], window.stride, window.before, window.after, window.dilation)
    if any(len(sizes) != rank for sizes in per_axis):
        raise Invalid("its input, filter, stride, padding and dilation differ in rank")
    positive = (*x, *w, *window.stride, *window.dilation, window.groups)
    if not all(1 <= size <= INT_MAX for size in positive):
        raise Invalid(f"one of its sizes is outside 1 to {INT_MAX}")
    if min(window.even_pad) < 0:
        raise Invalid("its padding is negative")


def check_output(geometry: Geometry, stated: Sizes) -> None:
    """Holds a geometry against the output that the file states, so that no misread goes unseen."""
    if geometry.output != stated:
        raise Invalid(
            f"its sizes give an output of {format_shape(geometry.output)}, but the file says "
            f"{format_shape(stated)}"
        )
