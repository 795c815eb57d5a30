"""Draws the conclusions from an analysis, or from a summary's totals."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from bench.model.timeline import OpKind, Ops, Totals
from bench.trace.analysis import Analysis
from bench.trace.devices import summarise_device
from bench.trace.explanation import ClockSkew, DeviceUsage, Explanation, FindingKind, TraceFinding
from bench.trace.findings import copies, host, kernels, queue, recording, waiting
from bench.trace.findings.evidence import LEAST_SHARE_OF_SPAN, TraceEvidence
from bench.trace.findings.summary import summary_findings
from bench.trace.kinds import busy_by_kind
from bench.trace.layers import costliest_layers
from bench.trace.replay.predict import predict
from bench.trace.replay.questions import Question
from bench.trace.steps import find_steps
from bench.units import format_moment

HEALTHY_IDLE_SHARE = 0.05

_HEADLINES = {
    FindingKind.PROFILER_OVERHEAD: "the overhead of measuring",
    FindingKind.MISSING_RECORDS: "not recorded in this trace",
    FindingKind.WARM_UP: "start-up",
    FindingKind.FIRST_USE: "loading on first use",
    FindingKind.LAUNCH_BLOCKING: "blocking launches",
    FindingKind.SYNC_PER_LAUNCH: "a synchronise after nearly every launch",
    FindingKind.SYNC_DRAINS_QUEUE: "a synchronise that drains the queue",
    FindingKind.FREQUENT_SMALL_COPIES: "many small copies",
    FindingKind.PAGEABLE_ASYNC_COPY: "copies with pageable memory",
    FindingKind.BLOCKING_COPY: "synchronous copies",
    FindingKind.ALLOCATION: "allocation",
    FindingKind.LAUNCH_BOUND: "a host that launches too slowly",
    FindingKind.HOST_WORK: "host work outside CUDA",
    FindingKind.SLOW_CALLS: "slow CUDA calls",
    FindingKind.SHORT_KERNELS: "the turnaround between short kernels",
    FindingKind.IN_GRAPH: "waits inside graphs",
    FindingKind.DEPENDENCY: "waits for other streams",
    FindingKind.OTHER_CONTEXT: "another context on the GPU",
    FindingKind.QUEUED_UNEXPLAINED: "on the GPU's side, and unexplained",
}
_RULES = (
    recording.no_gpu_activity,
    recording.clock_skew,
    recording.profiler_overhead,
    recording.missing_records,
    waiting.launch_blocking,
    waiting.synchronisation,
    waiting.allocation,
    copies.small_readbacks,
    copies.small_uploads,
    copies.pageable_async_copy,
    copies.blocking_copy,
    host.warm_up,
    host.first_use,
    host.launch_bound,
    host.host_work,
    host.slow_calls,
    queue.short_kernels,
    queue.deep_queue,
)
# These change how everything else is to be read.
_FIRST = (FindingKind.NO_GPU_ACTIVITY, FindingKind.LAUNCH_BLOCKING, FindingKind.CLOCK_SKEW)
# These cause launch-bound gaps, so they rank above `launch_bound` if they cost half as much.
_ROOTS = (
    FindingKind.SYNC_PER_LAUNCH,
    FindingKind.SYNC_DRAINS_QUEUE,
    FindingKind.FREQUENT_SMALL_COPIES,
)


def explain(analysis: Analysis, questions: Sequence[Question] = ()) -> Explanation:
    """Returns the verdict, the ranked findings and each device's figures for an analysis."""
    return explain_with_ops(analysis, questions)[0]


def explain_with_ops(
    analysis: Analysis, questions: Sequence[Question] = ()
) -> tuple[Explanation, Ops | None]:
    """Returns the explanation, and the ops as they would run with all remedies, or as asked."""
    evidence = TraceEvidence(analysis)
    devices = [summarise_device(analysis, device) for device in analysis.windows]
    findings = _find(evidence)
    steps = {device: each for device in analysis.windows if (each := find_steps(analysis, device))}
    predictions = predict(evidence, [finding.kind for finding in findings], steps, questions)
    devices = [
        replace(
            usage,
            busy_by_kind=busy_by_kind(analysis.linked, evidence.busy_ns, device),
            layers=costliest_layers(analysis, evidence.busy_ns, device),
            step=steps[device].summary() if device in steps else None,
            replay=predictions.replays[device],
        )
        for device, usage in zip(analysis.windows, devices, strict=True)
    ]
    return _concluded(evidence, devices, findings), predictions.ops


def _concluded(
    evidence: TraceEvidence, devices: list[DeviceUsage], findings: list[TraceFinding]
) -> Explanation:
    analysis = evidence.analysis
    source, skew = analysis.timeline.source, analysis.skew
    unsure_ns = evidence.idle_ns - evidence.total_ns(evidence.duration_ns)
    return Explanation(
        source=source.format,
        simulated=source.simulated,
        case=source.subject or None,
        other_cases=source.alternatives,
        verdict=_verdict(devices, findings, unsure_ns),
        cautions=(*source.cautions, *_scope_notes(evidence)),
        devices=devices,
        findings=_by_gain(findings, devices),
        origin_ns=analysis.timeline.origin_ns,
        inferred_first_use_ns=int(analysis.inferred_ns.sum()),
        clock_skew=ClockSkew(skew.size_ns, skew.drift_ns_per_s, unsure_ns) if skew else None,
        cannot_show=source.limits,
        diagnostics=source.diagnostics,
    )


