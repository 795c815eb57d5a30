"""Cuts out the part of a trace that is replayed, with its calls and operations in order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.model.columns import NONE, Ints, Mask, at, groups, pick, rows_where
from bench.model.timeline import Calls
from bench.trace.analysis import Analysis
from bench.trace.api import CallKind
from bench.trace.linked import Linked

MOST_OPS = 50_000  # Of a scope with more, a sample is replayed.
SAMPLE_OPS = 20_000
# Any other call that launches nothing is part of the host's work between these.
_WAITING = (CallKind.SYNC, CallKind.FREE, CallKind.ALLOCATION)


@dataclass(frozen=True, eq=False)
class ReplayedStretch:
    """The records that a replay is made from.

    The calls of `linked` are those of the graph, in the order in which they began, and its ops are
    in the order of their launches. So a mask of either is also a mask of the graph's.
    """

    analysis: Analysis
    linked: Linked
    call_rows: Ints  # in the whole trace
    other_rows: Ints  # the calls that count as host work, in the whole trace
    op_rows: Ints
    submitter: Ints  # for each op: its launch, or else the last launch before it on its stream
    sampled: bool  # whether this stands for a scope that is too large to replay
    earlier_ends_ns: Mapping[tuple[int, ...], int]  # by process, device and stream

    @cached_property
    def origin_ns(self) -> int:
        """Returns the start of the first op, from which a replay counts its times."""
        return int(self.linked.ops.start_ns.min())

    @cached_property
    def other_calls(self) -> Calls:
        """Returns the calls that count as host work."""
        return self.analysis.linked.calls.take(self.other_rows)

    @cached_property
    def streams(self) -> dict[tuple[int, ...], Ints]:
        """Returns the ops of each process, device and stream, in order."""
        ops = self.linked.ops
        return dict(groups(ops.process, ops.device, ops.stream))

    @cached_property
    def previous(self) -> Ints:
        """Returns for each op the one before it on its stream, or NONE."""
        previous = np.full(len(self.linked.ops), NONE)
        for rows in self.streams.values():
            previous[rows[1:]] = rows[:-1]
        return previous

    @cached_property
    def stream_free_ns(self) -> Ints:
        """Returns for each op when the one before it on its stream ended, or a time long ago."""
        free_ns = pick(self.linked.ops.end_ns, self.previous)
        long_ago_ns = min(self.origin_ns, int(self.linked.calls.start_ns.min())) - 10**9
        for key, rows in self.streams.items():
            free_ns[rows[0]] = self.earlier_ends_ns.get(key, long_ago_ns)
        return free_ns


def cut_stretch(analysis: Analysis) -> ReplayedStretch | None:
    """Returns the ops in scope with their calls, or None if no launch of them was recorded."""
    whole = analysis.linked
    chosen, sampled = _chosen_ops(analysis)
    op_rows = rows_where(chosen)
    launches = whole.launch[op_rows]
    launches = launches[launches != NONE]
    if not len(launches):
        return None

    first_ns, last_ns = whole.calls.start_ns[launches].min(), whole.calls.end_ns[launches].max()
    during = whole.outermost & (whole.calls.end_ns >= first_ns) & (whole.calls.start_ns <= last_ns)
    in_graph = during & whole.calls_of(*_WAITING)
    in_graph[launches] = True
    call_rows = rows_where(in_graph)
    call_rows = call_rows[np.argsort(whole.calls.start_ns[call_rows], kind="stable")]

    op_rows = op_rows[np.argsort(whole.ops.start_ns[op_rows], kind="stable")]
    calls = whole.calls.take(call_rows)
    submitter = _submitters(
        Linked(replace(whole.timeline, ops=whole.ops.take(op_rows), calls=calls))
    )
    order = np.argsort(submitter, kind="stable")
    return ReplayedStretch(
        analysis=analysis,
        linked=Linked(replace(whole.timeline, ops=whole.ops.take(op_rows[order]), calls=calls)),
        call_rows=call_rows,
        other_rows=rows_where(during & ~in_graph),
        op_rows=op_rows[order],
        submitter=submitter[order],
        sampled=sampled,
        earlier_ends_ns=_earlier_ends_ns(whole, op_rows[0]),
    )


def _chosen_ops(analysis: Analysis) -> tuple[Mask, bool]:
    """Picks the ops in scope and one on either side, or a sample of them, and says which it is."""
    starts_ns = analysis.linked.ops.start_ns
    from_ns = min(int(window.start_ns[0]) for window in analysis.windows.values())
    to_ns = max(int(window.end_ns[-1]) for window in analysis.windows.values())
    from_ns = int(starts_ns.max(where=starts_ns <= from_ns, initial=starts_ns.min()))
    to_ns = int(starts_ns.min(where=starts_ns >= to_ns, initial=starts_ns.max()))
    chosen = (starts_ns >= from_ns) & (starts_ns <= to_ns)
    if np.count_nonzero(chosen) <= MOST_OPS:
        return chosen, False
    from_ns, to_ns = _typical_part(starts_ns[chosen], analysis.warm_up_end_ns)
    return (starts_ns >= from_ns) & (starts_ns <= to_ns), True


def _typical_part(starts_ns: Ints, warm_up_end_ns: int | None) -> tuple[int, int]:
    """Returns the run of SAMPLE_OPS ops after start-up whose length is nearest to their mean."""
    starts_ns.sort()
    warm = 0 if warm_up_end_ns is None else int(np.searchsorted(starts_ns, warm_up_end_ns))
    starts_ns = starts_ns[min(warm, len(starts_ns) - SAMPLE_OPS) :]
    firsts = np.arange(0, len(starts_ns) - SAMPLE_OPS + 1, SAMPLE_OPS // 10)
    lengths_ns = starts_ns[firsts + SAMPLE_OPS - 1] - starts_ns[firsts]
    mean_ns = (starts_ns[-1] - starts_ns[0]) * (SAMPLE_OPS / len(starts_ns))
    first = firsts[np.abs(lengths_ns - mean_ns).argmin()]
    return int(starts_ns[first]), int(starts_ns[first + SAMPLE_OPS - 1])


def _submitters(linked: Linked) -> Ints:
    """Returns the call that submits each op, given ops in the order in which they started."""
    ops = linked.ops
    submitter = linked.launch.copy()
    for _, rows in groups(ops.process, ops.device, ops.stream):
        latest = np.maximum.accumulate(submitter[rows])
        submitter[rows] = np.where(linked.has_launch[rows], submitter[rows], latest)
    return submitter


def _earlier_ends_ns(whole: Linked, first_op: int) -> dict[tuple[int, ...], int]:
    """Returns when each stream finished the work that began before the stretch."""
    ops = whole.ops
    rows = rows_where(ops.start_ns < ops.start_ns[first_op])[-MOST_OPS:]
    keys = (at(ops.process, rows), at(ops.device, rows), at(ops.stream, rows))
    return {key: int(ops.end_ns[rows[own]].max()) for key, own in groups(*keys)}
