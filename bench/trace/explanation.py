"""Declares a trace's conclusions as plain data. `explain --json` prints an `Explanation`."""

from enum import Enum

from msgspec import Struct

ALL = "all"  # the kind of the prediction for every remedy together
ASKED = "asked"  # the kind of the prediction for --without and --faster


class GapCause(str, Enum):
    """A thing that filled part of a gap. Where two overlap, the earlier member wins."""

    # Before the next operation's launch call returned.
    FIRST_USE = "first_use"
    PROFILER = "profiler"
    COPY = "copy"
    LAUNCH = "launch"
    ALLOCATION = "allocation"
    SYNC = "sync"
    OTHER_CALL = "other_call"
    HOST_WORK = "host_work"
    # After it.
    TURNAROUND = "turnaround"
    IN_GRAPH = "in_graph"
    DEPENDENCY = "dependency"
    OTHER_CONTEXT = "other_context"
    QUEUED_UNEXPLAINED = "queued_unexplained"
    # With no record of the launch, or of what the thread did between launches.
    UNKNOWN = "unknown"


class Drain(str, Enum):
    """The kind of waiting call that let the queue run empty."""

    SYNC = "sync"
    READBACK = "readback"
    PAGEABLE_COPY = "pageable_copy"
    FREE = "free"


class FindingKind(str, Enum):
    """The subject of a finding."""

    NO_GPU_ACTIVITY = "no_gpu_activity"
    NO_TIMESTAMPS = "no_timestamps"
    CLOCK_SKEW = "clock_skew"
    PROFILER_OVERHEAD = "profiler_overhead"
    MISSING_RECORDS = "missing_records"
    WARM_UP = "warm_up"
    FIRST_USE = "first_use"
    LAUNCH_BLOCKING = "launch_blocking"
    SYNC_PER_LAUNCH = "sync_per_launch"
    SYNC_DRAINS_QUEUE = "sync_drains_queue"
    FREQUENT_SMALL_COPIES = "frequent_small_copies"
    PAGEABLE_ASYNC_COPY = "pageable_async_copy"
    BLOCKING_COPY = "blocking_copy"
    ALLOCATION = "allocation"
    LAUNCH_BOUND = "launch_bound"
    HOST_WORK = "host_work"
    SLOW_CALLS = "slow_calls"
    SHORT_KERNELS = "short_kernels"
    IN_GRAPH = "in_graph"
    DEPENDENCY = "dependency"
    OTHER_CONTEXT = "other_context"
    QUEUED_UNEXPLAINED = "queued_unexplained"
    DEEP_QUEUE = "deep_queue"
    LAYOUT_TRANSPOSES = "layout_transposes"
    UNFUSED_BATCH_NORM = "unfused_batch_norm"
    UNFUSED_ELEMENTWISE = "unfused_elementwise"


class KernelKind(str, Enum):
    """The kind of work that a GPU operation does, as far as its name tells."""

    CONVOLUTION = "convolution"
    HELPER = "cudnn_helper"
    TRANSPOSE = "layout_transpose"
    NORMALISATION = "normalisation"
    ELEMENTWISE = "elementwise"
    MATRIX_PRODUCT = "matrix_product"
    COPY = "copy"  # or a memset
    GRAPH = "graph"  # a whole graph, whose kernels were not recorded
    OTHER = "other"


class Limit(str, Enum):
    """The side that sets a program's pace."""

    GPU = "gpu"
    HOST = "host"


class Place(Struct, frozen=True):
    """A stretch of one device's timeline. Its times are on the trace's own clock."""

    device: int
    start_ns: int
    end_ns: int


class TraceFinding(Struct, frozen=True):
    """One conclusion, with its evidence in the message. Two findings' costs may overlap."""

    kind: FindingKind
    message: str
    remedy: str
    cost_ns: int = 0  # idle time
    place: Place | None = None  # where that cost is best seen
    busy_ns: int = 0  # the time of the kernels that it is about


class WhatIf(Struct, frozen=True):
    """The predicted result of a change to the program."""

    kind: str  # a finding's, ALL or ASKED
    span_ns: int
    step_ns: int | None  # None where the change is not about a repeating step
    limit: Limit  # after the change
    change: str
    assumes: str


class Replay(Struct, frozen=True):
    """A device's span in the unchanged replay and, if that is trusted, the predictions."""

    span_ns: int | None  # None if the trace cannot be replayed
    trusted: bool
    what_if: list[WhatIf] = []  # The remedies come first, with the largest gain at their head.
    reason: str | None = None  # why it is not trusted
    stretch: Place | None = None  # the part that was replayed, if the whole is too large

    def of(self, kind: str) -> WhatIf | None:
        """Returns the prediction of a kind, if there is one."""
        return next((each for each in self.what_if if each.kind == kind), None)


