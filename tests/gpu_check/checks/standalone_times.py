"""Queued times from C alone: what a Python with no packages can still measure."""

from bench.model.candidate import NAMED_ALGORITHMS
from tests.gpu_check.cases import ORIN_SEQUENCE, USUAL_LAYER, case_of, name_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.standalone import Job, run_jobs

_ITERATIONS = 8  # FFT_TILING is many kernels, and a block must fit in the launch queue
_BLOCKS = {Scale.FULL: 20, Scale.QUICK: 1}


def run(findings: Findings, scale: Scale) -> None:
    """Outputs are not checked here."""
    cases = [
        case_of(USUAL_LAYER[scale], algorithm, precision, sequence=ORIN_SEQUENCE)
        for precision in ("tf32", "fp16")
        for algorithm in NAMED_ALGORITHMS
    ]
    jobs = [Job("time", case, None, _ITERATIONS, _BLOCKS[scale]) for case in cases]
    times_ns = {}
    for case, answer in zip(cases, run_jobs(jobs), strict=True):
        findings.row("Per iteration", {"case": name_of(case), **answer})
        if "queued_ns" in answer:
            times_ns[name_of(case)] = answer["queued_ns"]
        if "died" in answer:
            findings.expect(False, f"{name_of(case)}: the C program died, {answer['died']}")
    if times_ns:
        fastest = min(times_ns, key=times_ns.__getitem__)
        findings.answer(f"Fastest of {len(times_ns)}: {fastest}, {times_ns[fastest]:.0f} ns.")
    else:
        findings.expect(False, "no algorithm could be timed")
