"""States each finding's remedy as an edit of the graph, with what that edit assumes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bench.model.columns import Ints, Mask, groups, pick, rows_where
from bench.model.timeline import CopyDirection, HostSpans, OpKind, Overheads, Spans
from bench.trace.api import CallKind, OverheadKind, overhead_kind
from bench.trace.explanation import FindingKind
from bench.trace.findings.evidence import FREQUENT, SHORT_GAP_NS, TraceEvidence
from bench.trace.findings.host import pauses_ns
from bench.trace.findings.kernels import avoidable_ops
from bench.trace.intervals import IntervalSet
from bench.trace.linked import classify
from bench.trace.ranges import family
from bench.trace.replay.edits import Edit, capturable_calls, covered_ns
from bench.trace.replay.recording import Recording

START_UP = (FindingKind.WARM_UP, FindingKind.FIRST_USE)

_SLOW_CALL_FACTOR = 10


class ReplayRemedy(NamedTuple):
    """A change to a program: its name, what it assumes, and how to make it in a graph."""

    change: str
    assumes: str
    edit: Callable[[Recording], Edit]


def remedy_for(kind: FindingKind, evidence: TraceEvidence) -> ReplayRemedy | None:
    """Returns the remedy of a kind of finding, or None if a replay cannot act it out."""
    if kind is FindingKind.HOST_WORK:
        return _host_work_remedy(evidence)
    return _REMEDIES.get(kind)


def _drop_waits(recording: Recording) -> Edit:
    """Removes every synchronise but those of frequent readbacks, which have their own remedy."""
    syncs = recording.linked.calls_of(CallKind.SYNC)
    reads = _frequent_copies(recording, CopyDirection.TO_HOST)
    syncs[_waits_after(recording, reads)] = False
    return Edit(removed_calls=rows_where(syncs))


def _batch_small_copies(recording: Recording) -> Edit:
    """Keeps the last readback and the first upload of each step, or of the whole stretch."""
    removed = []
    for direction, kept in ((CopyDirection.TO_HOST, -1), (CopyDirection.TO_DEVICE, 0)):
        copies = rows_where(_frequent_copies(recording, direction))
        batch = np.searchsorted(recording.last_calls_of_steps, copies)
        if len(copies) < 2 * len(np.unique(batch)):  # A step has nothing to gather.
            batch[:] = 0
        needless = np.zeros(len(recording.linked.calls), bool)
        needless[copies] = True
        needless[[copies[rows[kept]] for _, rows in groups(batch)]] = False
        removed += [rows_where(needless), _waits_after(recording, needless)]
    return Edit(removed_calls=np.concatenate(removed))


def _frequent_copies(recording: Recording, direction: CopyDirection) -> Mask:
    """Picks the calls that make small copies in one direction, if there are many."""
    linked = recording.linked
    calls = linked.launches(linked.is_small_copy & (linked.ops.direction == direction))
    calls &= linked.calls_of(CallKind.COPY, CallKind.ASYNC_COPY)
    return calls if np.count_nonzero(calls) >= FREQUENT else np.zeros_like(calls)


def _waits_after(recording: Recording, calls: Mask) -> Ints:
    """Returns the synchronises that directly follow these calls."""
    follows = pick(calls, recording.order.follows, missing=False)
    return rows_where(recording.linked.calls_of(CallKind.SYNC) & follows)


def _overlap_copies(kind: CallKind, recording: Recording) -> Edit:
    """Lets blocking copies return at once, and removes the synchronise that goes with each."""
    linked = recording.linked
    copies = linked.calls_of(kind) & linked.launches(linked.ops.direction != CopyDirection.OTHER)
    if kind is CallKind.ASYNC_COPY:
        copies &= linked.copies_pageable
    return Edit(unblocked_calls=rows_where(copies), removed_calls=_waits_after(recording, copies))


def _unblock_launches(recording: Recording) -> Edit:
    linked = recording.linked
    return Edit(unblocked_calls=rows_where(linked.launches(linked.ops.kind == OpKind.KERNEL)))


def _cache_allocations(recording: Recording) -> Edit:
    allocator = recording.linked.calls_of(CallKind.ALLOCATION, CallKind.FREE)
    loads = recording.analysis.inferred_loads[recording.stretch.call_rows]
    return Edit(removed_calls=rows_where(allocator & ~loads))


def _load_beforehand(recording: Recording) -> Edit:
    """Removes the time of loading. A launch that loaded its kernel keeps the usual length."""
    analysis, stretch = recording.analysis, recording.stretch
    loads = analysis.inferred_loads | analysis.linked.calls_of(CallKind.LOAD)
    own = recording.linked.calls.take(loads[stretch.call_rows])
    until_ns = np.maximum(own.start_ns, own.end_ns - recording.graph.constants.launch_ns)
    return Edit(
        removed_host_time=(
            replace(own, end_ns=until_ns),
            stretch.other_calls.take(loads[stretch.other_rows]),
            _overheads(recording, OverheadKind.LOAD),
        )
    )


def _leave_out_start_up(recording: Recording) -> Edit:
    """Removes loading, and the allocations and the host's pauses until start-up ends."""
    order, end_ns = recording.order, recording.analysis.warm_up_end_ns or 0
    early = order.inside.start_ns < end_ns
    allocator = recording.linked.calls_of(CallKind.ALLOCATION, CallKind.FREE)
    pauses = rows_where(early & (order.work.duration_ns >= SHORT_GAP_NS))
    own = Edit(
        removed_calls=rows_where(early & allocator),
        removed_host_time=(recording.host_spans(pauses, order.work),),
    )
    return Edit.together([own, _load_beforehand(recording)])


