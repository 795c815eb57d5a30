"""Holds each file in this folder against the right answer for it."""

import json

import pytest

from bench.errors import InputError
from bench.model.geometry import Geometry
from bench.readers.detect import read_trace
from tests.cases import CASES
from tests.cli.in_process import bench
from tests.importers.imported import Imported


def layer(shape, filters, kernel, stride=1, pad=0):
    pairs = [(each, each) if isinstance(each, int) else each for each in (kernel, stride, pad, 1)]
    return Geometry(tuple(map(int, shape.split("x"))), filters, *pairs)


def load(name, *dimensions):
    if name.endswith(".onnx"):
        pytest.importorskip("onnx")
    return Imported(CASES / name, *dimensions)


LOGGED = layer("2x8x12x12", 16, 3, pad=1)
LAYERS = {
    "total_row.csv": {
        layer("1x3x224x224", 64, 7, 2, 3): 1,
        layer("1x64x56x56", 64, 3, 1, 1): 3,
        layer("2x1024x14x14", 2048, 1, 2): 1,
    },
    "backend_tf32_off.log": {LOGGED: 2},
    "julia_debug.log": {LOGGED: 1},
    "cut_after_convdesc.log": {LOGGED: 1},
    "uneven_pad.onnx": {layer("1x4x17x17", 8, 3, 2): 1, layer("1x8x8x8", 8, 1): 1},
    "qlinear_add.onnx": {layer("1x4x16x16", 8, 3, pad=1): 1, layer("1x8x16x16", 8, 1): 1},
    "whole_net_in_if.onnx": {layer("1x4x16x16", 8, 3): 1, layer("1x4x16x16", 8, 1): 1},
    "scalesim.csv": {layer("1x4x32x32", 8, 3, 2): 1},
    "tuple_columns.csv": {layer("2x8x20x20", 16, 3, pad=1): 1},
    "torch_shapes.json": {layer("2x8x20x20", 16, 3, 2, 1): 2},
    "torch_error_dump.txt": {layer("2x12x20x30", 24, (1, 5), pad=(0, 2)): 1},
    "darknet.cfg": {layer("1x3x64x64", 8, 3, 2, 1): 1, layer("1x8x16x16", 16, 1): 1},
    "trt_layers.json": {layer("1x8x20x20", 16, 3, pad=1): 1},
}


@pytest.mark.parametrize("name", LAYERS)
def test_the_layers(name):
    assert load(name).counts == LAYERS[name]


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("backend_tf32_off.log", ("fp32", "NCHW", "graph")),
        ("qlinear_add.onnx", ("int8", "NHWC", "legacy")),
        ("torch_shapes.json", ("fp16", "NCHW", "graph")),
        ("torch_error_dump.txt", ("fp16", "NCHW", "legacy")),
        ("trt_layers.json", ("fp16", "NHWC", "legacy")),
    ],
)
def test_the_settings(name, setting):
    assert {(case.precision.name, case.layout, case.api) for case in load(name).cases} == {setting}


def test_the_algorithms_of_a_log_are_its_own_or_else_the_defaults():
    assert [case.algorithm for case in load("julia_debug.log").cases] == ["IMPLICIT_PRECOMP_GEMM"]
    assert len(load("cut_after_convdesc.log").cases) == 9


@pytest.mark.parametrize(
    ("name", "note"),
    [("uneven_pad.onnx", "padded beforehand"), ("whole_net_in_if.onnx", "alternatives")],
)
def test_the_notes(name, note):
    assert note in load(name).remarks


def test_a_stale_shape_gives_way_to_dim():
    inputs = [each.input for each in load("stale_value_info.onnx", "N=8").counts]
    assert inputs == [(8, 4, 16, 16), (8, 8, 16, 16)]


@pytest.mark.parametrize(
    ("command", "name", "says"),
    [
        ("import", "pq_is_padding.csv", "If P and Q are the padding"),
        ("import", "mixed_separator.csv", "line 3 is not split"),
        ("import", "xla_alarm.txt", "from XLA.*CUDNN_LOGDEST_DBG"),
        ("import", "miopen_driver.txt", "MIOpenDriver.*CSV"),
        ("import", "nested.onnx", "limit of 200,000 nodes"),
        ("explain", "trt_times.json", "trtexec's timings.*nsys profile"),
        ("sweep", "ws_bytes.yaml", "Write 16MiB"),
    ],
)
def test_the_refusals(command, name, says):
    if name.endswith(".onnx"):
        pytest.importorskip("onnx")
    with pytest.raises(InputError, match=says):
        bench(command, CASES / name)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("chw.yaml", "lacks its batch, write 1x64x56x56"),
        ("ws_half.yaml", "decimal comma"),
        ("over_2g_elements.yaml", "No case can run."),
    ],
)
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_what_a_dry_run_warns_of(name, says, flags):
    assert says in bench("sweep", CASES / name, "--dry-run", *flags).output


def explained(name):
    result = json.loads(bench("explain", CASES / name, "--json").stdout)
    [device] = result["devices"]
    return result, device


def test_an_onnx_runtime_profile():
    timeline = read_trace(CASES / "ort_cuda_profile.json")
    ranges = [timeline.names[code] for code in timeline.ranges.name]
    assert sorted(ranges) == ["c0", "c1", "c2", "c3", "model_run"]
    assert timeline.source.format == "ONNX Runtime profile"
    _, device = explained("ort_cuda_profile.json")
    assert (device["id"], device["busy_ns"], device["idle_ns"]) == (0, 400_000, 600_000)


def test_a_tensorflow_profile():
    assert read_trace(CASES / "tf_profiler.trace.json").source.format == "TensorFlow profile"
    _, device = explained("tf_profiler.trace.json")
    assert (device["busy_ns"], device["idle_ns"], len(device["gaps"])) == (300_000, 400_000, 2)
    assert device["causes"] == {"host_work": 376_000, "launch": 20_000, "turnaround": 4000}


def test_the_only_launch_after_a_library_is_loaded_is_first_use():
    result, _ = explained("one_first_launch.sqlite")
    assert [finding["kind"] for finding in result["findings"]] == ["first_use"]
