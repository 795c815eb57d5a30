"""A stand-in for PyTorch. It runs bench's own `heuristic`, so it says nothing about PyTorch.

`STAND_IN_ENGINE` makes it run that engine, and `STAND_IN_CUDNN` makes it report that version.
"""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import acted_program
import current_stream

from bench.gpu.context import GpuContext
from bench.gpu.cudnn import load_cudnn
from bench.gpu.timer import Timer
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.runner.messages import Probe
from bench.trace.names import demangle
from bench.worker.probe import probe
from tests.gpu_check.cases import case_of, on_graph

rand, mm = acted_program.rand, acted_program.mm
float32, float16 = "tf32", "fp16"
contiguous_format, channels_last = Layout.NCHW, Layout.NHWC

_GRADIENTS = {
    (True, False, False): Direction.BACKWARD_DATA,
    (False, True, False): Direction.BACKWARD_FILTER,
}
_cases_run = []


@dataclass(frozen=True)
class Tensor:
    shape: tuple
    dtype: str
    layout: Layout = Layout.NCHW

    def contiguous(self, *, memory_format):
        return replace(self, layout=memory_format)


def randn(size, *, dtype, device):
    assert device == "cuda"
    return Tensor(size, dtype)


def _convolution(x, w, bias, stride, pad, dilation, transposed, output_padding, groups):
    assert (bias, transposed, any(output_padding)) == (None, False, False)
    case = case_of("tiny", os.environ.get("STAND_IN_ENGINE", HEURISTIC), x.dtype, layout=x.layout)
    geometry = Geometry(x.shape, w.shape[0], w.shape[2:], stride, pad, dilation, groups)
    _cases_run.append(on_graph(replace(case, geometry=geometry)))


def _convolution_backward(dy, *arguments):
    *forward, output_mask = arguments
    _convolution(*forward)
    assert dy.shape == _cases_run[-1].geometry.output
    _cases_run[-1] = replace(_cases_run[-1], direction=_GRADIENTS[output_mask])


@contextmanager
def _profile(*, activities):
    assert "CUDA" in activities
    _cases_run.clear()
    acted_program.start_recording()
    yield SimpleNamespace(export_chrome_trace=_export_chrome_trace)


def _export_chrome_trace(path):
    if not _cases_run:
        acted_program.export(path)
        return
    events = [{"cat": "cpu_op", "name": "aten::convolution"}, {"name": "process_name"}]
    with GpuContext() as context, Timer(context) as timer:
        for case in _cases_run:
            kernels = probe(context, timer, Probe(case, None)).kernels or ()
            events += [{"cat": "kernel", "name": demangle(name)} for name in kernels]
    Path(path).write_text(json.dumps({"traceEvents": events}))


def _cudnn_version():
    return int(os.environ.get("STAND_IN_CUDNN") or load_cudnn().status_of("cudnnGetVersion"))


cuda = SimpleNamespace(
    ExternalStream=lambda stream_ptr, device=None: SimpleNamespace(cuda_stream=stream_ptr),
    stream=lambda stream: current_stream.using(stream.cuda_stream),
    is_available=lambda: True,
    synchronize=acted_program.synchronize,
    CUDAGraph=acted_program.Graph,
    graph=acted_program.capture,
)
ops = SimpleNamespace(
    aten=SimpleNamespace(convolution=_convolution, convolution_backward=_convolution_backward)
)
profiler = SimpleNamespace(
    profile=_profile,
    ProfilerActivity=SimpleNamespace(CPU="CPU", CUDA="CUDA"),
    record_function=acted_program.record_function,
)
backends = SimpleNamespace(cudnn=SimpleNamespace(version=_cudnn_version))