def explain_totals(totals: Totals) -> Explanation:
    """Returns counts and hints for a summary, which has no gaps to find."""
    launches, memcpys, memsets = (
        sum(each.count for each in totals.ops if each.kind == kind)
        for kind in (OpKind.KERNEL, OpKind.MEMCPY, OpKind.MEMSET)
    )
    return Explanation(
        source=totals.source.format,
        simulated=totals.source.simulated,
        verdict="This is a summary. Idle time needs a trace with timestamps.",
        cautions=totals.source.cautions,
        devices=[DeviceUsage("all", None, launches, memcpys, memsets)],
        findings=list(summary_findings(totals)),
        cannot_show=totals.source.limits,
    )


def _verdict(
    devices: Sequence[DeviceUsage], findings: Sequence[TraceFinding], unsure_ns: int
) -> str:
    if any(finding.kind is FindingKind.NO_GPU_ACTIVITY for finding in findings):
        return "The trace shows no GPU activity to explain."
    idlest = max(devices, key=lambda each: each.idle_share)
    idle_ns, span_ns = idlest.idle_ns or 0, idlest.span_ns or 1
    share = idlest.idle_share
    subject = "The GPU" if len(devices) == 1 else f"The idlest GPU ({idlest.id})"
    state = f"{subject} is idle {share:.1%} of the time."
    for finding in findings:
        costly = finding.cost_ns >= LEAST_SHARE_OF_SPAN * span_ns
        if finding.kind in _HEADLINES and (costly or finding.kind is FindingKind.LAUNCH_BLOCKING):
            return f"{state} The main cause is {_headline(finding, findings)}."
    if share <= HEALTHY_IDLE_SHARE:
        if any(finding.busy_ns for finding in findings):
            return f"{state} Some of the work that keeps it busy can be avoided."
        warned = any(finding.kind is not FindingKind.DEEP_QUEUE for finding in findings)
        return f"{state} There is nothing to fix{' in its idle time' if warned else ''}."
    if 2 * unsure_ns >= idle_ns:
        return f"{state} Clock skew hides why."
    return f"{state} No one cause stands out."


def _headline(finding: TraceFinding, findings: Sequence[TraceFinding]) -> str:
    """Words the main cause. Start-up only says when the GPU idled, so the next finding says why."""
    others = (each for each in findings if each is not finding and each.kind in _HEADLINES)
    why = next(others, None)
    if finding.kind is FindingKind.WARM_UP and why and 2 * why.cost_ns >= finding.cost_ns:
        return f"start-up, mostly {_HEADLINES[why.kind]}"
    return _HEADLINES[finding.kind]


def _scope_notes(evidence: TraceEvidence) -> list[str]:
    analysis, scope = evidence.analysis, evidence.analysis.scope
    parts = []
    if scope.range is not None:
        parts.append(f"in the range '{scope.range}'")
    if scope.from_ns is not None:
        parts.append(f"from {format_moment(analysis.timeline.since_origin_ns(scope.from_ns))}")
    if scope.to_ns is not None:
        parts.append(f"up to {format_moment(analysis.timeline.since_origin_ns(scope.to_ns))}")
    if scope.skip_warm_up and analysis.warm_up_end_ns is not None:
        parts.append(f"after start-up, which ends at {evidence.moment(analysis.warm_up_end_ns)}")
    notes = [f"Counting only the time {' and '.join(parts)}."] if parts else []
    if scope.skip_warm_up and analysis.warm_up_end_ns is None:
        notes.append("The trace shows no sign of start-up, so --skip-warmup left nothing out.")
    return notes


def _find(evidence: TraceEvidence) -> list[TraceFinding]:
    """Applies every rule, and returns the findings with the most important first."""
    findings = [finding for rule in _RULES if (finding := rule(evidence))]
    findings += queue.delays(evidence)
    findings += kernels.avoidable_work(evidence)
    if any(finding.kind is FindingKind.LAUNCH_BLOCKING for finding in findings):
        findings = [finding for finding in findings if finding.kind is not FindingKind.LAUNCH_BOUND]
    launching_ns = sum(each.cost_ns for each in findings if each.kind is FindingKind.LAUNCH_BOUND)

    def rank(finding: TraceFinding) -> tuple[bool, int]:
        leads = finding.kind in _ROOTS and 2 * finding.cost_ns >= launching_ns
        return finding.kind not in _FIRST, -max(finding.cost_ns, (launching_ns + 1) * leads)

    return sorted(findings, key=rank)


def _by_gain(findings: list[TraceFinding], devices: Sequence[DeviceUsage]) -> list[TraceFinding]:
    """Ranks the findings by what their remedies gain on the idlest device.

    Those with no prediction follow in the order that they had, which is that of their costs.
    """
    if not devices:
        return findings
    replay = max(devices, key=lambda each: each.idle_share).replay

    def rank(finding: TraceFinding) -> tuple[bool, float]:
        what_if = replay.of(finding.kind)
        if finding.kind in _FIRST:
            return False, 0
        return True, what_if.span_ns if what_if else math.inf

    return sorted(findings, key=rank)
