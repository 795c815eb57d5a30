"""Holds the rules about a host that is late: starting up, busy elsewhere, or slow to launch."""

import numpy as np

from bench.model.columns import Ints, Mask, median
from bench.text import counted, listed
from bench.trace.api import CallKind
from bench.trace.devices import describe_gaps, top
from bench.trace.explanation import FindingKind, GapCause, Place, TraceFinding
from bench.trace.findings.evidence import MANY, SHORT_GAP_NS, TraceEvidence, quoted
from bench.trace.places import gap_fillers
from bench.units import format_ns

_START_UP_SHARE = 0.25  # of the idle time
_MOST_FILLERS = 2


def warm_up(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports first iterations that are much idler than the rest."""
    analysis = evidence.analysis
    end_ns = analysis.warm_up_end_ns
    if end_ns is None or analysis.scope.skip_warm_up:
        return None
    if np.count_nonzero(analysis.counted & (evidence.linked.ops.start_ns >= end_ns)) < MANY:
        return None
    cost_ns = evidence.duration_ns * (analysis.gaps.end_ns <= end_ns)
    early_idle_ns = int(cost_ns.sum())
    if not evidence.matters(cost_ns) or early_idle_ns < _START_UP_SHARE * evidence.idle_ns:
        return None
    early_ns = sum(
        int((np.minimum(window.end_ns, end_ns) - window.start_ns).clip(0).sum())
        for window in analysis.windows.values()
    )
    early = early_idle_ns / early_ns
    later = (evidence.idle_ns - early_idle_ns) / max(1, evidence.span_ns - early_ns)
    if early_ns == evidence.span_ns or (early < 2 * later and 1 - later < 2 * (1 - early)):
        return None
    return TraceFinding(
        FindingKind.WARM_UP,
        f"Until {evidence.moment(end_ns)} the program is starting up: loading, allocating or "
        f"running kernels for the first time. The GPU is {early:.0%} idle up to then and "
        f"{later:.0%} idle afterwards.",
        "Judge the steady loop with --skip-warmup, or start recording after a few iterations.",
        evidence.total_ns(cost_ns),
        Place(int(analysis.gaps.device[0]), int(analysis.gaps.start_ns[0]), end_ns),
    )


def first_use(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports idle time while modules, libraries and contexts were loaded."""
    analysis = evidence.analysis
    cost_ns = analysis.cause_ns(GapCause.FIRST_USE)
    if not evidence.matters(cost_ns):
        return None
    inferred_ns = evidence.total_ns(analysis.inferred_ns)
    inferred = f" {format_ns(inferred_ns)} of that is only inferred, from very slow first calls."
    return evidence.finding(
        FindingKind.FIRST_USE,
        f"The GPU waited while modules, libraries or a context were loaded, in "
        f"{counted(evidence.count(cost_ns), 'gap')}.{inferred if inferred_ns else ''}",
        "Run every shape once before the work that matters. CUDA_MODULE_LOADING=EAGER moves module "
        "loading to start-up.",
        cost_ns,
    )


def launch_bound(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports that launch after launch arrives when the GPU has already finished."""
    analysis, linked = evidence.analysis, evidence.linked
    between = (GapCause.HOST_WORK, GapCause.OTHER_CALL, GapCause.UNKNOWN)
    launching_ns = analysis.cause_ns(GapCause.LAUNCH)
    cost_ns = launching_ns + analysis.cause_ns(*between) * _paced(evidence)
    if not evidence.matters(cost_ns):
        return None
    rows = (cost_ns > 0) & evidence.trusted
    before, after = analysis.gaps.before[rows], analysis.gaps.after[rows]
    work_ns = median(linked.ops.end_ns[before] - linked.ops.start_ns[before])
    call_ns = median(linked.submitted_ns[after] - linked.called_ns[after])
    waits_ns = median(evidence.duration_ns[rows])
    in_calls = evidence.total_ns(launching_ns) / evidence.total_ns(cost_ns)
    return evidence.finding(
        FindingKind.LAUNCH_BOUND,
        f"The host launches too slowly: {counted(len(after), 'operation')} came late. Typically "
        f"the GPU works for {format_ns(work_ns)} and then waits {format_ns(waits_ns)}. A launch "
        f"call takes {format_ns(call_ns)}, and {in_calls:.0%} of the wait is inside such calls."
        f"{evidence.where(cost_ns)}",
        "Launch less often: replay a CUDA graph, fuse kernels or use a larger batch.",
        cost_ns,
        recurring=True,
    )


def pauses_ns(evidence: TraceEvidence) -> Ints:
    """Returns the time in each gap for which the launching thread paused outside CUDA."""
    return evidence.analysis.cause_ns(GapCause.HOST_WORK) * (~_paced(evidence) & evidence.trusted)


def host_work(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports pauses in which the launching thread is outside CUDA."""
    analysis = evidence.analysis
    cost_ns = pauses_ns(evidence)
    if not evidence.matters(cost_ns):
        return None
    longest = top(cost_ns, 1)
    (gap,) = describe_gaps(analysis, longest)
    fillers = gap_fillers(analysis, int(longest[0]))[:_MOST_FILLERS]
    during = f", mostly in {quoted(gap.during)}" if gap.during else ""
    if fillers:
        names = listed(f"{quoted(each.name)} ({each.share:.0%})" for each in fillers)
        during = f", in short ranges of {names}"
    if gap.previous_thread:
        during += f", while the thread that launched last was in {quoted(gap.previous_thread)}"
    where, pauses = evidence.where(cost_ns), counted(evidence.count(cost_ns), "pause")
    if "DataLoader" in where:
        remedy = (
            "Load data while the GPU works: raise the DataLoader's num_workers, and pin memory."
        )
    else:
        remedy = "Move that work to another thread, or queue the next GPU work before doing it."
        if not where and not fillers:
            remedy += " NVTX ranges around it would name it."
    return evidence.finding(
        FindingKind.HOST_WORK,
        f"The launching thread was outside CUDA in {pauses}.{where} "
        f"The longest is at {evidence.moment(gap.start_ns)}{during}.",
        remedy,
        cost_ns,
    )


def slow_calls(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports pauses inside CUDA calls that neither launch, copy, allocate nor wait."""
    cost_ns = evidence.analysis.cause_ns(GapCause.OTHER_CALL) * ~_paced(evidence)
    if not evidence.matters(cost_ns):
        return None
    calls = evidence.calls_during(
        cost_ns, evidence.linked.calls_of(CallKind.OTHER, CallKind.SET_UP)
    )
    return evidence.finding(
        FindingKind.SLOW_CALLS,
        f"The GPU waited for CUDA calls that launch nothing, above all {evidence.call_name(calls)}."
        f"{evidence.where(cost_ns)}",
        "Make those calls once, before the loop, and keep their results.",
        cost_ns,
    )


def _paced(evidence: TraceEvidence) -> Mask:
    """Picks the gaps of a host that launches all the time: the short ones, if there are many."""
    late_ns = evidence.analysis.late_ns
    short: Mask = (late_ns > 0) & (late_ns < SHORT_GAP_NS)
    return short if np.count_nonzero(short) >= MANY else np.zeros_like(short)
