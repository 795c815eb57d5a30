"""Declares the graph that a trace becomes: host calls, GPU operations, and what each waits for.

It holds durations and dependencies. The only moments in it are those at which a thread or a stream
first comes into the replay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.model.columns import Ints, Mask

Edges = Mapping[int, Sequence[int]]  # For each waiter, these are the ops that it waits for.


@dataclass(frozen=True)
class Constants:
    """The few figures that are measured once for a whole trace."""

    launch_ns: int  # the usual length of a launch call
    latency_ns: int  # from a launch's return to its start on a free stream; it may be negative
    wake_ns: int  # from the end of the awaited work to the return of a synchronise
    floor_ns: int  # between two queued operations
    queue_depth: int  # the unfinished launches of a stream at which the next one blocks


@dataclass(frozen=True, eq=False)
class HostCalls:
    """The calls that launch, wait or allocate, in the order in which they began.

    A thread works, spends a call's lead, submits the call's ops, waits for any ops that the call
    awaits, and spends the call's tail.
    """

    thread: Ints  # a position in `Graph.threads_begin_ns`
    follows: Ints  # the call whose return starts this one's work, on any thread, or NONE
    work_ns: Ints
    lead_ns: Ints
    tail_ns: Ints
    takes_slot: Mask  # whether the call needs room in its stream's queue
    awaits: Edges


@dataclass(frozen=True, eq=False)
class GpuOps:
    """The GPU's operations, in the order of their launches."""

    call: Ints  # the call that submits each, or NONE for those that were queued from the start
    stream: Ints  # a position in `Graph.streams_free_ns`
    duration_ns: Ints
    floor_ns: Ints  # the least gap before each
    dropped: Mask  # A dropped op takes no time, and only passes on what it waited for.
    awaits: Edges  # on other streams


@dataclass(frozen=True, eq=False)
class ReplayGraph:
    """All that a replay computes from. Times count from the first recorded op's start."""

    calls: HostCalls
    ops: GpuOps
    constants: Constants
    threads_begin_ns: Sequence[int]
    streams_free_ns: Sequence[int]
