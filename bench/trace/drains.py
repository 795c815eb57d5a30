"""Finds which waiting call emptied the GPU's queue, and how much idle time that exposed."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from bench.model.columns import NONE, Columns, Ints, in_parts, pick, rows_where
from bench.model.timeline import CopyDirection
from bench.trace.api import CallKind
from bench.trace.explanation import Drain
from bench.trace.gaps import Gaps
from bench.trace.linked import Linked, by_thread

DRAINS = tuple(Drain)


@dataclass(frozen=True, eq=False)
class Credits(Columns):
    """The waiting call that is blamed for each gap. Its time is the first part of the gap."""

    call: Ints  # or NONE
    kind: Ints  # a position in DRAINS, or NONE
    time_ns: Ints


def credit_drains(linked: Linked, gaps: Gaps, late_part_ns: Ints) -> Credits:
    """Blames idle time on the waiting call that the launching thread was in as a gap began.

    The call is credited with the host's lateness until an op is queued in time again. It never gets
    more than it had waited, since only that much host work could have been done in its place.
    """
    kinds = _drain_kinds(linked)
    inside = _call_at_start(linked, gaps, kinds)
    if not (late_part_ns > 0)[inside != NONE].any():  # no wait let the queue run empty
        return Credits.of(call=np.broadcast_to(NONE, len(gaps)), kind=NONE, time_ns=0)
    starved = np.zeros(int(gaps.starvation_id[-1]) + 1, bool)
    starved[gaps.starvation_id[late_part_ns > 0]] = True
    rows, latest = _starved_after(gaps, rows_where((inside != NONE) & starved[gaps.starvation_id]))
    call = np.full_like(inside, NONE)
    call[rows] = inside[latest]

    late_ns = late_part_ns[rows]
    waited_ns = gaps.start_ns[latest] - linked.calls.start_ns[call[rows]]
    opens = (np.diff(call[rows], prepend=NONE) != 0) | (
        np.diff(gaps.starvation_id[rows], prepend=NONE) != 0
    )
    total_ns = np.cumsum(late_ns)
    total_ns -= np.maximum.accumulate(np.where(opens, total_ns - late_ns, 0))
    allowed_ns = np.minimum(total_ns, waited_ns)
    credit_ns = np.zeros_like(late_part_ns)
    credit_ns[rows] = np.minimum(late_ns, allowed_ns - np.where(opens, 0, np.roll(allowed_ns, 1)))
    return Credits(call, cast(Ints, pick(kinds, call)), credit_ns)


def _starved_after(gaps: Gaps, drained: Ints) -> tuple[Ints, Ints]:
    """Returns the gaps from each drained one until the queue fills, and that one for each."""
    past = np.searchsorted(gaps.starvation_id, gaps.starvation_id[drained], "right")
    counts = np.minimum(past, np.append(drained[1:], len(gaps))) - drained
    latest = np.repeat(drained, counts)
    return latest + np.arange(len(latest)) - np.repeat(np.cumsum(counts) - counts, counts), latest


def _drain_kinds(linked: Linked) -> NDArray[np.int8]:
    """Returns for each call how it would drain the queue. Later assignments outrank earlier."""
    ops = linked.ops
    kinds = np.full(len(linked.calls), NONE, np.int8)
    syncs = linked.calls_of(CallKind.SYNC)
    waits = linked.calls_of(CallKind.COPY) & linked.launches(ops.direction != CopyDirection.OTHER)
    kinds[linked.calls_of(CallKind.FREE)] = DRAINS.index(Drain.FREE)
    kinds[syncs | waits] = DRAINS.index(Drain.SYNC)
    kinds[linked.copies_pageable] = DRAINS.index(Drain.PAGEABLE_COPY)

    reads = linked.launches(linked.is_small_copy & (ops.direction == CopyDirection.TO_HOST))
    reads &= linked.calls_of(CallKind.COPY, CallKind.ASYNC_COPY)
    if reads.any():
        kinds[reads & (waits | linked.copies_pageable)] = DRAINS.index(Drain.READBACK)
        # An asynchronous copy is waited for by the sync that directly follows it.
        submitting = linked.launches(linked.has_launch)
        for rows in by_thread(linked.calls, (syncs | submitting) & linked.outermost).values():
            order = rows[np.argsort(linked.calls.start_ns[rows], kind="stable")]
            kinds[order[1:][syncs[order[1:]] & reads[order[:-1]]]] = DRAINS.index(Drain.READBACK)
    kinds[~linked.outermost] = NONE
    return kinds


def _call_at_start(linked: Linked, gaps: Gaps, kinds: NDArray[np.int8]) -> Ints:
    calls = linked.calls
    inside = np.full(len(gaps), NONE, linked.launch.dtype)
    draining = by_thread(calls, kinds != NONE)
    if not draining:
        return inside
    for thread, rows in linked.threads(linked.launch[gaps.after]).items():
        if thread not in draining:
            continue
        order = draining[thread][np.argsort(calls.start_ns[draining[thread]], kind="stable")]
        starts_ns = calls.start_ns[order]
        for part in in_parts(rows):
            begins_ns = gaps.start_ns[part]
            call = pick(order, np.searchsorted(starts_ns, begins_ns) - 1)
            inside[part] = np.where(calls.end_ns[call] >= begins_ns, call, NONE)
    return inside
