"""Collects activity records with CUPTI. Nothing here runs while the traced calls are made."""

import ctypes
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from bench.gpu import driver
from bench.gpu.activity import Activity, ActivityKind, ActivityParser
from bench.gpu.cupti_api import EXTERNAL_CUSTOM0, FLUSH_FORCED, check, load_cupti
from bench.gpu.loop import Call, address_of, marked
from bench.gpu.native import trace_buffers
from bench.gpu.resource import Resource

_CLOCK_TRIES = 5


class ActivityCollector(Resource):
    """The process's one subscription to CUPTI. Raises `CannotTraceError` if it is refused."""

    def __init__(self) -> None:
        # A driver also runs older CUDAs, and CUPTI is installed to match the other packages.
        self._cupti = load_cupti(driver.bindings_major(), driver.driver_version() // 1000)
        self._buffers = trace_buffers()
        self._steps_made = ctypes.c_uint64()
        with self._acquiring() as stack:
            # No callback is enabled. Subscribing is how another profiler is noticed.
            subscriber = ctypes.c_void_p()
            self._call("cuptiSubscribe", ctypes.byref(subscriber), None, None)
            stack.callback(self._cupti.cuptiUnsubscribe, subscriber)
            self._call(
                "cuptiActivityRegisterCallbacks",
                address_of(self._buffers, "bench_buffer_requested"),
                address_of(self._buffers, "bench_buffer_completed"),
            )
            version = ctypes.c_uint32()
            self._call("cuptiGetVersion", ctypes.byref(version))
            self.version = version.value

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Records are collected only inside this."""
        with ExitStack() as stack:
            for kind in ActivityKind:
                self._call("cuptiActivityEnable", kind)
                stack.callback(self._cupti.cuptiActivityDisable, kind)
            yield

    def numbered(self, steps: Sequence[Call]) -> list[Call]:
        """The steps, such that CUPTI ties every CUDA call to the step's call that made it.

        Those are numbered from 1 after each `take` or `discard`. Matching them by time instead
        would need the loop's clock and CUPTI's to agree within a launch.
        """
        push = address_of(self._cupti, "cuptiActivityPushExternalCorrelationId")
        pop = address_of(self._cupti, "cuptiActivityPopExternalCorrelationId")
        popped = ctypes.c_uint64()
        opening = (push, (EXTERNAL_CUSTOM0, 0))
        closing = (pop, (EXTERNAL_CUSTOM0, ctypes.addressof(popped)))
        return [marked(step, opening, closing, popped, self._steps_made) for step in steps]

    def take(self) -> Activity:
        """The records so far. Wait for the GPU first: CUPTI does not."""
        parser = ActivityParser(self._cupti)
        return parser.activity(self._flush(parser))

    def discard(self) -> None:
        """Forgets the records so far."""
        self._flush(None)

    def clock_offset_ns(self) -> int:
        """What to add to the host's monotonic clock to get CUPTI's."""
        tries = []
        now = ctypes.c_uint64()
        for _ in range(_CLOCK_TRIES):
            began = time.monotonic_ns()
            self._call("cuptiGetTimestamp", ctypes.byref(now))
            took_ns = time.monotonic_ns() - began
            tries.append((took_ns, now.value - began - took_ns // 2))
        return min(tries)[1]

    def _flush(self, parser: ActivityParser | None) -> int:
        """Returns how many records, at least, have been lost since the last time."""
        self._call("cuptiActivityFlushAll", FLUSH_FORCED)
        size = ctypes.c_size_t()
        while buffer := self._buffers.bench_filled_buffer(ctypes.byref(size)):
            try:
                if parser is not None:
                    parser.read(buffer, size.value)
            finally:
                self._buffers.bench_recycle_buffer(buffer)
        self._steps_made.value = 0
        dropped = ctypes.c_size_t()
        self._call("cuptiActivityGetNumDroppedRecords", None, 0, ctypes.byref(dropped))
        return dropped.value + int(self._buffers.bench_take_lost_buffers())

    def _call(self, function: str, *arguments: object) -> None:
        check(getattr(self._cupti, function)(*arguments), function)
