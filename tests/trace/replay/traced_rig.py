"""Runs a program on the simulator under its CUPTI, and returns what was recorded as a timeline."""

import ctypes
import time
from contextlib import contextmanager

import numpy as np
from cuda.bindings import driver as cu

from bench.gpu.cupti import CALLBACK_DOMAINS, ActivityCollector
from bench.model.timeline import TraceSource
from bench.trace.builder import TimelineBuilder
from bench.worker.tracing import OPERATIONS, activity_calls, activity_ops
from tests.simulator.rig import Rig, cubin, ok


class TracedRig(Rig):
    """The things that a program does, each as one real call of the driver."""

    def __init__(self):
        super().__init__()
        self._collector = ActivityCollector()
        self._image = cubin()
        _, self._scratch = self.mapped(ctypes.c_uint64)
        self._ranges = []
        self.buffer = self.allocate(1 << 20)
        self.pageable = np.zeros(1 << 20, np.uint8)
        self.pinned = int(ok(cu.cuMemHostAlloc(1 << 20, 0)))
        self.reload()
        self.warm_up()

    def reload(self):
        """Loads the module again, so that each kernel's next launch is its first."""
        self.module = ok(cu.cuModuleLoadData(self._image))

    def warm_up(self):
        self.kernel(1000)
        self.fill()
        self.synchronise()

    def kernel(self, time_ns):
        ok(self.launch("bench_clock_probe", self._scratch, time_ns))

    def fill(self, size_bytes=16):
        ok(self.launch("bench_fill", self.buffer, size_bytes))

    def send(self, size_bytes, pinned=False):
        source = self.pinned if pinned else self.pageable.ctypes.data
        ok(cu.cuMemcpyHtoDAsync(self.buffer, source, size_bytes, self.stream))

    def free(self, pointer):
        ok(cu.cuMemFree(pointer))

    def graph_of(self, step):
        """Returns a function that replays a step as a CUDA graph, which has been launched once."""
        graph = ok(cu.cuGraphInstantiate(self.capture(step), 0))

        def replay():
            ok(cu.cuGraphLaunch(graph, self.stream))

        replay()
        self.synchronise()
        return replay

    def work(self, time_ns):
        until_ns = time.monotonic_ns() + time_ns
        while time.monotonic_ns() < until_ns:
            pass

    @contextmanager
    def range(self, name):
        start_ns = time.monotonic_ns()
        yield
        self._ranges.append((name, start_ns, time.monotonic_ns()))

    def trace(self, program):
        self._collector.discard()
        self._ranges = []
        with self._collector.recording():
            program()
            self.synchronise()
        activity, builder = self._collector.take(), TimelineBuilder()
        assert not activity.dropped
        builder.device_names[0] = "SIMULATED"
        origin_ns = self._collector.clock_offset_ns()
        for kind in OPERATIONS:
            builder.add(activity_ops(builder, activity, kind, activity.records[kind], origin_ns))
        for kind in CALLBACK_DOMAINS:
            builder.add(activity_calls(builder, activity, kind, activity.records[kind], origin_ns))
        (thread, *_) = np.concatenate([activity.records[k]["threadId"] for k in CALLBACK_DOMAINS])
        for name, start_ns, end_ns in self._ranges:
            builder.range(name, start_ns, end_ns, thread=int(thread))
        return builder.build(TraceSource("simulated CUPTI"))


def span_ns(timeline):
    return int(timeline.ops.end_ns.max() - timeline.ops.start_ns.min())
