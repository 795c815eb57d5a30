"""The output errors of backward algorithms and of engines, beside the bounds that judge them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC, LEGACY_ALGORITHMS, Api, ranked
from bench.model.case import Case, Step, StepKind
from bench.model.operation import Direction
from bench.model.summary import OutputError, Resolved, Status
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import case_of, on_graph
from tests.gpu_check.checks.support import share_of_bound
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe

# A filter's gradient sums over the batch and the image, so `batched` and `stem` have long sums.
_LAYERS = {Scale.FULL: ("batched", "stem", "1x1", "5x5", "depthwise"), Scale.QUICK: ("tiny",)}
_FORMATS = {
    Scale.FULL: (
        *product(("fp32", "tf32", "fp16"), [Layout.NCHW]),
        *product(("fp16", "bf16"), [Layout.NHWC]),
    ),
    Scale.QUICK: (("tf32", Layout.NCHW),),
}
_RANKS = {Scale.FULL: 5, Scale.QUICK: 1}
_FUSIONS = (StepKind.CONV_BIAS, StepKind.CONV_BIAS_RELU)
_FIGURES = ("rms", "rms_bound", "max", "max_bound")

Measurement = tuple[Case, Resolved, OutputError]


def run(findings: Findings, scale: Scale) -> None:
    """Probes each case. An error past its bound fails: either cuDNN is wrong, or the bound is."""
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    measurements: list[Measurement] = []
    try:
        with RestartingWorker() as worker:
            for case in _cases(scale):
                probed = probe(worker, findings, case)
                tried[_family(case)] += 1
                right[_family(case)] += probed.status is Status.OK
                if probed.resolved and probed.error:
                    measurements.append((case, probed.resolved, probed.error))
    finally:  # The time limit arrives as an interrupt, and what was measured by then is kept.
        _record_worst(findings, measurements)
    for family, count in tried.items():
        text = f"{family}: {right[family]} of {count} cases run, with errors within their bounds"
        findings.expect(right[family] > 0, text)


def _cases(scale: Scale) -> Iterator[Case]:
    for name, (precision, layout) in product(_LAYERS[scale], _FORMATS[scale]):
        case = case_of(name, HEURISTIC, precision, layout=layout)
        for direction in Direction:
            if direction is not Direction.FORWARD:  # The check `support` has the forward ones.
                for algorithm in LEGACY_ALGORITHMS[direction]:
                    yield replace(case, algorithm=algorithm, direction=direction)
            for rank in range(1, _RANKS[scale] + 1):
                yield on_graph(replace(case, algorithm=ranked(rank)), direction)
        for fusion in _FUSIONS:
            yield on_graph(replace(case, sequence=(Step(fusion),)))


def _family(case: Case) -> str:
    kind = "engines" if case.api is Api.GRAPH else "algorithms"
    return f"{'fused' if case.fused else case.direction.value} {kind}"


def _record_worst(findings: Findings, measurements: list[Measurement]) -> None:
    """Adds a row for each algorithm, or each set of an engine's notes, which decide its bound."""
    worst: dict[tuple[str, str, str], Measurement] = {}
    for case, resolved, error in sorted(measurements, key=lambda each: share_of_bound(each[2])):
        kind = "+".join(resolved.notes) if resolved.engine else resolved.algorithm
        worst[_family(case), case.precision.name, kind] = case, resolved, error
    for (family, precision, _), (case, resolved, error) in sorted(worst.items()):
        cells = {
            "of": family,
            "precision": precision,
            "ran": resolved.algorithm,
            "notes": " ".join(resolved.notes),
            "layer": f"{case.layer} {case.layout.value}",
        }
        findings.row(
            "The error closest to its bound, relative to the output's RMS",
            cells | {figure: getattr(error, figure) for figure in _FIGURES},
        )
    if measurements:
        closest = max(share_of_bound(error) for _, _, error in measurements)
        findings.answer(f"The worst of {len(measurements)} errors is {closest:.0%} of its bound.")
