"""Reads the PyTorch profiler's JSON, from 2020 on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bench.chrome_json import Event, decode_trace
from bench.errors import InputError
from bench.files.kinds import RECORD_WITH_NSYS
from bench.model.columns import NONE
from bench.model.timeline import (
    Calls,
    Layers,
    OpKind,
    Ops,
    Overheads,
    RangeKind,
    Ranges,
    Timeline,
    TraceSource,
    Waits,
)
from bench.readers.chrome_events import EventReader, usable_numbers
from bench.readers.torch_layers import OUTER_OPERATORS, layer_name
from bench.trace.api import copy_direction

_OPS = {
    "kernel": OpKind.KERNEL,
    "memcpy": OpKind.MEMCPY,
    "gpu_memcpy": OpKind.MEMCPY,
    "memset": OpKind.MEMSET,
    "gpu_memset": OpKind.MEMSET,
}
_CALLS = ("runtime", "cuda_runtime", "cuda_driver")
_RANGES = {
    "operator": RangeKind.OPERATOR,
    "cpu_op": RangeKind.OPERATOR,
    "user_annotation": RangeKind.ANNOTATION,
    "python_function": RangeKind.PYTHON,
}
_KNOWN = {*_OPS, *_CALLS, *_RANGES, "trace"}
_LIMITS = ("OS calls", "other programs' use of the GPU")


class _Args(msgspec.Struct, gc=False):
    """An event's arguments. Other events reuse these keys, so types are checked only where used."""

    correlation: Any = NONE
    device: Any = None
    stream: Any = None
    bytes: Any = NONE
    wait_on_stream: Any = NONE
    wait_on_cuda_event_record_corr_id: Any = NONE
    # These are decoded only for convolutions. The oldest traces spell the first with a small d.
    dims: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="Input Dims")
    old_dims: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="Input dims")
    values: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name="Concrete Inputs")


_NO_ARGS = _Args()


class _Event(Event, gc=False):
    args: _Args | None = None


class _Device(msgspec.Struct):
    id: int | float = NONE
    name: str | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event] | None = None
    device_properties: list[_Device] | None = None
    cases: msgspec.Raw = msgspec.Raw()  # only in a run's summary


class IsSummary(Exception):
    """The JSON is the summary of one of our own runs."""


def read_kineto(content: bytes | bytearray, path: Path) -> Timeline:
    """Reads a trace that is a bare array of events, or an object with `traceEvents`."""
    decoded = decode_trace(content, str(path), _Trace | list[_Event])
    trace = decoded if isinstance(decoded, _Trace) else _Trace(decoded)
    if trace.trace_events is None and len(trace.cases):
        raise IsSummary
    by_category: dict[str | None, list[_Event]] = defaultdict(list)
    for event in trace.trace_events or ():
        if event.ph == "X":
            by_category[event.cat].append(event)
    found = [((category or "").lower(), events) for category, events in by_category.items()]
    if trace.device_properties is None and not any(category in _KNOWN for category, _ in found):
        raise InputError(
            f"{path} is JSON, but holds no PyTorch profiler events, nor those of TensorFlow, JAX "
            f"or ONNX Runtime. Record with one of their profilers, or with: {RECORD_WITH_NSYS}"
        )

    reader = _Reader()
    reader.builder.device_names = {
        int(each.id): each.name for each in trace.device_properties or () if each.name
    }
    for category, events in found:
        with usable_numbers(path, f"a {category} event"):
            reader.add(category, events)
    return reader.build(TraceSource("PyTorch profiler JSON", limits=_LIMITS))


class _Reader(EventReader):
    def add(self, category: str, events: Sequence[_Event]) -> None:
        if _RANGES.get(category) is RangeKind.OPERATOR:
            self._add_layers([event for event in events if event.name in OUTER_OPERATORS])
        if category in _OPS:
            self._add_ops(_OPS[category], events)
        elif category in _CALLS:
            correlation = [(event.args or _NO_ARGS).correlation or NONE for event in events]
            self.builder.add(Calls.of(correlation=correlation, **self.host_spans(events)))
        elif category == "operator":  # which in old traces holds annotations too
            annotations = np.array(["#" in str(event.name) for event in events])
            kind = np.where(annotations, RangeKind.ANNOTATION, RangeKind.OPERATOR)
            self.builder.add(Ranges.of(kind=kind, **self.host_spans(events)))
        elif category in _RANGES:
            self.builder.add(Ranges.of(kind=_RANGES[category], **self.host_spans(events)))
        elif category == "overhead":  # drawn on a row of its own, whatever its thread
            self.builder.add(Overheads.of(thread=NONE, **self.spans(events)))
        elif category == "cuda_sync":
            self._add_waits([event.args for event in events if event.args])

    def _add_ops(self, kind: OpKind, events: Sequence[_Event]) -> None:
        args = [event.args or _NO_ARGS for event in events]
        pairs = list(zip(args, events, strict=True))
        columns: dict[str, Any] = {
            "device": [
                _number(event.pid) if each.device is None else each.device for each, event in pairs
            ],
            "stream": [
                _number(event.tid) if each.stream is None else each.stream for each, event in pairs
            ],
            "correlation": [each.correlation or NONE for each in args],
        }
        if kind == OpKind.MEMCPY:
            names = [str(event.name) for event in events]
            columns["size_bytes"] = [each.bytes for each in args]
            columns["direction"] = [copy_direction(name) for name in names]
            columns["pageable"] = ["Pageable" in name for name in names]
        self.builder.add(Ops.of(kind=kind, **columns, **self.spans(events)))

    def _add_layers(self, events: Sequence[_Event]) -> None:
        named = []
        for event in events:
            args = event.args or _NO_ARGS
            dims = bytes(args.dims) or bytes(args.old_dims)
            if name := layer_name(str(event.name), dims, bytes(args.values)):
                named.append((event, name))
        columns = self.host_spans([event for event, _ in named])
        columns["name"] = self.builder.names(name.text for _, name in named)
        self.builder.add(Layers.of(complete=[name.complete for _, name in named], **columns))

    def _add_waits(self, syncs: Sequence[_Args]) -> None:
        waits = [each for each in syncs if NONE not in (each.stream, each.wait_on_stream)]
        self.builder.add(
            Waits.of(
                stream=[each.stream or 0 for each in waits],
                correlation=[each.correlation for each in waits],
                on_stream=[each.wait_on_stream for each in waits],
                on_correlation=[each.wait_on_cuda_event_record_corr_id for each in waits],
            )
        )


def _number(row: object) -> int:
    """Returns the number in a row's label, such as `7` or `stream 7`."""
    found = re.search(r"\d+", str(row))
    return int(found[0]) if found else 0
