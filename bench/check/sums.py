"""Computes one tile of an operation's result in float64, on NumPy or on CuPy.

Every direction is the same kind of sum: gather patches of one operand, and multiply them by the
other. The directions differ in which axes are summed, and in where each term is read.
"""

from collections.abc import Sequence
from math import prod
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import Floats, Operands
from bench.check.tiles import OutputTile, summed_pieces
from bench.model.geometry import Geometry
from bench.model.operation import Direction, Operation

Values = NDArray[np.float64]
Indices = NDArray[np.int64]

_NOWHERE = -1


def tile_sums(
    xp: ModuleType, operation: Operation, operands: Operands, tile: OutputTile, budget_elements: int
) -> Values:
    """Computes a tile with the module `xp`, and returns it in host memory."""
    geometry = operation.geometry
    if operation.direction is Direction.FORWARD:
        return _forward(xp, geometry, operands, tile)
    if operation.direction is Direction.BACKWARD_DATA:
        return _backward_data(xp, geometry, operands, tile)
    sums = np.zeros(tile.shape)
    for piece in summed_pieces(operation, tile, budget_elements):
        sums += _backward_filter(xp, geometry, operands, tile, piece)
    return sums


def _forward(xp: ModuleType, geometry: Geometry, operands: Operands, tile: OutputTile) -> Values:
    """Sums x times w over channels and taps."""
    images, groups, filters = tile.slices[:3]
    x = _in_groups(operands.x, 1, geometry)[images, groups]
    w = _in_groups(operands.w, 0, geometry)[groups, filters]
    places = [
        _input_places(geometry, axis, range(geometry.kernel[axis]), outputs)
        for axis, outputs in enumerate(tile.axes[3:])
    ]
    return _weighted_patches(xp, x, places, w)


def _backward_data(
    xp: ModuleType, geometry: Geometry, operands: Operands, tile: OutputTile
) -> Values:
    """Sums y's gradient times w over filters and taps."""
    images, groups, channels = tile.slices[:3]
    dy = _in_groups(operands.y, 1, geometry)[images, groups]
    w = _in_groups(operands.w, 0, geometry)[groups, :, channels].swapaxes(1, 2)
    places = [_output_places(geometry, axis, inputs) for axis, inputs in enumerate(tile.axes[3:])]
    return _weighted_patches(xp, dy, places, w)


def _backward_filter(
    xp: ModuleType, geometry: Geometry, operands: Operands, tile: OutputTile, piece: OutputTile
) -> Values:
    """Sums x times y's gradient over one piece of the images and output positions."""
    groups, filters, channels = tile.slices[:3]
    images, *positions = piece.slices
    x = _in_groups(operands.x, 1, geometry)[images, groups, channels].swapaxes(0, 2)
    region = (images, groups, filters, *positions)
    dy = np.moveaxis(_in_groups(operands.y, 1, geometry)[region], 0, 2)
    places = [
        _input_places(geometry, axis, taps, outputs).T
        for axis, (taps, outputs) in enumerate(zip(tile.axes[3:], piece.axes[1:], strict=True))
    ]
    return np.moveaxis(_weighted_patches(xp, x, places, dy), 0, 2)


def _in_groups(tensor: Floats, axis: int, geometry: Geometry) -> Floats:
    """Returns a view in which an axis is split into groups and the members of each group."""
    shape = tensor.shape
    return tensor.reshape(*shape[:axis], geometry.groups, -1, *shape[axis + 1 :])


def _input_places(geometry: Geometry, axis: int, taps: range, outputs: range) -> Indices:
    """Returns the position in x that each tap reads for each position in y, along one axis."""
    offsets = np.arange(taps.start, taps.stop) * geometry.dilation[axis] - geometry.pad[axis]
    origins = np.arange(outputs.start, outputs.stop) * geometry.stride[axis]
    return np.asarray(offsets[:, None] + origins, np.int64)


def _output_places(geometry: Geometry, axis: int, inputs: range) -> Indices:
    """Returns the position in y for which each tap reads each position in x, along one axis."""
    offsets = np.arange(geometry.kernel[axis]) * geometry.dilation[axis] - geometry.pad[axis]
    origins = np.arange(inputs.start, inputs.stop) - offsets[:, None]
    outputs, between = np.divmod(origins, geometry.stride[axis])
    return np.where(between == 0, outputs, _NOWHERE)


def _weighted_patches(
    xp: ModuleType, source: Floats, places: Sequence[Indices], weights: Floats
) -> Values:
    """Returns sums[a, g, b, p], the sum of source[a, g, s, places[t, p]] * weights[g, b, s, t].

    The sum runs over s and t. Both t and p have a part for each spatial axis, as `places` has a
    table for each. A place outside the source counts as zero.
    """
    window, flat = _window(places, source.shape[3:])
    region = (slice(None), slice(None), slice(None), *window)
    seen = source[region]
    # Each channel is flattened and followed by one zero, which stands for all the padding.
    window_elements = prod(seen.shape[3:])
    channels = np.zeros((*seen.shape[:3], window_elements + 1), np.float32)
    channels[..., :-1] = seen.reshape(*seen.shape[:3], window_elements)
    patches = xp.take(xp.asarray(channels), xp.asarray(flat), axis=3).astype(xp.float64)

    rows = np.ascontiguousarray(weights).reshape(*weights.shape[:2], -1)
    columns = patches.reshape(*source.shape[:2], rows.shape[2], -1)
    sums = xp.matmul(xp.asarray(rows).astype(xp.float64)[None], columns)
    on_host: Values = sums if isinstance(sums, np.ndarray) else sums.get()
    return on_host.reshape(*on_host.shape[:3], *(table.shape[1] for table in places))


def _window(places: Sequence[Indices], sizes: Sequence[int]) -> tuple[list[slice], Indices]:
    """Returns the part of the source that is read, and a flat index into it for each t and p.

    A place outside the source gets the index just past the window's end.
    """
    window = []
    flat: NDArray[np.integer] = np.zeros((1, 1), np.int64)
    inside: NDArray[np.bool_] = np.ones((1, 1), np.bool_)
    for table, size in zip(places, sizes, strict=True):
        within = (table >= 0) & (table < size)
        read = table[within]
        start, stop = (int(read.min()), int(read.max()) + 1) if read.size else (0, 0)
        window.append(slice(start, stop))

        # The t so far by this axis's t, then the p so far by this axis's p.
        shape = (flat.shape[0] * table.shape[0], flat.shape[1] * table.shape[1])
        flat = flat[:, None, :, None] * (stop - start) + (table[None, :, None, :] - start)
        inside = inside[:, None, :, None] & within[None, :, None, :]
        flat, inside = flat.reshape(shape), inside.reshape(shape)
    return window, np.where(inside, flat, prod(part.stop - part.start for part in window))
