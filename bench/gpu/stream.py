"""Wraps a CUDA stream, and the events that time it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.gpu import driver
from bench.gpu.loop import Call
from bench.gpu.resource import Resource

Event = Any  # a CUevent


class Stream(Resource):
    """A stream that does not synchronise with the default one."""

    def __init__(self) -> None:
        with self._acquiring() as stack:
            flags = driver.bindings().CUstream_flags.CU_STREAM_NON_BLOCKING
            self.handle = driver.call("cuStreamCreate", int(flags))
            stack.callback(driver.release, "cuStreamDestroy", self.handle)

    def synchronize(self) -> None:
        """Waits for everything submitted so far."""
        driver.call("cuStreamSynchronize", self.handle)

    def synchronize_call(self) -> Call:
        """Prepares a wait for the stream, for the native loop to make."""
        return driver.prepared("sync", "cuStreamSynchronize", int(self.handle))

    def record_call(self) -> Call:
        """Prepares a call that records the native loop's next event."""
        record = driver.prepared("event", "cuEventRecord", 0, int(self.handle))
        return replace(record, takes_event=True)


class EventPool(Resource):
    """A pool of timing events, which are made before the block that needs them and then reused."""

    def __init__(self) -> None:
        with self._acquiring():
            self._events: list[Event] = []

    def take(self, count: int) -> list[Event]:
        """Returns the pool's first `count` events, creating any that are missing."""
        while len(self._events) < count:
            event = driver.call("cuEventCreate", 0)
            self._owned.callback(driver.release, "cuEventDestroy", event)
            self._events.append(event)
        return self._events[:count]


def event_times_ns(events: Sequence[Event]) -> NDArray[np.int64]:
    """Returns when each event fired, counted from the first.

    CUDA answers in float32 milliseconds, which is 1 µs at 10 s, so only neighbours are differenced.
    """
    steps_ms = [driver.call("cuEventElapsedTime", *pair) for pair in pairwise(events)]
    return np.cumsum(np.rint(np.array([0.0, *steps_ms]) * 1e6).astype(np.int64))


@dataclass(frozen=True)
class ClockAnchor:
    """An event that fired within `error_ns` of `host_ns` on the host's monotonic clock."""

    event: Event
    host_ns: int
    error_ns: int


def anchor(stream: Stream, events: Sequence[Event]) -> ClockAnchor:
    """Ties the GPU's clock to the host's on an idle stream.

    It tries once with each event, and returns the try with the least error.
    """
    tries = []
    for event in events:
        began = time.monotonic_ns()
        driver.call("cuEventRecord", event, stream.handle)
        driver.call("cuEventSynchronize", event)
        half = (time.monotonic_ns() - began) // 2
        tries.append(ClockAnchor(event, began + half, half))
    return min(tries, key=lambda one: one.error_ns)
