"""Every algorithm on many kinds of layer: whether it runs, and how far off its output is."""

from collections import defaultdict
from itertools import product

from bench.model.axes import Layout
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.precision import PRESETS
from bench.model.summary import OutputError, Status
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import case_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe

_LAYERS = {
    Scale.FULL: ("block2", "stem", "1x1", "5x5", "long-sum", "dilated", "depthwise", "1-D", "3-D"),
    Scale.QUICK: ("tiny",),
}


def run(findings: Findings, scale: Scale) -> None:
    """An error past its bound fails: either cuDNN is wrong, or the bound is."""
    ran, tried, closest = 0, 0, 0.0
    with RestartingWorker() as worker:
        for precision in PRESETS:
            errors: dict[str, list[tuple[OutputError, str]]] = defaultdict(list)
            for name, layout in product(_LAYERS[scale], Layout):
                cells = {"precision": precision, "layer": name, "layout": layout.value}
                for algorithm in NAMED_ALGORITHMS:
                    probed = probe(
                        worker, findings, case_of(name, algorithm, precision, layout=layout)
                    )
                    unsupported = probed.status is Status.UNSUPPORTED
                    cells[algorithm] = "-" if unsupported else probed.status.value
                    ran, tried = ran + (probed.status is Status.OK), tried + 1
                    if probed.error:
                        errors[algorithm].append((probed.error, f"{name} {layout.value}"))
                findings.row("Support (-: unsupported)", cells)
            for algorithm_name, found in errors.items():
                error, where = max(found, key=lambda entry: share_of_bound(entry[0]))
                closest = max(closest, share_of_bound(error))
                worst = {"precision": precision, "algorithm": algorithm_name, "layer": where}
                figures = ("rms", "rms_bound", "max", "max_bound")
                findings.row(
                    "The error closest to its bound, relative to the output's RMS",
                    worst | {figure: getattr(error, figure) for figure in figures},
                )
    findings.expect(ran > 0, f"{ran} of {tried} cases run, with errors within their bounds")
    findings.answer(f"{ran} of {tried} cases run. The worst error is {closest:.0%} of its bound.")


def share_of_bound(error: OutputError) -> float:
    """Returns the larger of the two errors, each as a fraction of its bound."""
    if error.rms is None or error.max is None:
        return float("inf")
    if not error.max_bound:
        return float("inf") if error.max else 0.0
    return max(error.rms / error.rms_bound, error.max / error.max_bound)
