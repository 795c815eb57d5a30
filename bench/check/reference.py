"""Computes the float64 result that an output is held against, on NumPy or on CuPy.

The work is done in tiles, which either sample the output or cover all of it.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import LEAST, MOST, Operands, make_bias, output_scale
from bench.model.case import Case, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import DataType

_SAMPLE_TILES = 128
_SAMPLE_CHANNELS = 8
_SAMPLE_SIDES = {1: (16,), 2: (4, 4), 3: (2, 3, 3)}  # by the number of spatial axes
_SAMPLE_SEED = 3

_WHOLE_SAMPLE_ELEMENTS = 1 << 14  # an output this small is its own sample
_TILE_BUDGET_ELEMENTS = 1 << 22  # 32 MiB of float64

Values = NDArray[np.float64]
Indices = NDArray[np.int64]

# The distance between neighbouring values, at most, as a share of their size.
_SPACING = {DataType.FP32: 2**-23, DataType.FP16: 2**-10, DataType.BF16: 2**-7, DataType.INT8: 0}


@dataclass(frozen=True)
class OutputTile:
    """A box of the output, given as a range along each axis of `grouped_shape`."""

    axes: tuple[range, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The tile's number of images, groups and filters per group, and its spatial sizes."""
        return tuple(len(axis) for axis in self.axes)

    @property
    def slices(self) -> tuple[slice, ...]:
        """The slices that pick the tile from an array of the grouped shape."""
        return tuple(slice(axis.start, axis.stop) for axis in self.axes)

    def flat_indices(self, geometry: Geometry) -> NDArray[np.int64]:
        """Returns where the tile's elements lie in the flattened logical output."""
        indices = np.ravel_multi_index(np.ix_(*self.axes), grouped_shape(geometry))
        return np.asarray(indices, np.int64).reshape(-1)


