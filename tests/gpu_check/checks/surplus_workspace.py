"""Each algorithm's kernels and time with the workspace that it requires, and with more."""

from itertools import product

from bench.gpu.graph import UNNAMED_KERNEL
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.case import Case
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import GLANCE, USUAL_LAYER, case_of, name_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe, time_once

_SURPLUS_BYTES = {Scale.FULL: (1 << 20, 1 << 30), Scale.QUICK: (1 << 20,)}
_PRECISIONS = {Scale.FULL: ("fp32", "tf32", "fp16"), Scale.QUICK: ("tf32",)}


def run(findings: Findings, scale: Scale) -> None:
    """The time is there for a kernel that keeps its name and changes its grid."""
    changed, compared = [], 0
    with RestartingWorker() as worker:
        for precision, algorithm in product(_PRECISIONS[scale], NAMED_ALGORITHMS):
            case = case_of(USUAL_LAYER[scale], algorithm, precision, GLANCE[scale])
            seen = _kernel_lists(worker, findings, case, _SURPLUS_BYTES[scale])
            compared += len(seen) > 1
            if any(kernels != seen[0] for kernels in seen):
                changed.append(name_of(case))
    if compared:
        which = f": {', '.join(changed)}" if changed else ""
        findings.answer(
            f"Surplus changed the kernels of {len(changed)} of {compared} cases{which}."
        )
    else:
        findings.inconclusive("no kernel could be named, so only the times can be compared")


def _kernel_lists(
    worker: RestartingWorker, findings: Findings, case: Case, surpluses: tuple[int, ...]
) -> list[list[str]]:
    """The sorted names at each size where they are known. A graph's nodes come in no set order."""
    exact = probe(worker, findings, case)
    if exact.ready is None:
        return []
    required_bytes = exact.ready.choice.required_bytes
    seen = []
    for probed in (exact, *(probe(worker, findings, case, required_bytes + s) for s in surpluses)):
        repeat = time_once(worker, findings, probed.ready) if probed.ready else None
        cells = {
            "case": name_of(case),
            "required_bytes": required_bytes,
            "given_bytes": probed.given_bytes,
            "conv_ns": repeat.conv_ns if repeat else None,
            "kernels": probed.kernels and list(dict.fromkeys(probed.kernels)),
        }
        findings.row("Kernels by workspace", cells)
        if probed.kernels and UNNAMED_KERNEL not in probed.kernels:
            seen.append(sorted(probed.kernels))
    return seen
