"""Widens the output check to every element, with a reference that CuPy computes."""

import functools
from math import prod

import numpy as np
from numpy.typing import NDArray

from bench.board.memory import available_host_bytes
from bench.check.compare import compare
from bench.check.epilogue import expected_output
from bench.check.reference import whole_reference
from bench.gpu.arrays import cupy_module
from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.model.case import Case
from bench.model.geometry import Geometry
from bench.model.precision import DataType
from bench.model.summary import OutputError, Status
from bench.runner.messages import Ready
from bench.worker.workload import Workload, operands_of

_HOST_BYTES_PER_OUTPUT = 32  # the reference, the output, and room to compare them


def check_whole_output(context: GpuContext, ready: Ready) -> OutputError:
    """The error over the whole output. CuPy is believed only where it agrees with NumPy's tiles."""
    case, sample = ready.case, ready.sample
    sums = context.workspace.giving_way_to(lambda: _reference_if_it_fits(case))
    if not np.allclose(sums[sample.indices], sample.values, rtol=1e-9, atol=1e-9):
        raise CaseError(Status.FAILED, "CuPy's reference disagrees with NumPy's")
    expected = expected_output(case, sums)
    with Workload(context, case, ready.choice) as workload:
        actual = workload.output_of(workload.conv())
    return compare(actual, expected, case.run_geometry, case.precision, ready.choice.resolved)


def _reference_if_it_fits(case: Case) -> NDArray[np.float64]:
    if _HOST_BYTES_PER_OUTPUT * prod(case.run_geometry.output) > available_host_bytes():
        raise CaseError(Status.OUT_OF_MEMORY, "a whole reference does not fit in memory")
    return _reference(case.run_geometry, case.precision.storage)


@functools.lru_cache(maxsize=1)
def _reference(geometry: Geometry, storage: DataType) -> NDArray[np.float64]:
    with cupy_module() as cupy:
        return whole_reference(cupy, geometry, operands_of(geometry, storage)).reshape(-1)
