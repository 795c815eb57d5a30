"""Host cost, the queue, the gate and the scenarios. Bounds hold however slow the machine is."""

import ctypes
import threading
import time

import pytest

from tests.child import simulated
from tests.simulator.layer import FFT_TILING, IMPLICIT_GEMM, PRECOMP, Layer
from tests.simulator.rig import Rig, Status, cu, ok

BLOCK = {"x": (1, 64, 56, 56), "w": (64, 64, 3, 3)}


@simulated()
def test_a_span_accounts_for_all_of_the_time_between_its_events():
    rig = Rig()
    step = Layer(rig).step(PRECOMP)
    span = rig.span(lambda: (step(), rig.record()), 50)
    assert span["ns"] == span["busy_ns"] + span["starved_ns"] + span["gap_ns"] + span["other_ns"]
    assert span["event_ns"] == pytest.approx(span["ns"], rel=1e-4)
    assert (span["convs"], span["ops"], span["inner_events"]) == (50, 100, 50)
    assert (span["algorithm"], span["clock_mhz"]) == ("IMPLICIT_PRECOMP_GEMM", 1300)
    assert (span["gated"], span["graph"]) == (False, False)
    assert span["host_ns"] >= 50 * (2 * 17_000 + 2_000)
    assert span["starved_ns"] > span["busy_ns"]


@simulated()
def test_work_behind_a_gate_runs_back_to_back():
    rig = Rig()
    span = rig.span(Layer(rig).step(), 50, gated=True)
    assert (span["gated"], span["starved_ns"], span["gap_ns"]) == (True, 0, 50 * 2300 + 700)
    assert (rig.count("closed_gates"), rig.count("expired_gates")) == (0, 0)


@simulated()
def test_implicit_gemm_outlasts_its_launch_at_a_smaller_size_than_the_faster_precomp():
    rig = Rig()
    queued_ns = {}
    for size in (7, 28, 160):
        layer = Layer(rig, (1, 64, size, size), BLOCK["w"])
        for algorithm in (IMPLICIT_GEMM, PRECOMP):
            queued_ns[algorithm, size] = rig.span(layer.step(algorithm), 4, gated=True)["ns"] / 4
    assert queued_ns[IMPLICIT_GEMM, 7] < 17_000 < queued_ns[IMPLICIT_GEMM, 28]
    assert queued_ns[PRECOMP, 28] < 34_000 < queued_ns[PRECOMP, 160]
    assert queued_ns[PRECOMP, 160] < queued_ns[IMPLICIT_GEMM, 160]


@simulated("host-bound")
def test_host_bound_starves_even_a_large_layer():
    rig = Rig()
    span = rig.span(Layer(rig, (8, 64, 56, 56), (512, 64, 3, 3)).step(), 100)
    assert span["starved_ns"] > 0.3 * span["ns"]


@simulated("gpu-bound")
def test_gpu_bound_keeps_even_a_tiny_layer_busy():
    rig = Rig()
    step = Layer(rig).step()
    spans = (rig.span(step, 500) for _ in range(10))  # the host may be descheduled at the start
    assert any(span["busy_ns"] > 0.98 * span["ns"] for span in spans)


@simulated("other-context")
def test_another_context_makes_holes_in_queued_work():
    rig = Rig()
    span = rig.span(Layer(rig).step(), 400, gated=True)
    assert span["starved_ns"] == 0
    assert span["other_ns"] in (4 * 1_024_000, 5 * 1_024_000)


@simulated("clock-ramp")
def test_a_starved_gpu_clocks_down_and_a_gate_clocks_it_up():
    rig = Rig()
    step = Layer(rig, **BLOCK).step()
    out, address = rig.mapped(ctypes.c_uint64)

    def probe_mhz(gated):
        ok(rig.launch("bench_clock_probe", address, 1000))
        flags = rig.close_gate() if gated else [0]
        for _ in range(300):
            step()
        ok(rig.launch("bench_clock_probe", address, 200_000))
        flags[0] = 1
        rig.synchronise()
        assert out[1] == 200_000
        return 1000 * out[0] / out[1]

    assert probe_mhz(gated=True) == 1300
    assert 433 <= probe_mhz(gated=False) < 750
    # Short spans, so that some fit between the pauses of a busy test machine.
    spans = (rig.span(step, 20) for _ in range(1000))
    assert any(span["starved_ns"] < 0.15 * span["ns"] for span in spans)


@simulated(overrides="queue_depth=32")
def test_whatever_blocks_behind_a_gate_makes_it_expire():
    rig = Rig()
    layer = Layer(rig)
    step, spare = layer.step(), rig.allocate(4)
    large = Layer(rig, (1, 1, 128, 128), (1, 1, 3, 3)).step(FFT_TILING)
    harmless = [lambda: [step() for _ in range(31)], layer.step(FFT_TILING)]
    blocking = [
        lambda: [step() for _ in range(32)],
        large,
        lambda: layer.forward(PRECOMP),  # the first use of its kernels
        lambda: ok(cu.cuMemFree(spare)),
        layer.output,
    ]
    for action in harmless + blocking:
        flags = rig.close_gate(20 if action in harmless else 0.03)
        action()
        assert rig.count("closed_gates") == (action in harmless)
        flags[0] = 1
        rig.synchronise()
        assert flags[1] == (action in blocking)
    assert rig.count("expired_gates") == len(blocking)


@simulated()
def test_another_thread_can_open_the_gate():
    rig = Rig()
    flags = rig.close_gate()
    assert cu.cuStreamQuery(rig.stream)[0] == Status.CUDA_ERROR_NOT_READY
    threading.Timer(0.02, flags.__setitem__, (0, 1)).start()
    # Through ctypes, because cuda-bindings 11.8 holds the GIL while it waits.
    assert rig.library.cuStreamSynchronize(ctypes.c_void_p(int(rig.stream))) == 0
    assert list(flags) == [1, 0]


@simulated("blocking-call")
def test_a_blocking_convolution_waits_out_the_gate_and_cannot_be_captured():
    rig = Rig()
    layer = Layer(rig)
    step = layer.step()
    flags = rig.close_gate(0.02)
    step()
    assert flags[1] == 1
    rig.begin_capture()
    assert layer.forward().startswith("EXECUTION_FAILED")
    assert cu.cuStreamEndCapture(rig.stream)[0] == Status.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
    assert rig.count("violations") == 0


@simulated(CUDA_LAUNCH_BLOCKING="1")
def test_launch_blocking_waits_for_each_kernel():
    rig = Rig()
    began = time.monotonic()
    assert rig.close_gate(0.05)[1] == 1
    assert time.monotonic() - began >= 0.05
