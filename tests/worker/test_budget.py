"""The rules of docs/method.md for how much memory a case may take."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from bench.model.axes import Cache
from bench.model.candidate import Algorithm
from bench.worker import budget
from tests.gpu_check.cases import case_of

MIB, GIB = 1 << 20, 1 << 30
CASE = case_of("block2", Algorithm.GEMM)


def gpu(memory_bytes, free_bytes, spare_bytes=0):
    device = SimpleNamespace(
        memory_bytes=memory_bytes,
        available_bytes=lambda returned_bytes: free_bytes + returned_bytes,
        shares_host_memory=False,
        l2_bytes=4 * MIB,
    )
    return SimpleNamespace(device=device, workspace=SimpleNamespace(spare_bytes=spare_bytes))


@pytest.mark.parametrize(
    ("memory_gib", "free_gib", "max_gib"), [(8, 5, 2), (64, 42, 20), (8, 1, 0)]
)
def test_max_is_half_of_what_is_free_less_an_eighth_or_2_gib(memory_gib, free_gib, max_gib):
    assert budget.max_workspace_bytes(gpu(memory_gib * GIB, free_gib * GIB)) == max_gib * GIB


def test_the_workers_own_workspace_counts_as_free():
    room_bytes = budget.workspace_room_bytes(gpu(8 * GIB, 2 * GIB, spare_bytes=3 * GIB), CASE)
    assert room_bytes == 4 * GIB - CASE.tensor_bytes


def test_a_cold_case_reads_four_times_l2_and_leaves_room_for_that():
    context, cold = gpu(8 * GIB, 5 * GIB), replace(CASE, cache=Cache.COLD)
    assert budget.flush_bytes(context.device, cold) == 16 * MIB
    assert budget.workspace_room_bytes(context, cold) == 4 * GIB - CASE.tensor_bytes - 16 * MIB
