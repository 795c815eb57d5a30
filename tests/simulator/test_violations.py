"""Misuse is refused and logged, even where hardware would let it pass."""

import contextlib
import copy
import threading
from ctypes import c_void_p

import numpy as np
import pytest

from tests.child import simulated
from tests.simulator.layer import PRECOMP, Layer
from tests.simulator.rig import SOURCE, Rig, Status, cu, cubin, nvrtc, ok


@contextlib.contextmanager
def violation(rig, words):
    before = rig.count("violations")
    yield
    assert rig.count("violations") == before + 1
    assert words in rig.records("violation")[-1]["message"]


@simulated()
def test_streams_may_share_memory_only_in_a_known_order():
    rig = Rig()
    pointer, other = rig.allocate(64), rig.new_stream()
    for order in [lambda: ok(cu.cuStreamWaitEvent(other, rig.record(), 0)), rig.synchronise]:
        ok(cu.cuMemsetD8Async(pointer, 1, 64, rig.stream))
        with violation(rig, "unordered"):
            assert cu.cuMemsetD8Async(pointer, 2, 64, other)[0]
        order()
        ok(cu.cuMemsetD8Async(pointer, 2, 64, other))
        ok(cu.cuCtxSynchronize())
    data = np.zeros(64, np.uint8)
    ok(cu.cuMemcpyHtoD(pointer, data.ctypes.data, 64))
    with violation(rig, "unordered"):
        assert cu.cuMemsetD8Async(pointer, 2, 64, rig.stream)[0]


@simulated()
def test_bad_memory_handles_events_and_contexts_are_refused():
    rig = Rig()
    pointer = rig.allocate(64)
    with violation(rig, "out of bounds"):
        assert cu.cuMemsetD8Async(pointer + 1, 0, 64, rig.stream)[0]
    with violation(rig, "out of bounds"):
        assert rig.launch("bench_relu32", pointer, 17)[0]
    with violation(rig, "misaligned"):
        assert rig.launch("bench_fill", pointer + 4, 4)[0]
    ok(cu.cuMemFree(pointer))
    with violation(rig, "live allocation"):
        assert cu.cuMemFree(pointer)[0]
    start, stop = rig.record(), rig.record()
    with violation(rig, "unfinished"):
        assert cu.cuEventElapsedTime(start, stop)[0] == Status.CUDA_ERROR_NOT_READY
    ok(cu.cuEventSynchronize(stop))
    assert ok(cu.cuEventElapsedTime(start, stop)) > 0
    ok(cu.cuEventDestroy(stop))
    with violation(rig, "not a live event"):
        assert cu.cuEventRecord(stop, rig.stream)[0]
    with violation(rig, "no context"):
        thread = threading.Thread(target=cu.cuMemAlloc, args=(4,))
        thread.start()
        thread.join()


@simulated()
def test_launches_must_match_the_cubin():
    rig = Rig()
    pointer = rig.allocate(64)
    with violation(rig, "16 bytes of arguments, not 12"):
        assert rig.launch("bench_fill", pointer, 64, size=12)[0]
    with violation(rig, "mapped host memory"):
        assert rig.launch("bench_gate", pointer, 1)[0]
    with violation(rig, "sm_75 cannot run on sm_87"):
        assert cu.cuModuleLoadData(cubin(sm=75))[0] == Status.CUDA_ERROR_NO_BINARY_FOR_GPU
    with violation(rig, "not a CUBIN"):
        assert cu.cuModuleLoadData(b".version 7.0\n")[0]
    rig.module = ok(cu.cuModuleLoadData(cubin(SOURCE.replace(b"char *p, u64", b"char *p, int"))))
    with violation(rig, "64-bit"):
        assert rig.launch("bench_fill", pointer, 64)[0]


@pytest.mark.parametrize("sm", [72, 90, 110])
def test_cubins_of_other_boards_load(sm):
    if sm not in ok(nvrtc.nvrtcGetSupportedArchs()):
        pytest.skip(f"this NVRTC does not know sm_{sm}")
    launch_on(sm=sm)


@simulated(overrides="sm={sm}")
def launch_on(sm):
    rig = Rig()
    rig.module, pointer = ok(cu.cuModuleLoadData(cubin(sm=sm))), rig.allocate(4)
    ok(rig.launch("bench_fill", pointer, 3))
    assert rig.download(pointer, 4) == b"\0\0\0\xff"


@simulated()
def test_cudnn_checks_its_handle_and_buffers():
    rig = Rig()
    layer = Layer(rig)
    layer.workspace_bytes = layer.need(PRECOMP) - 1
    with violation(rig, "too small"):
        assert layer.forward(PRECOMP).startswith("BAD_PARAM")
    layer.workspace_bytes = 5 << 30
    with violation(rig, "out of bounds"):
        assert layer.forward().startswith("BAD_PARAM")
    layer.workspace_bytes = 0
    layer.y = layer.x
    with violation(rig, "overlaps"):
        assert layer.forward().startswith("BAD_PARAM")
    layer.handle = layer.create("")
    with violation(rig, "cudnnSetStream"):
        assert layer.forward().startswith("BAD_PARAM")


@simulated()
def test_a_backward_call_is_checked_like_a_forward_one():
    rig = Rig()
    for function, algorithms in (("BackwardData", 6), ("BackwardFilter", 7)):
        layer = Layer(rig)
        assert layer.backward(function, 1) == "SUCCESS"
        with violation(rig, "no such algorithm"):
            assert layer.backward(function, algorithms) == "BAD_PARAM"
        for name, value, words in (
            ("workspace_bytes", 16, "too small"),
            ("y", c_void_p(layer.workspace.value + 4), "misaligned"),
            ("y", layer.workspace, "overlaps"),
            ("y_desc", layer.tensor((1, 8, 10, 9)), "wrong sizes"),
        ):
            wrong = copy.copy(layer)
            setattr(wrong, name, value)
            with violation(rig, words):
                assert wrong.backward(function, 1).startswith("BAD_PARAM")
        rig.synchronise()
        ok(cu.cuMemFree(layer.workspace.value))
