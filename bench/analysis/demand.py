"""Counts the least that a case's convolution asks of the GPU: its arithmetic and its traffic.

Wherever cuDNN's way of working is not known, the count takes the way that asks least. So a doubt
lowers a layer's share of the peak, and never raises it.
"""

from dataclasses import dataclass, replace
from math import ceil, prod

from bench.model.candidate import Algorithm
from bench.model.case import StepKind
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.summary import CaseRecord, Resolved
from bench.model.transforms import transform_of

_TILE_NOTE = "WINOGRAD_TILE_"
# These are the sides of Winograd's input tiles, which is how cuDNN's notes name them.
_FUSED_TILE, _NONFUSED_TILE, _TILE_OF_5X5 = 4, 6, 13
# A complex product and its sum take 8 operations, and real data needs only half of its spectrum.
_FFT_OPERATIONS_PER_POINT = 4


@dataclass(frozen=True)
class Demand:
    """The work in one call of a convolution."""

    operations: int
    traffic_bytes: int  # It leaves out the workspace, which another algorithm could do without.
    fft: bool = False
    winograd_tile: tuple[int, ...] | None = None  # the outputs of one tile, along each axis


def demand_of(record: CaseRecord, ran: Resolved) -> Demand:
    """Returns the work of a case's convolution, by the method of the algorithm that ran."""
    geometry = _as_run(record)
    direct = Demand(geometry.flops, _traffic_bytes(record, geometry))
    transform = transform_of(record.direction, ran)
    if transform == Algorithm.FFT:
        found = replace(direct, operations=_fft_operations(geometry), fft=True)
    elif transform == Algorithm.WINOGRAD:
        tile = _winograd_tile(geometry, ran)
        operations = _winograd_operations(geometry, record.direction, tile)
        found = replace(direct, operations=operations, winograd_tile=tile)
    else:
        return direct
    # Where a transform does more than the direct method, the excess is no achievement.
    return found if found.operations < direct.operations else direct


def _as_run(record: CaseRecord) -> Geometry:
    """Returns the shape that cuDNN was given, which at int8 may have padded channels."""
    images, channels, *sizes = record.input
    return replace(
        record.geometry,
        input=(images, record.padded_channels or channels, *sizes),
        filters=record.padded_filters or record.filters,
    )


def _traffic_bytes(record: CaseRecord, geometry: Geometry) -> int:
    """Counts each element that is read or written once, and a bias that the call itself adds."""
    x_elements = prod(geometry.input)
    if record.direction is not Direction.BACKWARD_DATA:
        # A stride that is longer than the filter skips part of x, unless x is what is written.
        axes = zip(geometry.input[2:], geometry.output[2:], geometry.kernel, strict=True)
        positions = prod(min(size, outputs * taps) for size, outputs, taps in axes)
        x_elements = prod(geometry.input[:2]) * positions
    elements = x_elements + prod(geometry.filter) + prod(geometry.output)
    fused = StepKind.CONV_BIAS in record.sequence or StepKind.CONV_BIAS_RELU in record.sequence
    bias_bytes = geometry.filters * record.storage.bias_type.size_bytes if fused else 0
    return elements * record.storage.size_bytes + bias_bytes


def _planes(geometry: Geometry) -> int:
    """Counts the pairs of an image's channel and a filter that meet."""
    return geometry.input[0] * prod(geometry.filter[:2])


def _fft_operations(geometry: Geometry) -> int:
    """Counts the products of spectra, for one transform of each whole input plane."""
    return _FFT_OPERATIONS_PER_POINT * _planes(geometry) * prod(geometry.input[2:])


def _winograd_tile(geometry: Geometry, ran: Resolved) -> tuple[int, ...]:
    """Returns the tile that an engine's notes name, or else the one that cuDNN is known to use."""
    noted = (note.removeprefix(_TILE_NOTE).partition("x")[0] for note in ran.notes)
    side = next((int(text) for text in noted if text.isdecimal()), None)
    if side is None and max(geometry.kernel) > 3:
        side = _TILE_OF_5X5
    elif side is None:
        side = _FUSED_TILE if ran.algorithm == Algorithm.WINOGRAD else _NONFUSED_TILE
    return tuple(max(1, side - taps + 1) if taps > 1 else 1 for taps in geometry.kernel)


def _winograd_operations(geometry: Geometry, direction: Direction, tile: tuple[int, ...]) -> int:
    """Counts the products of transformed tiles. A tile that hangs over the edge counts in full."""
    covered = geometry.input if direction is Direction.BACKWARD_DATA else geometry.output
    axes = zip(covered[2:], tile, geometry.kernel, strict=True)
    points = prod(ceil(size / outputs) * (outputs + taps - 1) for size, outputs, taps in axes)
    return 2 * _planes(geometry) * points