class RepeatingStep(Struct, frozen=True):
    """The step that a program repeats, timed on the GPU from the end of one to that of the next."""

    count: int
    mean_ns: int
    deviation_ns: int  # the standard deviation among steps
    kernels: int  # on the busiest stream
    range: str | None  # that marks it; None if it was found from the kernels' sequence


class Gap(Struct, frozen=True):
    """One of the largest gaps. Its start is on the trace's own clock."""

    start_ns: int
    duration_ns: int
    causes: dict[GapCause, int]
    range: str | None
    before: str  # the operations on either side, demangled
    after: str
    correlation: int | None  # of the operation after it
    drained_by: Drain | None
    during: str | None  # the CUDA call, OS call or Python function that took most of it
    previous_thread: str | None  # if the launching thread changed, what the last one was doing


class RangeIdle(Struct, frozen=True):
    """The idle time that belongs to one range or operator. A range of None is outside any."""

    range: str | None
    idle_ns: int
    gap_count: int
    cause: GapCause  # the largest


class PairIdle(Struct, frozen=True):
    """The idle time between two operations, which go by their short names."""

    before: str
    after: str
    idle_ns: int
    gap_count: int
    cause: GapCause


class LayerTime(Struct, frozen=True):
    """The busy time of one convolution layer's operators, forward and backward together."""

    layer: str  # as in a case's id
    busy_ns: int
    calls: int
    sweepable: bool  # whether the trace holds enough of it for `sweep`


class Spread(Struct, frozen=True):
    """The distribution of one time over many launches."""

    median_ns: int
    p90_ns: int
    max_ns: int


class LaunchTimes(Struct, frozen=True):
    """Three figures of a kernel that are often mistaken for one another."""

    host_call: Spread | None
    queue_wait: Spread | None  # from the call's return to the kernel's start
    gpu: Spread | None


class DeviceUsage(Struct, frozen=True):
    """One GPU's work and idle time, with lists that run from the largest down.

    The device of a profiler's summary has the id `all`, and no times.
    """

    id: int | str
    name: str | None
    kernels: int
    memcpys: int
    memsets: int
    graph_launches: int = 0
    first_start_ns: int | None = None
    span_ns: int | None = None
    busy_ns: int | None = None
    idle_ns: int | None = None
    gap_count: int | None = None
    causes: dict[GapCause, int] = {}
    drained_by: dict[Drain, int] = {}
    gaps: list[Gap] = []
    ranges: list[RangeIdle] = []
    pairs: list[PairIdle] = []
    launches: LaunchTimes | None = None
    busy_by_kind: dict[KernelKind, int] = {}
    layers: list[LayerTime] = []
    step: RepeatingStep | None = None
    replay: Replay = Replay(None, False, reason="A summary has no timestamps.")

    @property
    def operations(self) -> int:
        """The number of kernels, copies, memsets and graph launches together."""
        return self.kernels + self.memcpys + self.memsets + self.graph_launches

    @property
    def idle_share(self) -> float:
        """The share of the device's span in which it was idle."""
        return (self.idle_ns or 0) / (self.span_ns or 1)

    def share_of_idle(self, time_ns: int) -> float:
        """Returns a time as a share of the device's idle time."""
        return time_ns / (self.idle_ns or 1)


class ClockSkew(Struct, frozen=True):
    """The disagreement of the host and GPU clocks. No finding rests on a shorter gap."""

    size_ns: int
    drift_ns_per_s: float | None
    idle_in_shorter_gaps_ns: int


class Explanation(Struct, frozen=True, kw_only=True):
    """Everything that `explain` has to say, most important first."""

    source: str
    simulated: bool
    case: str | None = None
    other_cases: tuple[str, ...] = ()
    verdict: str
    cautions: tuple[str, ...]
    devices: list[DeviceUsage]
    findings: list[TraceFinding]
    origin_ns: int = 0  # on the trace's clock: the zero of the times in messages
    inferred_first_use_ns: int = 0
    clock_skew: ClockSkew | None = None
    cannot_show: tuple[str, ...]
    diagnostics: tuple[str, ...] = ()

    @property
    def has_activity(self) -> bool:
        """Whether the trace holds any GPU work to explain."""
        return all(each.kind is not FindingKind.NO_GPU_ACTIVITY for each in self.findings)

    @property
    def idlest_first(self) -> list[DeviceUsage]:
        """The devices whose times are known, ordered by the share in which they were idle."""
        timed = (device for device in self.devices if device.span_ns is not None)
        return sorted(timed, key=lambda device: -device.idle_share)

    def share_of_idle(self, time_ns: int) -> float:
        """Returns a time as a share of the idle time of all devices together."""
        return time_ns / (sum(device.idle_ns or 0 for device in self.devices) or 1)
