from dataclasses import replace

import numpy as np
import pytest

from bench.gpu import driver
from bench.gpu.graph import UNNAMED_KERNEL, CaptureError
from bench.model.axes import Layout
from bench.model.candidate import FIND, HEURISTIC, Algorithm
from bench.model.case import Step, StepKind
from bench.model.summary import Status
from bench.runner.messages import Probe, Time
from bench.worker.passes import time_case
from bench.worker.probe import probe
from bench.worker.whole_output import check_whole_output
from bench.worker.workload import Workload
from tests.gpu_check.cases import CONV, ORIN_SEQUENCE, case_of, layer

pytestmark = pytest.mark.gpu

PLAIN = case_of("tiny", Algorithm.IMPLICIT_GEMM, "fp32")


@pytest.fixture
def ready_for(context, timer):
    def ready(case):
        probed = probe(context, timer, Probe(case, None))
        assert probed.status is Status.OK, probed.reason
        return probed.ready

    return ready


@pytest.mark.parametrize("layout", Layout)
@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
@pytest.mark.parametrize("algorithm", [HEURISTIC, FIND])
def test_cudnns_own_choice_fits_the_limit_and_is_right(
    context, timer, algorithm, precision, layout
):
    case = case_of("tiny", algorithm, precision, layout=layout)
    probed = probe(context, timer, Probe(case, 16 << 20))
    assert probed.status is Status.OK, probed.reason
    assert probed.required_bytes <= 16 << 20
    assert case.precision.permits(probed.resolved.math)


def test_an_output_that_nothing_wrote_is_not_accepted(context, ready_for):
    ready = ready_for(PLAIN)
    nothing = driver.prepared("conv", "cuStreamSynchronize", int(context.stream.handle))
    with Workload(context, PLAIN, ready.choice) as workload:
        assert workload.error_of(workload.conv(), ready.sample).acceptable
        assert not workload.error_of(nothing, ready.sample).acceptable


@pytest.mark.parametrize("kind", [StepKind.RELU, StepKind.RELU_KERNEL, StepKind.MEMSET])
def test_a_graph_runs_the_whole_sequence_in_order(context, ready_for, kind):
    case = replace(PLAIN, sequence=(*CONV, Step(kind)))
    with Workload(context, case, ready_for(case).choice) as workload:
        convolved = workload.output_of(workload.conv())
        with workload.captured(workload.steps(), 2) as graph:
            result = workload.output_of(graph.launch_call())
    assert convolved.min() < 0 < convolved.max()
    expected = 0 * convolved if kind is StepKind.MEMSET else np.maximum(convolved, 0)
    np.testing.assert_allclose(result, expected, atol=1e-4 * convolved.max())


def test_the_kernels_of_a_convolution_are_named(context, timer):
    kernels = probe(context, timer, Probe(PLAIN, None)).kernels
    assert kernels
    assert UNNAMED_KERNEL not in kernels


def test_the_gpu_is_usable_after_a_spoilt_capture(context, ready_for):
    ready = ready_for(PLAIN)
    waits = driver.prepared("sync", "cuStreamSynchronize", int(context.stream.handle))
    with Workload(context, PLAIN, ready.choice) as workload:
        with pytest.raises(CaptureError), workload.captured([workload.conv(), waits]):
            pass
        assert workload.error_of(workload.conv(), ready.sample).acceptable


def test_a_layer_too_large_for_the_gpu_is_refused_and_the_next_one_runs(context, timer, ready_for):
    scratch = Step(StepKind.MEMSET, 2 * context.device.memory_bytes)
    too_large = replace(PLAIN, sequence=(*CONV, scratch))
    assert probe(context, timer, Probe(too_large, None)).status is Status.OUT_OF_MEMORY
    assert ready_for(PLAIN)


def test_a_repeat_has_every_figure_and_a_step_is_part_of_an_iteration(context, timer, ready_for):
    ready = ready_for(replace(PLAIN, sequence=ORIN_SEQUENCE))
    repeat = time_case(context, timer, Time(ready, clock_moves=False)).repeat
    assert [record.reason for record in repeat.passes.values()] == [None] * 5
    assert min(repeat.stream_ns, repeat.queued_ns, repeat.graph_ns, repeat.host_ns) > 0
    assert 0 < repeat.conv_ns < repeat.queued_launches_ns


def test_cupy_checks_every_element(gpu, context, ready_for):
    if gpu.simulated:
        pytest.skip("CuPy does not run on the simulator")
    pytest.importorskip("cupy", reason="CuPy is not installed")
    ready = ready_for(replace(PLAIN, geometry=layer((2, 16, 96, 96), 32, 3)))
    error = check_whole_output(context, ready)
    assert error.acceptable
    assert error.elements == 2 * 32 * 96 * 96


def test_a_refused_allocation_falls_back_and_spoils_no_later_call(context, ready_for):
    if context.device.shares_host_memory and not context.device.name.startswith("SIMULATED"):
        pytest.skip("half of the host's memory is too much to take")
    ready = ready_for(case_of("tiny", Algorithm.GEMM, "fp16"))
    wanted_bytes = context.device.memory_bytes + (1 << 20)
    try:
        assert context.workspace.hold(wanted_bytes)
        assert 0 < context.workspace.held_bytes < wanted_bytes
        with Workload(context, ready.case, ready.choice) as workload:
            assert workload.error_of(workload.conv(), ready.sample).acceptable
    finally:
        context.workspace.release()


def test_a_workspace_that_is_lent_out_is_neither_spare_nor_replaced(context):
    workspace = context.workspace
    workspace.release()
    with workspace.lend(1 << 20, 0) as outer:
        assert (workspace.spare_bytes, workspace.release()) == (0, False)
        with workspace.lend(2 << 20, 0) as inner:
            assert inner == outer
    assert workspace.spare_bytes == 1 << 20
