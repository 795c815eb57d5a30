"""Declares the timeline that every trace is read into. Times are integer ns on its own clock.

Each `name` column holds positions in `Timeline.names`. Rows may be in any order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import ClassVar

from bench.model.columns import NONE, Columns, Ints


class OpKind(IntEnum):
    """The kind of work that a GPU operation is."""

    KERNEL = 0
    MEMCPY = 1
    MEMSET = 2
    GRAPH = 3  # a whole graph, whose nodes were not recorded


class CopyDirection(IntEnum):
    """The way that a copy went between host and device."""

    OTHER = 0  # within or between devices, unified memory, or no copy at all
    TO_DEVICE = 1
    TO_HOST = 2


class RangeKind(IntEnum):
    """The kind of code that named a stretch of a host thread's time."""

    ANNOTATION = 0  # the program's author: NVTX, record_function
    OPERATOR = 1  # a framework or a library such as cuDNN
    PYTHON = 2
    OS_CALL = 3


@dataclass(frozen=True, eq=False)
class Spans(Columns):
    """A table of stretches of time."""

    start_ns: Ints
    end_ns: Ints

    @property
    def duration_ns(self) -> Ints:
        """Returns the length of each stretch."""
        return self.end_ns - self.start_ns


@dataclass(frozen=True, eq=False)
class Ops(Spans):
    """A table of GPU operations: kernels, copies, memsets and whole graphs.

    An operation's launch is the outermost call with the same process and correlation id.
    """

    name: Ints
    kind: Ints  # OpKind
    device: Ints
    stream: Ints
    process: Ints
    correlation: Ints
    size_bytes: Ints
    direction: Ints  # CopyDirection
    pageable: Ints  # 1 for a copy from or to pageable host memory

    DEFAULTS: ClassVar[Mapping[str, int]] = {
        "kind": OpKind.KERNEL,
        "device": 0,
        "stream": 0,
        "process": 0,
        "correlation": NONE,
        "size_bytes": NONE,
        "direction": CopyDirection.OTHER,
        "pageable": 0,
    }


@dataclass(frozen=True, eq=False)
class HostSpans(Spans):
    """A table of named stretches of a host thread's time."""

    name: Ints
    process: Ints
    thread: Ints

    DEFAULTS: ClassVar[Mapping[str, int]] = {"process": 0, "thread": 0}


@dataclass(frozen=True, eq=False)
class Calls(HostSpans):
    """A table of CUDA runtime and driver calls, which may nest. Names may have version suffixes."""

    correlation: Ints

    DEFAULTS: ClassVar[Mapping[str, int]] = {**HostSpans.DEFAULTS, "correlation": NONE}


@dataclass(frozen=True, eq=False)
class Ranges(HostSpans):
    """A table of what the program was doing: its annotations, operators, functions and OS calls."""

    kind: Ints  # RangeKind

    DEFAULTS: ClassVar[Mapping[str, int]] = {**HostSpans.DEFAULTS, "kind": RangeKind.ANNOTATION}


@dataclass(frozen=True, eq=False)
class Layers(HostSpans):
    """A table of a framework's convolution operators. Each is named for its layer's shapes."""

    complete: Ints  # 1 if the name also has the strides, padding, dilation and groups


@dataclass(frozen=True, eq=False)
class Overheads(HostSpans):
    """A table of the profiler's own overhead records. A thread of NONE stands for every thread."""


@dataclass(frozen=True, eq=False)
class Waits(Columns):
    """A table of the waits of one stream for another.

    From the call `correlation` on, `stream` waits for the work that `on_stream` had been given by
    the call `on_correlation`.
    """

    process: Ints
    stream: Ints
    correlation: Ints
    on_stream: Ints
    on_correlation: Ints

    DEFAULTS: ClassVar[Mapping[str, int]] = {"process": 0}


@dataclass(frozen=True, eq=False)
class Switches(Columns):
    """A table of the moments at which a GPU changed context."""

    time_ns: Ints
    device: Ints

    DEFAULTS: ClassVar[Mapping[str, int]] = {"device": 0}


@dataclass(frozen=True)
class TraceSource:
    """A description of where a timeline came from, and of how far it can be trusted."""

    format: str
    subject: str = ""  # which part of the input this is, such as a run's case
    alternatives: tuple[str, ...] = ()  # the other parts that could have been chosen
    limits: tuple[str, ...] = ()  # what it cannot show: phrases that follow "It cannot show"
    cautions: tuple[str, ...] = ()  # what to know before reading any figure
    diagnostics: tuple[str, ...] = ()  # the profiler's own warnings
    simulated: bool = False
    launch_calls_only: bool = False  # so the time between calls is unknown, not host work
    brackets: bool = False  # operations are intervals between events, which may hide idle time
    warmed: bool = False  # every kernel had run before, so a slow first launch loads nothing
    clock_error_ns: int = 0  # by how much host and GPU times may disagree without being skewed
    origin_ns: int | None = None  # the zero of times that people read; None: the first record


@dataclass(frozen=True, eq=False)
class Timeline:
    """Everything that a trace recorded of the host and the GPUs. `TimelineBuilder` makes one."""

    source: TraceSource
    names: Sequence[str]
    device_names: Mapping[int, str]
    ops: Ops
    calls: Calls
    ranges: Ranges
    overheads: Overheads
    waits: Waits
    switches: Switches
    recorded: Spans  # where recording had pauses, the stretches between them; else empty
    layers: Layers = field(default_factory=lambda: Layers.joined([]))

    @cached_property
    def origin_ns(self) -> int:
        """Returns the moment from which the times that people read and type are counted."""
        if self.source.origin_ns is not None:
            return self.source.origin_ns
        tables = (self.ops, self.calls, self.ranges)
        return min((int(table.start_ns.min()) for table in tables if len(table)), default=0)

    def since_origin_ns(self, time_ns: int) -> int:
        """Converts a time that a person typed to one that counts from the origin.

        A time too large to count from the origin is taken to be on the trace's own clock.
        """
        origin_ns = self.origin_ns
        length_ns = int(self.ops.end_ns.max(initial=origin_ns)) - origin_ns
        return time_ns - origin_ns if time_ns > length_ns and time_ns >= origin_ns else time_ns


@dataclass(frozen=True)
class Total:
    """The count and the total time of one kernel, kind of copy or CUDA call."""

    name: str
    kind: OpKind | None  # None for a call
    count: int
    time_ns: int


@dataclass(frozen=True)
class Totals:
    """A profile without timestamps, which a profiler's summary gives in place of a `Timeline`."""

    source: TraceSource
    ops: tuple[Total, ...]
    calls: tuple[Total, ...]
