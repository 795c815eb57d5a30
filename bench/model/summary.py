"""Declares `summary.json`. Readers ignore unknown fields, and null means not measured."""

from collections.abc import Iterable
from enum import Enum
from operator import attrgetter
from typing import Any

from msgspec import Struct

from bench.model.axes import Cache, CaseKey, Embedding, Layout, Setting, Work
from bench.model.candidate import Api, Candidate, Engine
from bench.model.case import Sampling, StepKind
from bench.model.energy import EnergyRecord
from bench.model.figure import Figure, lost_share
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.peaks import Peaks
from bench.model.precision import DataType, MathType

SUMMARY = "summary.json"

FORMAT = 2  # the newest; it is raised when an older reader would misread the file
METHOD = 2  # raised when the same figure is measured differently
NO_TRACE = "There is no kernel trace"  # how a note that says why begins


class Status(str, Enum):
    """How a case ended."""

    PENDING = "pending"  # only in an unfinished run
    OK = "ok"
    OVER_LIMIT = "over_limit"
    UNSUPPORTED = "unsupported"
    OUT_OF_MEMORY = "out_of_memory"
    WRONG = "wrong"
    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"


FAULTS = (Status.WRONG, Status.FAILED, Status.CRASHED, Status.TIMEOUT)


class Pass(str, Enum):
    """The five ways a case is run."""

    STREAM = "stream"
    QUEUED = "queued"
    STREAM_LAUNCHES = "stream_launches"
    QUEUED_LAUNCHES = "queued_launches"
    GRAPH = "graph"


class Resolved(Struct, frozen=True):
    """What really ran, which is never `heuristic` or `find`."""

    algorithm: Candidate  # for an engine, the same as `engine`
    math: MathType
    engine: str | None = None  # the canonical name; null for the legacy API
    knobs: tuple[tuple[int, int], ...] = ()  # each knob's number and value
    notes: tuple[str, ...] = ()  # cuDNN's numerical notes with no prefix, such as TENSOR_CORE

    @classmethod
    def of_engine(cls, engine: Engine, math: MathType, notes: Iterable[str] = ()) -> "Resolved":
        """Returns an engine of the graph API as what ran."""
        return cls(engine.name, math, engine.name, engine.knobs, tuple(notes))


class OutputError(Struct, frozen=True):
    """An output's distance from the float64 reference, relative to the reference's RMS.

    The distances are null if the output was not finite.
    """

    rms: float | None
    max: float | None
    rms_bound: float
    max_bound: float
    elements: int  # how many were compared

    @property
    def acceptable(self) -> bool:
        """Whether rounding can explain the error."""
        if self.rms is None or self.max is None:
            return False
        return self.rms <= self.rms_bound and self.max <= self.max_bound


# A large run holds a million of the next three, and they form no cycles, so none is tracked.
class PassRecord(Struct, kw_only=True, gc=False):
    """What one pass covered, or why it could not run."""

    iterations: int = 0
    blocks: int = 0  # not recorded by method 1
    elapsed_ns: int = 0
    gpu_mhz: float | None = None
    cpu_mhz: float | None = None
    cpu_wait_ns: int | None = None  # how long the worker was runnable but had no CPU
    reason: str | None = None


class BoardReading(Struct, kw_only=True, gc=False):
    """The board around one repeat, read outside the timed region."""

    gpu_mhz: float | None = None
    cpu_mhz: float | None = None
    memory_mhz: float | None = None
    temperature_c: float | None = None
    throttling: list[str] | None = None  # empty: none; null: cannot be read
    overcurrent_events: int | None = None  # during this repeat


