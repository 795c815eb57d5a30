"""Applies every rule, and puts the findings in order."""

from bench.trace.explanation import Finding, Kind
from bench.trace.findings import copies, host, queue, recording, waiting
from bench.trace.findings.evidence import Evidence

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
_FIRST = (Kind.NO_GPU_ACTIVITY, Kind.LAUNCH_BLOCKING, Kind.CLOCK_SKEW)
# These expose the slow launches that follow them, so they lead at half the cost.
_ROOTS = (Kind.SYNC_PER_LAUNCH, Kind.SYNC_DRAINS_QUEUE, Kind.FREQUENT_SMALL_COPIES)


def find(evidence: Evidence) -> list[Finding]:
    """Most important first."""
    findings = [finding for rule in _RULES if (finding := rule(evidence))]
    findings += queue.delays(evidence)
    if any(finding.kind is Kind.LAUNCH_BLOCKING for finding in findings):
        findings = [finding for finding in findings if finding.kind is not Kind.LAUNCH_BOUND]
    launching_ns = sum(each.cost_ns for each in findings if each.kind is Kind.LAUNCH_BOUND)

    def rank(finding: Finding) -> tuple[bool, int]:
        leads = finding.kind in _ROOTS and 2 * finding.cost_ns >= launching_ns
        return finding.kind not in _FIRST, -max(finding.cost_ns, (launching_ns + 1) * leads)

    return sorted(findings, key=rank)
