"""What test_cudnn runs in child processes."""

import ctypes
import os
import resource
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from bench.gpu import cudnn_api as api
from bench.gpu.cudnn import ALLOCATION_FAILED, NOT_SUPPORTED, load_cudnn
from bench.gpu.descriptors import Descriptors
from bench.gpu.failure import CaseError
from bench.gpu.legacy import LegacyConvolution
from bench.gpu.loop import replay
from bench.gpu.provider import open_provider
from bench.model.operation import Operation
from bench.model.summary import Resolved

# Never dereferenced: the null handle is refused first.
X, W, Y, WORKSPACE, BIAS = (0x7F00_0000_1000 + 0x1000 * index for index in range(5))
WORKSPACE_BYTES = (5 << 30) + 256


def identity():
    """The product's reading of the version, cuDNN's own, and a call that only the real one has."""
    cudnn = load_cudnn()
    library = ctypes.CDLL(str(cudnn.path))
    parts = [ctypes.c_int() for _ in range(3)]
    for index, part in enumerate(parts):
        assert library.cudnnGetProperty(index, ctypes.byref(part)) == 0
    return SimpleNamespace(
        ours=cudnn.version,
        theirs=".".join(str(part.value) for part in parts),
        path=cudnn.path,
        cuda_major=cudnn.cuda_version // 1000,
        mapped=Path("/proc/self/maps").read_text(),
        has_pooling=hasattr(library, "cudnnPoolingForward"),
    )


def outcomes_by_status():
    """What the product makes of every status that cuDNN has a name for."""
    outcomes = {}
    for status in range(1, 6000):
        error = load_cudnn().decode(status, "call")
        if "CUDNN_STATUS_" in str(error):
            name = str(error).partition("CUDNN_STATUS_")[2].split()[0].rstrip(".")
            outcomes[name] = error.status.value if isinstance(error, CaseError) else "machine"
    return outcomes


def refusals(layers):
    """For each (geometry, precision, layout), why its descriptors cannot be built, or None."""
    return [_refusal(*layer) for layer in layers]


def _refusal(geometry, precision, layout):
    try:
        with Descriptors(load_cudnn(), Operation(geometry), precision, layout) as described:
            ours = _strides(described.x), _strides(described.y)
            theirs = (
                _packed_by_cudnn(geometry.input, layout),
                _packed_by_cudnn(geometry.output, layout),
            )
    except CaseError as error:
        return str(error)
    return None if ours == theirs else f"cuDNN packs with strides {theirs}, not {ours}"


def _packed_by_cudnn(shape, layout):
    sizes = shape if len(shape) > 3 else (*shape[:2], 1, shape[2])
    with ExitStack() as stack:
        tensor = load_cudnn().create("TensorDescriptor", stack)
        array = (ctypes.c_int * len(sizes))(*sizes)
        _call("cudnnSetTensorNdDescriptorEx", tensor, api.LAYOUTS[layout], 0, len(sizes), array)
        return _strides(tensor)


def _strides(tensor):
    data_type, rank = ctypes.c_int(), ctypes.c_int()
    sizes, strides = (ctypes.c_int * 8)(), (ctypes.c_int * 8)()
    outputs = (ctypes.byref(data_type), ctypes.byref(rank), sizes, strides)
    _call("cudnnGetTensorNdDescriptor", tensor, len(sizes), *outputs)
    return strides[: rank.value]


def _call(name, descriptor, *arguments):
    assert load_cudnn()._library[name](ctypes.c_void_p(descriptor), *arguments) == 0, name


def call_with_null_handle(cases):
    """Makes each case's convolution and ReLU, then one convolution with x and w swapped."""
    context = SimpleNamespace(cudnn=load_cudnn(), handle=0)
    x, w, y = (SimpleNamespace(address=address) for address in (X, W, Y))
    tensors = SimpleNamespace(x=x, w=w, y=y, result=y)
    workspace = SimpleNamespace(address=WORKSPACE, size_bytes=WORKSPACE_BYTES)
    errors = []
    for case in cases:
        with LegacyConvolution(context, case) as provider:
            choice = Resolved(case.algorithm, case.precision.math)
            conv = provider.conv_call(choice, tensors, workspace)
            calls = [conv, provider.relu_call(tensors)]
            if case is cases[-1]:
                swapped = tuple({X: W, W: X}.get(each, each) for each in conv.arguments)
                calls.append(replace(conv, arguments=swapped))
            for call in calls:
                try:
                    replay([call])
                except CaseError as error:
                    errors.append(str(error))
    return errors


def run_steps_with_null_handle(cases):
    """Makes each case's convolution, and any bias and ReLU. Returns the errors."""
    context = SimpleNamespace(cudnn=load_cudnn(), handle=0)
    x, w, y, bias = (SimpleNamespace(address=address) for address in (X, W, Y, BIAS))
    buffers = {"x": x, "w": w, "y": y}
    workspace = SimpleNamespace(address=WORKSPACE, size_bytes=WORKSPACE_BYTES)
    errors = []
    for case in cases:
        with open_provider(context, case) as provider:
            choice = Resolved(case.algorithm, case.precision.math)
            tensors = SimpleNamespace(**buffers, bias=bias, result=buffers[case.operation.result])
            conv = provider.conv_call(choice, tensors, workspace)
            calls = (conv, provider.bias_call(tensors), provider.relu_call(tensors))
            by_label = {call.label: call for call in calls}
            for step in case.sequence:
                try:
                    replay([by_label[step.label]])
                except CaseError as error:
                    errors.append(str(error))
    return errors


def find_with_results(case, outcomes):
    """The algorithms that `find` lists when cuDNN's search ends so for algorithm 0, 1 and so on."""
    cudnn = load_cudnn()
    statuses = {
        "ran": 0,
        "unsupported": min(NOT_SUPPORTED[cudnn.major]),
        "too little workspace": max(ALLOCATION_FAILED[cudnn.major]),
    }

    def search(*arguments):
        count, results = arguments[-4:-2]
        count._obj.value = len(outcomes)
        for number, outcome in enumerate(outcomes):
            results[number].algo, results[number].status = number, statuses[outcome]
        return 0

    cudnn._functions["cudnnFindConvolutionForwardAlgorithmEx"] = search
    nothing = SimpleNamespace(address=0, size_bytes=0)
    with LegacyConvolution(SimpleNamespace(cudnn=cudnn, handle=0), case) as provider:
        found = provider.find(SimpleNamespace(x=nothing, w=nothing, y=nothing), nothing)
    return [each.algorithm for each in found]


def query_with_null_handle(case):
    """Asks for a case's workspace, search and heuristic, so that cuDNN logs all three."""
    context = SimpleNamespace(cudnn=load_cudnn(), handle=0)
    x, w, y = (SimpleNamespace(address=address) for address in (X, W, Y))
    workspace = SimpleNamespace(address=WORKSPACE, size_bytes=WORKSPACE_BYTES)
    with open_provider(context, case) as provider:
        with suppress(CaseError):
            provider.workspace_bytes(provider.named_candidate())
        with suppress(CaseError):
            provider.find(SimpleNamespace(x=x, w=w, y=y), workspace)
        # cuDNN 9 logs this call and then crashes on the null handle, so it gets its own process.
        if os.fork() == 0:
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                provider.heuristic()
            finally:
                os._exit(0)
        os.wait()
