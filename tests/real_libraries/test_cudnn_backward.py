"""The real cuDNN reads every argument of the backward calls, and of conv_bias, as it is meant."""

import itertools
from dataclasses import replace

import pytest

from bench.model.candidate import LEGACY_ALGORITHMS
from bench.model.operation import Direction
from tests.child import on_real_libraries
from tests.real_libraries import api_log, on_cudnn
from tests.real_libraries.on_cudnn import WORKSPACE, WORKSPACE_BYTES, W, X, Y
from tests.real_libraries.test_cudnn import CASES, LAYERS, differences, forward_fields
from tests.real_libraries.test_cudnn_variants import steps

# Each direction's word in cuDNN's functions and constants, and its log's names for x, w and y.
NAMES = {
    Direction.BACKWARD_DATA: ("BackwardData", "BWD_DATA", {"x": "dx", "w": "w", "y": "dy"}),
    Direction.BACKWARD_FILTER: ("BackwardFilter", "BWD_FILTER", {"x": "x", "w": "dw", "y": "dy"}),
}
BACKWARD = {
    direction: [
        replace(case, direction=direction, algorithm=algorithm, sequence=steps("conv", "relu"))
        for case, algorithm in zip(CASES, itertools.cycle(LEGACY_ALGORITHMS[direction]))
    ]
    for direction in NAMES
}
ALL_BACKWARD = list(itertools.chain(*BACKWARD.values()))
BIAS_ONLY = replace(CASES[0], sequence=steps("conv_bias"))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("cudnn") / "api.log"
    cases = [*ALL_BACKWARD, BIAS_ONLY]
    errors = on_real_libraries(on_cudnn.run_steps_with_null_handle, cases, **api_log.into(path))
    labels = [error.partition(": CUDNN_STATUS_BAD_PARAM")[0] for error in errors]
    assert labels == [step.label for case in cases for step in case.sequence]
    return path.read_text()


def backward_fields(case):
    """The forward call's fields, under the names that the case's direction gives them."""
    _, constant, names = NAMES[case.direction]
    fields = {
        names[key[0]] + key[1:] if key[1:5] in ("Desc", "Data") else key: value
        for key, value in forward_fields(case).items()
    }
    algorithm = case.algorithm.removeprefix("ALGO_")
    return fields | {"algo": f"CUDNN_CONVOLUTION_{constant}_ALGO_{algorithm}"}


@pytest.mark.parametrize("direction", NAMES, ids=lambda each: each.value)
def test_cudnn_reads_every_backward_call_as_it_is_meant(log, direction):
    logged = api_log.calls(log, f"cudnnConvolution{NAMES[direction][0]}")
    for case, call in zip(BACKWARD[direction], logged, strict=True):
        assert differences(call, backward_fields(case)) == {}, case.id


@pytest.mark.parametrize("direction", NAMES, ids=lambda each: each.value)
def test_cudnn_reads_the_workspace_query_the_heuristic_and_the_search(tmp_path, direction):
    case, path = BACKWARD[direction][15], tmp_path / "api.log"
    on_real_libraries(on_cudnn.query_with_null_handle, case, **api_log.into(path))
    word, text = NAMES[direction][0], path.read_text()
    (workspace,) = api_log.calls(text, f"cudnnGetConvolution{word}WorkspaceSize")
    (heuristic,) = api_log.calls(text, f"cudnnGetConvolution{word}Algorithm_v7")
    (search,) = api_log.calls(text, f"cudnnFindConvolution{word}AlgorithmEx")
    # The heuristic and the search have names of their own for the tensors.
    if direction is Direction.BACKWARD_DATA:
        roles = {"filter": ("w", W), "diff": ("y", Y), "grad": ("x", X)}
    else:
        roles = {"src": ("x", X), "diff": ("y", Y), "grad": ("w", W)}
    fields = backward_fields(case).items()
    described = {key: value for key, value in fields if "Desc." in key or key == "algo"}
    assert differences(workspace, described) == {}
    expected = {key: value for key, value in fields if key.startswith("convDesc.")}
    for role, (name, _) in roles.items():
        expected[f"{role}Desc.dimA"] = LAYERS[case.geometry][name]
    assert differences(heuristic, expected) == {}
    expected |= {f"{role}Data": hex(address) for role, (_, address) in roles.items()}
    expected |= {"workSpace": hex(WORKSPACE), "workSpaceSizeInBytes": str(WORKSPACE_BYTES)}
    assert differences(search, expected) == {}


def test_a_relu_after_a_backward_call_works_on_its_result(log):
    for case, call in zip(ALL_BACKWARD, api_log.calls(log, "cudnnActivationForward"), strict=True):
        address, name = (X, "x") if case.direction is Direction.BACKWARD_DATA else (W, "w")
        expected = {"destData": hex(address), "destDesc.dimA": LAYERS[case.geometry][name]}
        assert differences(call, expected) == {}, case.id


def test_conv_bias_is_the_fused_call_with_the_identity(log):
    (call,) = api_log.calls(log, "cudnnConvolutionBiasActivationForward")
    assert call["activationDesc.mode"] == "CUDNN_ACTIVATION_IDENTITY"
