"""Describes the shape of one convolution, and the sizes that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from bench.units import format_shape


@dataclass(frozen=True)
class Geometry:
    """The shape of one convolution.

    `input` is N, C and one to three spatial sizes. The other tuples hold one entry for each spatial
    size.
    """

    input: tuple[int, ...]
    filters: int
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    pad: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.kernel)

    @cached_property
    def filter(self) -> tuple[int, ...]:
        """The shape of the weights: K, C per group, and the kernel's sizes."""
        return (self.filters, self.input[1] // self.groups, *self.kernel)

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """How much input the dilated kernel spans along each spatial axis."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @cached_property
    def output(self) -> tuple[int, ...]:
        """The shape of the output: N, K and the spatial sizes."""
        axes = zip(self.input[2:], self.pad, self.reach, self.stride, strict=True)
        spatial = ((size + 2 * pad - reach) // stride + 1 for size, pad, reach, stride in axes)
        return (self.input[0], self.filters, *spatial)

    @cached_property
    def fan_in(self) -> int:
        """The number of products that are summed into one output."""
        return prod(self.filter[1:])

    @cached_property
    def flops(self) -> int:
        """The number of operations in the direct method, whichever algorithm runs."""
        return 2 * prod(self.output) * self.fan_in

    @cached_property
    def elements(self) -> int:
        """The number of elements in x, w and y together."""
        return prod(self.input) + prod(self.filter) + prod(self.output)

    @cached_property
    def filter_label(self) -> str:
        """Everything but the input, as ids spell it: `f64-k3x3-s1x1-p1x1-d1x1-g1`."""
        tuples = zip("kspd", (self.kernel, self.stride, self.pad, self.dilation), strict=True)
        middle = "-".join(letter + format_shape(sizes) for letter, sizes in tuples)
        return f"f{self.filters}-{middle}-g{self.groups}"


def transposed_output(
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    extra: Sequence[int],
) -> tuple[int, ...]:
    """Returns the spatial sizes that a transposed convolution makes, with `extra` added to each."""
    axes = zip(sizes, kernel, stride, pad, dilation, extra, strict=True)
    return tuple((size - 1) * s + (k - 1) * d + 1 - 2 * p + more for size, k, s, p, d, more in axes)
