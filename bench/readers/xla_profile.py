"""Reads the `.trace.json` of the profiler that TensorFlow and JAX share.

Each GPU is a process whose threads are its streams, beside summary rows that are no work. A launch
is a host event with the name and the correlation id of its kernel.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from bench.chrome_json import Event, decode_trace
from bench.model.columns import NONE
from bench.model.timeline import Calls, OpKind, Ops, RangeKind, Ranges, Timeline, TraceSource
from bench.readers.chrome_events import EventReader, usable_numbers
from bench.trace.api import copy_direction

_GPU = re.compile(r"/(?:device:GPU|gpu):([0-9]{1,9})")
_STREAM_THREAD = re.compile(r"Stream #([0-9]{1,9})")
_STREAM_PROCESS = re.compile(r"/stream:([0-9]{1,9})")  # TensorFlow 1 gives each stream a process.
_CUDA_CALL = re.compile(r"cu(da)?[A-Z]\w*")
_OF_JAX = re.compile(r"PjitFunction|p?jit[_(]")
_COPY_SIZE = re.compile(r"size:([0-9]{1,18})")
_KINDS = {"memcpy": OpKind.MEMCPY, "memset": OpKind.MEMSET}
_LAUNCHES = {
    OpKind.KERNEL: "cuLaunchKernel",
    OpKind.MEMCPY: "cuMemcpyAsync",
    OpKind.MEMSET: "cuMemsetAsync",
}
_LIMITS = ("most CUDA calls that launch nothing", "OS calls", "other programs' use of the GPU")
_MOST_EXPORTED_EVENTS = 1_000_000
_MAY_BE_CUT = (
    "The profiler exports about a million events at most, and this file has that many. Missing "
    "ones look like idle time, so record fewer steps."
)


class _Args(msgspec.Struct, gc=False):
    name: Any = ""
    correlation_id: Any = None
    memcpy_details: Any = ""
    hlo_module: Any = ""


_NO_ARGS = _Args()


class _Event(Event, gc=False):
    args: _Args | None = None

    @property
    def details(self) -> _Args:
        return self.args or _NO_ARGS

    @property
    def correlation(self) -> int:
        number = self.details.correlation_id
        return NONE if number is None else int(number)

    @property
    def kind(self) -> OpKind:
        return _KINDS.get(str(self.name)[:6].lower(), OpKind.KERNEL)


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


def read_xla_profile(content: bytes | bytearray, path: Path) -> Timeline:
    """Reads a profile, and names it after JAX if any event shows a function that JAX compiled."""
    decoded = decode_trace(content, str(path), _Trace | list[_Event])
    events: list[_Event] = decoded.trace_events if isinstance(decoded, _Trace) else decoded
    processes = {e.pid: str(e.details.name) for e in events if e.name == "process_name"}
    threads = {(e.pid, e.tid): str(e.details.name) for e in events if e.name == "thread_name"}
    timed = [event for event in events if event.ph == "X"]
    rows = {(event.pid, event.tid) for event in timed}
    streams = {row: _stream(processes.get(row[0], ""), threads.get(row, "")) for row in rows}
    hosts = {pid for pid, _ in rows if _is_host(processes.get(pid, ""))}
    ops = [event for event in timed if streams[event.pid, event.tid]]

    reader = EventReader()
    with usable_numbers(path, "an event"):
        _add_ops(reader, ops, [streams[event.pid, event.tid] or (0, 0) for event in ops])
        launched = {event.correlation: event.kind for event in ops if event.correlation != NONE}
        _add_host_events(reader, [event for event in timed if event.pid in hosts], launched)
    names = {str(name) for event in timed for name in (event.name, event.details.hlo_module)}
    framework = "JAX" if any(map(_OF_JAX.match, names)) else "TensorFlow"
    cautions = (_MAY_BE_CUT,) if len(events) >= _MOST_EXPORTED_EVENTS else ()
    return reader.build(TraceSource(f"{framework} profile", limits=_LIMITS, cautions=cautions))


def _stream(process: str, thread: str) -> tuple[int, int] | None:
    """Returns the device and the stream that a row stands for, or None for any other row."""
    gpu = _GPU.search(process)
    stream = _STREAM_PROCESS.search(process) or _STREAM_THREAD.match(thread)
    return (int(gpu[1]), int(stream[1])) if gpu and stream else None


def _is_host(process: str) -> bool:
    return "/host:" in process or "/device:" not in process


def _add_ops(
    reader: EventReader, events: Sequence[_Event], places: Sequence[tuple[int, int]]
) -> None:
    kinds = [event.kind for event in events]
    details = [str(event.details.memcpy_details) for event in events]
    reader.builder.add(
        Ops.of(
            kind=kinds,
            device=[device for device, _ in places],
            stream=[stream for _, stream in places],
            correlation=[event.correlation for event in events],
            direction=[
                copy_direction(str(event.name)) if kind is OpKind.MEMCPY else 0
                for event, kind in zip(events, kinds, strict=True)
            ],
            size_bytes=[int(size[1]) if size else NONE for size in map(_COPY_SIZE.search, details)],
            pageable=[":pageable" in text.lower() for text in details],
            **reader.spans(events),
        )
    )


def _add_host_events(
    reader: EventReader, events: Sequence[_Event], launched: Mapping[int, OpKind]
) -> None:
    calls, ranges = [], []
    for event in events:
        if _CUDA_CALL.fullmatch(str(event.name)):
            calls.append(event)
        elif event.correlation in launched:
            calls.append(
                msgspec.structs.replace(event, name=_LAUNCHES[launched[event.correlation]])
            )
        else:
            ranges.append(event)
    correlation = [event.correlation for event in calls]
    reader.builder.add(Calls.of(correlation=correlation, **reader.host_spans(calls)))
    kinds = [
        RangeKind.PYTHON if str(event.name).startswith("$") else RangeKind.OPERATOR
        for event in ranges
    ]
    reader.builder.add(Ranges.of(kind=kinds, **reader.host_spans(ranges)))