class Repeat(Struct, kw_only=True, gc=False):
    """One process's figures for one case. Times are per iteration unless a comment says not."""

    conv_ns: float | None = None  # one typical launch, behind the gate
    stream_ns: float | None = None
    queued_ns: float | None = None
    graph_ns: float | None = None
    host_ns: float | None = None
    first_call_ns: float | None = None  # one call; depends on the order of cases
    cold_ns: float | None = None  # one call, in a fresh process
    heuristic_ns: float | None = None  # the host's time in one query of cuDNN's heuristic
    plan_ns: float | None = None  # the host's time to build one engine's plan
    flush_ns: float | None = None  # with a cold cache; it is part of no other figure
    step_ns: dict[str, float] = {}  # like conv_ns, by step label
    host_late_ns: float | None = None  # the loss that the stream pass's host stamps predict
    host_call_max_ns: float | None = None  # the slowest single call of the stream pass
    stream_launches_ns: float | None = None  # stream_ns with events around every launch
    queued_launches_ns: float | None = None  # queued_ns likewise
    event_pair_ns: float | None = None  # typical of two events with nothing between them
    tick_ns: int | None = None  # the step in which event times move
    device_gap_ns: float | None = None  # between launches behind the gate, event pairs included
    gap_p50_ns: float | None = None  # per launch, free-running: gap plus stall
    gap_p99_ns: float | None = None
    gap_max_ns: float | None = None
    stall_ns: float | None = None
    unattributed_ns: float | None = None
    workspace_given_bytes: int | None = None
    cold_workspace_given_bytes: int | None = None  # in the fresh process of `cold_ns`
    disturbed: bool = False  # other programs took the worker's CPU; see docs/method.md
    passes: dict[Pass, PassRecord] = {}
    board: BoardReading | None = None


class TracedKernel(Struct, kw_only=True):
    """One kernel, or the memsets or copies, of one convolution call."""

    name: str  # short; the case's `kernels` has the whole names
    helper: str | None = None  # what it is for, if it only prepares or rearranges data
    launches: float
    time_ns: float  # of all those launches


class TraceRecord(Struct, kw_only=True):
    """The short pass under CUPTI. Times are per iteration, and null if records were dropped."""

    iterations: int
    dropped_records: int = 0
    gpu_mhz: float | None = None
    workspace_given_bytes: int | None = None
    traced_ns: float | None = None  # stream_ns with CUPTI recording
    kernels: list[TracedKernel] = []
    inside_ns: dict[str, float] | None = None  # gaps between one call's kernels, by cause
    between_ns: dict[str, float] | None = None  # gaps between calls, by cause
    gap_max_ns: int | None = None  # the longest single gap


