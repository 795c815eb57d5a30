"""Recognises a program's start-up: the calls that load something, and where it ends."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, median, narrowed, rows_where
from bench.trace.api import CallKind, OverheadKind, overhead_kind
from bench.trace.gaps import Gaps
from bench.trace.intervals import IntervalSet
from bench.trace.linked import Linked, classify

SLOW_LAUNCH_NS = 1_000_000
SLOW_LAUNCH_FACTOR = 100
FEW_LAUNCHES = 5
SLOW_LONE_LAUNCH_NS = 200_000  # A Jetson Nano makes nine launches in ten within about half that.
EARLY_CALLS = 3
SLOW_SET_UP_NS = 100_000_000
LATEST_SHARE = 2 / 3  # of the kernels: something new after that is a later phase, not start-up


def inferred_loads(linked: Linked, gaps: Gaps) -> Mask:
    """Tells for each call whether it probably loaded something, although no record says so.

    Those are a kernel's very slow first launch, and a slow early call that sets CUDA up. A
    loop that was warmed up has neither: its slow calls are stalls like any other.
    """
    found = np.zeros(len(linked.calls), bool)
    if not linked.timeline.source.warmed:
        found[_slow_first_launches(linked)] = True
        found[_slow_set_up(linked, gaps)] = True
    return found


def _slow_first_launches(linked: Linked) -> Ints:
    took_ns = linked.submitted_ns
    took_ns -= linked.called_ns
    took_ns = narrowed(took_ns)
    launches_ns = took_ns[linked.is_kernel & linked.has_launch]
    slow_ns = max(SLOW_LAUNCH_NS, SLOW_LAUNCH_FACTOR * median(launches_ns))
    if len(launches_ns) < FEW_LAUNCHES and linked.calls_of(CallKind.LOAD).any():
        slow_ns = SLOW_LONE_LAUNCH_NS  # The median is itself a first launch.
    firsts = linked.first_of_kernel
    slow = took_ns[firsts] > slow_ns
    launches = linked.launch[firsts[slow]]
    return launches[rows_where(launches != NONE)]


def _slow_set_up(linked: Linked, gaps: Gaps) -> Ints:
    calls = linked.calls
    rows = rows_where(linked.calls_of(CallKind.FREE, CallKind.SET_UP) & linked.outermost)
    rows = rows[np.argsort(calls.start_ns[rows], kind="stable")]
    early = [rows[same[:EARLY_CALLS]] for _, same in groups(calls.process[rows], calls.name[rows])]
    rows = np.concatenate([np.empty(0, np.int64), *early])
    long = gaps.duration_ns > SLOW_SET_UP_NS
    idle = IntervalSet(gaps.start_ns[long], gaps.end_ns[long])
    return rows[idle.covered_ns(calls.start_ns[rows], calls.end_ns[rows]) > SLOW_SET_UP_NS]


def warm_up_end_ns(linked: Linked, inferred_loads: Mask) -> int | None:
    """Returns when the first kernel after the last sign of start-up began, or None with no signs.

    The signs: the first run of a kernel that runs again, loading, and allocation that later stops.
    """
    ops = linked.ops
    starts_ns = np.sort(ops.start_ns[linked.is_kernel])
    if not len(starts_ns) or linked.timeline.source.warmed:
        return None
    latest_ns = starts_ns[int(LATEST_SHARE * len(starts_ns))]

    firsts = linked.first_of_kernel
    recurring = firsts[np.bincount(ops.name[linked.is_kernel])[ops.name[firsts]] > 1]
    signs_ns = np.concatenate([ops.start_ns[recurring], _loads_ns(linked, inferred_loads)])
    allocations_ns = linked.calls.end_ns[linked.calls_of(CallKind.ALLOCATION)]
    if not np.any((allocations_ns >= latest_ns) & (allocations_ns < starts_ns[-1])):
        signs_ns = np.concatenate([signs_ns, allocations_ns])
    signs_ns = signs_ns[signs_ns < latest_ns]
    if not len(signs_ns):
        return None
    return int(starts_ns[np.searchsorted(starts_ns, signs_ns.max(), "right")])


def _loads_ns(linked: Linked, inferred_loads: Mask) -> Ints:
    overheads = linked.timeline.overheads
    loading = classify(linked.timeline.names, overheads.name, overhead_kind) == OverheadKind.LOAD
    calls = inferred_loads | linked.calls_of(CallKind.LOAD)
    return np.concatenate([overheads.end_ns[loading], linked.calls.end_ns[calls]])
