"""Lays an analysed timeline out as lanes of marks. looks.js has a colour for each kind of mark."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

import numpy as np

from bench.model.case import CONVOLUTIONS
from bench.model.columns import NONE, Ints, groups, pick, rows_where
from bench.model.timeline import OpKind, Ops, Spans, Timeline
from bench.trace.analysis import Analysis
from bench.trace.api import CallKind
from bench.trace.explanation import GapCause
from bench.trace.linked import Thread, classify
from bench.trace.names import helper_role
from bench.trace.ranges import NAMED, step_calls

# The order in which a gap's causes are laid out, which is the order in which they usually occur.
CAUSES = {
    GapCause.SYNC: "idle: returning from a sync",
    GapCause.COPY: "idle: host in a copy",
    GapCause.UNKNOWN: "idle: cause unknown",
    GapCause.HOST_WORK: "idle: host outside CUDA",
    GapCause.FIRST_USE: "idle: loading on first use",
    GapCause.PROFILER: "idle: profiler or events",
    GapCause.ALLOCATION: "idle: host allocating",
    GapCause.OTHER_CALL: "idle: host in another call",
    GapCause.LAUNCH: "idle: host still launching",
    GapCause.TURNAROUND: "idle: turnaround",
    GapCause.IN_GRAPH: "idle: inside a graph",
    GapCause.DEPENDENCY: "idle: waiting for a stream",
    GapCause.OTHER_CONTEXT: "idle: another context",
    GapCause.QUEUED_UNEXPLAINED: "idle: queued, unexplained",
}

LABELS = {
    "range": "range or step",
    "launch_call": "launch call",
    "waiting_call": "sync or copy call",
    "call": "other call",
    "kernel": "kernel",
    "main": "main kernel",
    "helper": "helper kernel",
    "conv": "convolution call",
    "step": "other step",
    "transfer": "copy or memset",
    "graph": "whole graph",
    **{cause.value: label for cause, label in CAUSES.items()},
}
KINDS = tuple(LABELS)
CODES = {kind: code for code, kind in enumerate(KINDS)}


MOST_THREADS = 3
MOST_RANGE_LANES = 4


class LaneKind(Enum):
    """The sort of thing that a lane holds."""

    RANGES = "ranges"
    CALLS = "calls"
    WORK = "work"
    GAPS = "gaps"


@dataclass(frozen=True, eq=False)
class Marks(Spans):
    """The bars of one lane, in order of their starts. One may stand for several merged ones."""

    kind: Ints  # a position in KINDS
    name: Ints  # a position in the timeline's names, or NONE
    count: Ints
    filled_ns: Ints  # of a merged mark: how long its members lasted together

    DEFAULTS: ClassVar[Mapping[str, int]] = {"name": NONE, "count": 1, "filled_ns": 0}


@dataclass(frozen=True)
class Lane:
    """One row of the picture."""

    title: str
    kind: LaneKind
    marks: Marks


@dataclass(frozen=True, eq=False)
class Scene:
    """The picture of one device. Its times are on the timeline's own clock."""

    lanes: Sequence[Lane]
    names: Sequence[str]
    depth_times_ns: Ints
    depths: Ints  # operations launched and not yet finished, from each time on
    gaps: Spans  # whole, and the largest first
    left_out: tuple[str, ...] = ()  # in sentences

    def marks(self, kind: LaneKind) -> Marks:
        """Returns the marks of the first lane of that kind."""
        return next((lane.marks for lane in self.lanes if lane.kind is kind), Marks.joined([]))


def build_scene(analysis: Analysis, device: int, *, of_case: bool = False) -> Scene:
    """Lays out one device's work, its gaps and the host calls that launched the work.

    With `of_case`, the convolution's kernels are told apart from those of the other steps.
    """
    ops = rows_where((analysis.linked.ops.device == device) & analysis.counted)
    threads = sorted(
        analysis.linked.threads(analysis.linked.launch[ops]).items(), key=lambda each: -len(each[1])
    )
    shown = [thread for thread, _ in threads[:MOST_THREADS]]
    gaps = rows_where(analysis.gaps.device == device)
    largest = gaps[np.argsort(-analysis.gaps.duration_ns[gaps], kind="stable")]
    hidden = len(threads) - len(shown)
    return Scene(
        [
            *_host_lanes(analysis, shown, "Host steps" if of_case else "Ranges"),
            Lane("GPU work", LaneKind.WORK, _work(analysis, ops, of_case)),
            Lane("GPU idle", LaneKind.GAPS, _gap_parts(analysis, gaps)),
        ],
        analysis.timeline.names,
        *_queue_depth(analysis, ops),
        Spans(analysis.gaps.start_ns[largest], analysis.gaps.end_ns[largest]),
        (f"Calls of the {hidden:,} threads that launched least are not drawn.",) if hidden else (),
    )


def predicted_scene(timeline: Timeline, ops: Ops, begin_ns: int) -> Scene:
    """Lays out the ops of a replay, with the first at `begin_ns`. It has no host lanes."""
    shift_ns = begin_ns - int(ops.start_ns.min())
    marks = Marks.of(
        start_ns=ops.start_ns + shift_ns,
        end_ns=ops.end_ns + shift_ns,
        kind=_op_kinds(timeline, ops, "kernel"),
        name=ops.name,
    )
    none = np.empty(0, np.int64)
    lane = Lane("GPU work", LaneKind.WORK, _in_order(marks))
    return Scene([lane], timeline.names, none, none, Spans(none, none))


