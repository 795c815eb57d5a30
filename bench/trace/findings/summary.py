"""Finds what a profiler's totals can show without timestamps."""

from collections.abc import Iterator, Sequence

from bench.model.timeline import CopyDirection, OpKind, Total, Totals
from bench.trace.api import CallKind, call_kind, copy_direction
from bench.trace.explanation import FindingKind, TraceFinding
from bench.trace.findings.copies import SMALL_COPY_REMEDIES
from bench.trace.findings.evidence import FREQUENT, MANY
from bench.trace.names import kernel_label
from bench.units import format_ns

TINY_COPY_NS = 10_000

_LISTED = 3


def summary_findings(totals: Totals) -> Iterator[TraceFinding]:
    """Yields the findings of a summary. They are only hints, so none has a cost."""
    yield TraceFinding(
        FindingKind.NO_TIMESTAMPS,
        "A summary has no timestamps, so it cannot show gaps."
        f"{_largest('GPU time', totals.ops)}{_largest('Time in CUDA calls', totals.calls)}",
        "Record a timeline and explain that: nvprof -o trace.nvvp PROGRAM, or on newer GPUs "
        "nsys profile -t cuda,nvtx,osrt PROGRAM.",
    )
    kernels = [each for each in totals.ops if each.kind == OpKind.KERNEL]
    launches, kernel_ns = _count(kernels), _time_ns(kernels)
    for copy in (each for each in totals.ops if each.kind == OpKind.MEMCPY):
        direction = copy_direction(copy.name)
        many = copy.count >= FREQUENT or copy.count >= max(MANY, launches)
        if direction != CopyDirection.OTHER and many and copy.time_ns <= TINY_COPY_NS * copy.count:
            yield TraceFinding(
                FindingKind.FREQUENT_SMALL_COPIES,
                f"{copy.name} ran {copy.count:,} times, for {format_ns(copy.time_ns / copy.count)} "
                "on average. Many tiny copies often leave the GPU idle around each.",
                SMALL_COPY_REMEDIES[direction],
            )
    if launches < MANY:
        return
    syncs = _count([each for each in totals.calls if call_kind(each.name) == CallKind.SYNC])
    if 2 * syncs >= launches:
        yield TraceFinding(
            FindingKind.SYNC_PER_LAUNCH,
            f"The host waits {syncs:,} times for {launches:,} kernels, which may empty the queue.",
            "Synchronise only where the host needs a result.",
        )
    calls = [each for each in totals.calls if "Launch" in each.name]
    if launches >= FREQUENT and _time_ns(calls) > kernel_ns:
        yield TraceFinding(
            FindingKind.LAUNCH_BOUND,
            f"Launch calls took {format_ns(_time_ns(calls))} and their kernels "
            f"{format_ns(kernel_ns)}, so the host may not keep up. First launches count too.",
            "Launch less often: replay a CUDA graph, fuse kernels or use a larger batch.",
        )


def _count(totals: Sequence[Total]) -> int:
    return sum(each.count for each in totals)


def _time_ns(totals: Sequence[Total]) -> int:
    return sum(each.time_ns for each in totals)


def _largest(title: str, totals: Sequence[Total]) -> str:
    ranked = sorted(totals, key=lambda each: -each.time_ns)[:_LISTED]
    parts = (
        f"{kernel_label(each.name, 40)} {format_ns(each.time_ns)} ({each.count:,}×)"
        for each in ranked
    )
    return (
        f" {title} is {format_ns(_time_ns(totals))}, led by {', '.join(parts)}." if totals else ""
    )
