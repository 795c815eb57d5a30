"""The layers and cases that checks share. It needs no package."""

from collections.abc import Mapping
from dataclasses import replace

from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC, Algorithm, Api, Candidate
from bench.model.case import Case, Sampling, Step, StepKind, WorkspaceRule
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import PRESETS
from tests.gpu_check.findings import Scale

CONV = (Step(StepKind.CONV),)
ORIN_SEQUENCE = (*CONV, Step(StepKind.RELU), Step(StepKind.MEMSET))

_MS = 1_000_000
SAMPLING = {
    Scale.FULL: Sampling(duration_ns=200 * _MS, warmup_ns=30 * _MS),
    Scale.QUICK: Sampling(iterations=32, warmup_ns=0),
}
# Enough to see a kernel change, or a graph replay.
GLANCE = {
    Scale.FULL: Sampling(duration_ns=25 * _MS, warmup_ns=5 * _MS),
    Scale.QUICK: Sampling(iterations=2, warmup_ns=0),
}


def layer(
    shape: tuple[int, ...],
    filters: int,
    kernel: int,
    stride: int = 1,
    dilation: int = 1,
    *,
    groups: int = 1,
) -> Geometry:
    """A layer that is the same along every spatial axis, padded by half its filter."""
    axes = len(shape) - 2
    pad = dilation * (kernel // 2)
    return Geometry(
        shape,
        filters,
        (kernel,) * axes,
        (stride,) * axes,
        (pad,) * axes,
        (dilation,) * axes,
        groups,
    )


LAYERS: Mapping[str, Geometry] = {
    "tiny": layer((1, 8, 8, 8), 8, 3),
    "block2": layer((1, 64, 56, 56), 64, 3),
    "stem": layer((1, 3, 224, 224), 64, 7, stride=2),
    "batched": layer((8, 128, 28, 28), 128, 3),
    "1x1": layer((1, 128, 28, 28), 512, 1),
    "5x5": layer((2, 32, 28, 28), 32, 5),
    "long-sum": layer((1, 512, 7, 7), 128, 3),
    "dilated": layer((1, 32, 28, 28), 32, 3, dilation=2),
    "depthwise": layer((1, 32, 28, 28), 32, 3, groups=32),
    "1-D": layer((1, 16, 128), 16, 5),
    "3-D": layer((1, 8, 6, 8, 8), 8, 3),
}
# The layer for questions about algorithms: every one that exists should support it.
USUAL_LAYER = {Scale.FULL: "block2", Scale.QUICK: "tiny"}


def case_of(
    name: str,
    algorithm: Candidate,
    precision: str = "tf32",
    sampling: Sampling = SAMPLING[Scale.QUICK],
    sequence: tuple[Step, ...] = CONV,
    layout: Layout = Layout.NCHW,
) -> Case:
    """A case of one of `LAYERS`, with the workspace that it requires."""
    return Case(
        layer=name,
        geometry=LAYERS[name],
        precision=PRESETS[precision],
        layout=layout,
        sequence=sequence,
        algorithm=algorithm,
        workspace=WorkspaceRule.REQUIRED,
        sampling=sampling,
    )


def yardsticks(scale: Scale) -> list[Case]:
    """What every other timer is asked to time: from a few microseconds to hundreds."""
    implicit, precomputed = Algorithm.IMPLICIT_GEMM, Algorithm.IMPLICIT_PRECOMP_GEMM
    sampling = SAMPLING[scale]
    cases = [
        case_of("tiny", implicit, "fp32", sampling),
        case_of("tiny", precomputed, "fp16", sampling, ORIN_SEQUENCE),
    ]
    if scale is Scale.FULL:
        cases += [
            case_of("block2", implicit, "tf32", sampling, ORIN_SEQUENCE),
            case_of("block2", precomputed, "tf32", sampling, ORIN_SEQUENCE),
            case_of("stem", precomputed, "fp32", sampling),
            case_of("batched", precomputed, "fp16", sampling),
        ]
    return cases


def on_graph(case: Case, direction: Direction = Direction.FORWARD) -> Case:
    """Returns the case on the graph API, in that direction."""
    return replace(case, api=Api.GRAPH, direction=direction)


def engine_and_backward_yardsticks(scale: Scale) -> list[Case]:
    """Returns cuDNN's first engine in each direction, and then both legacy backward passes."""
    name, sampling = {Scale.FULL: "batched", Scale.QUICK: "5x5"}[scale], SAMPLING[scale]
    engine = case_of(name, HEURISTIC, "fp16", sampling)
    legacy = case_of(name, Algorithm.ALGO_1, "tf32", sampling)
    return [
        *(on_graph(engine, direction) for direction in Direction),
        replace(legacy, direction=Direction.BACKWARD_DATA),
        replace(legacy, direction=Direction.BACKWARD_FILTER),
    ]


def name_of(case: Case) -> str:
    """Shorter than its id."""
    sequence = "+".join(step.label for step in case.sequence)
    unusual = [
        axis.value
        for axis in (case.api, case.direction)
        if axis not in (Api.LEGACY, Direction.FORWARD)
    ]
    return " ".join((case.layer, case.precision.name, case.algorithm, sequence, *unusual))
