"""Boxes of a convolution's output: a sample spread over it, or a cover of all of it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from bench.model.geometry import Geometry

_SAMPLE_TILES = 128
_SAMPLE_CHANNELS = 8
_SAMPLE_SIDES = {1: (16,), 2: (4, 4), 3: (2, 3, 3)}  # by the number of spatial axes
_SAMPLE_SEED = 3


@dataclass(frozen=True)
class OutputTile:
    """A box of the output seen as `grouped_shape`: a range along each of its axes."""

    axes: tuple[range, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """Images, groups, filters per group and the spatial sizes."""
        return tuple(len(axis) for axis in self.axes)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Where it lies in an array of the grouped shape."""
        return tuple(slice(axis.start, axis.stop) for axis in self.axes)

    def flat_indices(self, geometry: Geometry) -> NDArray[np.int64]:
        """Where its elements lie in the flattened logical output."""
        indices = np.ravel_multi_index(np.ix_(*self.axes), grouped_shape(geometry))
        return np.asarray(indices, np.int64).reshape(-1)


def grouped_shape(geometry: Geometry) -> tuple[int, ...]:
    """The output with its channel axis split in two: N, groups, filters per group, spatial."""
    images, filters, *spatial = geometry.output
    return (images, geometry.groups, filters // geometry.groups, *spatial)


def spread_tiles(geometry: Geometry) -> list[OutputTile]:
    """Small tiles on every corner, edge and face, and more at even steps along every axis."""
    shape = grouped_shape(geometry)
    filters = min(shape[2], _SAMPLE_CHANNELS)
    wanted = (1, _SAMPLE_CHANNELS // filters, filters, *_SAMPLE_SIDES[len(geometry.kernel)])
    sides = [min(side, size) for side, size in zip(wanted, shape, strict=True)]

    # A place is a fraction of the way along each axis.
    places: list[Sequence[float]] = [
        (end, end, end, *spatial)
        for end in (0.0, 1.0)
        for spatial in itertools.product((0.0, 0.5, 1.0), repeat=len(geometry.kernel))
    ]
    generator = np.random.default_rng(_SAMPLE_SEED)
    steps = np.linspace(0, 1, _SAMPLE_TILES - len(places))
    places += zip(*(generator.permutation(steps).tolist() for _ in shape), strict=True)

    def tile_at(place: Sequence[float]) -> OutputTile:
        room = zip(place, shape, sides, strict=True)
        starts = (round(fraction * (size - side)) for fraction, size, side in room)
        return OutputTile(
            tuple(range(at, at + side) for at, side in zip(starts, sides, strict=True))
        )

    return list(dict.fromkeys(map(tile_at, places)))


def covering_tiles(geometry: Geometry, budget_elements: int) -> Iterator[OutputTile]:
    """Tiles that hold each element once, each computed within the budget if one element can be."""
    shape = grouped_shape(geometry)
    sides = list(shape)
    while _working_elements(geometry, sides) > budget_elements and max(sides) > 1:
        # Images and groups share no work, so they are split first.
        axis = 0 if sides[0] > 1 else 1 if sides[1] > 1 else _best_split(geometry, sides)
        sides = _halved(sides, axis)
    pieces = (
        [range(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(shape, sides, strict=True)
    )
    return map(OutputTile, itertools.product(*pieces))


def _best_split(geometry: Geometry, sides: list[int]) -> int:
    divisible = (axis for axis, side in enumerate(sides) if side > 1)
    return min(divisible, key=lambda axis: _working_elements(geometry, _halved(sides, axis)))


def _halved(sides: list[int], axis: int) -> list[int]:
    return [*sides[:axis], (sides[axis] + 1) // 2, *sides[axis + 1 :]]


def _working_elements(geometry: Geometry, sides: list[int]) -> int:
    """The input window, its patches, the filters (which CuPy copies per image) and the result."""
    images, groups, filters, *spatial = sides
    axes = zip(spatial, geometry.stride, geometry.reach, geometry.input[2:], strict=True)
    window = prod(min((side - 1) * stride + reach, size) for side, stride, reach, size in axes)
    positions = prod(spatial)
    per_group = (
        geometry.filter[1] * window + geometry.fan_in * (positions + filters) + filters * positions
    )
    return images * groups * per_group
