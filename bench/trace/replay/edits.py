"""Describes a change to a program, and makes that change to its graph."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, rows_where
from bench.model.timeline import CopyDirection, HostSpans, OpKind, RangeKind, Spans
from bench.trace.api import CallKind
from bench.trace.findings.evidence import SHORT_GAP_NS
from bench.trace.intervals import IntervalSet
from bench.trace.replay.graph import HostCalls, ReplayGraph
from bench.trace.replay.recording import Recording

GRAPH_FLOOR_NS = 1000  # the gap between two nodes of a CUDA graph, unless the trace's is less


def _none() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Speedup:
    """Some ops and some of the host's time, which go faster by a factor."""

    ops: Ints
    host: HostSpans
    factor: float


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to a program, in rows of its graph. What two edits both remove is removed once."""

    removed_calls: Ints = field(default_factory=_none)  # Their ops go with them.
    removed_ops: Ints = field(default_factory=_none)  # A call goes with the last of its ops.
    unblocked_calls: Ints = field(default_factory=_none)  # They return once they have submitted.
    fused_ops: Ints = field(default_factory=_none)  # They start with no gap after the op before.
    released_ops: Ints = field(default_factory=_none)  # They do not wait for other streams.
    graphed_calls: Ints = field(default_factory=_none)  # Each run of these becomes one launch.
    removed_host_time: tuple[HostSpans, ...] = ()
    speedups: tuple[Speedup, ...] = ()

    @classmethod
    def together(cls, edits: Sequence["Edit"]) -> "Edit":
        """Returns one edit that makes all of these changes."""
        parts: dict[str, Any] = {}
        for name in (each.name for each in fields(cls)):
            values = [getattr(edit, name) for edit in (cls(), *edits)]
            parts[name] = (
                sum(values, ()) if isinstance(values[0], tuple) else np.concatenate(values)
            )
        return cls(**parts)


def edited(recording: Recording, edit: Edit) -> ReplayGraph:
    """Returns the graph of the program with a change made."""
    linked = recording.linked
    removed = _mask(edit.removed_calls, linked.call_kind)
    dropped = _mask(edit.removed_ops, linked.launch) | (linked.has_launch & removed[linked.launch])
    removed |= linked.launches(dropped) & ~linked.launches(~dropped)
    spared = (*edit.removed_host_time, *_emptied_operators(recording, removed))
    graph = _with_less_time(recording, replace(edit, removed_host_time=spared))
    graph = _with_less_work(graph, edit, removed, dropped)
    if len(edit.graphed_calls):
        graph = _with_cuda_graphs(recording, graph, _mask(edit.graphed_calls, removed), removed)
    return graph


def capturable_calls(recording: Recording) -> Ints:
    """Returns the calls that a CUDA graph can replace: launches, and copies within the GPU."""
    linked = recording.linked
    within = linked.launches(
        (linked.ops.kind == OpKind.MEMCPY) & (linked.ops.direction == CopyDirection.OTHER)
    )
    launches = linked.calls_of(CallKind.LAUNCH, CallKind.GRAPH_LAUNCH)
    return rows_where(launches | (within & linked.calls_of(CallKind.ASYNC_COPY)))


def _mask(rows: Ints, like: Sized) -> Mask:
    mask = np.zeros(len(like), bool)
    mask[rows] = True
    return mask


def _with_less_time(recording: Recording, edit: Edit) -> ReplayGraph:
    """Takes out the host time that an edit removes, and applies its speed-ups."""
    graph, order = recording.graph, recording.order
    calls, inside = graph.calls, order.inside
    recorded = {
        "work_ns": order.work,
        "lead_ns": Spans(inside.start_ns, inside.start_ns + calls.lead_ns),
        "tail_ns": Spans(inside.end_ns - calls.tail_ns, inside.end_ns),
    }
    times_ns = {}
    for name, spans in recorded.items():
        removed_ns = covered_ns(recording, edit.removed_host_time, spans)
        if spans is order.work:  # Until a hand-over, the work is that of the thread which gives it.
            giver = np.where(order.follows == NONE, order.team, order.team[order.follows])
            given_ns = covered_ns(recording, edit.removed_host_time, spans, giver)
            removed_ns = np.maximum(removed_ns, given_ns)
        left_ns = spans.duration_ns - removed_ns
        for speedup in edit.speedups:
            share = covered_ns(recording, [speedup.host], spans) / np.maximum(1, spans.duration_ns)
            left_ns = np.rint(left_ns * (1 - share + share / speedup.factor)).astype(np.int64)
        times_ns[name] = left_ns

    durations_ns = graph.ops.duration_ns.copy()
    for speedup in edit.speedups:
        durations_ns[speedup.ops] = np.rint(durations_ns[speedup.ops] / speedup.factor)
    # A blocking call's tail holds its own op, so it changes with that op, if it has not already.
    own = rows_where(recording.blocking & (durations_ns != graph.ops.duration_ns))
    own = own[times_ns["tail_ns"][graph.ops.call[own]] == calls.tail_ns[graph.ops.call[own]]]
    times_ns["tail_ns"][graph.ops.call[own]] += durations_ns[own] - graph.ops.duration_ns[own]
    times_ns["tail_ns"] = times_ns["tail_ns"].clip(0)
    return replace(
        graph,
        calls=replace(calls, **times_ns),  # type: ignore[arg-type]
        ops=replace(graph.ops, duration_ns=durations_ns),
    )


def covered_ns(
    recording: Recording, tables: Sequence[HostSpans], spans: Spans, teams: Ints | None = None
) -> Ints:
    """Returns how much of each call's span these tables cover, on its team or on a given one."""
    found_ns = np.zeros(len(spans), np.int64)
    if not any(len(table) for table in tables):
        return found_ns
    for (team,), rows in groups(recording.order.team if teams is None else teams):
        own = [table.take(recording.on_team(table, team)) for table in tables]
        covering = IntervalSet(
            np.concatenate([table.start_ns for table in own]),
            np.concatenate([table.end_ns for table in own]),
        )
        found_ns[rows] = covering.covered_ns(spans.start_ns[rows], spans.end_ns[rows])
    return found_ns


