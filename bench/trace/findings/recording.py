"""Holds the rules about the recording itself: what it lacks, and what it distorts."""

import numpy as np

from bench.model.timeline import OpKind, Overheads
from bench.text import counted
from bench.trace.api import OverheadKind, overhead_kind
from bench.trace.explanation import FindingKind, GapCause, TraceFinding
from bench.trace.findings.evidence import TraceEvidence, quoted
from bench.trace.intervals import IntervalSet
from bench.trace.linked import classify
from bench.units import format_ns

_DIAGNOSTICS = 3
_DOMINANT_SHARE = 0.25
_FEW_COPIES = 3


def no_gpu_activity(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports a trace in which no kernel ran, and hardly anything else."""
    if not _is_empty(evidence):
        return None
    linked = evidence.linked
    others = f", only {counted(len(linked.ops), 'copy or memset')}" if len(linked.ops) else ""
    calls = int(linked.outermost.sum())
    return TraceFinding(
        FindingKind.NO_GPU_ACTIVITY,
        f"The trace holds no GPU kernel{others}, and {counted(calls, 'CUDA call')}. That says "
        f"nothing about how idle the GPU was.{_diagnostics(evidence)}",
        "Check that the program reached its GPU work while it was recorded, and that CUDA tracing "
        "was on (nsys -t cuda, or ProfilerActivity.CUDA), permitted and new enough for the driver.",
    )


def profiler_overhead(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports a profiler that held up the launches, or fills a trace with no GPU work."""
    analysis, timeline = evidence.analysis, evidence.analysis.timeline
    cost_ns = analysis.cause_ns(GapCause.PROFILER)
    own = classify(timeline.names, timeline.overheads.name, overhead_kind) == OverheadKind.PROFILER
    records = timeline.overheads.take(own)
    if evidence.matters(cost_ns):
        if timeline.source.brackets:
            return evidence.finding(
                FindingKind.PROFILER_OVERHEAD,
                "The GPU waited while the host recorded the events that time each launch.",
                "Nothing: the plain loop has no such events, and bench report ranks by that loop.",
                cost_ns,
            )
        fact = f"held up the launching thread in {counted(evidence.count(cost_ns), 'gap')}"
        idle = IntervalSet(analysis.gaps.start_ns, analysis.gaps.end_ns)
        weights_ns = idle.covered_ns(records.start_ns, records.end_ns)
    elif _is_empty(evidence) and (share := _share_of_trace(evidence, records)) >= _DOMINANT_SHARE:
        fact = f"took {share:.0%} of the recorded time"
        weights_ns = records.duration_ns
    else:
        return None
    largest = evidence.shares(records.name, weights_ns)
    mostly = f", most of all {quoted(largest[0][0])}" if largest else ""
    said = "" if _is_empty(evidence) else _diagnostics(evidence)
    return evidence.finding(
        FindingKind.PROFILER_OVERHEAD,
        f"The profiler's own work {fact}{mostly}.{said}",
        "Trace less (nsys -t cuda,nvtx -s none), record a longer stretch after start-up, and time "
        "the loop without the profiler before changing the program.",
        cost_ns,
    )


def clock_skew(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports the clocks' skew and drift, and the idle time that this leaves in doubt."""
    skew = evidence.analysis.skew
    if skew is None:
        return None
    if skew.drift_ns_per_s is None:
        drift = "too few start early to show a drift"
    elif abs(skew.drift_ns_per_s) * evidence.span_ns / 1e9 < 0.1 * skew.size_ns:
        drift = "the skew does not drift"
    else:
        way = "grows" if skew.drift_ns_per_s > 0 else "shrinks"
        drift = f"the skew {way} by {format_ns(abs(skew.drift_ns_per_s))} a second"
    unsure_ns = evidence.idle_ns - evidence.total_ns(evidence.duration_ns)
    return TraceFinding(
        FindingKind.CLOCK_SKEW,
        f"{skew.early_ops:,} of {counted(skew.launched_ops, 'operation')} start before their "
        f"launch call began: the host and GPU clocks are skewed by {format_ns(skew.size_ns)} or "
        f"more, and {drift}. {format_ns(unsure_ns)} of idle time lies in gaps shorter than the "
        "skew. Their causes are shown as recorded, and no finding rests on them.",
        "Busy and idle time still hold. For finer causes, record again with a newer profiler.",
    )


def missing_records(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports idle time whose cause the trace does not hold."""
    cost_ns = evidence.analysis.cause_ns(GapCause.UNKNOWN)
    if not evidence.matters(cost_ns, share_of_span=0.05):
        return None
    remedy = "Give the profiler's SQLite file or report, which holds the host's calls."
    if evidence.analysis.timeline.source.launch_calls_only:
        fact = "the next launch came late, but this format does not show what ran in between"
    elif not len(evidence.linked.calls):
        fact = "the trace holds no host calls, so it cannot tell a late launch from a stalled GPU"
    else:
        fact = "the launch of the next operation was not recorded"
        remedy = "Start recording before the work is launched, and trace every thread and process."
    return evidence.finding(
        FindingKind.MISSING_RECORDS,
        f"In {counted(evidence.count(cost_ns), 'gap')} {fact}.",
        remedy,
        cost_ns,
    )


def _is_empty(evidence: TraceEvidence) -> bool:
    kinds = evidence.linked.ops.kind
    return len(kinds) <= _FEW_COPIES and not np.isin(kinds, (OpKind.KERNEL, OpKind.GRAPH)).any()


def _share_of_trace(evidence: TraceEvidence, records: Overheads) -> float:
    tables = [
        table for table in (records, evidence.linked.calls, evidence.linked.ops) if len(table)
    ]
    if not len(records):
        return 0.0
    first_ns = min(int(table.start_ns.min()) for table in tables)
    last_ns = max(int(table.end_ns.max()) for table in tables)
    return IntervalSet(records.start_ns, records.end_ns).total_ns / max(1, last_ns - first_ns)


def _diagnostics(evidence: TraceEvidence) -> str:
    texts = evidence.analysis.timeline.source.diagnostics[:_DIAGNOSTICS]
    return " The profiler says: " + " ".join(f'"{text}"' for text in texts) if texts else ""
