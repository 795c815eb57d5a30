"""The operators of the stand-in for PyTorch that act out a made-up program, and its trace."""

from contextlib import contextmanager
from math import prod
from pathlib import Path
from types import SimpleNamespace

from bench.model.timeline import CopyDirection, RangeKind
from tests.trace.files import kineto_text
from tests.trace.program import US, Program

_DISPATCH_NS = 8 * US
_state = SimpleNamespace(program=Program(), captured=None)


def _launch(kernel, time_ns):
    if _state.captured is not None:
        _state.captured.append((kernel, time_ns))
    else:
        _state.program.work(_DISPATCH_NS)
        _state.program.launch(kernel, time_ns)


class Tensor:
    def __init__(self, values, pinned=False):
        self.size_bytes, self.pinned = 4 * values, pinned

    def add_(self, _):
        _launch("add_kernel", 2 * US)

    def sum(self):
        _launch("reduce_kernel", 3 * US)
        return Tensor(1)

    def item(self):
        with _state.program.range("aten::item", RangeKind.OPERATOR):
            _state.program.work(2 * _DISPATCH_NS)
            _state.program.copy(CopyDirection.TO_HOST, self.size_bytes, US)
            _state.program.sync()

    def pin_memory(self):
        return Tensor(self.size_bytes // 4, pinned=True)

    def copy_(self, source, non_blocking=False):
        _state.program.copy(CopyDirection.TO_DEVICE, self.size_bytes, 200 * US, not source.pinned)
        if not non_blocking:
            _state.program.sync()


def rand(*shape, device="cpu"):
    if device == "cpu":
        _state.program.work(3 * prod(shape))
    return Tensor(prod(shape))


def mm(left, right, out):
    _launch("sgemm", 400 * US)


class Graph:
    def __init__(self):
        self.kernels = []

    def replay(self):
        _state.program.launch_graph(self.kernels)


@contextmanager
def capture(graph):
    _state.captured = graph.kernels
    yield
    _state.captured = None


def synchronize():
    _state.program.sync("cudaDeviceSynchronize")


def record_function(name):
    return _state.program.range(name)


def start_recording():
    _state.program = Program()


def export(path):
    Path(path).write_text(kineto_text(_state.program.timeline()))
