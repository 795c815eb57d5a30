"""These tests open the GPU in pytest's own process. scripts/gpu-check runs them."""

import os

import pytest

from bench.gpu.context import GpuContext
from bench.gpu.timer import Timer
from tests.gpu_check.survey import survey


@pytest.fixture(scope="package", autouse=True)
def gpu():
    found = survey()
    if found.device is None:
        pytest.skip(f"needs a real GPU: {found.problem}")
    if found.simulated and "BENCH_GPU_CHECK" not in os.environ:
        pytest.skip("needs a real GPU; scripts/gpu-check rehearses it on the simulator")
    return found


@pytest.fixture(scope="package")
def context(gpu):
    with GpuContext() as opened:
        yield opened


@pytest.fixture(scope="package")
def timer(context):
    with Timer(context) as opened:
        yield opened
