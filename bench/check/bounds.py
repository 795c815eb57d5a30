"""Estimates how much error rounding can explain, as a fraction of a typical output.

The model adds up independent roundings. tests/check/ holds it against emulated arithmetic from
both sides: honest rounding stays well inside the bounds, and real faults fall outside them.
"""

from dataclasses import dataclass
from math import hypot, log, prod, sqrt

from bench.model.candidate import NONDETERMINISTIC_ALGORITHMS, Algorithm
from bench.model.operation import Direction, Operation
from bench.model.precision import DataType, MathType, Precision
from bench.model.summary import Resolved
from bench.model.transforms import transform_of

# RMS relative error of one rounding to nearest: 0.43 of the worst case.
_ROUNDING = {DataType.FP32: 0.43 / 2**24, DataType.FP16: 0.43 / 2**11, DataType.BF16: 0.43 / 2**8}
# TF32 has fp16's significand, and may be reached by truncation.
_TF32_ROUNDING = 2 * _ROUNDING[DataType.FP16]
# Tensor cores truncate an fp32 sum after as few as four products. That error does not average out.
_TRUNCATION_PER_PRODUCT = 2**-24 / 4
# Covers what is too small to matter, such as fast sines in an FFT.
_FLOOR = 2e-6
# A kernel that adds with atomics is taken to split each sum into this many parts.
_ATOMIC_PARTS = 64
_SPLIT_SUM_NOTES = ("NONDETERMINISTIC", "REDUCED_PRECISION_REDUCTION")

# cuDNN's kernels are closed: they may split sums, and round partial results, in other places.
_ROOM = 8
# The largest outputs, and a Winograd tile's corners, err by more than the average element.
_UNEVENNESS = 2

# Past these an output is useless whatever the cause, and a real fault could hide.
_RMS_CEILING = 0.2
_PEAK_CEILING = 0.25


@dataclass(frozen=True)
class ErrorBounds:
    """The limits on the RMS error and on the largest error."""

    rms: float
    max: float


def error_bounds(
    operation: Operation, precision: Precision, resolved: Resolved, elements: int
) -> ErrorBounds:
    """Returns the limits for a comparison of that many elements. int8 has to be exact."""
    if precision.storage is DataType.INT8:
        return ErrorBounds(0.0, 0.0)
    allowed = _ROOM * _typical_error(operation, precision, resolved)
    # Errors are products of random numbers, so the largest of n grows as ln n, faster than that of
    # normal ones. A few elements can be as unlucky as many.
    deviations = 0.45 * log(max(elements, 10_000))
    # The RMS of a few errors scatters widely.
    scatter = 1 + 2 / sqrt(elements)
    return ErrorBounds(
        rms=min(allowed, _RMS_CEILING) * scatter,
        max=min(allowed * _UNEVENNESS, _PEAK_CEILING) * deviations,
    )


def _typical_error(operation: Operation, precision: Precision, resolved: Resolved) -> float:
    stored = _ROUNDING[precision.storage]
    products = operation.terms
    summing = _ROUNDING[precision.accumulation] * sqrt(products / 2 + 1)
    converting = 0.0
    if _may_use_tensor_cores(operation, resolved):
        summing += _TRUNCATION_PER_PRODUCT * products
        if precision.storage is DataType.FP32:
            converting = sqrt(2) * _TF32_ROUNDING
    arithmetic = hypot(summing, converting)
    result = stored * sqrt(1 + _stored_partial_sums(operation, resolved) / 2)

    gain = _transform_gain(operation, resolved)
    if gain is None:
        return hypot(arithmetic, result, _FLOOR)
    # Transformed x, transformed w and their product may each be kept in the storage type.
    return hypot(gain * hypot(arithmetic, sqrt(3) * stored), result, _FLOOR)


def _may_use_tensor_cores(operation: Operation, resolved: Resolved) -> bool:
    """Says whether the math type allows Tensor Cores, and an engine's notes do not rule them out.

    A transform may hand its products to cuBLAS, which the notes need not show.
    """
    if resolved.math is MathType.FMA:
        return False
    if resolved.engine is None or "TENSOR_CORE" in resolved.notes:
        return True
    return _transform_gain(operation, resolved) is not None


def _stored_partial_sums(operation: Operation, resolved: Resolved) -> int:
    """Returns how many times a sum may be rounded to the storage type before it is complete."""
    noted = any(note in _SPLIT_SUM_NOTES for note in resolved.notes)
    if not noted and resolved.algorithm not in NONDETERMINISTIC_ALGORITHMS:
        return 0
    # Each image, or each tap of the filter, may be added on its own.
    geometry = operation.geometry
    over_images = operation.direction is Direction.BACKWARD_FILTER
    natural_parts = geometry.input[0] if over_images else prod(geometry.kernel)
    return min(operation.terms, max(_ATOMIC_PARTS, natural_parts))


def _transform_gain(operation: Operation, resolved: Resolved) -> float | None:
    """Returns how much an algorithm's inverse transform magnifies rounding, if it has one."""
    transform = transform_of(operation.direction, resolved)
    if transform == Algorithm.FFT:
        return 2
    if transform == Algorithm.WINOGRAD:
        # Output tiles as large as 4x4 for 3x3 filters, and 9x9 for 5x5 (cuDNN's kernel
        # winogradForwardData9x9_5x5), which loses most of the digits of even fp32.
        return 10 if max(operation.geometry.kernel) <= 3 else 40_000
    return None
