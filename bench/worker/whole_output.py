"""Checks every element of an output, against a reference that CuPy computes."""

import functools
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from bench.board.host import available_host_bytes
from bench.check.compare import compare
from bench.check.reference import expected_output, whole_reference
from bench.gpu import driver, libraries
from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.model.case import Case
from bench.model.operation import Operation
from bench.model.precision import DataType
from bench.model.summary import OutputError, Status
from bench.runner.messages import Ready
from bench.worker.workload import Workload, operands_of

_HOST_BYTES_PER_OUTPUT = 32  # the reference, the output, and room to compare them


def check_whole_output(context: GpuContext, ready: Ready) -> OutputError:
    """Returns the whole output's error. CuPy is believed only if it agrees with NumPy's sample."""
    case, sample = ready.case, ready.sample
    sums = context.workspace.giving_way_to(lambda: _reference_if_it_fits(case))
    if not np.allclose(sums[sample.indices], sample.values, rtol=1e-9, atol=1e-9):
        raise CaseError(Status.FAILED, "CuPy's reference disagrees with NumPy's")
    expected = expected_output(case, sums)
    with Workload(context, case, ready.choice) as workload:
        actual = workload.output_of(workload.conv())
    return compare(actual, expected, case.operation, case.precision, ready.choice.resolved)


def _reference_if_it_fits(case: Case) -> NDArray[np.float64]:
    if _HOST_BYTES_PER_OUTPUT * prod(case.operation.result_shape) > available_host_bytes():
        raise CaseError(Status.OUT_OF_MEMORY, "a whole reference does not fit in memory")
    return _reference(case.operation, case.precision.storage)


@functools.lru_cache(maxsize=1)
def _reference(operation: Operation, storage: DataType) -> NDArray[np.float64]:
    with cupy_module() as cupy:
        return whole_reference(cupy, operation, operands_of(operation, storage)).reshape(-1)


@contextmanager
def cupy_module() -> Iterator[ModuleType]:
    """Lends CuPy. Whatever goes wrong in it becomes a `CaseError`, and its memory is given back."""
    try:
        cupy = importlib.import_module("cupy")
        libraries.load_cublas(driver.bindings_major())  # CuPy 13 does not look in pip's wheels.
        try:
            yield cupy
        finally:
            cupy.get_default_memory_pool().free_all_blocks()
    except MemoryError:
        raise CaseError(Status.OUT_OF_MEMORY, "CuPy ran out of memory") from None
    except ModuleNotFoundError as error:
        raise CaseError(Status.FAILED, f"{error.name} is not installed") from None
    except Exception as error:  # CuPy has no common base for its driver, compiler and BLAS errors.
        words = " ".join(str(error).split())[:200]
        raise CaseError(Status.FAILED, f"{type(error).__name__}: {words}") from None
