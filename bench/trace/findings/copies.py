"""Holds the rules about copies between host and device."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, median, rows_where
from bench.model.timeline import CopyDirection
from bench.text import counted
from bench.trace.api import CallKind
from bench.trace.explanation import Drain, FindingKind, GapCause, TraceFinding
from bench.trace.findings.evidence import FREQUENT, SHORT_GAP_NS, TraceEvidence
from bench.trace.findings.waiting import credited_to
from bench.trace.intervals import IntervalSet
from bench.trace.places import call_place
from bench.units import format_bytes, format_ns

BLOCKED_NS = 1_000_000

SMALL_COPY_REMEDIES = {
    CopyDirection.TO_HOST: (
        "Keep such values on the GPU, or gather them and copy once. In PyTorch look for .item(), "
        ".cpu(), nonzero, boolean masks and 'if tensor'."
    ),
    CopyDirection.TO_DEVICE: (
        "Pack them into one pinned buffer and copy once, or make them on the GPU."
    ),
}
_PIN = "Pin the host buffer (cudaMallocHost, cudaHostRegister, pin_memory=True)"


def small_readbacks(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports many tiny copies to the host."""
    return _small_copies(
        evidence, CopyDirection.TO_HOST, evidence.analysis.drained_ns(Drain.READBACK)
    )


def small_uploads(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports many tiny copies to the device."""
    return _small_copies(evidence, CopyDirection.TO_DEVICE, np.zeros_like(evidence.duration_ns))


def pageable_async_copy(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports asynchronous copies that blocked the host because their memory is pageable.

    That deserves a warning even with no gap, since the call promises not to block.
    """
    linked = evidence.linked
    chosen = linked.copies_pageable & linked.calls_of(CallKind.ASYNC_COPY) & evidence.calls_in_scope
    calls = rows_where(chosen)
    if not len(calls):
        return None
    took_ns = linked.calls.end_ns[calls] - linked.calls.start_ns[calls]
    cost_ns = _copy_cost_ns(evidence, chosen)
    if took_ns.max() < BLOCKED_NS and not evidence.matters(cost_ns):
        return None
    worst = calls[[took_ns.argmax()]]
    op = int(np.argmax(linked.launch == worst[0]))
    way = "to" if linked.ops.direction[op] == CopyDirection.TO_HOST else "from"
    size = (
        ""
        if linked.ops.size_bytes[op] == NONE
        else f" of {format_bytes(linked.ops.size_bytes[op])}"
    )
    others = (
        f"; {len(calls):,} such calls took {format_ns(took_ns.sum())}" if len(calls) > 1 else ""
    )
    copy = f"{evidence.call_name(worst)}{size} {way} pageable memory{evidence.made_in(worst)}"
    moment = evidence.moment(linked.calls.start_ns[worst[0]])
    return TraceFinding(
        FindingKind.PAGEABLE_ASYNC_COPY,
        f"A {copy} blocked the host for {format_ns(took_ns.max())} at {moment}{others}.",
        f"{_PIN}, so that the call can return at once.",
        evidence.total_ns(cost_ns),
        call_place(evidence.analysis, op),
    )


def blocking_copy(evidence: TraceEvidence) -> TraceFinding | None:
    """Reports idle time that synchronous copies cause."""
    chosen = evidence.linked.calls_of(CallKind.COPY) & evidence.calls_in_scope
    cost_ns = _copy_cost_ns(evidence, chosen)
    if not evidence.matters(cost_ns):
        return None
    calls = evidence.calls_during(cost_ns, chosen)
    if not len(calls):
        return None
    pageable = int(evidence.linked.copies_pageable[calls].sum())
    return evidence.finding(
        FindingKind.BLOCKING_COPY,
        f"{counted(len(calls), evidence.call_name(calls) + ' call')}{evidence.made_in(calls)} "
        f"({pageable:,} with pageable memory) held the host, so the GPU idled inside them and "
        "through the host work that followed.",
        f"{_PIN}, copy asynchronously, and prepare the next step meanwhile.",
        cost_ns,
    )


def _copy_cost_ns(evidence: TraceEvidence, chosen: Mask) -> Ints:
    """Returns the time in each gap that lies inside these calls, or that they exposed."""
    analysis, calls = evidence.analysis, evidence.linked.calls
    copying_ns = analysis.cause_ns(GapCause.COPY)
    rows = rows_where(copying_ns > 0)
    inside = IntervalSet(calls.start_ns[chosen], calls.end_ns[chosen])
    starts_ns = analysis.gaps.start_ns[rows]
    covered_ns = inside.covered_ns(starts_ns, starts_ns + analysis.late_ns[rows])
    copying_ns[rows] = np.minimum(copying_ns[rows], covered_ns)
    return np.maximum(copying_ns, analysis.credits.time_ns * credited_to(evidence, chosen))


def _small_copies(
    evidence: TraceEvidence, direction: CopyDirection, drained_ns: Ints
) -> TraceFinding | None:
    analysis, linked, ops = evidence.analysis, evidence.linked, evidence.linked.ops
    copies = linked.is_small_copy & (ops.direction == direction) & analysis.counted
    count = int(copies.sum())
    if count < FREQUENT:
        return None
    beside = copies[analysis.gaps.after]
    if direction == CopyDirection.TO_HOST:
        beside |= copies[analysis.gaps.before]
    beside &= evidence.duration_ns < SHORT_GAP_NS
    cost_ns = np.maximum(drained_ns, evidence.duration_ns * beside)
    if not evidence.matters(cost_ns):
        return None
    way = "device-to-host" if direction == CopyDirection.TO_HOST else "host-to-device"
    usual_bytes = median(ops.size_bytes[copies])
    size = format_bytes(usual_bytes) if usual_bytes else "under 1 KiB"  # rounded away in a CSV
    place = evidence.made_in(rows_where(linked.launches(copies)))
    waits = " The host waits for them, which empties the queue." if drained_ns.any() else ""
    return evidence.finding(
        FindingKind.FREQUENT_SMALL_COPIES,
        f"{count:,} small {way} copies (typically {size}) are made{place or ' in this trace'}."
        f"{waits}{_utilisation_drop(evidence, copies)}",
        SMALL_COPY_REMEDIES[direction],
        cost_ns,
    )


def _utilisation_drop(evidence: TraceEvidence, copies: Mask) -> str:
    """Compares the stretches in which the copies are made with the rest of their device's time."""
    ops, gaps = evidence.linked.ops, evidence.analysis.gaps
    device = int(ops.device[copies][0])
    starts_ns = np.sort(ops.start_ns[copies & (ops.device == device)])
    steps_ns = np.diff(starts_ns)
    close = steps_ns <= 10 * median(steps_ns)
    bursts = IntervalSet(starts_ns[:-1][close], starts_ns[1:][close])
    window, own = evidence.analysis.windows[device], gaps.device == device
    inside_ns = int(window.covered_ns(bursts.start_ns, bursts.end_ns).sum())
    outside_ns = window.total_ns - inside_ns
    if min(inside_ns, outside_ns) <= 0.05 * window.total_ns:
        return ""
    idle_ns = int(bursts.covered_ns(gaps.start_ns[own], gaps.end_ns[own]).sum())
    during = 1 - idle_ns / inside_ns
    otherwise = 1 - (int(evidence.duration_ns[own].sum()) - idle_ns) / outside_ns
    if during > otherwise - 0.1:
        return ""
    return f" The GPU is {during:.0%} busy among them, and {otherwise:.0%} otherwise."
