"""Captures calls as a CUDA graph, to replay them or to see their kernels."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.gpu import driver
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call, replay
from bench.gpu.resource import Resource
from bench.gpu.stream import Stream

UNNAMED_KERNEL = "(unnamed)"
_FIRST_DRIVER_WITH_NAMES = 12030
_VERBOSE = 1
_DOT_KERNEL = re.compile(r"\|\s*([^\s|{}\\]+)\\<\\<\\<")


class CaptureError(Exception):
    """The calls cannot be captured. The stream and the cuDNN handle must be replaced."""


class Graph(Resource):
    """A graph of some iterations of a sequence, which are captured and not run."""

    def __init__(self, calls: Sequence[Call], iterations: int, stream: Stream) -> None:
        self._stream = stream
        with self._acquiring() as stack:
            try:
                self._handle = _capture(calls, iterations, stream)
            except CaseError as error:
                raise CaptureError(f"capture failed in {error}") from None
            stack.callback(driver.release, "cuGraphDestroy", self._handle)
            _, count = driver.call("cuGraphGetNodes", self._handle)
            nodes = driver.call("cuGraphGetNodes", self._handle, count)[0] if count else []
            self.nodes: list[Any] = list(nodes)

    def launch_call(self) -> Call:
        """Instantiates the graph, and returns the call that replays it."""
        # The bindings for CUDA 12 and later export this function under the short name only.
        long_name = "cuGraphInstantiateWithFlags"
        name = long_name if hasattr(driver.bindings(), long_name) else "cuGraphInstantiate"
        try:
            executable = driver.call(name, self._handle, 0)
        except CaseError as error:
            raise CaptureError(str(error)) from None
        self._owned.callback(driver.release, "cuGraphExecDestroy", executable)
        return driver.prepared("graph", "cuGraphLaunch", int(executable), int(self._stream.handle))

    def kernel_names(self) -> list[str]:
        """Returns the mangled name of every kernel node."""
        kernel = driver.bindings().CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL
        nodes = [node for node in self.nodes if driver.call("cuGraphNodeGetType", node) == kernel]
        # A driver may refuse to describe a kernel that another library launched.
        for read_names in (_names_from_functions, self._names_from_drawing):
            try:
                names = read_names(nodes)
            except (CaseError, OSError):
                continue
            if len(names) == len(nodes):
                return names
        return [UNNAMED_KERNEL] * len(nodes)

    def _names_from_drawing(self, _: Sequence[Any]) -> list[str]:
        """Reads the names from the graph's debug drawing.

        Before CUDA 12.3, as on JetPack 5 and 6.0, nothing else holds them.
        """
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "graph.dot")
            driver.call("cuGraphDebugDotPrint", self._handle, os.fsencode(path), _VERBOSE)
            return _DOT_KERNEL.findall(path.read_text(errors="replace"))


def _capture(calls: Sequence[Call], iterations: int, stream: Stream) -> Any:
    mode = driver.bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
    driver.call("cuStreamBeginCapture", stream.handle, mode)
    try:
        replay(calls, iterations)
    except BaseException:
        status, graph = driver.bindings().cuStreamEndCapture(stream.handle)
        if int(status) == 0:
            driver.release("cuGraphDestroy", graph)
        raise
    return driver.call("cuStreamEndCapture", stream.handle)


def _names_from_functions(nodes: Sequence[Any]) -> list[str]:
    has_call = hasattr(driver.bindings(), "cuFuncGetName")
    if not has_call or driver.driver_version() < _FIRST_DRIVER_WITH_NAMES:
        return []
    # `func` points into its structure and does not keep it alive, so the structures are held here.
    kernels = [driver.call("cuGraphKernelNodeGetParams", node) for node in nodes]
    return [driver.call("cuFuncGetName", each.func).decode(errors="replace") for each in kernels]
