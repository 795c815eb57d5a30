"""Misbehaviour on request, injected faults and bad settings."""

import signal
import time

import numpy as np
import pytest

from tests.child import on_simulator, simulated
from tests.simulator import log
from tests.simulator.layer import WINOGRAD, Layer
from tests.simulator.rig import Rig, Status, cu, ok


def time_winograd_three_times():
    rig = Rig()
    layer = Layer(rig)
    for _ in range(3):
        rig.span(lambda: layer.forward(WINOGRAD), 1)


@pytest.mark.parametrize(
    ("way", "number"),
    [("abort", signal.SIGABRT), ("segv", signal.SIGSEGV), ("kill", signal.SIGKILL)],
)
def test_winograd_dies_at_the_chosen_call_and_the_log_survives(way, number, tmp_path):
    overrides = f"winograd={way},winograd_from=3"
    result = on_simulator(time_winograd_three_times, SIM_SET=overrides, SIM_LOG=str(tmp_path))
    assert result.returncode == -number
    spans = [record for record in log.read(tmp_path) if record["kind"] == "span"]
    assert [span["algorithm"] for span in spans] == ["WINOGRAD"] * 2


@simulated("hang")
def test_a_hung_kernel_never_finishes():
    rig = Rig()
    assert Layer(rig).forward(WINOGRAD) == "SUCCESS"
    time.sleep(0.05)
    assert cu.cuStreamQuery(rig.stream)[0] == Status.CUDA_ERROR_NOT_READY


@simulated(overrides="winograd=sticky")
def test_a_sticky_error_arrives_late_and_stays():
    rig = Rig()
    layer = Layer(rig)
    assert layer.forward(WINOGRAD) == "SUCCESS"
    assert cu.cuStreamSynchronize(rig.stream)[0] == Status.CUDA_ERROR_ILLEGAL_ADDRESS
    assert cu.cuMemAlloc(4)[0] == Status.CUDA_ERROR_ILLEGAL_ADDRESS
    assert layer.forward().startswith("EXECUTION_FAILED")


@simulated(overrides="winograd=nothing")
def test_winograd_can_succeed_without_launching():
    rig = Rig()
    layer = Layer(rig)
    assert rig.span(layer.step(WINOGRAD), 3)["ops"] == 0
    assert np.isnan(layer.output()).all()


@simulated(overrides="winograd=capture")
def test_a_failed_capture_spoils_the_handle():
    rig = Rig()
    layer = Layer(rig)
    layer.step(WINOGRAD)
    rig.begin_capture()
    assert layer.forward(WINOGRAD).startswith("EXECUTION_FAILED")
    assert cu.cuStreamEndCapture(rig.stream)[0] == Status.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
    assert layer.forward() == "EXECUTION_FAILED"
    assert Layer(rig).forward() == "SUCCESS"


@simulated(overrides="broken_install=1,memory_bytes=5000000000")
def test_a_broken_install_and_full_memory_have_their_own_statuses():
    rig = Rig()
    statuses = ("NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", "RUNTIME_PREREQUISITE_MISSING")
    assert Layer(rig).forward() in statuses
    free, total = ok(cu.cuMemGetInfo())
    assert free < total - (4 << 30)
    assert cu.cuMemAlloc(free + 1)[0] == Status.CUDA_ERROR_OUT_OF_MEMORY
    ok(cu.cuMemAlloc(free))


@simulated()
def test_the_nth_call_fails_once_and_a_failed_release_still_releases():
    rig = Rig()
    layer = Layer(rig)
    live = [rig.count(name) for name in ("allocations", "streams", "descriptors", "handles")]
    assert live == [4, 1, 4, 1]
    calls = rig.count("calls")
    rig.fail_at(2)
    assert [layer.forward() for _ in range(3)] == ["SUCCESS", "INTERNAL_ERROR", "SUCCESS"]
    assert rig.count("calls") == calls + 3
    rig.fail_at(1)
    assert cu.cuMemAlloc(4)[0] == Status.CUDA_ERROR_OUT_OF_MEMORY
    rig.fail_at(1)
    assert cu.cuMemFree(layer.y.value)[0]
    assert rig.count("allocations") == 3
    rig.fail_at(1)
    rig.fail_at(0)
    rig.synchronise()
    assert len(rig.records("fault")) == 3
    assert (rig.count("violations"), rig.count("nonsense")) == (0, -1)


def initialise():
    status = cu.cuInit(0)[0]
    print(ok(cu.cuGetErrorName(status)).decode(), ok(cu.cuGetErrorString(status)).decode())


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"SIM_SCENARIO": "orion"}, "no scenario 'orion'; choose one of: orin host-bound"),
        ({"SIM_SET": "lunch_ns=1"}, "no parameter 'lunch_ns'"),
        ({"SIM_SET": "launch_ns=17us"}, "whole number"),
        ({"SIM_SET": "queue_depth=0"}, "above 0"),
        ({"SIM_SET": "devices=0"}, "CUDA_ERROR_NO_DEVICE"),
    ],
)
def test_initialisation_fails_and_says_why(variables, words):
    assert words in on_simulator(initialise, **variables).stdout
