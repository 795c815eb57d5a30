"""Events and CUPTI are two clocks on the same work, and must tell the same story."""

from statistics import median

from bench.analysis.tracing import trace_findings
from bench.model.columns import groups
from bench.model.figure import clocks_differ
from bench.model.summary import Pass, Repeat, Status, TraceRecord
from bench.model.timeline import Timeline
from bench.runner.messages import CanTrace, Ended, Ready, Trace, Traced
from bench.runner.process import RestartingWorker
from bench.trace.linked import Linked
from bench.trace.ranges import step_calls
from tests.gpu_check.cases import name_of, yardsticks
from tests.gpu_check.findings import CannotRun, Findings, Scale
from tests.gpu_check.workers import probe, time_once

_TIMEOUT_NS = 30_000_000_000
_CLOCKS_AGREE = 0.01
_TOLERANCE, _TOLERANCE_NS = 0.05, 2000
# A bracket also holds its stop event and the start of each kernel, which CUPTI calls gaps.
_MOST_EVENT_NS, _MOST_GAP_NS = 5000, 5000


def run(findings: Findings, scale: Scale) -> None:
    """Times first and traces afterwards, since CUPTI stays in a process once it is loaded."""
    with RestartingWorker() as worker:
        timed = []
        for case in yardsticks(scale):
            probed = probe(worker, findings, case)
            if probed.ready and (repeat := time_once(worker, findings, probed.ready)):
                timed.append((probed.ready, probed.kernels, repeat))
        version = worker.ask(CanTrace(), _TIMEOUT_NS)
        if isinstance(version, Ended):
            raise CannotRun(version.reason)
        for ready, kernels, repeat in timed:
            traced = worker.ask(Trace(ready, clock_moves=True), _TIMEOUT_NS)
            if isinstance(traced, Traced):
                _compare(findings, ready, kernels, repeat, traced)
            elif traced.status is Status.UNSUPPORTED:
                raise CannotRun(traced.reason)
            else:
                findings.expect(False, f"{name_of(ready.case)} under CUPTI: {traced.reason}")
    findings.answer(f"Cases set against CUPTI (API version {version}): {len(timed)}.")
    if not timed:
        findings.inconclusive("no case ran")


def _compare(
    findings: Findings, ready: Ready, kernels: list[str] | None, repeat: Repeat, traced: Traced
) -> None:
    name, timeline, steps = name_of(ready.case), traced.timeline, len(ready.case.sequence)
    findings.expect(not traced.dropped_records, f"{name}: {traced.dropped_records} records dropped")
    if traced.dropped_records:
        return
    calls = _conv_calls(timeline, steps)
    trace = trace_findings(timeline, steps)
    if kernels is not None:
        seen = {tuple(sorted(names)) for names, _, _ in calls}
        findings.expect(
            seen == {tuple(sorted(kernels))},
            f"{name}: every traced call launched the {len(kernels)} kernels of the captured one",
        )
    busy_ns = median(busy_ns for _, busy_ns, _ in calls)
    findings.row("Per iteration", _cells(name, repeat, trace, busy_ns))
    if repeat.conv_ns is None:
        findings.inconclusive(f"{name} has no queued pass to compare")
        return
    slack_ns = max(_TOLERANCE * busy_ns, _TOLERANCE_NS)
    low_ns = busy_ns - slack_ns
    high_ns = busy_ns + slack_ns + _MOST_EVENT_NS + _MOST_GAP_NS * calls[0][2]
    queued_mhz = repeat.passes[Pass.QUEUED_LAUNCHES].gpu_mhz
    findings.expect(
        low_ns <= repeat.conv_ns <= high_ns,
        f"{name}: conv_ns is {repeat.conv_ns:.0f}, for {low_ns:.0f} to {high_ns:.0f} by CUPTI",
        "the GPU's clocks differed"
        if clocks_differ(queued_mhz, traced.gpu_mhz, _CLOCKS_AGREE)
        else None,
    )


def _conv_calls(timeline: Timeline, steps: int) -> list[tuple[list[str], int, int]]:
    """Each convolution's kernel names, busy time and number of operations. It is the first step."""
    linked, ops = Linked(timeline), timeline.ops
    calls = []
    for (call,), rows in groups(step_calls(linked)):
        if call % steps == 0:
            names = [timeline.names[code] for code in ops.name[rows[linked.is_kernel[rows]]]]
            calls.append((names, int(ops.duration_ns[rows].sum()), len(rows)))
    return calls


def _cells(name: str, repeat: Repeat, trace: TraceRecord, busy_ns: float) -> dict[str, object]:
    return {
        "case": name,
        "conv_ns": repeat.conv_ns,
        "cupti_conv_ns": busy_ns,
        "stream_ns": repeat.stream_ns,
        "traced_ns": trace.traced_ns,
        "queued_ns": repeat.queued_ns,
        "inside_ns": sum((trace.inside_ns or {}).values()),
        "between_ns": sum((trace.between_ns or {}).values()),
    }
