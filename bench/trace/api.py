"""Tells from its name what a CUDA call, a copy or an overhead record is."""

import re
from enum import IntEnum

from bench.model.timeline import CopyDirection


class CallKind(IntEnum):
    """A kind of CUDA call. A call's runtime and driver spellings are of the same kind."""

    OTHER = 0
    LAUNCH = 1
    GRAPH_LAUNCH = 2
    COPY = 3  # synchronous
    ASYNC_COPY = 4
    ALLOCATION = 5
    FREE = 6  # synchronous
    SYNC = 7
    LOAD = 8  # of a module, library or context
    SET_UP = 9  # harmless, unless it is the call that makes CUDA initialise itself


class OverheadKind(IntEnum):
    """One of the three different things that profilers record as overhead."""

    PROFILER = 0
    LOAD = 1
    BACK_PRESSURE = 2  # a full queue, which keeps the GPU busy


_SUFFIXES = re.compile(r"(_v\d+|_pt[sd][sz])+$")
_PREFIX = re.compile(r"^(cuda|cu|hip)(?=[A-Z])")
_KINDS = (
    (CallKind.GRAPH_LAUNCH, r"GraphLaunch"),
    (CallKind.LAUNCH, r"(Ext)?(Module)?Launch(?!HostFunc)|Memset"),
    (CallKind.ASYNC_COPY, r"Memcpy\w*Async"),
    (CallKind.COPY, r"Memcpy"),
    (CallKind.ALLOCATION, r"(Mem)?FreeAsync"),
    (CallKind.FREE, r"(Mem)?Free|ArrayDestroy"),
    (CallKind.ALLOCATION, r"Malloc|MemAlloc|(Mem)?Host(Alloc|Register|Unregister)|Array\w*Create"),
    (CallKind.ALLOCATION, r"Mem(Create|Release|Map|Unmap|SetAccess|AddressReserve|AddressFree)$"),
    (CallKind.SYNC, r"(Device|Thread|Ctx|Stream|Event)Synchronize"),
    (CallKind.LOAD, r"(Module|Library)Load|Link[A-Z]|Init$|InitDevice|CtxCreate|\w*CtxRetain"),
    (CallKind.SET_UP, r"StreamCreate|GetDevice|DeviceGet|DeviceTotalMem|MemGetInfo"),
)
_PATTERNS = tuple((kind, re.compile(pattern)) for kind, pattern in _KINDS)


def plain_name(name: str) -> str:
    """Drops a call's version suffix, so that `cudaLaunchKernel_v7000` is `cudaLaunchKernel`."""
    return _SUFFIXES.sub("", name)


def call_kind(name: str) -> CallKind:
    """Returns the kind of the call with this name."""
    bare = _PREFIX.sub("", plain_name(name))
    return next((kind for kind, pattern in _PATTERNS if pattern.match(bare)), CallKind.OTHER)


def overhead_kind(name: str) -> OverheadKind:
    """Returns the kind of the overhead record with this name."""
    words = name.casefold().replace("_", " ")
    if "command buffer full" in words:
        return OverheadKind.BACK_PRESSURE
    if re.search(r"(function|module|library) loading|compil|\bjit\b", words):
        return OverheadKind.LOAD
    return OverheadKind.PROFILER


def copy_direction(name: str) -> CopyDirection:
    """Returns the direction of a copy named like `Memcpy HtoD` or `memcpy Host-to-Device`."""
    if "Unified" in name:  # page migrations, which no call asked for
        return CopyDirection.OTHER
    if re.search(r"H(to|2)[DA]|Host(-to-|To)(Device|Array)", name):
        return CopyDirection.TO_DEVICE
    if re.search(r"[DA](to|2)H|(Device|Array)(-to-|To)Host", name):
        return CopyDirection.TO_HOST
    return CopyDirection.OTHER
