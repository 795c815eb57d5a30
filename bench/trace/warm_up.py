"""Where start-up ends and the program's steady loop begins."""

import numpy as np

from bench.model.columns import Ints, Mask
from bench.trace.api import CallKind, OverheadKind, overhead_kind
from bench.trace.linked import Linked, classify

LATEST_SHARE = 2 / 3  # of the kernels: something new after that is a later phase, not start-up


def warm_up_end_ns(linked: Linked, inferred_loads: Mask) -> int | None:
    """The start of the first kernel after the last sign of start-up, or None without such signs.

    The signs: the first run of a kernel that runs again, loading, and allocation that later stops.
    """
    ops = linked.ops
    starts_ns = np.sort(ops.start_ns[linked.is_kernel])
    if not len(starts_ns):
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
