"""Describes what a convolution reads and writes in each direction."""

from dataclasses import dataclass
from enum import Enum
from math import ceil, gcd, prod

from bench.model.geometry import Geometry


class Direction(str, Enum):
    """What a convolution computes: y, the gradient of x, or the gradient of w."""

    FORWARD = "forward"
    BACKWARD_DATA = "backward_data"
    BACKWARD_FILTER = "backward_filter"


class TensorName(str, Enum):
    """One of a layer's three tensors. A gradient goes by the name of the tensor it belongs to."""

    X = "x"
    W = "w"
    Y = "y"


_RESULTS = {
    Direction.FORWARD: TensorName.Y,
    Direction.BACKWARD_DATA: TensorName.X,
    Direction.BACKWARD_FILTER: TensorName.W,
}


@dataclass(frozen=True)
class Operation:
    """A layer in one direction, which computes one of its three tensors from the other two."""

    geometry: Geometry
    direction: Direction = Direction.FORWARD

    @property
    def result(self) -> TensorName:
        """The tensor that it writes."""
        return _RESULTS[self.direction]

    @property
    def operands(self) -> tuple[TensorName, ...]:
        """The two tensors that it reads, in the order in which cuDNN's calls take them."""
        return tuple(name for name in TensorName if name is not self.result)

    def shape(self, name: TensorName) -> tuple[int, ...]:
        """Returns the shape of one of the tensors."""
        if name is TensorName.X:
            return self.geometry.input
        return self.geometry.filter if name is TensorName.W else self.geometry.output

    @property
    def result_shape(self) -> tuple[int, ...]:
        """The shape of the tensor that it writes."""
        return self.shape(self.result)

    @property
    def terms(self) -> int:
        """The most products that are summed into one element of the result."""
        geometry = self.geometry
        if self.direction is Direction.FORWARD:
            return geometry.fan_in
        images, filters, *positions = geometry.output
        if self.direction is Direction.BACKWARD_FILTER:
            return images * prod(positions)
        # With a stride, only every few taps of the filter can land on one element of x.
        axes = zip(geometry.kernel, geometry.stride, geometry.dilation, positions, strict=True)
        taps = (
            min(ceil(kernel / (stride // gcd(stride, dilation))), outputs)
            for kernel, stride, dilation, outputs in axes
        )
        return filters // geometry.groups * prod(taps)
