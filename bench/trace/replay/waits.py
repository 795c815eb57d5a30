"""Works out which operations each blocking call and each operation waited for."""

from collections import defaultdict

import numpy as np

from bench.model.columns import NONE, Ints, Mask, pick, rows_where
from bench.model.timeline import CopyDirection
from bench.trace.api import CallKind
from bench.trace.causes import TURNAROUND_NS, awaited_ops
from bench.trace.linked import classify
from bench.trace.replay.graph import Edges
from bench.trace.replay.stretch import ReplayedStretch

Pairs = tuple[Ints, Ints]  # waiters, and the op that each waits for


def edges_of(*pairs: Pairs) -> Edges:
    """Gathers the ops that each waiter waits for, leaving out NONE."""
    edges = defaultdict(list)
    for waiters, awaited in pairs:
        known = awaited != NONE
        for waiter, op in zip(waiters[known].tolist(), awaited[known].tolist(), strict=True):
            edges[waiter].append(op)
    return dict(edges)


def blocking_ops(stretch: ReplayedStretch, launches_block: bool) -> Mask:
    """Tells for each op whether its own call waited for it.

    A synchronous or pageable copy did so if it began before its call returned. Under
    CUDA_LAUNCH_BLOCKING every launch does.
    """
    linked, ops = stretch.linked, stretch.linked.ops
    may_block = pick(linked.calls_of(CallKind.COPY) | linked.copies_pageable, linked.launch, False)
    may_block &= ops.direction != CopyDirection.OTHER
    if launches_block:
        may_block |= linked.is_kernel & linked.has_launch
    found: Mask = may_block & (ops.start_ns <= linked.submitted_ns)
    return found


def synchronised_ops(stretch: ReplayedStretch) -> list[Pairs]:
    """Pairs each synchronise and each free with the last op that it saw finish on each stream.

    Traces do not say which stream or event a call named. A stream counts if all that it had been
    given was over when the call returned. For an event, the part that was over counts.
    """
    linked, ops = stretch.linked, stretch.linked.ops
    timeline = linked.timeline
    waiting = linked.calls_of(CallKind.SYNC, CallKind.FREE)
    on_event = classify(timeline.names, linked.calls.name, lambda name: "Event" in name) == 1
    pairs = []
    for (process, _, _), rows in stretch.streams.items():
        calls = rows_where(waiting & (linked.calls.process == process))
        given = np.searchsorted(stretch.submitter[rows], calls)
        returned_ns = linked.calls.end_ns[calls] + timeline.source.clock_error_ns
        over = np.searchsorted(np.maximum.accumulate(ops.end_ns[rows]), returned_ns, "right")
        counts = (over >= given) | on_event[calls]
        last = np.minimum(given, over)[counts] - 1
        pairs.append((calls[counts], pick(rows, last)))
    return pairs


def stream_waits(stretch: ReplayedStretch, latency_ns: int) -> list[Pairs]:
    """Pairs ops with those on other streams that they waited for, by record or by inference."""
    pairs = (awaited_ops(stretch.linked), _unrecorded_waits(stretch, latency_ns))
    return [(waiter[other < waiter], other[other < waiter]) for waiter, other in pairs]


def _unrecorded_waits(stretch: ReplayedStretch, latency_ns: int) -> Pairs:
    """Finds the ops that were held up, and started just as an op on another stream ended."""
    linked, ops = stretch.linked, stretch.linked.ops
    arrived_ns = np.where(linked.has_launch, linked.submitted_ns + latency_ns, stretch.origin_ns)
    ready_ns = np.maximum(stretch.stream_free_ns, arrived_ns)
    held = rows_where(ops.start_ns > ready_ns + TURNAROUND_NS)
    by_end = np.argsort(ops.end_ns, kind="stable")
    other = pick(by_end, np.searchsorted(ops.end_ns[by_end], ops.start_ns[held], "right") - 1)
    released = (other != NONE) & (ops.start_ns[held] - ops.end_ns[other] <= TURNAROUND_NS)
    return held[released], other[released]
