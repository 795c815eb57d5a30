"""Clock skew: operations that start before the call that launches them has begun."""

from dataclasses import dataclass

import numpy as np

from bench.model.columns import Ints, groups, rows_where
from bench.trace.linked import Linked

_STRETCHES = 10
_LEAST_STRETCHES = 3


@dataclass(frozen=True)
class Skew:
    """A lower bound, since a launch takes time to reach the GPU."""

    size_ns: int
    drift_ns_per_s: float | None  # of the size; None with too few early operations
    early_ops: int
    launched_ops: int


def find_skew(linked: Linked) -> Skew | None:
    """Starting before the call *returns* is normal, and does not count."""
    lead_ns = linked.called_ns - linked.ops.start_ns
    early = rows_where(linked.has_launch & (lead_ns > linked.timeline.source.clock_error_ns))
    if not len(early):
        return None
    drift = _drift_ns_per_s(linked.called_ns[early], lead_ns[early])
    return Skew(int(lead_ns[early].max()), drift, len(early), int(linked.has_launch.sum()))


def _drift_ns_per_s(time_ns: Ints, lead_ns: Ints) -> float | None:
    """The median slope between the worst leads of each stretch: the others include queueing."""
    elapsed_ns = time_ns - time_ns.min()
    stretch = elapsed_ns // (int(elapsed_ns.max()) // _STRETCHES + 1)
    worst = np.array([rows[lead_ns[rows].argmax()] for _, rows in groups(stretch)])
    if len(worst) < _LEAST_STRETCHES:
        return None
    first, second = (worst[index] for index in np.triu_indices(len(worst), 1))
    slopes = (lead_ns[second] - lead_ns[first]) / (elapsed_ns[second] - elapsed_ns[first])
    return float(np.median(slopes) * 1e9)
