"""Traces PyTorch programs before and after a remedy, and holds the prediction to the second run."""

import importlib
import tempfile
from pathlib import Path
from typing import Any

from bench.model.timeline import Timeline
from bench.readers.detect import read_trace
from bench.trace.analysis import analyse
from bench.trace.explain import explain
from bench.trace.explanation import DeviceUsage
from tests.gpu_check.findings import CannotRun, Findings, Scale
from tests.gpu_check.torch_programs import BeforeAndAfter, Step, TorchPrograms

TOLERANCE = 0.05

_STEPS = {Scale.FULL: 12, Scale.QUICK: 6}
_WARM_UP_STEPS = 3


def run(findings: Findings, scale: Scale) -> None:
    """Both runs are under the profiler, since the prediction is of a traced program."""
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        raise CannotRun("this PyTorch sees no GPU")
    programs = TorchPrograms(torch).all()
    _traced(torch, programs[0].before, 1)  # The profiler's first start is slow.
    for program in programs:
        before, after = (
            _traced(torch, step, _STEPS[scale]) for step in (program.before, program.after)
        )
        judge(findings, program, before, after)


def judge(
    findings: Findings, program: BeforeAndAfter, before: DeviceUsage, after: DeviceUsage
) -> None:
    """Claims that the predicted step is that of the second run, if the fault shows on this GPU."""
    what_if = next(filter(None, map(before.replay.of, program.kinds)), None)
    if not before.replay.trusted:
        findings.inconclusive(f"{program.title}: nothing is predicted. {before.replay.reason}")
    elif what_if is None:
        findings.answer(f"{program.title}: this costs too little here to be a finding.")
    elif what_if.step_ns is None or before.step is None or after.step is None:
        findings.expect(False, f"{program.title}: the steps are found in both traces")
    else:
        error = what_if.step_ns / after.step.mean_ns - 1
        cells = {
            "program": program.title,
            "before_ns": before.step.mean_ns,
            "predicted_ns": what_if.step_ns,
            "after_ns": after.step.mean_ns,
        }
        findings.row("A step, before and after the remedy", cells)
        uneven = any(
            step.deviation_ns > TOLERANCE * step.mean_ns for step in (before.step, after.step)
        )
        findings.expect(
            abs(error) <= TOLERANCE,
            f"{program.title}: the prediction is off the second run by {error:+.1%}",
            program.excuse or ("the steps vary by more than the tolerance" if uneven else None),
        )


def _traced(torch: Any, step: Step, steps: int) -> DeviceUsage:
    """Explains a trace of some steps. The file is not kept, since it holds the host's name."""
    for _ in range(_WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for _ in range(steps):
            with torch.profiler.record_function("step"):
                step()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        timeline = read_trace(path)
    assert isinstance(timeline, Timeline)
    explanation = explain(analyse(timeline))
    if not explanation.has_activity:
        raise CannotRun("PyTorch's profiler recorded no GPU work; CUPTI may lack permission")
    return explanation.devices[0]