def _drop_profiler(recording: Recording) -> Edit:
    return Edit(removed_host_time=(_overheads(recording, OverheadKind.PROFILER),))


def _overheads(recording: Recording, kind: OverheadKind) -> Overheads:
    timeline = recording.analysis.timeline
    kinds = classify(timeline.names, timeline.overheads.name, overhead_kind)
    return timeline.overheads.take(kinds == kind)


def _hoist_slow_calls(recording: Recording) -> Edit:
    """Removes the calls that launch nothing and take far longer than a launch."""
    analysis, stretch = recording.analysis, recording.stretch
    plain = analysis.linked.calls_of(CallKind.OTHER, CallKind.SET_UP) & ~analysis.inferred_loads
    calls = stretch.other_calls.take(plain[stretch.other_rows])
    slow = calls.duration_ns > _SLOW_CALL_FACTOR * recording.graph.constants.launch_ns
    return Edit(removed_host_time=(calls.take(slow),))


def _host_work_remedy(evidence: TraceEvidence) -> ReplayRemedy:
    cost_ns = pauses_ns(evidence)
    names = [name for name, _ in evidence.shares(evidence.analysis.range, cost_ns)]
    gaps = evidence.analysis.gaps.take(rows_where(cost_ns > 0))
    edit = partial(_move_pauses, names, IntervalSet(gaps.start_ns, gaps.end_ns))
    if any("DataLoader" in name for name in names):
        return ReplayRemedy(
            "Load data in the background", "the workers keep up with the steps", edit
        )
    assumes = "that work needs no result from the GPU, and its thread keeps up"
    return ReplayRemedy("Take that host work off the launching thread", assumes, edit)


def _move_pauses(names: list[str], idle: IntervalSet, recording: Recording) -> Edit:
    """Removes the host's pauses in the named ranges, or all of them if no range holds many.

    A pause is long, or is work of more than the usual length during one of the finding's gaps.
    """
    work, timeline = recording.order.work, recording.analysis.timeline
    outside_ns = work.duration_ns - covered_ns(recording, [recording.stretch.other_calls], work)
    exposed = 2 * idle.covered_ns(work.start_ns, work.end_ns) > work.duration_ns
    pauses = rows_where(exposed | (outside_ns >= SHORT_GAP_NS))
    removed = recording.host_spans(pauses, work)
    if names:
        named = classify(timeline.names, timeline.ranges.name, lambda name: family(name) in names)
        ranges = timeline.ranges.take(named == 1)
        removed = _parts_in(removed, IntervalSet(ranges.start_ns, ranges.end_ns))
    return Edit(removed_host_time=(_parts_in(removed, _between(recording.stretch.other_calls)),))


def _parts_in(spans: HostSpans, times: IntervalSet) -> HostSpans:
    rows, start_ns, end_ns = times.pieces(spans.start_ns, spans.end_ns)
    return replace(spans.take(rows), start_ns=start_ns, end_ns=end_ns)


