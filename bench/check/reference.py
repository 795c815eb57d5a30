"""Computes the float64 result that an output is held against, on NumPy or on CuPy."""

from dataclasses import dataclass
from math import prod
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import LEAST, MOST, Operands, make_bias, output_scale
from bench.check.sums import Indices, Values, tile_sums
from bench.check.tiles import covering_tiles, grouped_shape, spread_tiles
from bench.model.case import Case, StepKind
from bench.model.operation import Operation
from bench.model.precision import DataType

_WHOLE_SAMPLE_ELEMENTS = 1 << 14  # an output this small is its own sample
_TILE_BUDGET_ELEMENTS = 1 << 22  # 32 MiB of float64

# The distance between neighbouring values, at most, as a share of their size.
_SPACING = {DataType.FP32: 2**-23, DataType.FP16: 2**-10, DataType.BF16: 2**-7, DataType.INT8: 0}


@dataclass(frozen=True, eq=False)
class ReferenceSample:
    """The reference's values at some ascending flat indices into the logical output."""

    indices: NDArray[np.int64]
    values: NDArray[np.float64]


def sample_reference(operation: Operation, operands: Operands) -> ReferenceSample:
    """Computes the reference for a sample of at most about 18,000 elements.

    The sample touches every border, and runs from first to last on every axis.
    """
    if prod(operation.result_shape) <= _WHOLE_SAMPLE_ELEMENTS:
        whole = whole_reference(np, operation, operands).reshape(-1)
        return ReferenceSample(np.arange(whole.size, dtype=np.int64), whole)
    tiles, shape = spread_tiles(operation), grouped_shape(operation)
    sums = (tile_sums(np, operation, operands, tile, _TILE_BUDGET_ELEMENTS) for tile in tiles)
    indices = np.concatenate([tile.flat_indices(shape) for tile in tiles])
    values = np.concatenate([each.ravel() for each in sums])
    unique, first = np.unique(indices, return_index=True)
    return ReferenceSample(unique, values[first])


def whole_reference(
    xp: ModuleType,
    operation: Operation,
    operands: Operands,
    budget_elements: int = _TILE_BUDGET_ELEMENTS,
) -> NDArray[np.float64]:
    """Computes every element into host memory. The device holds one tile's work at a time."""
    output = np.empty(grouped_shape(operation), np.float64)
    for tile in covering_tiles(operation, budget_elements):
        output[tile.slices] = tile_sums(xp, operation, operands, tile, budget_elements)
    return output.reshape(operation.result_shape)


def expected_output(case: Case, sums: Values, indices: Indices | None = None) -> Values:
    """Returns what the convolution should write, after any scaling, bias, ReLU and saturation.

    `sums` is the reference at those flat indices or, with none, the whole of it.
    """
    storage = case.precision.storage
    values = sums
    if storage is DataType.INT8:
        values = sums * output_scale(case.operation, storage)
    if case.fused:
        values = values + _bias_at(case, indices)
    if case.convolution is StepKind.CONV_BIAS_RELU:
        values = np.maximum(values, 0)
    return np.clip(values, LEAST, MOST) if storage is DataType.INT8 else values


def step_is_right(
    case: Case, kind: StepKind, before: NDArray[Any], after: NDArray[Any], indices: Indices
) -> bool:
    """Says whether a bias or ReLU step did its work on the result, judged at those indices."""
    if kind is not StepKind.BIAS:
        return bool(np.array_equal(after, np.maximum(before, 0)))
    expected = before.astype(np.float64) + _bias_at(case, indices)
    return bool(np.allclose(after, expected, rtol=_SPACING[case.precision.storage], atol=1e-7))


def _bias_at(case: Case, indices: Indices | None) -> NDArray[np.float32]:
    operation = case.operation
    bias = make_bias(operation, case.precision.storage)
    images, channels, *sizes = operation.result_shape
    if indices is None:
        return np.tile(np.repeat(bias, prod(sizes)), images)
    return bias[indices // prod(sizes) % channels]
