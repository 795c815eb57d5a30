"""The peaks that a sweep measures: in two processes, and beside layers that should stay under."""

from bench.model.axes import Layout
from bench.model.candidate import Algorithm
from bench.model.case import Case
from bench.model.figure import clocks_differ
from bench.model.peaks import Peaks
from bench.model.summary import Pass
from bench.runner.messages import PeakSampling
from bench.runner.peaks import PeakMeter
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import GLANCE, case_of, on_graph
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe, time_once

_LAYER = {Scale.FULL: "batched", Scale.QUICK: "5x5"}
_PRECISIONS = {Scale.FULL: ("fp32", "fp16"), Scale.QUICK: ("fp16",)}
_SAMPLING = {
    Scale.FULL: PeakSampling(span_ns=50_000_000, warmup_ns=50_000_000, clock_moves=True),
    Scale.QUICK: PeakSampling(span_ns=4_000_000, warmup_ns=0, clock_moves=False),
}
_REPEATS_WITHIN = 0.10
_MOST_SHARE = 1.15
_Rates = dict[str, tuple[float, float | None]]  # Each has the clock at which it was measured.


def run(findings: Findings, scale: Scale) -> None:
    """A peak that a direct algorithm beats, or that changes with the process, is no peak."""
    algorithm, sampling = Algorithm.IMPLICIT_PRECOMP_GEMM, GLANCE[scale]
    cases = [
        case_of(_LAYER[scale], algorithm, precision, sampling, layout=Layout.NHWC)
        for precision in _PRECISIONS[scale]
    ]
    with RestartingWorker() as worker:
        first = _measure(findings, worker, cases, scale)
    with RestartingWorker() as worker:
        second = _measure(findings, worker, cases, scale)
        for case in cases:
            _expect_under_the_roof(findings, worker, case, second)

    again = _rates(second)
    for name, (rate, mhz) in _rates(first).items():
        if name in again:
            other, other_mhz = again[name]
            findings.row("Peaks", {"peak": name, "first": rate, "second": other, "gpu_mhz": mhz})
            findings.expect(
                abs(other / rate - 1) <= _REPEATS_WITHIN,
                f"{name} is {rate:.4g} in one process and {other:.4g} in another",
                "the clocks differed" if clocks_differ(mhz, other_mhz) else None,
            )
    if (l2 := second.l2) and (memory := second.memory):
        findings.expect(
            l2.gbps > memory.gbps,
            f"a copy runs at {l2.gbps:.0f} GB/s in L2 and {memory.gbps:.0f} in memory",
        )
    findings.answer(", ".join(f"{name} {rate:.4g}" for name, (rate, _) in again.items()) + ".")


def _measure(
    findings: Findings, worker: RestartingWorker, cases: list[Case], scale: Scale
) -> Peaks:
    """Measures the peaks as a sweep does. At full scale that takes in the graph API's engines."""
    meter = PeakMeter(_SAMPLING[scale])
    meter.add_launch_and_copies(worker)
    meter.add_arithmetic(worker, [*cases, on_graph(cases[-1])] if scale is Scale.FULL else cases)
    for note in meter.notes:
        findings.expect(False, note)
    return meter.peaks


def _rates(peaks: Peaks) -> _Rates:
    copies = {"memory GB/s": peaks.memory, "L2 GB/s": peaks.l2}
    rates: _Rates = {name: (each.gbps, each.gpu_mhz) for name, each in copies.items() if each}
    rates |= {f"{each.precision} TFLOP/s": (each.tflops, each.gpu_mhz) for each in peaks.arithmetic}
    if peaks.launch_ns:
        rates["launch ns"] = (peaks.launch_ns, peaks.l2 and peaks.l2.gpu_mhz)
    return rates


def _expect_under_the_roof(
    findings: Findings, worker: RestartingWorker, case: Case, peaks: Peaks
) -> None:
    peak = peaks.arithmetic_at(case.precision.name, None)
    ready = probe(worker, findings, case).ready
    repeat = ready and time_once(worker, findings, ready)
    if not (peak and repeat and repeat.queued_ns):
        findings.inconclusive(f"{case.id} has no queued time, or no peak")
        return
    tflops = case.geometry.flops / repeat.queued_ns / 1e3
    mhz = repeat.passes[Pass.QUEUED].gpu_mhz
    findings.expect(
        tflops <= _MOST_SHARE * peak.tflops,
        f"a {peak.precision} layer runs at {tflops:.3g} TFLOP/s, for a peak of {peak.tflops:.3g}",
        "the clocks differed" if clocks_differ(mhz, peak.gpu_mhz) else None,
    )