def _emptied_operators(recording: Recording, removed: Mask) -> Iterator[HostSpans]:
    """Yields the operators, such as `aten::item`, all of whose calls are removed."""
    if not removed.any():
        return
    ranges, order = recording.linked.timeline.ranges, recording.order
    for (team,), rows in groups(order.team):
        own = ranges.take((ranges.kind == RangeKind.OPERATOR) & recording.on_team(ranges, team))
        starts_ns = recording.linked.calls.start_ns[rows]
        first, past = (np.searchsorted(starts_ns, each) for each in (own.start_ns, own.end_ns))
        gone = np.append(0, np.cumsum(removed[rows]))
        yield own.take((past > first) & (gone[past] - gone[first] == past - first))


def _with_less_work(graph: ReplayGraph, edit: Edit, removed: Mask, dropped: Mask) -> ReplayGraph:
    """Takes out the removed calls, the dropped ops, and the waits that an edit ends."""
    calls, ops = graph.calls, graph.ops
    at_once = removed | _mask(edit.unblocked_calls, removed)
    lead_ns = np.where(at_once, np.minimum(calls.lead_ns, graph.constants.launch_ns), calls.lead_ns)
    released = set(edit.released_ops.tolist())
    calls = replace(
        calls,
        lead_ns=np.where(removed, 0, lead_ns),
        tail_ns=np.where(at_once, 0, calls.tail_ns),
        takes_slot=calls.takes_slot & ~removed,
        awaits={call: each for call, each in calls.awaits.items() if not at_once[call]},
    )
    ops = replace(
        ops,
        dropped=dropped,
        floor_ns=np.where(_mask(edit.fused_ops, dropped), 0, ops.floor_ns),
        awaits={op: each for op, each in ops.awaits.items() if op not in released},
    )
    return replace(graph, calls=calls, ops=ops)


def _with_cuda_graphs(
    recording: Recording, graph: ReplayGraph, capturable: Mask, removed: Mask
) -> ReplayGraph:
    """Makes each run of launches one launch, and takes out the host's work within the run."""
    calls, ops = graph.calls, graph.ops
    joined = np.zeros(len(removed), bool)
    for _, rows in groups(recording.order.team):
        joined[rows] = _joins_previous(recording, calls, rows, capturable, removed)
    calls = replace(
        calls,
        work_ns=np.where(joined, 0, calls.work_ns),
        lead_ns=np.where(joined, 0, calls.lead_ns),
        takes_slot=calls.takes_slot & ~joined,
    )
    in_graph = (ops.call != NONE) & joined[ops.call]
    floor_ns = np.where(in_graph, np.minimum(ops.floor_ns, GRAPH_FLOOR_NS), ops.floor_ns)
    return replace(graph, calls=calls, ops=replace(ops, floor_ns=floor_ns))


def _joins_previous(
    recording: Recording, calls: HostCalls, rows: Ints, capturable: Mask, removed: Mask
) -> Mask:
    """Tells for each of a team's calls whether it is inside a graph that an earlier call launches.

    A graph ends at any other call, at a pause of the host, and at the end of a step.
    """
    kept = rows_where(~removed[rows])
    fits = capturable[rows[kept]] & (calls.tail_ns[rows[kept]] == 0)
    paused = np.diff(np.cumsum(calls.work_ns[rows])[kept]) >= SHORT_GAP_NS
    new_step = np.diff(np.searchsorted(recording.last_calls_of_steps, rows[kept])) > 0
    joins = np.concatenate([[False], fits[1:] & fits[:-1] & ~paused & ~new_step, [False]])
    # A removed call shares the fate of the next one that is kept.
    found: Mask = joins[np.searchsorted(kept, np.arange(len(rows)))]
    return found
