"""cuDNN's raw status when it is told of less workspace than it asked for."""

from collections import Counter

from bench.model.candidate import NAMED_ALGORITHMS
from tests.gpu_check.cases import USUAL_LAYER, case_of, name_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.standalone import Job, run_jobs

_SHORTFALLS = ("one_byte_short", "half", "none")


def run(findings: Findings, scale: Scale) -> None:
    """Asked from C, since a sweep never makes such a call."""
    jobs = [
        Job("starve", case_of(USUAL_LAYER[scale], algorithm, precision))
        for precision in ("tf32", "fp16")
        for algorithm in NAMED_ALGORITHMS
    ]
    statuses: Counter[str] = Counter()
    for job, answer in zip(jobs, run_jobs(jobs), strict=True):
        findings.row("Status by workspace", {"case": name_of(job.case), **answer})
        statuses.update(answer[shortfall] for shortfall in _SHORTFALLS if shortfall in answer)
        if "died" in answer:
            findings.expect(False, f"{name_of(job.case)}: the C program died, {answer['died']}")
    for status, count in statuses.most_common():
        findings.answer(f"{count} of {statuses.total()} calls gave {status}.")
    if not statuses:
        findings.inconclusive("no algorithm both ran and needed workspace")
