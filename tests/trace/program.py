"""A made-up host thread and GPU stream, on which tests and samples act out a program."""

from contextlib import contextmanager

from bench.model.timeline import CopyDirection, OpKind, RangeKind, TraceSource
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.explain import explain
from bench.trace.scope import Scope

US = 1000
MS = 1000 * US
LAUNCH_NS = 5 * US
LATENCY_NS = 3 * US  # from a launch's return to an idle GPU's start
FLOOR_NS = 1500
GRAPH_FLOOR_NS = 800
WAKE_NS = 4 * US  # from the GPU's finish to a wait's return

SOURCE = TraceSource("made up", origin_ns=0)
COPY_NAMES = {CopyDirection.TO_HOST: "memcpy DtoH", CopyDirection.TO_DEVICE: "memcpy HtoD"}


class Program:
    def __init__(self, start_ns=MS, skew_ns=lambda time_ns: 0):
        """`skew_ns` says by how much the GPU's clock is behind at a time."""
        self.builder = TimelineBuilder()
        self.builder.device_names[0] = "SIMULATED GPU"
        self.host_ns = start_ns
        self.gpu_ns = 0
        self.correlation = 0
        self.skew_ns = skew_ns

    def work(self, time_ns):
        self.host_ns += time_ns

    def call(self, name, time_ns):
        self.correlation += 1
        self.builder.call(
            name, self.host_ns, self.host_ns + time_ns, correlation=self.correlation, thread=1
        )
        self.host_ns += time_ns

    def launch(self, kernel, time_ns, blocking=False, call_ns=LAUNCH_NS):
        self._submit("cudaLaunchKernel", call_ns, blocking, kernel, time_ns)

    def launch_graph(self, kernels):
        """Launches kernels, given as names and times, with one call."""
        self.call("cudaGraphLaunch", 2 * LAUNCH_NS)
        self.gpu_ns = max(self.gpu_ns, self.host_ns + LATENCY_NS - GRAPH_FLOOR_NS)
        for kernel, time_ns in kernels:
            start_ns = self.gpu_ns + GRAPH_FLOOR_NS
            self.gpu_ns = start_ns + time_ns
            self.builder.op(kernel, start_ns, self.gpu_ns, correlation=self.correlation, stream=7)

    def copy(self, direction, size_bytes, time_ns, pageable=False, call="cudaMemcpyAsync"):
        self._submit(
            call,
            LAUNCH_NS,
            pageable or call == "cudaMemcpy",
            COPY_NAMES[direction],
            time_ns,
            kind=OpKind.MEMCPY,
            direction=direction,
            size_bytes=size_bytes,
            pageable=pageable,
        )

    def sync(self, name="cudaStreamSynchronize"):
        self.call(name, max(0, self.gpu_ns - self.host_ns) + WAKE_NS)

    @contextmanager
    def range(self, name, kind=RangeKind.ANNOTATION):
        start_ns = self.host_ns
        yield
        self.builder.range(name, start_ns, self.host_ns, kind=kind, thread=1)

    def timeline(self, source=SOURCE):
        return self.builder.build(source)

    def explained(self, **scope):
        return explained(self.timeline(), **scope)

    def _submit(self, call, call_ns, blocking, name, time_ns, **columns):
        start_ns = max(self.gpu_ns + FLOOR_NS, self.host_ns + call_ns + LATENCY_NS)
        self.gpu_ns = start_ns + time_ns
        self.call(call, self.gpu_ns + WAKE_NS - self.host_ns if blocking else call_ns)
        start_ns -= self.skew_ns(start_ns)
        self.builder.op(
            name, start_ns, start_ns + time_ns, correlation=self.correlation, stream=7, **columns
        )


def explained(timeline, **scope):
    return explain(analyse(timeline, Scope(**scope)))


def findings(explanation):
    """By kind."""
    return {finding.kind.value: finding for finding in explanation.findings}
