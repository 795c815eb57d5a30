"""A sweep's queued time against that of the program that `report --reproducer` writes."""

import tempfile
from pathlib import Path

from bench.model.summary import Pass
from bench.runner.messages import Ready
from bench.runner.process import RestartingWorker
from bench.views.shipping.reproducer import Reproducer, reproducer_source
from tests.gpu_check import reproducer
from tests.gpu_check.cases import engine_and_backward_yardsticks, name_of, yardsticks
from tests.gpu_check.checks.agreement import Pair, judge
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.survey import find_libraries
from tests.gpu_check.workers import ready_cases, time_once


def run(findings: Findings, scale: Scale) -> None:
    """Only one of the two has the GPU open at a time."""
    engine, *_, gradient = engine_and_backward_yardsticks(scale)
    forward = yardsticks(scale)
    cases = [*forward[-3:], engine, gradient] if scale is Scale.FULL else [forward[-1], engine]
    for ready in ready_cases(findings, cases):
        name = name_of(ready.case)
        printed = _run_reproducer(ready)
        findings.row("What it printed", {"case": name, **printed})
        outcome = printed.get("failed") or f"its output is {printed.get('output', 'missing')}"
        findings.expect(printed["status"] == "0", f"{name}: {outcome}")
        with RestartingWorker() as worker:
            repeat = time_once(worker, findings, ready)
        pairs = []
        if repeat and repeat.queued_ns and "queued_ns" in printed:
            clocks = repeat.passes[Pass.QUEUED].gpu_mhz, float(printed.get("queued_gpu_mhz", 0))
            pairs.append(Pair(repeat.queued_ns, float(printed["queued_ns"]), *clocks))
        judge(findings, name, pairs)


def _run_reproducer(ready: Ready) -> dict[str, str]:
    libraries = list(find_libraries().values())
    described = Reproducer(ready.case, ready.choice.resolved, ready.choice.given_bytes)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "case.cpp")
        source.write_text(reproducer_source(described, source.name))
        return reproducer.run(reproducer.build(source, libraries), libraries)
