"""Works out what a case's traced pass shows: its kernels, its true gaps and CUPTI's own cost."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bench.analysis.figures import gpu_mhz
from bench.analysis.groups import Entry, Group, partition
from bench.model.case import CONVOLUTIONS
from bench.model.columns import Ints, Mask, groups
from bench.model.figure import clocks_differ
from bench.model.summary import Pass, TracedKernel, TraceRecord
from bench.model.timeline import Timeline
from bench.text import counted
from bench.trace.analysis import Analysis, analyse
from bench.trace.names import helper_role, shorten
from bench.trace.ranges import step_calls, traced_pace_ns

_DISTURBING = 0.02  # One gap that adds this share to the mean iteration disturbs a traced pass.
_LARGE_COST = 0.1  # Tracing that changes an iteration by more than this share gets a warning.
_LEAST_CAUSE = 0.02  # A cause with less than this share of every idle time is left out.


def trace_findings(
    timeline: Timeline, steps: int, dropped_records: int = 0, gpu_mhz: float | None = None
) -> TraceRecord:
    """Summarises the timeline of a traced pass whose iterations have that many steps.

    The first iteration only marks the start, so that busy time and gaps add up to `traced_ns`. A
    missing record looks like a gap, so if any was dropped only the kernels are given.
    """
    analysis = analyse(timeline)
    calls = step_calls(analysis.linked)
    iterations = len(timeline.ranges) // steps - 1
    record = TraceRecord(
        iterations=iterations,
        dropped_records=dropped_records,
        gpu_mhz=gpu_mhz,
        kernels=_kernels(timeline, calls, steps),
    )
    record.traced_ns = None if dropped_records else traced_pace_ns(timeline, steps)
    if record.traced_ns is None:
        return record
    gaps = analysis.gaps
    kept = calls[gaps.after] >= steps
    inside = calls[gaps.before] == calls[gaps.after]
    record.inside_ns = _by_cause(analysis, kept & inside, iterations)
    record.between_ns = _by_cause(analysis, kept & ~inside, iterations)
    record.gap_max_ns = int(gaps.duration_ns[kept].max(initial=0))
    record.traced_ns = round(record.traced_ns, 1)
    return record


def _kernels(timeline: Timeline, calls: Ints, steps: int) -> list[TracedKernel]:
    """Returns the kernels of one convolution call, in the order of their first launch."""
    is_conv = np.array(
        [timeline.names[code] in CONVOLUTIONS for code in timeline.ranges.name], bool
    )
    is_conv[:steps] = False
    ops = timeline.ops.take(np.isin(calls, np.flatnonzero(is_conv)))
    count = int(is_conv.sum())
    found = sorted(groups(ops.name), key=lambda group: ops.correlation[group[1]].min())
    return [
        TracedKernel(
            name=shorten(timeline.names[code]),
            helper=helper_role(timeline.names[code]),
            launches=round(len(rows) / count, 2),
            time_ns=round(int(ops.duration_ns[rows].sum()) / count, 1),
        )
        for (code,), rows in found
    ]


def _by_cause(analysis: Analysis, chosen: Mask, iterations: int) -> dict[str, float]:
    totals = {cause.value: int(each[chosen].sum()) for cause, each in analysis.causes.items()}
    return {name: round(total / iterations, 1) for name, total in totals.items() if total}


@dataclass(frozen=True)
class TracingCost:
    """The time that CUPTI added to a free-running iteration. Noise can make it negative."""

    added_ns: float
    share: float  # of the untraced time
    clocks_differ: bool  # so the difference is not all CUPTI's
    disturbed: bool  # one long gap is much of it, which another pass might not have had

    @property
    def large(self) -> bool:
        """Whether tracing changed the iteration enough to cast doubt on its gaps."""
        return abs(self.share) > _LARGE_COST


def tracing_cost(entry: Entry) -> TracingCost | None:
    """Compares the traced pass with the stream pass, whose processes never load CUPTI."""
    trace = entry.record.trace
    if trace is None or trace.traced_ns is None or entry.stream is None:
        return None
    added_ns = trace.traced_ns - entry.stream.mean
    stream_mhz = gpu_mhz(entry.record, Pass.STREAM)
    differ = clocks_differ(trace.gpu_mhz, stream_mhz)
    longest_ns = (trace.gap_max_ns or 0) / max(1, trace.iterations)
    disturbed = added_ns > 0 and longest_ns > max(added_ns / 4, _DISTURBING * entry.stream.mean)
    return TracingCost(added_ns, added_ns / entry.stream.mean, differ, disturbed)


def kernel_shares(
    kernels: Sequence[TracedKernel], most: int
) -> list[tuple[TracedKernel, float | None]]:
    """Returns a call's kernels in order of launch, each with its share of their time.

    If there are more than `most`, the shortest are added up as one last kernel.
    """
    total_ns = sum(kernel.time_ns for kernel in kernels)
    if len(kernels) > most:
        ranked = sorted(range(len(kernels)), key=lambda index: -kernels[index].time_ns)
        rest = [kernels[index] for index in ranked[most - 1 :]]
        others = TracedKernel(
            name=counted(len(rest), "other"),
            launches=sum(kernel.launches for kernel in rest),
            time_ns=sum(kernel.time_ns for kernel in rest),
        )
        kernels = [*(kernels[index] for index in sorted(ranked[: most - 1])), others]
    return [(kernel, kernel.time_ns / total_ns if total_ns else None) for kernel in kernels]


def idle_ns(by_cause: Mapping[str, float]) -> float:
    """Returns the idle time of all causes together."""
    return sum(by_cause.values())


def main_causes(traces: Iterable[TraceRecord]) -> list[str]:
    """Returns the causes of idle time that matter in any of the traces, the largest first."""
    shares: dict[str, float] = {}
    for causes in (each for trace in traces for each in (trace.inside_ns, trace.between_ns)):
        if causes and (total_ns := idle_ns(causes)):
            for name, time_ns in causes.items():
                shares[name] = max(shares.get(name, 0), time_ns / total_ns)
    ranked = sorted(shares, key=lambda name: -shares[name])
    return [name for name in ranked if shares[name] >= _LEAST_CAUSE]


def kernels_by_limit(group: Group) -> list[dict[tuple[str, ...], list[Entry]]]:
    """Sorts each algorithm's cases by the kernels that they launch.

    An algorithm is left out unless its kernels are known at several workspace limits.
    """
    found = []
    for entries in partition(
        (each for each in group.entries if each.ok), lambda each: each.ran
    ).values():
        named = _named(entries)
        if len({entry.record.workspace for entry in named}) > 1:
            found.append(partition(named, named.__getitem__))
    return found


def _named(entries: Sequence[Entry]) -> dict[Entry, tuple[str, ...]]:
    """Returns each case's kernel names, sorted since a graph lists its nodes in no fixed order.

    The whole names from the captured call are used, unless the traces cover more cases.
    """
    captured = {each: each.record.kernels for each in entries if each.record.kernels is not None}
    traced = {
        each: [kernel.name for kernel in each.record.trace.kernels]
        for each in entries
        if each.record.trace and not each.record.trace.dropped_records
    }
    return {each: tuple(sorted(names)) for each, names in max(captured, traced, key=len).items()}
