"""Holds the rules about work that had been submitted and had not started."""

from collections.abc import Iterator

from bench.model.columns import median
from bench.text import counted
from bench.trace.explanation import FindingKind, GapCause, TraceFinding
from bench.trace.findings.evidence import MANY, TraceEvidence
from bench.units import format_ns

DEEP_NS = 10_000_000
DEEP_BUSY_SHARE = 0.9
SHORT_KERNEL_SHARE = 0.05  # of the span

_FACTS = {
    GapCause.IN_GRAPH: (
        "a graph had been launched and its next node had not started. Nodes that the profiler "
        "does not record may fill that time"
    ),
    GapCause.DEPENDENCY: (
        "the next operation was queued behind a recorded wait for unfinished work on another stream"
    ),
    GapCause.OTHER_CONTEXT: (
        "the next operation was queued, and the GPU switched to another context"
    ),
    GapCause.QUEUED_UNEXPLAINED: (
        "the next operation was queued but did not start, and the trace does not say why. It may "
        "be another program or the display, an unrecorded wait or graph node, or the GPU waking up"
    ),
}
_REMEDIES = {
    GapCause.IN_GRAPH: "Look at the graph's waits and host nodes. Faster launching will not help.",
    GapCause.DEPENDENCY: "Remove waits that the data does not need, or start that work earlier.",
    GapCause.OTHER_CONTEXT: "Stop other users of the GPU, the desktop included.",
    GapCause.QUEUED_UNEXPLAINED: (
        "Record with nsys profile --gpuctxsw=true, and again with no desktop and locked clocks."
    ),
}


def delays(evidence: TraceEvidence) -> Iterator[TraceFinding]:
    """Yields a finding for each cause on the device's side that matters."""
    for cause, fact in _FACTS.items():
        cost_ns = evidence.analysis.cause_ns(cause)
        if evidence.matters(cost_ns):
            message = (
                f"In {counted(evidence.count(cost_ns), 'gap')} {fact}.{evidence.where(cost_ns)}"
            )
            yield evidence.finding(FindingKind(cause.value), message, _REMEDIES[cause], cost_ns)


def short_kernels(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports kernels so short that the GPU's turnaround between them adds up."""
    analysis, ops = evidence.analysis, evidence.linked.ops
    cost_ns = analysis.cause_ns(GapCause.TURNAROUND) * (analysis.late_ns == 0)
    if evidence.count(cost_ns) < MANY or not evidence.matters(cost_ns, SHORT_KERNEL_SHARE):
        return None
    rows = cost_ns > 0
    events = (
        " Here that includes the events around each launch."
        if analysis.timeline.source.brackets
        else ""
    )
    return evidence.finding(
        FindingKind.SHORT_KERNELS,
        f"{counted(evidence.count(cost_ns), 'operation')} were queued in time, but the GPU needs "
        f"{format_ns(median(cost_ns[rows]))} to start each, and they typically run for "
        f"{format_ns(median(ops.duration_ns[analysis.gaps.after[rows]]))}.{events}",
        "Run fewer, longer kernels: fuse them or use a larger batch. A faster host will not help.",
        cost_ns,
        recurring=True,
    )


def deep_queue(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports a long wait behind other work, which is often mistaken for launch latency."""
    analysis, linked, ops = evidence.analysis, evidence.linked, evidence.linked.ops
    waited_ns = linked.queued_ns()
    waited_ns[~analysis.counted] = 0
    skew_ns = analysis.skew.size_ns if analysis.skew else 0
    if waited_ns.max(initial=0) < DEEP_NS + skew_ns:
        return None
    op = int(waited_ns.argmax())
    device, gaps = int(ops.device[op]), analysis.gaps
    wait = (linked.submitted_ns[[op]], ops.start_ns[[op]])
    seen_ns = int(analysis.windows[device].covered_ns(*wait)[0])
    gaps = gaps.take((gaps.end_ns > wait[0]) & (gaps.start_ns < wait[1]) & (gaps.device == device))
    busy_ns = seen_ns - int((gaps.end_ns.clip(max=wait[1]) - gaps.start_ns.clip(wait[0])).sum())
    if busy_ns < DEEP_BUSY_SHARE * waited_ns[op]:
        return None
    return TraceFinding(
        FindingKind.DEEP_QUEUE,
        f"Operations start up to {format_ns(waited_ns[op])} after their launch, and the GPU is "
        f"busy with earlier work for {busy_ns / waited_ns[op]:.0%} of that wait. That is a deep "
        "queue, not a fault: the host is ahead.",
        "None needed. If one result must come sooner, queue less work ahead of it.",
    )
