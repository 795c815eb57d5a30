"""The graph API's stand-in refuses a bad variant pack, and its plans are the real cuDNN's."""

import ctypes
import json
from contextlib import contextmanager
from dataclasses import replace

import pytest

from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.loop import replay
from bench.gpu.memory import Buffer
from bench.gpu.operation_graph import TensorId
from bench.gpu.planner import Planner
from bench.gpu.provider import open_provider
from bench.worker.workload import open_tensors
from tests.child import on_real_libraries, on_simulator, simulated
from tests.real_libraries import on_planner
from tests.real_libraries.test_planner import graph_case
from tests.simulator import real_plans
from tests.simulator.device_profile import simulated_profile

needs_real_plans = pytest.mark.skipif(
    real_plans.real_library() is None, reason="it needs cuDNN 9.8 or newer, and cuBLAS"
)


@contextmanager
def planner_and_context():
    with GpuContext() as context, Planner(context.cudnn, graph_case(), context.handle) as planner:
        yield planner, context


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("none", None),
        ("wrong id", "lacks the id"),
        ("extra id", "one id and one pointer"),
        ("misaligned", "misaligned"),
        ("short workspace", "out of bounds"),
        ("no workspace", "out of bounds"),
    ],
)
def test_a_bad_variant_pack_is_refused(mistake, complaint):
    process = on_simulator(_execute, {"mistake": mistake})
    assert process.returncode == 0, process.stderr
    assert process.stdout.strip() == ("refused" if complaint else "ran")
    assert complaint in process.stderr if complaint else "violation" not in process.stderr


def _execute(mistake):
    with planner_and_context() as (planner, context):
        plan = next(plan for _, plan in planner.buildable() if plan.workspace_bytes > 1)
        addresses = {name: Buffer(1 << 20).address for name in (TensorId.X, TensorId.W, TensorId.Y)}
        short_by = {"short workspace": 1, "no workspace": plan.workspace_bytes}.get(mistake, 0)
        workspace = Buffer(plan.workspace_bytes - short_by)
        if mistake == "wrong id":
            addresses[TensorId.BIAS] = addresses.pop(TensorId.W)
        if mistake == "extra id":
            addresses[TensorId.BIAS] = addresses[TensorId.W]
        if mistake == "misaligned":
            addresses[TensorId.X] += 16  # The legacy calls would take this, but 32 was declared.
        pack = planner.variant_pack(addresses, workspace.address)
        try:
            replay([planner.backend.execute_call("conv", context.handle, plan.descriptor, pack)])
            print("ran")
        except CaseError:
            print("refused")
        context.stream.synchronize()


def _print_ranking():
    with planner_and_context() as (planner, _):
        plans = planner.buildable()
        print(json.dumps([[e.engine.name, e.notes, plan.workspace_bytes] for e, plan in plans]))


def simulated_ranking(**variables):
    process = on_simulator(_print_ranking, **variables)
    assert process.returncode == 0, process.stderr
    return [(name, tuple(notes), size) for name, notes, size in json.loads(process.stdout)]


@needs_real_plans
def test_the_ranking_is_the_real_librarys_for_the_scenarios_device():
    arguments = ([graph_case()], simulated_profile(), 200)
    (real,) = on_real_libraries(on_planner.first_plans, *arguments)
    assert len(real) > 10
    assert simulated_ranking() == real
    assert simulated_ranking(SIM_SCENARIO="h200") != real


def test_recorded_answers_stand_in_for_the_real_library():
    replayed = simulated_ranking(SIM_PLANS="recorded")
    assert len(replayed) > 10
    library, recording = real_plans.real_library(), json.loads(real_plans.RECORDING.read_text())
    if library and real_plans.version_of(library) == recording["cudnn"]:
        assert replayed == simulated_ranking()


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"SIM_PLANS": "recorded", "SIM_SET": "sm_count=7"}, "were not recorded"),
        ({"SIM_PLANNER": "exit 1"}, "scripts/simulate --env"),
    ],
)
def test_with_no_real_or_recorded_answer_none_is_invented(variables, advice):
    process = on_simulator(_print_ranking, **variables)
    assert process.returncode != 0
    assert advice in process.stderr


@simulated()
def test_a_plan_does_not_outlive_its_handle():
    with planner_and_context() as (planner, context):
        _, plan = next(planner.buildable())
        addresses = {name: Buffer(1 << 20).address for name in (TensorId.X, TensorId.W, TensorId.Y)}
        pack = planner.variant_pack(addresses, Buffer(plan.workspace_bytes).address)
        context.renew_stream()
        with pytest.raises(CaseError, match="BAD_PARAM"):
            replay([planner.backend.execute_call("conv", context.handle, plan.descriptor, pack)])


@simulated()
def test_a_search_passes_over_an_engine_that_fails_to_run_and_leaves_nothing_behind():
    case = graph_case(engines=3)
    simulator = ctypes.CDLL("libcuda.so.1")
    with GpuContext() as context:
        with (
            open_provider(context, case) as provider,
            open_tensors(context, case) as tensors,
            context.workspace.lend(1 << 24, 0) as workspace,
        ):
            first, *others = provider.search_space(workspace.size_bytes)
            prepare = provider.conv_call

            def with_no_pack_for_the_first(choice, *buffers):
                call = prepare(choice, *buffers)
                return (
                    replace(call, arguments=(*call.arguments[:2], 0)) if choice == first else call
                )

            provider.conv_call = with_no_pack_for_the_first
            assert set(provider.find(tensors, workspace)) == set(others)
            assert len(others) == 2
        assert [simulator.sim_count(name) for name in (b"descriptors", b"events")] == [0, 0]


@simulated(overrides="winograd=sticky")
def test_a_search_names_the_engine_that_faults_on_the_gpu():
    case = graph_case(precision="fp32")
    with (
        GpuContext() as context,
        open_provider(context, case) as provider,
        open_tensors(context, case) as tensors,
        context.workspace.lend(1 << 24, 0) as workspace,
    ):
        candidates = provider.search_space(workspace.size_bytes)
        faulty = next(each for each in candidates if "WINOGRAD" in each.notes)
        with pytest.raises(CaseError, match=f"^{faulty.engine} failed in the search: .*ILLEGAL"):
            provider.find(tensors, workspace)
