"""The float64 cross-correlation that outputs are held against, on NumPy or on CuPy."""

from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import Operands
from bench.check.tiles import OutputTile, covering_tiles, grouped_shape, spread_tiles
from bench.model.geometry import Geometry

_WHOLE_SAMPLE_ELEMENTS = 1 << 14  # an output this small is its own sample
_TILE_BUDGET_ELEMENTS = 1 << 22  # 32 MiB of float64


@dataclass(frozen=True, eq=False)
class ReferenceSample:
    """Reference values at ascending flat indices into the logical output."""

    indices: NDArray[np.int64]
    values: NDArray[np.float64]


def sample_reference(geometry: Geometry, operands: Operands) -> ReferenceSample:
    """At most about 18,000 elements, from every border, and from first to last on every axis."""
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
    """Every element, in host memory. The device holds one tile's work at a time."""
    output = np.empty(grouped_shape(geometry), np.float64)
    for tile in covering_tiles(geometry, budget_elements):
        values = correlate(xp, geometry, operands, tile)
        output[tile.slices] = values if isinstance(values, np.ndarray) else values.get()
    return output.reshape(geometry.output)


def correlate(xp: ModuleType, geometry: Geometry, operands: Operands, tile: OutputTile) -> Any:
    """One tile of the output, as a float64 array of the module `xp`."""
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
    """The input that a tile reads, and a flat index into it for each tap and output position.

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
