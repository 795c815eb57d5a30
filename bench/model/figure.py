"""Names the figures that a sweep measures, and says how two of them are compared."""

from enum import Enum

CLOCKS_AGREE = 0.03  # Times taken at clocks further apart than this are not set side by side.


class Figure(str, Enum):
    """A time that each repeat holds. Its value is its field in `Repeat`, which describes it."""

    STREAM = "stream_ns"
    QUEUED = "queued_ns"
    CONV = "conv_ns"
    GRAPH = "graph_ns"
    COLD = "cold_ns"
    HOST = "host_ns"
    GAP_P50 = "gap_p50_ns"
    GAP_P99 = "gap_p99_ns"
    GAP_MAX = "gap_max_ns"
    DEVICE_GAP = "device_gap_ns"
    HOST_LATE = "host_late_ns"
    HOST_CALL_MAX = "host_call_max_ns"
    STREAM_LAUNCHES = "stream_launches_ns"
    QUEUED_LAUNCHES = "queued_launches_ns"
    EVENT_PAIR = "event_pair_ns"
    STALL = "stall_ns"
    UNATTRIBUTED = "unattributed_ns"
    FIRST_CALL = "first_call_ns"
    FLUSH = "flush_ns"
    HEURISTIC = "heuristic_ns"
    PLAN = "plan_ns"
    STREAM_OVER_QUEUED = "stream_over_queued"  # This one is not stored: a comparison derives it.

    @property
    def label(self) -> str:
        """The name that tables and --threshold use."""
        return self.value.removesuffix("_ns")


# The host pays these once for each shape, before the graph API's first launch.
PLANNING = (Figure.HEURISTIC, Figure.PLAN)


def clocks_differ(
    mhz: float | None, reference_mhz: float | None, tolerance: float = CLOCKS_AGREE
) -> bool:
    """Returns whether two clocks are both known, and further apart than the tolerance."""
    return bool(mhz and reference_mhz and abs(mhz / reference_mhz - 1) > tolerance)


def clock_slowdown(mhz: float | None, reference_mhz: float | None) -> float:
    """Returns how many times longer the same work takes at `mhz` than at the reference clock.

    The answer is 1 unless the clocks differ and `mhz` is the lower one.
    """
    if mhz and reference_mhz and clocks_differ(mhz, reference_mhz):
        return max(1.0, reference_mhz / mhz)
    return 1.0


def lost_share(free_ns: float, own_pace_ns: float) -> float:
    """Returns the share of a free-running time that the GPU's own pace does not account for."""
    return 1 - own_pace_ns / free_ns