def _op_kinds(timeline: Timeline, ops: Ops, kernel_kind: str) -> Ints:
    helpers = classify(timeline.names, ops.name, lambda name: helper_role(name) is not None)
    kinds = np.where(helpers, CODES["helper"], CODES[kernel_kind])
    kinds[ops.kind != OpKind.KERNEL] = CODES["transfer"]
    kinds[ops.kind == OpKind.GRAPH] = CODES["graph"]
    return kinds


def picked_lane(analysis: Analysis, rows: Ints) -> Lane:
    """Returns a lane of these ranges, which a scene's own lanes may be too few to hold."""
    ranges = analysis.timeline.ranges
    return Lane("Picked", LaneKind.RANGES, _marks(ranges, rows, CODES["range"], ranges.name[rows]))


def _marks(table: Spans, rows: Ints, kind: Ints | int, name: Ints) -> Marks:
    marks = Marks.of(start_ns=table.start_ns[rows], end_ns=table.end_ns[rows], kind=kind, name=name)
    return _in_order(marks)


def _in_order(marks: Marks) -> Marks:
    return marks.take(np.argsort(marks.start_ns, kind="stable"))


def _host_lanes(analysis: Analysis, threads: Sequence[Thread], ranges_title: str) -> Iterator[Lane]:
    linked, ranges = analysis.linked, analysis.timeline.ranges
    calls = linked.calls
    kinds = np.full(len(CallKind), CODES["call"])
    kinds[[CallKind.LAUNCH, CallKind.GRAPH_LAUNCH]] = CODES["launch_call"]
    kinds[[CallKind.SYNC, CallKind.COPY, CallKind.ASYNC_COPY]] = CODES["waiting_call"]
    for process, thread in threads:
        suffix = f", thread {thread}" if len(threads) > 1 else ""
        if len(ranges):
            own = (ranges.process == process) & (ranges.thread == thread)
            levels = _levels(ranges, rows_where(own & np.isin(ranges.kind, NAMED)))
            for level, rows in enumerate(levels[: max(1, MOST_RANGE_LANES // len(threads))]):
                marks = _marks(ranges, rows, CODES["range"], ranges.name[rows])
                yield Lane("" if level else ranges_title + suffix, LaneKind.RANGES, marks)
        rows = rows_where((calls.process == process) & (calls.thread == thread) & linked.outermost)
        marks = _marks(calls, rows, kinds[linked.call_kind[rows]], calls.name[rows])
        yield Lane(f"Host calls{suffix}", LaneKind.CALLS, marks)


def _levels(ranges: Spans, rows: Ints) -> list[Ints]:
    """Returns the rows at each depth of nesting, outermost first."""
    rows = rows[np.lexsort((-ranges.end_ns[rows], ranges.start_ns[rows]))]
    ended = np.searchsorted(np.sort(ranges.end_ns[rows]), ranges.start_ns[rows], "right")
    depth = np.maximum(0, np.arange(len(rows)) - ended)
    return [rows[group] for _, group in groups(depth)]


def _work(analysis: Analysis, rows: Ints, of_case: bool) -> Marks:
    timeline = analysis.timeline
    ops, names = timeline.ops, timeline.names
    if timeline.source.brackets:
        in_conv = classify(names, ops.name[rows], CONVOLUTIONS.__contains__)
        return _marks(ops, rows, np.where(in_conv, CODES["conv"], CODES["step"]), ops.name[rows])

    kinds = _op_kinds(timeline, ops.take(rows), "main" if of_case else "kernel")
    if of_case:
        is_conv = classify(names, timeline.ranges.name, CONVOLUTIONS.__contains__)
        kinds[pick(is_conv, step_calls(analysis.linked)[rows], 0) == 0] = CODES["step"]
    return _marks(ops, rows, kinds, ops.name[rows])


def _gap_parts(analysis: Analysis, rows: Ints) -> Marks:
    reached_ns = analysis.gaps.start_ns[rows]
    parts = []
    for cause in CAUSES:
        if cause in analysis.causes:
            end_ns = reached_ns + analysis.causes[cause][rows]
            some = end_ns > reached_ns
            parts.append(
                Marks.of(start_ns=reached_ns[some], end_ns=end_ns[some], kind=CODES[cause.value])
            )
            reached_ns = end_ns
    return _in_order(Marks.joined(parts))


def _queue_depth(analysis: Analysis, rows: Ints) -> tuple[Ints, Ints]:
    linked = analysis.linked
    rows = rows[linked.has_launch[rows]]
    # An operation may start before its call returns, and has been launched by then.
    entered_ns = np.minimum(linked.submitted_ns[rows], linked.ops.start_ns[rows])
    times_ns = np.concatenate([entered_ns, linked.ops.end_ns[rows]])
    order = np.argsort(times_ns, kind="stable")
    return times_ns[order], np.cumsum(np.where(order < len(rows), 1, -1))