class CaseRecord(Struct, kw_only=True):
    """One row of a summary: a case, how it ended, and its repeats."""

    id: str
    layer: str
    count: int = 1
    observed_ns: int | None = None  # the GPU time that one call took in the user's own program
    input: tuple[int, ...]
    output: tuple[int, ...]
    filters: int
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    pad: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    padded_channels: int | None = None  # what cuDNN was given, where int8 needed more
    padded_filters: int | None = None
    precision: str
    storage: DataType
    accumulation: DataType
    math: MathType
    layout: Layout
    sequence: tuple[str, ...]  # step labels
    embedding: Embedding | None = None  # null unless the layer is 1-D
    cache: Cache = Cache.WARM
    env: dict[str, str] = {}
    cudnn: str | None = None  # a key of the summary's `cudnns`
    deterministic: bool = False
    api: Api = Api.LEGACY
    direction: Direction = Direction.FORWARD
    engines: int | None = None  # how many of the graph API's ranking were candidates
    algorithm: Candidate
    workspace: str  # the limit's label: 0, 16MiB, required, max
    workspace_limit_bytes: int | None = None  # null for `required`, and for `max` until resolved
    sampling: Sampling = Sampling()
    flops: int
    tensor_bytes: int

    status: Status = Status.PENDING
    reason: str | None = None
    # The signal, where a crashed case's worker was stopped from outside.
    killed_by: str | None = None
    resolved: Resolved | None = None
    workspace_required_bytes: int | None = None
    workspace_given_bytes: int | None = None  # the least that the probe or any repeat had
    # What this algorithm, or one that cuDNN might have chosen, needed and the driver refused.
    workspace_refused_bytes: int | None = None
    kernels: list[str] | None = None  # of one convolution call; null if it could not be captured
    error: OutputError | None = None
    blocking_call: str | None = None  # the step whose call blocked the host behind the gate
    notes: list[str] = []
    repeats: list[Repeat] = []
    trace: TraceRecord | None = None
    energy: EnergyRecord | None = None
    timed_on: str | None = None  # the board, in a run that was joined from several boards' shares

    @property
    def geometry(self) -> Geometry:
        """The layer's own shape, before any padding of its channels."""
        return Geometry(
            self.input, self.filters, self.kernel, self.stride, self.pad, self.dilation, self.groups
        )

    @property
    def key(self) -> CaseKey:
        """What tells this case from the others of its run."""
        work = Work(self.layer, self.geometry, Setting.of(self, self.cudnn))
        return CaseKey(work, self.algorithm, self.workspace)

    @property
    def needed_format(self) -> int:
        """The oldest format whose readers would not take this case for another."""
        usual = self.api is Api.LEGACY and self.direction is Direction.FORWARD
        return 1 if usual and not (self.deterministic or StepKind.CONV_BIAS in self.sequence) else 2

    @property
    def disturbed_repeats(self) -> int:
        """The number of repeats during which other programs took the worker's CPU."""
        return sum(map(attrgetter("disturbed"), self.repeats))

    @property
    def always_disturbed(self) -> bool:
        """Whether the case was timed, and other programs took the CPU during every repeat."""
        return bool(self.repeats) and all(repeat.disturbed for repeat in self.repeats)

    @property
    def counted_repeats(self) -> list[Repeat]:
        """The repeats that figures are made of: the undisturbed ones, or all if there are none."""
        return [repeat for repeat in self.repeats if not repeat.disturbed] or self.repeats

    def samples(self, figure: Figure) -> list[float]:
        """Returns the figure's value in every counted repeat that measured it."""
        values = map(attrgetter(figure.value), self.counted_repeats)
        return [value for value in values if value is not None]

    def mean(self, figure: Figure) -> float | None:
        """Returns the figure's mean across repeats. A median would hide rare holes."""
        values = self.samples(figure)
        return sum(values) / len(values) if values else None

    def largest(self, figure: Figure) -> float | None:
        """Returns the figure's largest value in any repeat."""
        return max(self.samples(figure), default=None)

    def paired_repeats(self) -> list[tuple[Repeat, float, float]]:
        """Returns each repeat that ran both free and queued, with those two times."""
        repeats = self.counted_repeats
        paces = ((each, each.stream_ns or 0.0, each.queued_ns or 0.0) for each in repeats)
        return [pace for pace in paces if min(pace[1:]) > 0]

    @property
    def lost_share(self) -> float:
        """The part of the free-running time that queueing removes. Rare holes count in full."""
        pairs = self.paired_repeats()
        free_ns = sum(stream_ns for _, stream_ns, _ in pairs)
        return lost_share(free_ns, sum(queued_ns for *_, queued_ns in pairs)) if pairs else 0.0


class Summary(Struct, kw_only=True):
    """The record of a run, which holds everything that a comparison needs."""

    format: int = 1  # a file states its `needed_format`
    method: int = METHOD
    complete: bool = False
    quick: bool = False  # --quick dropped clear losers early, and ran only two passes
    started: str = ""  # ISO 8601 in UTC, by the board's own clock
    label: str | None = None
    board: str | None = None
    config: dict[str, Any] = {}  # "name", and the settings as they were typed
    overrides: list[str] = []  # each --set as it was typed; `config` already has its value
    # Always "device" and "cudnn". Values are scalars or lists of strings; null is unknown.
    environment: dict[str, Any] = {}
    # With several cuDNNs: for each, what overrides `environment`. The first is the baseline.
    cudnns: dict[str, dict[str, Any]] = {}
    device_profile: dict[str, Any] | None = None  # cuDNN's own description of the GPU, from 9.8
    peaks: Peaks | None = None  # what the GPU attained; see docs/roofline.md
    warnings: list[str] = []  # what taints the run; they head its tables
    notes: list[str] = []  # what was left out, said once
    cases: list[CaseRecord]

    @property
    def needed_format(self) -> int:
        """The oldest format that can hold all its cases, so that most releases can read it."""
        return max((record.needed_format for record in self.cases), default=1)

    @property
    def is_plan(self) -> bool:
        """Whether it only lists cases that no sweep has begun, as a fleet's plan does."""
        pending = (each.status is Status.PENDING for each in self.cases)
        return not self.started and bool(self.cases) and all(pending)

    @property
    def killed_cases(self) -> list[CaseRecord]:
        """The cases that ended through no fault of their own, which `--resume` tries again."""
        return [each for each in self.cases if each.killed_by and each.status is Status.CRASHED]

    @property
    def simulated(self) -> bool:
        """Whether the device says that it is not real."""
        return str(self.environment.get("device", "")).startswith("SIMULATED")
