"""CUPTI's activity records, read from its buffers into columns.

From CUDA 11.4 to 13 the fields read here stay where they are. Records only grow at their end, so
CUPTI itself is asked where each one starts.
"""

import ctypes
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.gpu.cupti_api import CuptiResult, check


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
    """From each field's name in the header to its offset and type."""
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
    """Records by kind, as arrays with the fields of `LAYOUTS`."""

    records: Mapping[ActivityKind, NDArray[Any]]
    kernel_names: Mapping[int, str]  # by the record's `name`
    call_names: Mapping[tuple[ActivityKind, int], str]  # by the record's kind and `cbid`
    dropped: int


@dataclass
class ActivityParser:
    """Gathers the records of some buffers."""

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
        """All that was read, with the names that it refers to."""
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
