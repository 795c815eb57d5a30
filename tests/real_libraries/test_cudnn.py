"""The real cuDNN accepts the product's descriptors, and reads its calls as they are meant."""

import itertools
import random

import pytest

from bench.config.expand import plan_from_yaml
from bench.importers.config_text import config_text
from bench.importers.cudnn_log import read_log
from bench.model.axes import Layout
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.case import Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from tests.child import on_real_libraries
from tests.real_libraries import api_log, on_cudnn
from tests.real_libraries.compiler import shared_library
from tests.real_libraries.on_cudnn import WORKSPACE, WORKSPACE_BYTES, W, X, Y
from tests.simulator import build

# Storage, accumulation and math type, in cuDNN's words.
PRECISIONS = {
    "fp32": ("FLOAT", "FLOAT", "FMA"),
    "tf32": ("FLOAT", "FLOAT", "DEFAULT"),
    "fp16": ("HALF", "FLOAT", "TENSOR_OP"),
    "fp16-true": ("HALF", "HALF", "TENSOR_OP"),
    "bf16": ("BFLOAT16", "FLOAT", "TENSOR_OP"),
}
# Each layer, and how cuDNN must see it. No two axes are alike, so that a swap shows.
LAYERS = {
    Geometry((2, 6, 21), 8, (3,), (2,), (4,), (5,), 2): {
        "x": "[2,6,1,21]", "w": "[8,3,1,3]", "y": "[2,8,1,10]",
        "pad": "[0,4]", "stride": "[1,2]", "dilation": "[1,5]",
        Layout.NCHW: ("[126,21,21,1]", "[80,10,10,1]"),
        Layout.NHWC: ("[126,1,126,6]", "[80,1,80,8]"),
    },
    Geometry((2, 12, 10, 20), 9, (3, 5), (1, 3), (0, 4), (2, 1), 3): {
        "x": "[2,12,10,20]", "w": "[9,4,3,5]", "y": "[2,9,6,8]",
        "pad": "[0,4]", "stride": "[1,3]", "dilation": "[2,1]",
        Layout.NCHW: ("[2400,200,20,1]", "[432,48,8,1]"),
        Layout.NHWC: ("[2400,1,240,12]", "[432,1,72,9]"),
    },
    Geometry((2, 3, 5, 10, 20), 7, (1, 2, 3), (1, 2, 3), (0, 1, 2), (3, 2, 1)): {
        "x": "[2,3,5,10,20]", "w": "[7,3,1,2,3]", "y": "[2,7,5,5,8]",
        "pad": "[0,1,2]", "stride": "[1,2,3]", "dilation": "[3,2,1]",
        Layout.NCHW: ("[3000,1000,200,20,1]", "[1400,200,40,8,1]"),
        Layout.NHWC: ("[3000,1,600,60,3]", "[1400,1,280,56,7]"),
    },
}  # fmt: skip
CASES = [
    Case("layer", geometry, PRESETS[precision], layout, (Step(StepKind.CONV),), algorithm, 0)
    for (geometry, precision, layout), algorithm in zip(
        itertools.product(LAYERS, PRECISIONS, Layout), itertools.cycle(NAMED_ALGORITHMS)
    )
]


def seeded_layers(count):
    """Valid layers, rich in axes of size one."""
    choose = random.Random(1).choice
    layers = []
    while len(layers) < count:
        rank, groups = choose([1, 2, 3]), choose([1, 1, 2, 5])
        sizes, kernel, stride, pad, dilation = (
            tuple(choose(values) for _ in range(rank))
            for values in ([1, 2, 7, 16, 33], [1, 2, 3, 7], [1, 2, 3], [0, 1, 4], [1, 2, 3])
        )
        shape = (choose([1, 3]), groups * choose([1, 3, 8]), *sizes)
        geometry = Geometry(shape, groups * choose([1, 4]), kernel, stride, pad, dilation, groups)
        if min(geometry.output) > 0:
            layers.append((geometry, choose(list(PRESETS.values())), choose(list(Layout))))
    return layers


def tensor_fields(name, storage, sizes, strides):
    return {
        f"{name}.dataType": f"CUDNN_DATA_{storage}",
        f"{name}.dimA": sizes,
        f"{name}.strideA": strides,
    }


def forward_fields(case):
    seen = LAYERS[case.geometry]
    storage, accumulation, math = PRECISIONS[case.precision.name]
    x_strides, y_strides = seen[case.layout]
    return {
        **tensor_fields("xDesc", storage, seen["x"], x_strides),
        **tensor_fields("yDesc", storage, seen["y"], y_strides),
        "xData": hex(X),
        "wData": hex(W),
        "yData": hex(Y),
        "workSpace": hex(WORKSPACE),
        "alpha": "1.000000",
        "beta": "0.000000",
        "wDesc.dataType": f"CUDNN_DATA_{storage}",
        "wDesc.dimA": seen["w"],
        "wDesc.format": f"CUDNN_TENSOR_{case.layout.value}",
        "convDesc.mode": "CUDNN_CROSS_CORRELATION",
        "convDesc.dataType": f"CUDNN_DATA_{accumulation}",
        "convDesc.mathType": f"CUDNN_{math}_MATH",
        "convDesc.padA": seen["pad"],
        "convDesc.strideA": seen["stride"],
        "convDesc.dilationA": seen["dilation"],
        "convDesc.groupCount": str(case.geometry.groups),
        "algo": f"CUDNN_CONVOLUTION_FWD_ALGO_{case.algorithm}",
        "workSpaceSizeInBytes": str(WORKSPACE_BYTES),
    }


