"""Measures an output's distance from the reference, and says in words why one is wrong."""

from math import isfinite, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.bounds import error_bounds
from bench.model.operation import Operation
from bench.model.precision import DataType, Precision
from bench.model.summary import OutputError, Resolved

_CHUNK_ELEMENTS = 1 << 16
# This many non-zero reference values cannot all be small by chance.
_TELLING_ELEMENTS = 64
# An output of zeros has an RMS error of exactly 1.
_ZEROS_RMS_BOUND = 0.7


def compare(
    actual: NDArray[Any],
    expected: NDArray[Any],
    operation: Operation,
    precision: Precision,
    resolved: Resolved,
) -> OutputError:
    """Returns the error, with its bounds, of an output that was computed from `make_operands`.

    `actual` and `expected` may be the whole output or a sample of it.
    """
    if actual.shape != expected.shape or not expected.size:
        raise ValueError(f"cannot compare shapes {actual.shape} and {expected.shape}")
    error_squares = reference_squares = largest = 0.0
    non_zero = 0
    chunks: Any = np.nditer(
        (actual, expected),
        flags=("external_loop", "buffered"),
        op_dtypes=(np.float64, np.float64),
        buffersize=_CHUNK_ELEMENTS,
    )
    with np.errstate(invalid="ignore", over="ignore"):
        for got, wanted in chunks:
            errors = np.abs(got - wanted)
            if precision.storage is DataType.INT8:
                # The nearest whole number is right. At a tie both are: cuDNN promises neither.
                errors = np.ceil(errors - 0.5)
            largest = max(largest, float(errors.max()))
            error_squares += float(np.square(errors).sum())
            reference_squares += float(np.square(wanted).sum())
            non_zero += int(np.count_nonzero(wanted))

    elements = expected.size
    # If every tap falls on padding the reference is all zeros, and errors are absolute.
    reference_rms = sqrt(reference_squares / elements) or 1.0
    bounds = error_bounds(operation, precision, resolved, elements)
    # Rounding follows the size of the products, which make_operands sets for an RMS of 1. A sum
    # that cancels, or lies mostly in padding, is smaller than that without being more exact.
    widening = max(1.0, 1 / reference_rms)
    rms_bound = bounds.rms * widening
    if non_zero >= _TELLING_ELEMENTS:
        rms_bound = min(rms_bound, _ZEROS_RMS_BOUND)

    finite = isfinite(error_squares)
    return OutputError(
        rms=sqrt(error_squares / elements) / reference_rms if finite else None,
        max=largest / reference_rms if finite else None,
        rms_bound=rms_bound,
        max_bound=bounds.max * widening,
        elements=elements,
    )


def wrong_reason(error: OutputError) -> str:
    """Words the reason that goes with the status `wrong`."""
    if error.rms is None or error.max is None:
        return "the output holds NaN or infinity, or parts of it were never written"
    if not error.max_bound:
        return f"the output differs from the exact reference, by {error.rms:.2g} of its RMS"
    return (
        f"the output differs from the reference by {error.rms:.2g} RMS and {error.max:.2g} at "
        f"most, where rounding explains {error.rms_bound:.2g} and {error.max_bound:.2g}"
    )
