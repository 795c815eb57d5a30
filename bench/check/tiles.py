"""Cuts an operation's result into tiles, which either sample it or cover all of it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from bench.model.operation import Direction, Operation

_SAMPLE_TILES = 128
_FILTER_SAMPLE_TILES = 32  # Each of these sums over the whole batch, and so costs far more.
_SAMPLE_CHANNELS = 8
_SAMPLE_SIDES = {1: (16,), 2: (4, 4), 3: (2, 3, 3)}  # by the number of spatial axes
_SAMPLE_SEED = 3
_LEAST_PIECE_TERMS = 1024  # A filter's gradient is summed in pieces, which should not be shorter.


@dataclass(frozen=True)
class OutputTile:
    """A box of an array, given as a range along each axis."""

    axes: tuple[range, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The tile's length along each axis."""
        return tuple(len(axis) for axis in self.axes)

    @property
    def slices(self) -> tuple[slice, ...]:
        """The slices that pick the tile from the array."""
        return tuple(slice(axis.start, axis.stop) for axis in self.axes)

    def flat_indices(self, shape: tuple[int, ...]) -> NDArray[np.int64]:
        """Returns where the tile's elements lie in a flattened array of that shape."""
        return np.asarray(np.ravel_multi_index(np.ix_(*self.axes), shape), np.int64).reshape(-1)


def grouped_shape(operation: Operation) -> tuple[int, ...]:
    """Returns the result's shape, with an axis for the groups. Tiles are boxes of this shape.

    For x and y it begins with images, groups and channels per group. For w it begins with groups,
    filters per group and channels per group.
    """
    first, second, *spatial = operation.result_shape
    groups = operation.geometry.groups
    if operation.direction is Direction.BACKWARD_FILTER:
        return (groups, first // groups, second, *spatial)
    return (first, groups, second // groups, *spatial)


def spread_tiles(operation: Operation) -> list[OutputTile]:
    """Places small tiles on every corner, edge and face, and at even steps along every axis."""
    shape, rank = grouped_shape(operation), operation.geometry.rank
    if operation.direction is Direction.BACKWARD_FILTER:
        filters = min(shape[1], _SAMPLE_CHANNELS)
        leading, count = (_SAMPLE_CHANNELS // filters, filters, 2), _FILTER_SAMPLE_TILES
    else:
        channels = min(shape[2], _SAMPLE_CHANNELS)
        leading, count = (1, _SAMPLE_CHANNELS // channels, channels), _SAMPLE_TILES
    wanted = (*leading, *_SAMPLE_SIDES[rank])
    sides = [min(side, size) for side, size in zip(wanted, shape, strict=True)]

    def tile_at(place: Sequence[float]) -> OutputTile:
        """Returns the tile that lies the given fraction of the way along each axis."""
        room = zip(place, shape, sides, strict=True)
        starts = (round(fraction * (size - side)) for fraction, size, side in room)
        return OutputTile(
            tuple(range(at, at + side) for at, side in zip(starts, sides, strict=True))
        )

    borders = [
        (end, end, end, *spatial)
        for end in (0.0, 1.0)
        for spatial in itertools.product((0.0, 0.5, 1.0), repeat=rank)
    ]
    generator = np.random.default_rng(_SAMPLE_SEED)
    steps = np.linspace(0, 1, max(count - len(borders), _FILTER_SAMPLE_TILES // 2))
    inner = zip(*(generator.permutation(steps).tolist() for _ in shape), strict=True)
    return list(dict.fromkeys(map(tile_at, (*borders, *inner))))


def covering_tiles(operation: Operation, budget_elements: int) -> Iterator[OutputTile]:
    """Cuts the result into tiles that can each be computed within the budget.

    A tile of one element cannot be cut further, and may exceed it.
    """
    shape = grouped_shape(operation)
    if operation.direction is Direction.BACKWARD_FILTER:
        terms = min(operation.terms, _LEAST_PIECE_TERMS)
        return _cut(shape, 1, lambda sides: _filter_work(operation, sides, terms), budget_elements)
    return _cut(shape, 2, lambda sides: _image_work(operation, sides), budget_elements)


def summed_pieces(
    operation: Operation, tile: OutputTile, budget_elements: int
) -> Iterator[OutputTile]:
    """Cuts the images and output positions that a tile of w's gradient sums over into pieces."""
    images, _, *positions = operation.geometry.output

    def work(sides: Sequence[int]) -> int:
        terms = prod(sides)
        return _filter_work(operation, tile.shape, terms) if terms > _LEAST_PIECE_TERMS else 0

    return _cut((images, *positions), 1, work, budget_elements)


def _cut(
    shape: Sequence[int], independent: int, work: Callable[[Sequence[int]], int], budget: int
) -> Iterator[OutputTile]:
    """Halves a box until its work fits the budget, and returns the boxes that fill the shape.

    The first `independent` axes are halved first, since their parts share no work.
    """
    sides = list(shape)
    while work(sides) > budget and max(sides) > 1:
        divisible = [axis for axis, side in enumerate(sides) if side > 1]
        axis = divisible[0]
        if axis >= independent:
            axis = min(divisible, key=lambda each: work(_halved(sides, each)))
        sides = _halved(sides, axis)
    pieces = (
        [range(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, sides, strict=True)
    )
    return map(OutputTile, itertools.product(*pieces))


def _halved(sides: list[int], axis: int) -> list[int]:
    return [*sides[:axis], (sides[axis] + 1) // 2, *sides[axis + 1 :]]


def _image_work(operation: Operation, sides: Sequence[int]) -> int:
    """Counts the elements that computing a tile of y, or of x's gradient, takes.

    They are the window that it reads, the window's patches, the filters (which CuPy copies per
    image) and the result.
    """
    geometry = operation.geometry
    images, groups, channels, *spatial = sides
    axes = zip(spatial, geometry.stride, geometry.reach, strict=True)
    if operation.direction is Direction.FORWARD:
        read = geometry.input
        spans = [(side - 1) * stride + reach for side, stride, reach in axes]
    else:
        read = geometry.output
        spans = [(side + reach) // stride + 1 for side, stride, reach in axes]
    summed_channels, positions = read[1] // geometry.groups, prod(spatial)
    window = summed_channels * prod(map(min, spans, read[2:]))
    products = summed_channels * prod(geometry.kernel)
    return images * groups * (window + products * (positions + channels) + channels * positions)


def _filter_work(operation: Operation, sides: Sequence[int], terms: int) -> int:
    """Counts the elements that adding so many terms to a tile of w's gradient takes.

    They are the window of x, its patches, y's gradient (which CuPy copies per channel) and the
    result.
    """
    groups, filters, channels, *kernel = sides
    taps, window = prod(kernel), prod(operation.geometry.stride)
    return groups * channels * (terms * (window + taps + filters) + filters * taps)
