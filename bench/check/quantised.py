"""The sizes of int8 operands and their scaling, chosen so that every step is exact."""

from dataclasses import dataclass
from math import floor, log2, sqrt

from bench.model.geometry import Geometry

LEAST, MOST = -128, 127

# A typical output is half this to this. Most then need rounding, and some saturate on each side.
_OUTPUT_RMS = 90
# Sums then stay far below 2^24, so a kernel that sums or scales them in float loses nothing.
_MAX_SHIFT = 14


@dataclass(frozen=True)
class Quantisation:
    """x and w are whole numbers, never 0, of at most `largest`. y is their sum times `scale`."""

    largest: int
    scale: float  # a power of two


def quantisation(geometry: Geometry) -> Quantisation:
    """Operands use all of int8's range, unless a very long sum would grow too large."""
    largest = MOST
    while largest > 1 and _shift(geometry, largest) > _MAX_SHIFT:
        largest //= 2
    return Quantisation(largest, 2.0 ** -_shift(geometry, largest))


def _shift(geometry: Geometry, largest: int) -> int:
    mean_square = (largest + 1) * (2 * largest + 1) / 6
    return floor(log2(mean_square * sqrt(geometry.fan_in) / _OUTPUT_RMS)) + 1
