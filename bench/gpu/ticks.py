"""Finds the length of the ticks in which CUDA's event clock moves, and sees through them.

On an A100 a tick is 1.024 µs, so a launch of 10.5 µs reads as 10.24 or as 11.26 µs. A median of
such readings is always one of the two. Their mean is right, since launches start at every point
of a tick.
"""

import numpy as np
from numpy.typing import NDArray

_LONGEST_TICK_NS = 4096
# Readings that are all exact multiples of a tick fit it with 1, and chance gives about 0.1.
_LEAST_FIT = 0.6
_DEVIATIONS_KEPT = 3  # median absolute deviations, which is about two standard ones
_TICKS_KEPT = 1.5  # the readings one tick to either side, with room for rounding


def find_tick_ns(intervals_ns: NDArray[np.int64]) -> int:
    """Returns the longest step that the intervals are multiples of, or 1 if there is none.

    Their true lengths must be spread evenly over several ticks.
    """
    ticks_ns = np.arange(1, _LONGEST_TICK_NS + 1)
    fits = np.cos(2 * np.pi * intervals_ns / ticks_ns[:, None]).mean(axis=1)
    longest_ns = ticks_ns[fits > _LEAST_FIT][-1]
    # Lengths just beside the tick fit nearly as well, and so do its half and its third.
    near = (ticks_ns <= longest_ns) & (ticks_ns > 0.75 * longest_ns)
    return int(ticks_ns[near][np.argmax(fits[near])])


def typical_ns(readings_ns: NDArray[np.int64], tick_ns: int) -> float:
    """Returns the mean of the readings near their median, which neither ticks nor holes move."""
    distances_ns = np.abs(readings_ns - np.median(readings_ns))
    reach_ns = _DEVIATIONS_KEPT * np.median(distances_ns) + _TICKS_KEPT * tick_ns
    return float(readings_ns[distances_ns <= reach_ns].mean())
