"""A layer that mostly reads memory: warm, cold, and after a clear far larger than any L2."""

from dataclasses import replace

from bench.model.axes import Cache
from bench.model.candidate import Algorithm
from bench.model.case import Step, StepKind
from bench.model.figure import clocks_differ
from bench.model.summary import Pass, Repeat
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import CONV, SAMPLING, case_of, layer
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import ready_cases, time_once

# x is 392 KiB, so it fits the L2 of a Xavier.
_LAYER = layer((1, 128, 28, 28), 8, 1)
_CLEARED_BYTES = {Scale.FULL: 512 << 20, Scale.QUICK: 8 << 20}
_TOLERANCE_NS = 500


def run(findings: Findings, scale: Scale) -> None:
    """The clear is another way to empty L2. It leaves dirty lines, so it may cost more."""
    warm = replace(
        case_of("1x1", Algorithm.IMPLICIT_GEMM, "fp32", SAMPLING[scale]), geometry=_LAYER
    )
    cases = {
        "warm": warm,
        "cold": replace(warm, cache=Cache.COLD),
        "cleared": replace(warm, sequence=(Step(StepKind.FILL, _CLEARED_BYTES[scale]), *CONV)),
    }
    readies = ready_cases(findings, list(cases.values()))
    with RestartingWorker() as worker:
        repeats = [time_once(worker, findings, ready) for ready in readies]
    timed = [repeat for repeat in repeats if repeat and repeat.conv_ns]
    if len(timed) < len(cases):
        findings.inconclusive("a case has no queued time")
        return
    for name, repeat in zip(cases, timed, strict=True):
        figures = ("conv_ns", "queued_ns", "flush_ns")
        findings.row("Times", {"cache": name} | {each: getattr(repeat, each) for each in figures})
    _judge(findings, *timed)


def _judge(findings: Findings, warm: Repeat, cold: Repeat, cleared: Repeat) -> None:
    warm_ns, cold_ns, cleared_ns = (each.conv_ns or 0.0 for each in (warm, cold, cleared))
    first_mhz, *others = (
        each.passes[Pass.QUEUED_LAUNCHES].gpu_mhz for each in (warm, cold, cleared)
    )
    unequal = any(clocks_differ(first_mhz, mhz) for mhz in others)
    findings.expect(
        cold_ns - warm_ns >= (cleared_ns - warm_ns) / 4 - _TOLERANCE_NS,
        f"conv takes {warm_ns:.0f} ns warm, {cold_ns:.0f} cold and {cleared_ns:.0f} after a clear",
        "the clocks differed" if unequal else None,
    )
    added_ns, flush_ns = (cold.queued_ns or 0.0) - cold_ns, cold.flush_ns or 0.0
    findings.expect(
        added_ns < flush_ns / 2,
        f"a cold iteration is its conv and {added_ns:.0f} ns, beside a flush of {flush_ns:.0f}",
    )
