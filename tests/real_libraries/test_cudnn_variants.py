"""The real cuDNN reads int8, the bias, the fused call and Lx1 as they are meant."""

from dataclasses import replace

import pytest

from bench.check.operands import quantisation
from bench.model.axes import Embedding, Layout
from bench.model.candidate import Algorithm
from bench.model.case import Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from tests.child import on_real_libraries
from tests.real_libraries import api_log, on_cudnn
from tests.real_libraries.on_cudnn import BIAS, Y
from tests.real_libraries.test_cudnn import (
    CASES,
    LAYERS,
    PRECISIONS,
    differences,
    forward_fields,
    tensor_fields,
)


def steps(*labels):
    return tuple(Step(StepKind(label)) for label in labels)


FUSED = [replace(case, sequence=steps("conv_bias_relu")) for case in CASES]
BIASED = [replace(case, sequence=steps("bias")) for case in CASES]
INT8 = Case(
    "layer",
    Geometry((2, 3, 10, 20), 6, (3, 5), (1, 1), (0, 0), (1, 1)),
    PRESETS["int8"],
    Layout.NHWC,
    steps("conv", "relu"),
    Algorithm.IMPLICIT_PRECOMP_GEMM,
    0,
)
COLUMN = replace(CASES[0], embedding=Embedding.COLUMN)
ALL = [INT8, replace(INT8, sequence=steps("conv_bias_relu")), *FUSED, *BIASED, COLUMN]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("cudnn") / "api.log"
    errors = on_real_libraries(on_cudnn.run_steps_with_null_handle, ALL, **api_log.into(path))
    labels = [error.partition(": CUDNN_STATUS_BAD_PARAM")[0] for error in errors]
    assert labels == [step.label for case in ALL for step in case.sequence]
    return path.read_text()


def y_fields(name, case):
    seen = LAYERS[case.geometry]
    return tensor_fields(name, PRECISIONS[case.precision.name][0], seen["y"], seen[case.layout][1])


def bias_fields(name, case):
    filters, axes = case.geometry.filters, max(2, len(case.geometry.kernel))
    step = filters if case.layout is Layout.NHWC else 1
    sizes, strides = f"[1,{filters}{',1' * axes}]", f"[{filters},1{f',{step}' * axes}]"
    return tensor_fields(name, PRECISIONS[case.precision.name][0], sizes, strides)


def test_cudnn_reads_every_fused_call_as_it_is_meant(log):
    logged = api_log.calls(log, "cudnnConvolutionBiasActivationForward")[1:]
    for case, call in zip(FUSED, logged, strict=True):
        expected = forward_fields(case) | y_fields("zDesc", case) | bias_fields("biasDesc", case)
        expected |= {"alpha1": expected.pop("alpha"), "alpha2": expected.pop("beta")}
        expected |= {"zData": hex(Y), "bias": hex(BIAS)}
        expected["activationDesc.mode"] = "CUDNN_ACTIVATION_RELU"
        assert differences(call, expected) == {}, case.id


def test_cudnn_reads_every_bias_as_it_is_meant(log):
    for case, call in zip(BIASED, api_log.calls(log, "cudnnAddTensor"), strict=True):
        expected = bias_fields("biasDesc", case) | y_fields("srcDestDesc", case)
        expected |= {"biasData": hex(BIAS), "srcDestData": hex(Y)}
        expected |= {"alpha": "1.000000", "beta": "1.000000"}
        assert differences(call, expected) == {}, case.id


def test_cudnn_reads_int8_padded_with_a_float_scale_and_a_float_bias(log):
    expected = {
        **tensor_fields("xDesc", "INT8", "[2,4,10,20]", "[800,1,80,4]"),
        **tensor_fields("yDesc", "INT8", "[2,8,8,16]", "[1024,1,128,8]"),
        "wDesc.dataType": "CUDNN_DATA_INT8",
        "wDesc.dimA": "[8,4,3,5]",
        "wDesc.format": "CUDNN_TENSOR_NHWC",
        "convDesc.dataType": "CUDNN_DATA_INT32",
    }
    scale = f"{quantisation(INT8.operation).scale:f}"
    plain = api_log.calls(log, "cudnnConvolutionForward")[0]
    assert differences(plain, expected | {"alpha": scale}) == {}
    fused = api_log.calls(log, "cudnnConvolutionBiasActivationForward")[0]
    expected |= tensor_fields("biasDesc", "FLOAT", "[1,8,1,1]", "[8,1,8,8]")
    assert differences(fused, expected | {"alpha1": scale}) == {}


def test_cudnn_reads_lx1_as_a_column_of_the_same_bytes(log):
    expected = forward_fields(COLUMN) | {
        **tensor_fields("xDesc", "FLOAT", "[2,6,21,1]", "[126,21,1,1]"),
        **tensor_fields("yDesc", "FLOAT", "[2,8,10,1]", "[80,10,1,1]"),
        "wDesc.dimA": "[8,3,3,1]",
        "convDesc.padA": "[4,0]",
        "convDesc.strideA": "[2,1]",
        "convDesc.dilationA": "[5,1]",
    }
    assert differences(api_log.calls(log, "cudnnConvolutionForward")[-1], expected) == {}
