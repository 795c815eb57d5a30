"""Sets a case's traced pass against its other figures, and against its neighbours'."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.analysis.figures import gpu_mhz
from bench.analysis.groups import Entry, Group, partition
from bench.model.figure import clocks_differ
from bench.model.summary import Pass

_DISTURBING = 0.02


@dataclass(frozen=True)
class TracingCost:
    """What CUPTI added to a free-running iteration. Noise can make it negative."""

    added_ns: float
    share: float  # of the untraced time
    clocks_differ: bool  # so the difference is not all CUPTI's
    disturbed: bool  # one long gap is much of it, which another pass might not have had


def tracing_cost(entry: Entry) -> TracingCost | None:
    """The traced pass against the stream pass, whose processes never load CUPTI."""
    trace = entry.record.trace
    if trace is None or trace.traced_ns is None or entry.stream is None:
        return None
    added_ns = trace.traced_ns - entry.stream.mean
    stream_mhz = gpu_mhz(entry.record, Pass.STREAM)
    differ = clocks_differ(trace.gpu_mhz, stream_mhz)
    longest_ns = (trace.gap_max_ns or 0) / max(1, trace.iterations)
    disturbed = added_ns > 0 and longest_ns > max(added_ns / 4, _DISTURBING * entry.stream.mean)
    return TracingCost(added_ns, added_ns / entry.stream.mean, differ, disturbed)


def kernels_by_limit(group: Group) -> list[dict[tuple[str, ...], list[Entry]]]:
    """For each algorithm whose kernels are known at several limits, its cases by their kernels."""
    found = []
    for entries in partition(
        (each for each in group.entries if each.ok), lambda each: each.ran
    ).values():
        named = _named(entries)
        if len({entry.record.workspace for entry in named}) > 1:
            found.append(partition(named, named.__getitem__))
    return found


def _named(entries: Sequence[Entry]) -> dict[Entry, tuple[str, ...]]:
    """Whole names from the captured call; the trace's where that tells of more cases.

    Sorted, since a graph lists its nodes in no promised order.
    """
    captured = {each: each.record.kernels for each in entries if each.record.kernels is not None}
    traced = {
        each: [kernel.name for kernel in each.record.trace.kernels]
        for each in entries
        if each.record.trace and not each.record.trace.dropped_records
    }
    return {each: tuple(sorted(names)) for each, names in max(captured, traced, key=len).items()}
