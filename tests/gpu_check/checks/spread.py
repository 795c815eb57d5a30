"""The same cases in fresh processes: the noise that any comparison of runs has to allow for."""

from collections import defaultdict
from statistics import mean, stdev

from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import name_of, yardsticks
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import ready_cases, time_once

_PROCESSES = {Scale.FULL: 6, Scale.QUICK: 2}
_FIGURES = ("conv_ns", "queued_ns", "graph_ns", "stream_ns", "host_ns")


def run(findings: Findings, scale: Scale) -> None:
    """Each process's figures are kept too, since a spread can be two clusters."""
    readies = ready_cases(findings, yardsticks(scale)[:4])
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    for process in range(_PROCESSES[scale]):
        with RestartingWorker() as worker:
            for ready in readies:
                repeat, name = time_once(worker, findings, ready), name_of(ready.case)
                figures = {figure: repeat and getattr(repeat, figure) for figure in _FIGURES}
                findings.row("Each process", {"case": name, "process": process, **figures})
                for figure, value in figures.items():
                    samples[name, figure] += [value] if value else []

    widest: dict[str, float] = defaultdict(float)
    for (name, figure), values in samples.items():
        if len(values) > 1:
            percent = 100 * stdev(values) / mean(values)
            widest[figure] = max(widest[figure], percent)
            cells = {"case": name, "figure": figure, "mean": mean(values), "deviation_%": percent}
            findings.row("Spread", cells | {"least": min(values), "most": max(values)})
    if widest:
        parts = ", ".join(f"{figure} {percent:.1f}%" for figure, percent in widest.items())
        findings.answer(f"Largest standard deviation: {parts}.")
    else:
        findings.inconclusive("no case was timed twice")
