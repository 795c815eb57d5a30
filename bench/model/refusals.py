"""Tells which cases no machine can run. `--dry-run` names them, and a sweep skips them."""

from math import prod

from bench.model.axes import Layout
from bench.model.candidate import NONDETERMINISTIC_ALGORITHMS, Api
from bench.model.case import Case, StepKind
from bench.model.operation import Direction
from bench.model.precision import DataType

MAX_ELEMENTS = 2**31 - 1  # The legacy API's strides are C ints.


def refusal(case: Case) -> str | None:
    """Returns why a case cannot run and what to change, or None if only cuDNN can tell."""
    if case.direction is not Direction.FORWARD and case.fused:
        return f"{case.convolution.value} runs only forward; use conv for a backward pass"
    if case.direction is Direction.BACKWARD_FILTER and case.bias_bytes:
        return "a filter's gradient takes no bias; leave the bias step out"
    return _legacy_refusal(case) if case.api is Api.LEGACY else None


def _legacy_refusal(case: Case) -> str | None:
    if case.precision.storage is DataType.INT8:
        if case.layout is not Layout.NHWC:
            return "bench runs int8 only in NHWC, as cuDNN's legacy API asks; use layout: NHWC"
        if any(step.kind is StepKind.BIAS for step in case.sequence):
            return "an int8 layer's bias is added before y is rounded; use conv_bias_relu"
    geometry = case.run_geometry
    shapes = {"input": geometry.input, "filter": geometry.filter, "output": geometry.output}
    for name, shape in shapes.items():
        if prod(shape) > MAX_ELEMENTS:
            return (
                f"the {name} has {prod(shape):,} elements, and cuDNN's legacy API takes at most "
                f"{MAX_ELEMENTS:,}; use a smaller batch"
            )
    if case.deterministic and case.algorithm in NONDETERMINISTIC_ALGORITHMS:
        return f"cuDNN's {case.algorithm} is not deterministic; use ALGO_1, or deterministic: false"
    return None
