import gzip
import json

import pytest

from bench.errors import InputError
from bench.importers.torch_events import operator_calls
from bench.model.geometry import Geometry
from tests.importers.imported import Imported, imported
from tests.shared import TRACES, needs_shared

X, W = [2, 8, 20, 20], [16, 8, 3, 3]
LAYER = Geometry(tuple(X), 16, (3, 3), (2, 2), (1, 1), (1, 1))
WINDOW = ["[2, 2]", "[1, 1]", "[1, 1]"]  # stride, padding and dilation


def event(category, name, start_us, length_us, thread=1, **args):
    times = {"ts": start_us, "dur": length_us}
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": thread,
        **times,
        "args": args,
    }


def operator(name, start_us, length_us, tensors, values, strides=None, thread=1):
    args = {"Input Dims": tensors, "Input type": ["float"] * len(tensors)}
    args |= {"Concrete Inputs": [""] * len(tensors) + values, "Input Strides": strides}
    return event("cpu_op", f"aten::{name}", start_us, length_us, thread, **args)


def launch(at_us, kernel_us, thread=1):
    return [
        event("cuda_runtime", "cudaLaunchKernel", at_us, 1, thread, correlation=at_us),
        event("kernel", "work", at_us + 500, kernel_us, 7, correlation=at_us),
    ]


def forward(at_us, kernel_us=30, flags=("False", "False", "True"), strides=None):
    """The convolution takes two kernels, and its bias a third."""
    stride, pad, dilation = WINDOW
    return [
        operator("convolution", at_us, 50, [X, W, [16]], [*WINDOW, "False", "[0, 0]", "1"]),
        operator(
            "cudnn_convolution",
            at_us + 1,
            20,
            [X, W],
            [pad, stride, dilation, "1", *flags],
            strides,
        ),
        *launch(at_us + 5, 4),
        *launch(at_us + 10, kernel_us),
        *launch(at_us + 40, 1000),
    ]


def backward(at_us, wanted="[True, True, True]", transposed="False", tensors=None):
    values = [*WINDOW, transposed, "[1, 1]", "1", wanted]
    tensors = tensors or [[2, 16, 10, 10], X, W, []]
    return [
        operator("convolution_backward", at_us, 50, tensors, values, thread=2),
        *launch(at_us + 5, 60, thread=2),
        event("cpu_op", "aten::empty", at_us + 10, 1, thread=2),
        *launch(at_us + 15, 80, thread=2),
        event("cpu_op", "aten::sum", at_us + 30, 10, thread=2),
        *launch(at_us + 35, 1000, thread=2),
    ]


def step(number):
    return [event("user_annotation", f"ProfilerStep#{number}", 1000 * number, 900)]


def trace(tmp_path, events):
    return imported(tmp_path, json.dumps({"traceEvents": events}))


def test_counts_are_per_step_and_each_direction_has_its_own_median_time(tmp_path):
    events = forward(100, kernel_us=9000) + step(4)  # Neither warm-up nor an empty step counts.
    for number, kernel_us in ((1, 30), (2, 30), (3, 700)):
        at_us = 1000 * number
        events += step(number) + forward(at_us, kernel_us) + forward(at_us + 100)
        events += backward(at_us + 200)
    result = trace(tmp_path, events)
    assert [(case.direction, case.count, case.observed_ns) for case in result.layers] == [
        ("forward", 2, 34_000),
        ("backward_data", 1, 60_000),
        ("backward_filter", 1, 80_000),
    ]
    assert {(case.geometry, case.api) for case in result.cases} == {(LAYER, "graph")}
    assert "holds 3 steps" in result.remarks


def test_the_flags_of_the_forward_pass_reach_the_backward_one(tmp_path):
    events = forward(0, flags=("False", "True", "False")) + backward(100, "[False, True, False]")
    layers = trace(tmp_path, events).layers
    assert [case.direction for case in layers] == ["forward", "backward_filter"]
    assert {(case.precision.name, case.deterministic) for case in layers} == {("fp32", True)}


@pytest.mark.parametrize(
    ("strides", "layout"),
    [
        ([[3200, 400, 20, 1], [72, 9, 3, 1]], "NCHW"),
        ([[3200, 1, 160, 8], [72, 9, 3, 1]], "NHWC"),
        ([[3200, 400, 20, 1], [72, 1, 24, 8]], "NHWC"),
        (None, "NCHW"),
    ],
)
def test_a_layer_is_channels_last_if_either_tensor_is(tmp_path, strides, layout):
    result = trace(tmp_path, forward(0, strides=strides))
    assert result.layers[0].layout == layout
    assert ("--set layout=NHWC" in result.remarks) == (strides is None)


def test_a_transposed_layer_swaps_forward_and_backward_data(tmp_path):
    small = [2, 16, 10, 10]
    events = [operator("convolution", 0, 9, [small, W, []], [*WINDOW, "True", "[1, 1]", "1"])]
    events += backward(100, transposed="True", tensors=[X, small, W, []])
    layers = trace(tmp_path, events).layers
    assert [case.direction for case in layers] == ["backward_data", "forward", "backward_filter"]
    assert {case.geometry for case in layers} == {LAYER}


def test_gradients_that_cannot_be_told_apart_get_no_time(tmp_path):
    events = [each for each in backward(100) if each["name"] != "aten::empty"]
    result = trace(tmp_path, forward(0) + events)
    assert [case.observed_ns for case in result.layers] == [34_000, None, None]
    assert "no separate GPU time for 2 layers" in result.remarks


@pytest.mark.parametrize(
    ("lost", "says"), [("Concrete Inputs", "no strides and padding"), ("Input Dims", "no shapes")]
)
def test_a_trace_that_lacks_something_says_how_to_record_it(tmp_path, lost, says):
    events = forward(0)
    for each in events:
        each["args"].pop(lost, None)
    with pytest.raises(InputError, match=rf"(?s){says}.*record_shapes=True.*bench explain"):
        trace(tmp_path, events)


@needs_shared
def test_traces_that_pytorch_wrote():
    [case] = Imported(TRACES / "kineto" / "h100_vit_2025.json.gz").layers
    assert case.geometry == Geometry((4, 3, 224, 224), 768, (16, 16), (16, 16), (0, 0), (1, 1))
    assert (case.precision.name, case.count, case.observed_ns) == ("bf16", 1, 125_632)
    with pytest.raises(InputError, match="no strides and padding"):
        Imported(TRACES / "kineto" / "v100_resnet50_workers0_2021.json.gz")


@needs_shared
def test_a_real_backward_pass_splits_into_its_two_gradients():
    content = gzip.decompress(
        (TRACES / "kineto" / "v100_cudnn_float_epoch_2024.json.gz").read_bytes()
    )
    calls = [call for call in operator_calls(content, "trace") if "backward" in call.operator]
    parts = [len(call.gpu_ns) for call in calls]
    assert (parts.count(2), parts.count(1)) == (5 * 52, 5)  # The first layer has one gradient.


def test_a_range_of_the_users_own_is_no_step_and_the_note_says_what_would_be(tmp_path):
    events = [event("user_annotation", "step", 0, 900), *forward(100)]
    assert "no ProfilerStep ranges" in trace(tmp_path, events).remarks
