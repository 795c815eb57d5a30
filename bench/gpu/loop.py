"""Defines prepared calls, and replays them in the native loop of kernels/launch_loop.c."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.gpu.build import load_c_library
from bench.gpu.failure import CaseError
from bench.model.summary import Status

MAX_ARGUMENTS = 18


class NativeCall(ctypes.Structure):
    """One call as the native loop reads it, laid out as `struct call`."""

    _fields_ = (
        ("function", ctypes.c_uint64),
        ("argument_count", ctypes.c_uint64),
        ("takes_event", ctypes.c_uint64),
        ("arguments", ctypes.c_uint64 * MAX_ARGUMENTS),
    )


class NativeBlock(ctypes.Structure):
    """One block as the native loop reads it, laid out as `struct block`."""

    _fields_ = (
        ("calls", ctypes.POINTER(NativeCall)),
        ("before", ctypes.c_uint64),
        ("body", ctypes.c_uint64),
        ("after", ctypes.c_uint64),
        ("iterations", ctypes.c_uint64),
        ("events", ctypes.c_void_p),
        ("stamps", ctypes.c_void_p),
        ("release", ctypes.c_void_p),
        ("failed", ctypes.c_uint64),
    )


@functools.cache
def launch_loop() -> ctypes.CDLL:
    """Loads the native loop's library."""
    library = load_c_library("launch_loop")
    library.bench_run_block.argtypes = (ctypes.POINTER(NativeBlock),)
    library.bench_run_block.restype = ctypes.c_int
    return library


@dataclass(frozen=True)
class Call:
    """A C function with its arguments, ready to run. It is all that a pass knows of a step."""

    label: str
    function: int
    arguments: tuple[int, ...]
    decode: Callable[[int, str], Exception]  # (status, label) to the error to raise
    owned: object = None  # keeps alive whatever the arguments point to
    takes_event: bool = False  # the loop replaces the first argument with the next event


def address_of(library: ctypes.CDLL, name: str) -> int:
    """Returns the address of an exported function."""
    address = ctypes.cast(library[name], ctypes.c_void_p).value
    assert address is not None
    return address


def host_delay(duration_ns: int) -> Call:
    """Prepares a step that only keeps the host busy."""
    return Call(
        "delay",
        address_of(launch_loop(), "bench_busy_wait"),
        (duration_ns,),
        lambda status, label: CaseError(Status.FAILED, f"{label}: status {status}"),
    )


Mark = tuple[int, tuple[int, ...]]  # a C function and its arguments


def marked(
    call: Call, opening: Mark, closing: Mark, owned: object, counter: ctypes.c_uint64 | None = None
) -> Call:
    """Wraps a call between two marks for a profiler, so that the three count as one step.

    With a counter, the opening mark's second argument is a number that rises with every call.
    """
    parts = (opening, (call.function, call.arguments), closing)
    table = (NativeCall * 3)(
        *(NativeCall(function, len(arguments), 0, arguments) for function, arguments in parts)
    )
    return Call(
        call.label,
        address_of(launch_loop(), "bench_marked"),
        (ctypes.addressof(table), 0 if counter is None else ctypes.addressof(counter)),
        call.decode,
        owned=(call, table, owned, counter),
    )


def replay(
    body: Sequence[Call],
    iterations: int = 1,
    *,
    before: Sequence[Call] = (),
    after: Sequence[Call] = (),
    events: Sequence[int] = (),
    release: int | None = None,
) -> NDArray[np.int64]:
    """Makes the calls and returns the monotonic clock before the first and after every one.

    It stops at the first call that fails and raises that call's error. The 32-bit flag at
    `release` is set after the last call that was made, whether or not one failed.
    """
    calls = (*before, *body, *after)
    events_needed = sum(call.takes_event for call in (*before, *after))
    events_needed += iterations * sum(call.takes_event for call in body)
    if len(events) != events_needed:
        raise ValueError(f"the calls record {events_needed} events, not {len(events)}")

    table = (NativeCall * len(calls))(
        *(
            NativeCall(call.function, len(call.arguments), call.takes_event, call.arguments)
            for call in calls
        )
    )
    handles = np.array(events, dtype=np.uint64)
    # Written once here, so that the loop takes no page faults.
    stamps = np.full(1 + len(before) + iterations * len(body) + len(after), -1, dtype=np.int64)
    block = NativeBlock(
        calls=table,
        before=len(before),
        body=len(body),
        after=len(after),
        iterations=iterations,
        events=handles.ctypes.data,
        stamps=stamps.ctypes.data,
        release=release,
    )
    status = launch_loop().bench_run_block(block)
    if status != 0:
        failed = calls[block.failed]
        raise failed.decode(status, failed.label)
    return stamps