def relu_fields(case):
    seen = LAYERS[case.geometry]
    y = (PRECISIONS[case.precision.name][0], seen["y"], seen[case.layout][1])
    return {
        **tensor_fields("srcDesc", *y),
        **tensor_fields("destDesc", *y),
        "srcData": hex(Y),
        "destData": hex(Y),
        "alpha": "1.000000",
        "beta": "0.000000",
        "activationDesc.mode": "CUDNN_ACTIVATION_RELU",
        "activationDesc.reluNanOpt": "CUDNN_NOT_PROPAGATE_NAN",
    }


def differences(logged, expected):
    return {key: logged.get(key) for key, value in expected.items() if logged.get(key) != value}


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """The errors and the log of the cases' calls."""
    path = tmp_path_factory.mktemp("cudnn") / "api.log"
    errors = on_real_libraries(on_cudnn.call_with_null_handle, CASES, **api_log.into(path))
    return errors, path.read_text()


def test_the_real_cudnn_is_loaded_with_the_simulator_on_the_path(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", build.environment()["LD_LIBRARY_PATH"])
    identity = on_real_libraries(on_cudnn.identity)
    assert identity.has_pooling
    assert identity.ours == identity.theirs


def test_cublas_is_loaded_from_the_folder_that_cuda_wheels_share(tmp_path, monkeypatch):
    installed = on_real_libraries(on_cudnn.identity)
    major = installed.cuda_major
    beside_cudnn, shared = (tmp_path / "nvidia" / each / "lib" for each in ("cudnn", f"cu{major}"))
    for folder in (beside_cudnn, shared):
        folder.mkdir(parents=True)
    for path in installed.path.parent.glob("libcudnn*"):
        (beside_cudnn / path.name).symlink_to(path)
    # cuDNN 8.6 and older link to a real cuBLAS, which they look for here.
    (tmp_path / "nvidia/cublas").symlink_to(installed.path.parent / "../../cublas")
    cublas = shared_library("", shared / f"libcublasLt.so.{major}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(beside_cudnn), prepend=":")
    assert str(cublas) in on_real_libraries(on_cudnn.identity).mapped


@pytest.mark.parametrize(("last", "listed"), [("ran", 2), ("unsupported", 1)])
def test_find_lists_what_wanted_more_workspace_only_if_nothing_ran(last, listed):
    outcomes = ["unsupported", "too little workspace", last]
    assert on_real_libraries(on_cudnn.find_with_results, CASES[0], outcomes) == [
        NAMED_ALGORITHMS[listed]
    ]


def test_cudnn_agrees_on_output_sizes_and_strides_and_a_wrong_size_is_found():
    layers = seeded_layers(400)
    wrong = Geometry((1, 4, 9, 9), 4, (3, 3), (2, 2), (0, 0), (1, 1))
    vars(wrong)["output"] = (1, 4, 4, 5)
    planted = (wrong, PRESETS["fp32"], Layout.NCHW)
    *refusals, last = on_real_libraries(on_cudnn.refusals, [*layers, planted])
    assert [pair for pair in zip(layers, refusals, strict=True) if pair[1]] == []
    assert last == "cuDNN expects an output of 1x4x4x4, not 1x4x4x5"


def test_statuses_are_classed_by_what_cudnn_calls_them():
    outcomes = on_real_libraries(on_cudnn.outcomes_by_status)
    assert set(outcomes.values()) == {"machine", "out_of_memory", "unsupported", "failed"}
    for name, outcome in outcomes.items():
        if any(word in name for word in ("SUBLIBRARY", "PREREQUISITE", "INCOMPATIBLE_CUDA")):
            assert outcome == "machine", name
        elif "ALLOC" in name:
            assert outcome == "out_of_memory", name
        elif "NOT_SUPPORTED" in name or "ARCH_MISMATCH" in name:
            assert outcome == "unsupported", name
        else:
            assert outcome == ("machine" if name == "VERSION_MISMATCH" else "failed"), name


def test_the_loop_reports_each_refusal_of_the_null_handle(refused):
    errors, _ = refused
    labels = [error.partition(": CUDNN_STATUS_BAD_PARAM")[0] for error in errors]
    assert labels == ["conv", "relu"] * len(CASES) + ["conv"]


def test_cudnn_reads_every_convolution_as_it_is_meant(refused):
    logged = api_log.calls(refused[1], "cudnnConvolutionForward")[:-1]
    for case, call in zip(CASES, logged, strict=True):
        assert differences(call, forward_fields(case)) == {}, case.id


def test_cudnn_reads_every_relu_as_it_is_meant(refused):
    logged = api_log.calls(refused[1], "cudnnActivationForward")
    for case, call in zip(CASES, logged, strict=True):
        assert differences(call, relu_fields(case)) == {}, case.id


def test_swapped_arguments_show_in_the_log(refused):
    swapped = api_log.calls(refused[1], "cudnnConvolutionForward")[-1]
    assert differences(swapped, forward_fields(CASES[-1])) == {"xData": hex(W), "wData": hex(X)}


def test_import_recovers_the_cases_from_the_log_of_their_failed_calls(refused):
    def essence(case):
        return case.geometry, case.embedding, case.precision, case.layout, case.algorithm

    found = plan_from_yaml(config_text(read_log([refused[1]]), "api.log"), "", "").cases
    assert set(map(essence, found)) == set(map(essence, CASES))