def _between(spans: Spans) -> IntervalSet:
    """Returns all the time that some spans do not cover."""
    covered, never_ns = IntervalSet(spans.start_ns, spans.end_ns), np.iinfo(np.int64).max // 2
    return IntervalSet(np.append(-never_ns, covered.end_ns), np.append(covered.start_ns, never_ns))


def _fuse_pairs(recording: Recording) -> Edit:
    seconds = [rows[1::2] for rows in recording.stretch.streams.values()]
    return Edit(fused_ops=np.concatenate(seconds))


def _release_streams(recording: Recording) -> Edit:
    return Edit(released_ops=np.array(list(recording.graph.ops.awaits), np.int64))


def _replay_graphs(recording: Recording) -> Edit:
    return Edit(graphed_calls=capturable_calls(recording))


def _spare_kernels(kind: FindingKind, recording: Recording) -> Edit:
    return Edit(removed_ops=rows_where(avoidable_ops(recording.linked, kind)))


_NO_WAITS = ReplayRemedy("Drop the waits", "the host needs no result at any of them", _drop_waits)
_OVERLAP = "Pin the memory and copy asynchronously"
_COPY_ASSUMES = "the host can go on without the data, and each copy takes as long as it did"
_REMEDIES = {
    FindingKind.SYNC_PER_LAUNCH: _NO_WAITS,
    FindingKind.SYNC_DRAINS_QUEUE: _NO_WAITS,
    FindingKind.FREQUENT_SMALL_COPIES: ReplayRemedy(
        "Batch the small copies",
        "no launch depends on a value that is read, so one copy for each step or run will do",
        _batch_small_copies,
    ),
    FindingKind.PAGEABLE_ASYNC_COPY: ReplayRemedy(
        _OVERLAP, _COPY_ASSUMES, partial(_overlap_copies, CallKind.ASYNC_COPY)
    ),
    FindingKind.BLOCKING_COPY: ReplayRemedy(
        _OVERLAP, _COPY_ASSUMES, partial(_overlap_copies, CallKind.COPY)
    ),
    FindingKind.ALLOCATION: ReplayRemedy(
        "Reuse allocations", "every buffer can be allocated beforehand", _cache_allocations
    ),
    FindingKind.FIRST_USE: ReplayRemedy(
        "Load everything beforehand", "a warm-up run has paid for the loading", _load_beforehand
    ),
    FindingKind.WARM_UP: ReplayRemedy(
        "Leave out start-up",
        "the same kernels run without start-up's loading, allocations and pauses",
        _leave_out_start_up,
    ),
    FindingKind.LAUNCH_BOUND: ReplayRemedy(
        "Replay CUDA graphs",
        "the host's work between launches only serves to make them, and shapes are fixed",
        _replay_graphs,
    ),
    FindingKind.LAUNCH_BLOCKING: ReplayRemedy(
        "Let launches return at once", "the program's own waits are enough", _unblock_launches
    ),
    FindingKind.SLOW_CALLS: ReplayRemedy(
        "Make the slow calls beforehand", "their results do not change", _hoist_slow_calls
    ),
    FindingKind.PROFILER_OVERHEAD: ReplayRemedy(
        "Run without the profiler", "its recorded overhead is all that it costs", _drop_profiler
    ),
    FindingKind.SHORT_KERNELS: ReplayRemedy(
        "Fuse the kernels in pairs", "a fused kernel takes as long as its two parts", _fuse_pairs
    ),
    FindingKind.DEPENDENCY: ReplayRemedy(
        "Drop the waits between streams",
        "the data needs none of them, and kernels that overlap do not slow each other",
        _release_streams,
    ),
    FindingKind.LAYOUT_TRANSPOSES: ReplayRemedy(
        "Avoid the layout transposes",
        "every transpose goes, and the other kernels take as long as they did",
        partial(_spare_kernels, FindingKind.LAYOUT_TRANSPOSES),
    ),
    FindingKind.UNFUSED_BATCH_NORM: ReplayRemedy(
        "Fold batch norm into the convolutions",
        "each follows a convolution, which then adds a bias at no cost",
        partial(_spare_kernels, FindingKind.UNFUSED_BATCH_NORM),
    ),
    FindingKind.UNFUSED_ELEMENTWISE: ReplayRemedy(
        "Fuse the elementwise kernels",
        "each reads what the kernel before it wrote, and costs nothing once fused",
        partial(_spare_kernels, FindingKind.UNFUSED_ELEMENTWISE),
    ),
}
