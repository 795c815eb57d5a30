"""Tests the profiles of TensorFlow, JAX and ONNX Runtime, on made-up files in their forms."""

import json

import pytest

from bench.model.timeline import CopyDirection, OpKind
from bench.readers.detect import read_trace
from tests.trace.program import explained


def read(tmp_path, events):
    (tmp_path / "profile").write_text(json.dumps(events))
    return read_trace(tmp_path / "profile")


def names(timeline, table):
    return [timeline.names[code] for code in table.name]


def label(pid, name, tid=None):
    kind = "process_name" if tid is None else "thread_name"
    return {"ph": "M", "pid": pid, "tid": tid, "name": kind, "args": {"name": name}}


def timed(pid, tid, name, start_us, length_us, cat=None, **args):
    times = {"ts": start_us, "dur": length_us}
    return {"ph": "X", "cat": cat, "pid": pid, "tid": tid, "name": name, **times, "args": args}


@pytest.mark.parametrize(
    ("function", "framework"), [("PjitFunction(step)", "JAX"), ("EagerExecute", "TensorFlow")]
)
def test_only_streams_are_work_and_host_events_are_calls_or_ranges(tmp_path, function, framework):
    copy = "kind_src:pageable kind_dst:device size:4096 dest:0 async:1"
    events = [
        *(label(2, "/device:GPU:1"), label(2, "Stream #14(MemcpyH2D)", 1)),
        *(label(2, "Stream #7(Compute)", 2), label(2, "XLA Modules", 3), label(9, "/host:CPU")),
        timed(9, 5, function, 0, 400),
        timed(9, 5, "MemcpyH2D", 1, 5, correlation_id="1"),
        timed(2, 1, "MemcpyH2D", 10, 20, correlation_id="1", memcpy_details=copy),
        timed(9, 5, "cuStreamSynchronize", 8, 30, correlation_id="2"),
        timed(9, 5, "fusion", 90, 5, correlation_id="3"),
        timed(2, 2, "fusion", 100, 50, correlation_id="3"),
        timed(2, 3, "module", 10, 140),
    ]
    timeline = read(tmp_path, {"traceEvents": events})
    ops = timeline.ops
    assert timeline.source.format == f"{framework} profile"
    assert (ops.kind.tolist(), ops.stream.tolist()) == ([OpKind.MEMCPY, OpKind.KERNEL], [14, 7])
    assert (ops.direction[0], ops.size_bytes[0], ops.pageable[0]) == (
        CopyDirection.TO_DEVICE,
        4096,
        1,
    )
    assert names(timeline, timeline.ranges) == [function]
    [device] = explained(timeline).devices
    assert (device.id, device.idle_ns, device.causes["sync"]) == (1, 70_000, 8000)


def test_tensorflow_1_lists_each_kernel_twice_and_it_counts_once(tmp_path):
    events = [
        label(1, "/device:GPU:0/stream:all Compute"),
        label(2, "/device:GPU:0/stream:13 Compute"),
    ]
    events += [timed(pid, 0, "Conv2D", 10, 20) for pid in (1, 2)]
    assert read(tmp_path, {"traceEvents": events}).ops.stream.tolist() == [13]


def test_the_kernels_of_a_node_are_launched_one_after_another_within_it(tmp_path):
    events = [
        timed(1, 1, "stem_kernel_time", 0, 40, "Node", op_name="Conv"),
        timed(-1, -1, "MemcpyHostToDevice", 10, 5, "Kernel", op_name="Conv", stream="7"),
        timed(-1, -1, "convolve", 60, 100, "Kernel", op_name="Conv", stream="7"),
        timed(1, 1, "stem_fence_after", 41, 0, "Node", op_name="Conv"),
        timed(-1, -1, "of_a_graph", 200, 100, "Kernel", stream="7"),
    ]
    timeline = read(tmp_path, events)
    calls = timeline.calls
    assert (calls.start_ns.tolist(), calls.end_ns.tolist()) == ([0, 10_000], [10_000, 40_000])
    assert timeline.ops.direction.tolist() == [CopyDirection.TO_DEVICE, 0, 0]
    assert names(timeline, timeline.ranges) == ["stem"]


def test_an_onnx_runtime_profile_with_no_kernels_says_how_to_get_them(tmp_path):
    timeline = read(tmp_path, [timed(1, 1, "model_run", 0, 40, "Session")])
    assert "--enable_cuda_profiling" in timeline.source.cautions[0]
