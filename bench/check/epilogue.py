"""What follows a convolution's sums: scaling, bias, ReLU and saturation."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import make_bias, output_scale
from bench.check.quantised import LEAST, MOST
from bench.model.case import Case, StepKind
from bench.model.precision import DataType

Values = NDArray[np.float64]
Indices = NDArray[np.int64]

# The distance between neighbouring values, at most, as a share of their size.
_SPACING = {DataType.FP32: 2**-23, DataType.FP16: 2**-10, DataType.BF16: 2**-7, DataType.INT8: 0}


def expected_output(case: Case, sums: Values, indices: Indices | None = None) -> Values:
    """What the case's convolution call should write, before it is rounded.

    `sums` is the reference at those flat indices or, with none, the whole of it.
    """
    storage = case.precision.storage
    values = sums
    if storage is DataType.INT8:
        values = sums * output_scale(case.run_geometry, storage)
    if case.fused:
        values = np.maximum(values + _bias_at(case, indices), 0)
    return np.clip(values, LEAST, MOST) if storage is DataType.INT8 else values


def step_is_right(
    case: Case, kind: StepKind, before: NDArray[Any], after: NDArray[Any], indices: Indices
) -> bool:
    """Whether a bias or ReLU step did its work on y, judged at those flat indices."""
    if kind is not StepKind.BIAS:
        return bool(np.array_equal(after, np.maximum(before, 0)))
    expected = before.astype(np.float64) + _bias_at(case, indices)
    return bool(np.allclose(after, expected, rtol=_SPACING[case.precision.storage], atol=1e-7))


def _bias_at(case: Case, indices: Indices | None) -> NDArray[np.float32]:
    geometry = case.run_geometry
    bias = make_bias(geometry, case.precision.storage)
    images, filters, *sizes = geometry.output
    if indices is None:
        return np.tile(np.repeat(bias, prod(sizes)), images)
    return bias[indices // prod(sizes) % filters]
