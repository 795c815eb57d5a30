import re

from bench.model.candidate import HEURISTIC, Engine
from tests.child import simulated
from tests.cli.test_preview import needs_cudnn
from tests.gpu_check.cases import case_of
from tests.gpu_check.standalone import SOURCE, Job, run_jobs
from tests.real_libraries.compiler import untrue

IN_CUDA_H = {
    "NON_BLOCKING": "CU_STREAM_NON_BLOCKING",
    "DEVICE_MAP": "CU_MEMHOSTALLOC_DEVICEMAP",
    "SM_MAJOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "SM_MINOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    "NOT_READY": "CUDA_ERROR_NOT_READY",
}
IN_CUDNN_H = {
    "NCHW": "CUDNN_TENSOR_NCHW",
    "FLOAT": "CUDNN_DATA_FLOAT",
    "HALF": "CUDNN_DATA_HALF",
    "CROSS_CORRELATION": "CUDNN_CROSS_CORRELATION",
    "RELU": "CUDNN_ACTIVATION_RELU",
    "NOT_PROPAGATE_NAN": "CUDNN_NOT_PROPAGATE_NAN",
}


def test_the_constants_that_it_declares_are_those_of_nvidias_headers():
    declared = dict(re.findall(r"\b([A-Z_]+) = (\d+)", SOURCE.read_text()))
    for header, names in (("cuda.h", IN_CUDA_H), ("cudnn.h", IN_CUDNN_H)):
        claims = [f"{theirs} == {declared[ours]}" for ours, theirs in names.items()]
        assert untrue(claims, header) == []


def test_so_are_those_of_the_graph_api():
    source = SOURCE.read_text()
    named = re.findall(r"\b((?:BACKEND|TYPE|ATTR)_[A-Z0-9_]+) = (\d+)", source)
    claims = [
        f"CUDNN_{name}{'_DESCRIPTOR' if name.startswith('BACKEND') else ''} == {number}"
        for name, number in named
    ]
    offsets = dict(re.findall(r"\bTO_([A-Z_]+) = (\d+)", source))
    for direction, tensors in {
        "FORWARD": ("W", "X", "Y"),
        "BWD_DATA": ("W", "DX", "DY"),
        "BWD_FILTER": ("DW", "X", "DY"),
    }.items():
        prefix = f"CUDNN_ATTR_OPERATION_CONVOLUTION_{direction}"
        claims += [
            f"{prefix}_{name} == {prefix}_ALPHA + {offsets[name.removeprefix('D')]}"
            for name in ("BETA", "CONV_DESC", *tensors)
        ]
    assert named
    assert untrue(claims, "cudnn.h") == []


@needs_cudnn
@simulated()
def test_an_engine_is_not_run_on_less_workspace_than_it_needs():
    job = Job("time", case_of("5x5", HEURISTIC), workspace_bytes=1, engine=Engine(1))
    [answer] = run_jobs([job])
    assert answer["required_bytes"] > 1
    assert "more workspace" in answer["problem"]
