"""Why an operation that had been submitted did not start."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, pick
from bench.model.timeline import OpKind
from bench.trace.api import CallKind
from bench.trace.cause import Cause
from bench.trace.gaps import Floor, Gaps
from bench.trace.linked import Linked

TURNAROUND_NS = 10_000
TURNAROUND_FLOORS = 3

_NEVER = np.iinfo(np.int64).min


def turned_ns(gaps: Gaps, split_ns: Ints, floor: Floor) -> Ints:
    """Until when each gap is ordinary turnaround."""
    ordinary = gaps.end_ns - split_ns <= max(TURNAROUND_NS, TURNAROUND_FLOORS * floor.time_ns)
    return np.where(ordinary, gaps.end_ns, split_ns + floor.time_ns)


def remainder_causes(linked: Linked, gaps: Gaps, split_ns: Ints) -> dict[Cause, Mask]:
    """For each gap, the one cause of whatever follows its turnaround."""
    graph_launch = pick(linked.call_kind, linked.launch[gaps.after]) == CallKind.GRAPH_LAUNCH
    candidates = {
        Cause.IN_GRAPH: graph_launch & (linked.ops.kind[gaps.after] != OpKind.GRAPH),
        Cause.DEPENDENCY: _awaited_end_ns(linked)[gaps.after] >= split_ns,
        Cause.OTHER_CONTEXT: _switched(linked, gaps, split_ns),
        Cause.QUEUED_UNEXPLAINED: np.ones(len(gaps), bool),
    }
    left = linked.has_launch[gaps.after]
    causes = {}
    for cause, fits in candidates.items():
        causes[cause] = left & fits
        left = left & ~fits
    return causes


def _awaited_end_ns(linked: Linked) -> Ints:
    """For each op, when the work on other streams that it had to wait for ended."""
    ops, waits = linked.ops, linked.timeline.waits
    if not len(waits):
        return np.broadcast_to(np.int64(_NEVER), len(ops))
    streams = {}
    for key, rows in groups(ops.process, ops.stream):
        numbered = rows[ops.correlation[rows] != NONE]
        streams[key] = numbered[np.lexsort((ops.start_ns[numbered], ops.correlation[numbered]))]

    ends_ns = np.full(len(ops), _NEVER)
    for (process, stream, other), rows in groups(waits.process, waits.stream, waits.on_stream):
        own, others = streams.get((process, stream)), streams.get((process, other))
        if own is None or others is None or stream == other:
            continue
        waiter = np.searchsorted(ops.correlation[own], waits.correlation[rows])
        awaited = np.searchsorted(ops.correlation[others], waits.on_correlation[rows]) - 1
        found = (waiter < len(own)) & (awaited != NONE)
        np.maximum.at(ends_ns, own[waiter[found]], ops.end_ns[others[awaited[found]]])
    return ends_ns


def _switched(linked: Linked, gaps: Gaps, split_ns: Ints) -> Mask:
    switches = linked.timeline.switches
    found = np.zeros(len(gaps), bool)
    for (device,), rows in groups(switches.device):
        times_ns = np.sort(switches.time_ns[rows])
        inside = np.searchsorted(times_ns, gaps.end_ns, "right") > np.searchsorted(
            times_ns, split_ns
        )
        found |= inside & (gaps.device == device)
    return found