def grouped_shape(geometry: Geometry) -> tuple[int, ...]:
    """Returns the output's shape with its channel axis split into groups and filters per group."""
    images, filters, *spatial = geometry.output
    return (images, geometry.groups, filters // geometry.groups, *spatial)


def spread_tiles(geometry: Geometry) -> list[OutputTile]:
    """Places small tiles on every corner, edge and face, and at even steps along every axis."""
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
    """Cuts the output into tiles that can each be computed within the budget.

    A tile of one element cannot be cut further, and may exceed it.
    """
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
    """Counts the elements that computing a tile takes.

    They are the input window, its patches, the filters (which CuPy copies per image) and the
    result.
    """
    images, groups, filters, *spatial = sides
    axes = zip(spatial, geometry.stride, geometry.reach, geometry.input[2:], strict=True)
    window = prod(min((side - 1) * stride + reach, size) for side, stride, reach, size in axes)
    positions = prod(spatial)
    per_group = (
        geometry.filter[1] * window + geometry.fan_in * (positions + filters) + filters * positions
    )
    return images * groups * per_group


@dataclass(frozen=True, eq=False)
class ReferenceSample:
    """The reference's values at some ascending flat indices into the logical output."""

    indices: NDArray[np.int64]
    values: NDArray[np.float64]


def sample_reference(geometry: Geometry, operands: Operands) -> ReferenceSample:
    """Computes the reference for a sample of at most about 18,000 elements.

    The sample touches every border, and runs from first to last on every axis.
    """
    if prod(geometry.output) <= _WHOLE_SAMPLE_ELEMENTS:
        whole = whole_reference(np, geometry, operands).reshape(-1)
        return ReferenceSample(np.arange(whole.size, dtype=np.int64), whole)
    tiles = spread_tiles(geometry)
    indices = np.concatenate([tile.flat_indices(geometry) for tile in tiles])
    values = np.concatenate([correlate(np, geometry, operands, tile).ravel() for tile in tiles])
    unique, first = np.unique(indices, return_index=True)
    return ReferenceSample(unique, values[first])


def whole_reference(
    xp: ModuleType,
    geometry: Geometry,
    operands: Operands,
    budget_elements: int = _TILE_BUDGET_ELEMENTS,
) -> NDArray[np.float64]:
    """Computes every element into host memory. The device holds one tile's work at a time."""
    output = np.empty(grouped_shape(geometry), np.float64)
    for tile in covering_tiles(geometry, budget_elements):
        values = correlate(xp, geometry, operands, tile)
        output[tile.slices] = values if isinstance(values, np.ndarray) else values.get()
    return output.reshape(geometry.output)


def correlate(xp: ModuleType, geometry: Geometry, operands: Operands, tile: OutputTile) -> Any:
    """Computes one tile of the output, as a float64 array of the module `xp`."""
    images, groups, filters = tile.slices[:3]
    image_count, group_count = tile.shape[:2]
    window, taps = _window(geometry, tile)

    x = operands.x.reshape(geometry.input[0], geometry.groups, -1, *geometry.input[2:])
    region = (images, groups, slice(None), *window)
    seen = x[region]
    # Each channel is flattened and followed by one zero, which stands for all the padding.
    window_elements = prod(seen.shape[3:])
    channels = np.zeros((*seen.shape[:3], window_elements + 1), np.float32)
    channels[..., :-1] = seen.reshape(*seen.shape[:3], window_elements)
    patches = xp.take(xp.asarray(channels), xp.asarray(taps), axis=3).astype(xp.float64)

    w = operands.w.reshape(geometry.groups, -1, geometry.fan_in)[groups, filters]
    weights = xp.asarray(np.ascontiguousarray(w)).astype(xp.float64)
    columns = patches.reshape(image_count, group_count, geometry.fan_in, -1)
    return xp.matmul(weights[None], columns).reshape(tile.shape)


def _window(geometry: Geometry, tile: OutputTile) -> tuple[list[slice], NDArray[np.int64]]:
    """Returns the input that a tile reads, and a flat index into it for each tap and position.

    A tap that falls on padding gets the index just past the window's end.
    """
    window = []
    flat = np.zeros((1, 1), np.int64)
    inside = np.ones((1, 1), np.bool_)
    for axis, outputs in enumerate(tile.axes[3:]):
        size = geometry.input[2 + axis]
        origins = np.arange(outputs.start, outputs.stop) * geometry.stride[axis]
        offsets = np.arange(geometry.kernel[axis]) * geometry.dilation[axis] - geometry.pad[axis]
        places = offsets[:, None] + origins
        start, stop = np.clip((places[0, 0], places[-1, -1] + 1), 0, size).tolist()
        window.append(slice(start, stop))

        # Taps so far by this axis's taps, then positions so far by this axis's positions.
        shape = (flat.shape[0] * offsets.size, flat.shape[1] * origins.size)
        places = places[None, :, None, :]
        flat = (flat[:, None, :, None] * (stop - start) + (places - start)).reshape(shape)
        inside = (inside[:, None, :, None] & ((places >= 0) & (places < size))).reshape(shape)
    return window, np.where(inside, flat, prod(part.stop - part.start for part in window))


def expected_output(case: Case, sums: Values, indices: Indices | None = None) -> Values:
    """Returns what the convolution should write, after any scaling, bias, ReLU and saturation.

    `sums` is the reference at those flat indices or, with none, the whole of it.
    """
    storage = case.precision.storage
    values = sums
    if storage is DataType.INT8:
        values = sums * output_scale(case.run_geometry, storage)
    if case.fused:
        values = np.maximum(values + _bias_at(case, indices), 0)
    return np.clip(values, LEAST, MOST) if storage is DataType.INT8 else values


def step_is_right(
    case: Case, kind: StepKind, before: NDArray[Any], after: NDArray[Any], indices: Indices
) -> bool:
    """Says whether a bias or ReLU step did its work on y, judged at those flat indices."""
    if kind is not StepKind.BIAS:
        return bool(np.array_equal(after, np.maximum(before, 0)))
    expected = before.astype(np.float64) + _bias_at(case, indices)
    return bool(np.allclose(after, expected, rtol=_SPACING[case.precision.storage], atol=1e-7))


def _bias_at(case: Case, indices: Indices | None) -> NDArray[np.float32]:
    geometry = case.run_geometry
    bias = make_bias(geometry, case.precision.storage)
    images, filters, *sizes = geometry.output
    if indices is None:
        return np.tile(np.repeat(bias, prod(sizes)), images)
    return bias[indices // prod(sizes) % filters]
