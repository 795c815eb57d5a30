"""Holds the rules about calls that wait for the GPU, and so let its queue run empty."""

import numpy as np

from bench.model.columns import Ints, Mask, pick, rows_where
from bench.text import counted
from bench.trace.api import CallKind
from bench.trace.explanation import Drain, FindingKind, GapCause, TraceFinding
from bench.trace.findings.evidence import FREQUENT, MANY, TraceEvidence
from bench.units import format_ns

_NEARLY_ALL = 0.95
_LEAST_LAUNCHES = 5
_SYNCS_PER_LAUNCH = 0.5


def launch_blocking(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports that nearly every launch call outlasts its kernel, as a few may by chance."""
    linked, ops = evidence.linked, evidence.linked.ops
    kernels = linked.is_kernel & linked.has_launch & evidence.analysis.counted
    skew_ns = evidence.analysis.skew.size_ns if evidence.analysis.skew else 0
    kernels &= ops.duration_ns > skew_ns
    enclosed = kernels & (linked.submitted_ns >= ops.end_ns + skew_ns)
    count, total = int(enclosed.sum()), int(kernels.sum())
    if count < max(_LEAST_LAUNCHES, _NEARLY_ALL * total):
        return None
    if ops.duration_ns[enclosed].sum() < _NEARLY_ALL * ops.duration_ns[kernels].sum():
        return None
    cost_ns = evidence.analysis.cause_ns(GapCause.LAUNCH) * enclosed[evidence.analysis.gaps.after]
    return evidence.finding(
        FindingKind.LAUNCH_BLOCKING,
        f"{count:,} of {total:,} launch calls returned only after their kernel had ended, as they "
        "do under CUDA_LAUNCH_BLOCKING=1. Nothing can queue up, so all host time is idle time.",
        "Unset CUDA_LAUNCH_BLOCKING and record again: this trace does not show the usual program.",
        cost_ns,
    )


def synchronisation(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports synchronising calls, each blamed only for the idle time that followed it."""
    analysis, linked = evidence.analysis, evidence.linked
    syncs = linked.calls_of(CallKind.SYNC) & evidence.calls_in_scope
    count = int(syncs.sum())
    if not count:
        return None
    launches = int(linked.launches(linked.is_kernel & analysis.counted).sum())
    per_launch = launches >= MANY and count >= _SYNCS_PER_LAUNCH * launches
    # Frequent read-backs have a finding of their own.
    if not per_launch and np.count_nonzero(analysis.drained_ns(Drain.READBACK)) < FREQUENT:
        drained_ns = analysis.credits.time_ns
    else:
        drained_ns = analysis.drained_ns(Drain.SYNC)
    returning_ns = analysis.cause_ns(GapCause.SYNC) * (analysis.drained_ns(Drain.READBACK) == 0)
    cost_ns = np.maximum(drained_ns * credited_to(evidence, syncs), returning_ns)
    if not evidence.matters(cost_ns):
        return None
    calls = evidence.draining_calls(cost_ns)
    calls = calls[syncs[calls]] if syncs[calls].any() else rows_where(syncs)
    name, place = evidence.call_name(calls), evidence.made_in(calls)
    remedy = (
        "Synchronise only where the host needs a result. To time a stretch of work, record CUDA "
        "events and read them later."
    )
    if per_launch:
        message = (
            f"The host waits {count:,} times for {launches:,} kernel launches, with {name}{place}. "
            "Each wait empties the queue, so the GPU idles through the next launch."
        )
        return evidence.finding(
            FindingKind.SYNC_PER_LAUNCH, message, remedy, cost_ns, recurring=True
        )
    message = (
        f"{name}{place} drained the queue {counted(len(calls), 'time')}, and the host launched too "
        f"slowly to refill it: {counted(evidence.count(cost_ns), 'gap')} followed."
        f"{evidence.where(cost_ns)}"
    )
    return evidence.finding(FindingKind.SYNC_DRAINS_QUEUE, message, remedy, cost_ns)


def allocation(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports time inside the allocator, and host work that a free exposed by waiting."""
    analysis, linked = evidence.analysis, evidence.linked
    inside_ns, drained_ns = analysis.cause_ns(GapCause.ALLOCATION), analysis.drained_ns(Drain.FREE)
    cost_ns = np.maximum(inside_ns, drained_ns)
    if not evidence.matters(cost_ns):
        return None
    allocator = linked.calls_of(CallKind.ALLOCATION, CallKind.FREE) & ~analysis.inferred_loads
    calls = evidence.calls_during(cost_ns, allocator)
    frees = len(evidence.draining_calls(drained_ns))
    drained = (
        f" {counted(frees, 'free')} waited for the GPU and so emptied its queue." if frees else ""
    )
    return evidence.finding(
        FindingKind.ALLOCATION,
        f"The GPU waited {format_ns(evidence.total_ns(inside_ns))} for "
        f"{counted(len(calls), 'allocator call')}, above all {evidence.call_name(calls)}."
        f"{drained}{evidence.where(cost_ns)}",
        "Allocate before the loop and reuse buffers, or use a pool (cudaMallocAsync).",
        cost_ns,
    )


def credited_to(evidence: TraceEvidence, calls: Mask) -> Mask:
    """Tells for each gap whether one of these calls drained the queue before it."""
    drained_by: Ints = evidence.analysis.credits.call
    return pick(calls, drained_by, missing=False)
