from dataclasses import replace

import numpy as np
import pytest

from bench.gpu.graph import UNNAMED_KERNEL
from bench.gpu.planner import read_device_profile
from bench.model.axes import Layout
from bench.model.candidate import FIND, HEURISTIC, Api
from bench.model.case import Step, StepKind
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES
from bench.model.operation import Direction
from bench.model.summary import Status
from bench.runner.messages import Probe, Time
from bench.worker.passes import time_case
from bench.worker.probe import probe
from bench.worker.workload import Workload
from tests.gpu_check.cases import case_of, on_graph

pytestmark = pytest.mark.gpu

PLAIN = case_of("tiny", HEURISTIC)
BACKWARD = (Direction.BACKWARD_DATA, Direction.BACKWARD_FILTER)
PATHS = [*((Api.GRAPH, each) for each in Direction), *((Api.LEGACY, each) for each in BACKWARD)]
LIMIT_BYTES = 16 << 20


@pytest.fixture
def passed(context, timer):
    def probed_well(case):
        probed = probe(context, timer, Probe(case, LIMIT_BYTES))
        assert probed.status is Status.OK, probed.reason
        return probed

    return probed_well


@pytest.mark.parametrize(("precision", "layout"), [("fp32", Layout.NCHW), ("fp16", Layout.NHWC)])
@pytest.mark.parametrize("algorithm", [HEURISTIC, FIND])
@pytest.mark.parametrize(("api", "direction"), PATHS)
def test_cudnns_own_choice_fits_the_limit_and_is_right(
    passed, api, direction, algorithm, precision, layout
):
    case = case_of("tiny", algorithm, precision, layout=layout)
    probed = passed(replace(case, api=api, direction=direction))
    assert probed.required_bytes <= LIMIT_BYTES
    assert (probed.resolved.engine is not None) == (api is Api.GRAPH)
    assert precision != "fp32" or "TENSOR_CORE" not in probed.resolved.notes


@pytest.mark.parametrize("direction", Direction)
def test_number_and_knobs_launch_the_kernels_of_the_listed_engine(passed, direction):
    listed = passed(on_graph(PLAIN, direction))
    pinned = passed(on_graph(replace(PLAIN, algorithm=listed.resolved.engine), direction))
    assert listed.kernels
    assert UNNAMED_KERNEL not in listed.kernels
    assert (pinned.kernels, pinned.required_bytes) == (listed.kernels, listed.required_bytes)


@pytest.mark.parametrize("fusion", [StepKind.CONV_BIAS, StepKind.CONV_BIAS_RELU])
@pytest.mark.parametrize("api", Api)
def test_a_fused_call_rectifies_only_if_it_is_asked_to(context, passed, api, fusion):
    case = replace(PLAIN, api=api, sequence=(Step(fusion),))
    with Workload(context, case, passed(case).ready.choice) as workload:
        lowest = workload.output_of(workload.conv()).min()
    assert (lowest < 0) == (fusion is StepKind.CONV_BIAS)


@pytest.mark.parametrize("direction", BACKWARD)
@pytest.mark.parametrize("api", Api)
def test_a_deterministic_gradient_has_the_same_bits_every_time(context, passed, api, direction):
    case = replace(PLAIN, api=api, direction=direction, deterministic=True)
    with Workload(context, case, passed(case).ready.choice) as workload:
        first, *others = (workload.output_of(workload.conv()) for _ in range(4))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(("api", "direction"), PATHS)
def test_every_pass_runs_and_an_engine_has_its_planning_times(
    context, timer, passed, api, direction
):
    ready = passed(replace(PLAIN, api=api, direction=direction)).ready
    repeat = time_case(context, timer, Time(ready, clock_moves=False)).repeat
    assert [record.reason for record in repeat.passes.values()] == [None] * 5
    assert min(repeat.conv_ns, repeat.stream_ns, repeat.queued_ns, repeat.graph_ns) > 0
    assert bool(repeat.plan_ns) == (api is Api.GRAPH)


def test_cudnn_describes_this_gpu(context):
    if context.cudnn.release < FIRST_WITH_DEVICE_PROFILES:
        pytest.skip("cuDNN describes a GPU only from 9.8")
    profile = read_device_profile(context.cudnn, context.handle)
    assert profile["multiProcessorCount"] == context.device.sm_count
