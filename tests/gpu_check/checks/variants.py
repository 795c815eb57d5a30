"""What cuDNN does with int8, a bias, the fused call and Lx1. It shows none of it without a GPU."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from bench.model.axes import Embedding, Layout
from bench.model.candidate import NAMED_ALGORITHMS, Algorithm
from bench.model.case import Case, Step, StepKind
from bench.model.summary import Status
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import GLANCE, USUAL_LAYER, case_of, name_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe, time_once

_FUSED = (Step(StepKind.CONV_BIAS_RELU),)
_SEPARATE = (Step(StepKind.CONV), Step(StepKind.BIAS), Step(StepKind.RELU))
_INT8_SEQUENCES = (
    (Step(StepKind.CONV), Step(StepKind.RELU)),
    (Step(StepKind.CONV), Step(StepKind.RELU_KERNEL)),
    _FUSED,
)
_INT8_LAYERS = {Scale.FULL: ("block2", "stem", "long-sum", "depthwise"), Scale.QUICK: ("tiny",)}
_FORMATS = {
    Scale.FULL: tuple(product(("tf32", "fp16", "bf16"), Layout)),
    Scale.QUICK: (("fp16", Layout.NHWC),),
}


def run(findings: Findings, scale: Scale) -> None:
    """A refusal is recorded. An output that is not right fails: cuDNN's, or the reference."""
    ran, cases = 0, list(_cases(scale))
    with RestartingWorker() as worker:
        for case in cases:
            probed = probe(worker, findings, case)
            repeat = time_once(worker, findings, probed.ready) if probed.ready else None
            ran += probed.status is Status.OK
            cells = {
                "case": name_of(case),
                "layout": case.layout.value,
                "embedding": case.embedding.value if len(case.geometry.kernel) == 1 else None,
                "status": probed.status.value,
                "queued_ns": repeat.queued_ns if repeat else None,
                "kernels": None if probed.kernels is None else len(probed.kernels),
                "reason": probed.reason,
            }
            findings.row("Variants", cells)
    findings.expect(ran > 0, f"{ran} of {len(cases)} cases run, with the right output")


def _cases(scale: Scale) -> Iterator[Case]:
    precomputed, sampling = Algorithm.IMPLICIT_PRECOMP_GEMM, GLANCE[scale]
    for name, steps in product(_INT8_LAYERS[scale], _INT8_SEQUENCES):
        yield case_of(name, precomputed, "int8", sampling, steps, Layout.NHWC)
    for (precision, layout), algorithm, steps in product(
        _FORMATS[scale], NAMED_ALGORITHMS, (_SEPARATE, _FUSED)
    ):
        yield case_of(USUAL_LAYER[scale], algorithm, precision, sampling, steps, layout)
    for embedding in Embedding:
        yield replace(case_of("1-D", precomputed, "fp16", sampling), embedding=embedding)
