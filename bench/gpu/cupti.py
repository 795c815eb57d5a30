"""Collects CUPTI's activity records, and reads them from its buffers into columns.

Nothing here runs while the traced calls are made. From CUDA 11.4 to 13 the fields that are read
stay where they are. Records only grow at their end, so CUPTI itself is asked where each one starts.
"""

import ctypes
import functools
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.gpu import driver
from bench.gpu.build import load_c_library
from bench.gpu.cupti_api import EXTERNAL_CUSTOM0, FLUSH_FORCED, CuptiResult, check, load_cupti
from bench.gpu.loop import Call, address_of, marked
from bench.gpu.resource import Resource


class ActivityKind(IntEnum):
    """The `CUpti_ActivityKind` values that are collected."""

    MEMCPY = 1
    MEMSET = 2
    DRIVER = 4
    RUNTIME = 5
    CONCURRENT_KERNEL = 10
    OVERHEAD = 17
    EXTERNAL_CORRELATION = 39


def _layout(**fields: tuple[int, str]) -> np.dtype[np.void]:
    """Builds a record's NumPy type from the name, offset and type of each field."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets})


_TIMES = {"start": (16, "u8"), "end": (24, "u8")}
_MEMORY = {
    "bytes": (8, "u8"),
    **_TIMES,
    "deviceId": (32, "u4"),
    "streamId": (40, "u4"),
    "correlationId": (44, "u4"),
}
_API = _layout(
    cbid=(4, "u4"), start=(8, "u8"), end=(16, "u8"), threadId=(28, "u4"), correlationId=(32, "u4")
)
LAYOUTS = {
    ActivityKind.MEMCPY: _layout(
        copyKind=(4, "u1"), srcKind=(5, "u1"), dstKind=(6, "u1"), **_MEMORY
    ),
    ActivityKind.MEMSET: _layout(**_MEMORY),
    ActivityKind.DRIVER: _API,
    ActivityKind.RUNTIME: _API,
    ActivityKind.CONCURRENT_KERNEL: _layout(
        **_TIMES,
        deviceId=(40, "u4"),
        streamId=(48, "u4"),
        correlationId=(92, "u4"),
        name=(104, "u8"),
    ),
    ActivityKind.OVERHEAD: _layout(
        overheadKind=(4, "u4"),
        objectKind=(8, "u4"),
        threadId=(16, "u4"),
        start=(24, "u8"),
        end=(32, "u8"),
    ),
    ActivityKind.EXTERNAL_CORRELATION: _layout(externalId=(8, "u8"), correlationId=(16, "u4")),
}
CALLBACK_DOMAINS = {ActivityKind.DRIVER: 1, ActivityKind.RUNTIME: 2}


@dataclass(frozen=True)
class Activity:
    """The records of each kind, as arrays with the fields of `LAYOUTS`."""

    records: Mapping[ActivityKind, NDArray[Any]]
    kernel_names: Mapping[int, str]  # by the record's `name`
    call_names: Mapping[tuple[ActivityKind, int], str]  # by the record's kind and `cbid`
    dropped: int


@dataclass
class ActivityParser:
    """A reader that gathers the records of several buffers."""

    cupti: ctypes.CDLL
    _rows: dict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    _unreadable: int = 0

    def read(self, buffer: int, valid_bytes: int) -> None:
        """Copies a buffer's records, so that it can be used again."""
        data = ctypes.string_at(buffer, valid_bytes)
        sizes = {int(kind): layout.itemsize for kind, layout in LAYOUTS.items()}
        record = ctypes.c_void_p()
        step, reference = self.cupti.cuptiActivityGetNextRecord, ctypes.byref(record)
        while not (status := step(buffer, valid_bytes, reference)):
            assert record.value is not None
            at = record.value - buffer
            kind = int.from_bytes(data[at : at + 4], "little")
            if kind not in sizes:
                continue
            if at + sizes[kind] <= valid_bytes:
                self._rows[kind].append(data[at : at + sizes[kind]])
            else:
                self._unreadable += 1
        if status == CuptiResult.INVALID_KIND:
            self._unreadable += 1  # An unfinished record, which hides whatever follows it.
        elif status != CuptiResult.MAX_LIMIT_REACHED:
            check(status, "cuptiActivityGetNextRecord")

    def activity(self, dropped: int) -> Activity:
        """Returns all the records that were read, with the names that they refer to."""
        records = {
            kind: np.frombuffer(b"".join(self._rows[kind]), layout)
            for kind, layout in LAYOUTS.items()
        }
        kernel_names = {
            address: ctypes.string_at(address).decode(errors="replace") if address else "unnamed"
            for address in set(records[ActivityKind.CONCURRENT_KERNEL]["name"].tolist())
        }
        call_names = {
            (kind, cbid): self._call_name(kind, cbid)
            for kind in CALLBACK_DOMAINS
            for cbid in set(records[kind]["cbid"].tolist())
        }
        return Activity(records, kernel_names, call_names, dropped + self._unreadable)

    def _call_name(self, kind: ActivityKind, cbid: int) -> str:
        name = ctypes.c_char_p()
        status = self.cupti.cuptiGetCallbackName(CALLBACK_DOMAINS[kind], cbid, ctypes.byref(name))
        if status or not name.value:
            return f"{kind.name.lower()} call {cbid}"
        return name.value.decode(errors="replace")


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
        """Collects records for the length of a `with` statement."""
        with ExitStack() as stack:
            for kind in ActivityKind:
                self._call("cuptiActivityEnable", kind)
                stack.callback(self._cupti.cuptiActivityDisable, kind)
            yield

    def numbered(self, steps: Sequence[Call]) -> list[Call]:
        """Wraps the steps so that CUPTI ties every CUDA call to the step's call that made it.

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
        """Returns the records so far. Wait for the GPU first, since CUPTI does not."""
        parser = ActivityParser(self._cupti)
        return parser.activity(self._flush(parser))

    def discard(self) -> None:
        """Forgets the records so far."""
        self._flush(None)

    def clock_offset_ns(self) -> int:
        """Returns what to add to the host's monotonic clock to get CUPTI's."""
        tries = []
        now = ctypes.c_uint64()
        for _ in range(_CLOCK_TRIES):
            began = time.monotonic_ns()
            self._call("cuptiGetTimestamp", ctypes.byref(now))
            took_ns = time.monotonic_ns() - began
            tries.append((took_ns, now.value - began - took_ns // 2))
        return min(tries)[1]

    def _flush(self, parser: ActivityParser | None) -> int:
        """Empties CUPTI's buffers, and returns how many records at least have been lost."""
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


@functools.cache
def trace_buffers() -> ctypes.CDLL:
    """Loads the library that holds CUPTI's buffer callbacks."""
    library = load_c_library("trace_buffers")
    library.bench_filled_buffer.argtypes = (ctypes.POINTER(ctypes.c_size_t),)
    library.bench_filled_buffer.restype = ctypes.c_void_p
    library.bench_recycle_buffer.argtypes = (ctypes.c_void_p,)
    library.bench_recycle_buffer.restype = None
    library.bench_take_lost_buffers.restype = ctypes.c_size_t
    return library
