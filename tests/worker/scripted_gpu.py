"""A made-up GPU and host on a made-up clock, under the real timer and the real passes.

No real time passes, so every figure has an exact right value, however busy the machine is.
"""

import ctypes
import itertools
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from bench.gpu import driver, timer
from bench.gpu.loop import Call
from bench.gpu.stream import Stream
from bench.model.case import Sampling
from bench.runner.messages import Chunk
from bench.worker.figures import summarise
from bench.worker.passes import Passes

US, MS = 1_000, 1_000_000
LATENCY_NS = 5 * US  # from the end of a call to the earliest start of its work
EVENT_HOST_NS = 2 * US
EVENT_GPU_NS = 500
WAKE_NS = 3 * US  # from the end of some work to the end of a wait for it


def step(label, host_ns=0, gpu_ns=0):
    return Call(label, 0, (host_ns, gpu_ns), None)


@dataclass
class Submission:
    """One run of the launch loop, as the GPU saw it."""

    labels: list
    iterations: int
    opening: list  # the labels of the calls before the first iteration

    @property
    def gated(self):
        return "gate" in self.opening


class ScriptedGpu:
    """Tests set the public attributes, and read `submissions` afterwards."""

    def __init__(self, monkeypatch):
        self.now_ns = 10**9
        self.drift = 0.0  # how much faster the event clock runs than the host's
        self.tick_ns = 1
        self.queue_depth = 1024  # with more entries behind it, the gate gives up
        self.mhz = lambda gated: 1000
        self.host_pause_ns = lambda number: 0  # before the convolution of that number
        self.gpu_hole_ns = lambda number: 0  # likewise, on the GPU
        self.probe_hole_ns = 0  # how long another context holds up each probe of the clock
        self.anchor_pauses_ns = itertools.repeat(0)  # in each wait for an anchor
        self.submissions = []
        self._idle_from_ns = 0
        self._fired_ns = {}
        self._handles = itertools.count(1)
        self._convs = itertools.count()
        self._memory = []

        monkeypatch.setattr(time, "monotonic_ns", lambda: self.now_ns)
        monkeypatch.setattr(driver, "call", lambda name, *rest: getattr(self, name)(*rest))
        monkeypatch.setattr(driver, "release", lambda *_: None)
        monkeypatch.setattr(driver, "prepared", lambda label, *_: step(label, EVENT_HOST_NS))
        flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)
        constants = SimpleNamespace(CUstream_flags=flags, CU_MEMHOSTALLOC_DEVICEMAP=2)
        monkeypatch.setattr(driver, "bindings", lambda: constants)
        monkeypatch.setattr(timer, "replay", self._replay)
        monkeypatch.setattr(timer, "host_delay", lambda ns: step("delay", ns))
        monkeypatch.setattr(timer, "current_cpu_mhz", lambda: None)
        kernels = SimpleNamespace(
            gate=lambda address, ns, _: Call("gate", 0, (0, ns), None, owned=address),
            clock_probe=lambda address, ns, _: Call("clock", 0, (0, ns), None, owned=address),
        )
        self.timer = timer.Timer(SimpleNamespace(stream=Stream(), kernels=kernels))

    def passes(self, steps, chunk=16, flush=None, clock_moves=False, **sampling):
        """Runs every pass but the graph's."""
        sampling = Sampling(**{"warmup_ns": 0, **sampling})
        passes = Passes(self.timer, sampling, Chunk(chunk), clock_moves, flush)
        self.submissions.clear()
        passes.run_sequence(steps)
        return passes

    def repeat(self, steps, **settings):
        """The figures and the launches of those passes."""
        passes = self.passes(steps, **settings)
        return summarise(passes.gathered, [each.label for each in steps], passes.tick_ns)

    def _replay(self, body, iterations=1, *, before=(), after=(), events=(), release=None):
        calls, handles = [*before, *list(body) * iterations, *after], iter(events)
        submission = Submission([c.label for c in body], iterations, [c.label for c in before])
        self.submissions.append(submission)
        stamps, holes_ns = [self.now_ns], []
        for call in calls:
            number = next(self._convs) if call.label == "conv" else None
            self.now_ns += call.arguments[0] + (0 if number is None else self.host_pause_ns(number))
            holes_ns.append(0 if number is None else self.gpu_hole_ns(number))
            stamps.append(self.now_ns)
        mhz = self.mhz(submission.gated)
        for call, called_ns, hole_ns in zip(calls, stamps[1:], holes_ns, strict=True):
            if call.takes_event:
                self._fire(next(handles), called_ns)
            elif call.label == "gate":
                self._idle_from_ns = self.now_ns + LATENCY_NS
                too_late = self.now_ns - called_ns > call.arguments[1]
                expired = too_late or len(calls) > self.queue_depth
                (ctypes.c_uint32 * 2).from_address(call.owned)[1] = expired
            elif call.label == "clock":
                self._run(called_ns, span_ns := call.arguments[1])
                readings = (span_ns * mhz // 1000, span_ns + self.probe_hole_ns)
                (ctypes.c_uint64 * 2).from_address(call.owned)[:] = readings
            elif call.label != "delay":
                self._run(called_ns, hole_ns + call.arguments[1] * 1000 // mhz)
        return np.array(stamps, dtype=np.int64)

    def _run(self, called_ns, length_ns):
        self._idle_from_ns = max(self._idle_from_ns, called_ns + LATENCY_NS) + length_ns

    def _fire(self, event, called_ns):
        self._idle_from_ns = max(self._idle_from_ns + EVENT_GPU_NS, called_ns)
        self._fired_ns[event] = self._idle_from_ns

    def cuStreamCreate(self, _):
        return next(self._handles)

    cuEventCreate = cuStreamCreate

    def cuMemHostAlloc(self, size_bytes, _):
        self._memory.append(ctypes.create_string_buffer(size_bytes))
        return ctypes.addressof(self._memory[-1])

    def cuMemHostGetDevicePointer(self, address, _):
        return address

    def cuEventRecord(self, event, _):
        self.now_ns += WAKE_NS  # The event then fires midway through an anchor's round trip.
        self._fire(event, self.now_ns)

    def cuStreamSynchronize(self, _):
        self.now_ns = max(self.now_ns, self._idle_from_ns) + WAKE_NS

    def cuEventSynchronize(self, _):
        self.cuStreamSynchronize(None)
        self.now_ns += next(self.anchor_pauses_ns)

    def cuEventElapsedTime(self, start, stop):
        first, last = (
            int(self._fired_ns[event] * (1 + self.drift)) // self.tick_ns for event in (start, stop)
        )
        return float(np.float32((last - first) * self.tick_ns / 1e6))
