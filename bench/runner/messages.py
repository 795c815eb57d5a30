"""What the supervisor asks of a worker, and what it gets back. Nothing here loads CUDA."""

from dataclasses import dataclass, field

from bench.check.reference import ReferenceSample
from bench.model.case import Case
from bench.model.launches import LaunchColumns
from bench.model.summary import OutputError, Repeat, Resolved, Status
from bench.model.timeline import Timeline
from bench.model.trials import TrialVariant


@dataclass(frozen=True)
class ChosenAlgorithm:
    """The algorithm that a case runs, and its workspace."""

    resolved: Resolved
    required_bytes: int
    given_bytes: int


@dataclass(frozen=True)
class Chunk:
    """How many iterations fit behind the gate; with none, why."""

    iterations: int
    reason: str | None = None
    blocking_call: str | None = None


@dataclass(frozen=True)
class Ready:
    """A case that passed the probe, with all that later stages need."""

    case: Case
    choice: ChosenAlgorithm
    chunk: Chunk
    sample: ReferenceSample


@dataclass(frozen=True)
class Locate:
    """Which GPU is this? Answered with its UUID, without creating a context on it."""


@dataclass(frozen=True)
class CudnnVersion:
    """Which cuDNN loads? Answered with its version, without a GPU."""


@dataclass(frozen=True)
class Start:
    """Open the GPU. Start-up is a request of its own so that no case's timeout pays for it."""

    workspace_bytes: int = 0  # the most that this worker's cases are expected to want


@dataclass(frozen=True)
class Identify:
    """Prove that the install works, and describe it. Answered with an `Identity`."""


@dataclass(frozen=True)
class Identity:
    """The GPU and its software."""

    environment: dict[str, object]
    max_workspace_bytes: int


@dataclass(frozen=True)
class Probe:
    """Answered with `Probed`. A resumed run pins the choice that its earlier repeats measured."""

    case: Case
    limit_bytes: int | None
    pinned: ChosenAlgorithm | None = None


@dataclass
class Probed:
    """What the probe learnt, however far it came."""

    status: Status = Status.OK
    reason: str | None = None
    resolved: Resolved | None = None
    required_bytes: int | None = None
    given_bytes: int | None = None
    refused_bytes: int | None = None  # what an algorithm needed and the driver would not give
    error: OutputError | None = None
    kernels: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    ready: Ready | None = None


@dataclass(frozen=True)
class CheckWholeOutput:
    """Check every output element with CuPy. Answered with an `OutputError`."""

    ready: Ready


@dataclass(frozen=True)
class Time:
    """Run the five passes. Answered with `Timed`."""

    ready: Ready
    clock_moves: bool  # the board is known to scale its GPU clock


@dataclass(frozen=True)
class Timed:
    """One repeat."""

    repeat: Repeat
    launches: LaunchColumns
    blocking_call: str | None


@dataclass(frozen=True)
class FreeWorkspace:
    """Give the workspace back, since another worker is about to need one."""


@dataclass(frozen=True)
class ColdStart:
    """Time the first call of a fresh process. Answered with `ColdStarted`."""

    ready: Ready


@dataclass(frozen=True)
class ColdStarted:
    """How long that call took, and the workspace that it had."""

    cold_ns: float
    given_bytes: int


@dataclass(frozen=True)
class CanTrace:
    """Will CUPTI trace for this user? Answered with its version. Time nothing there afterwards."""


@dataclass(frozen=True)
class Trace:
    """Trace a short free-running pass with no events in it. Answered with `Traced`.

    `Ended` as `unsupported` means that CUPTI cannot trace any case here; its reason has the fix.
    CUPTI stays loaded, so a worker that has traced is no longer fit for timing.
    """

    ready: Ready
    clock_moves: bool = False  # the board is known to scale its GPU clock
    duration_ns: int = 20_000_000  # cut short where that would be thousands of operations


@dataclass(frozen=True)
class Traced:
    """One traced pass. Each call of a step is a range of the timeline, named by its label."""

    timeline: Timeline
    traced_ns: float | None  # per iteration, like `stream_ns`; None if records were dropped
    dropped_records: int  # those that came with no time included
    gpu_mhz: float | None
    given_bytes: int


@dataclass(frozen=True)
class RunExperiments:
    """Run one round of a diagnosis. Answered with a `Round`."""

    ready: Ready
    resized: dict[TrialVariant, Ready]  # the same case, larger and smaller
    launches: int
    capturable: bool
    clock_moves: bool
    seed: int


@dataclass(frozen=True)
class TimeStreamOnly:
    """Time the free-running loop alone. Answered with a `Reading`."""

    ready: Ready
    clock_moves: bool


@dataclass(frozen=True)
class Ended:
    """The answer to any request that could not be met."""

    status: Status
    reason: str
    killed_by: str | None = None  # the signal, if another process or the kernel sent it


Request = (
    Locate
    | CudnnVersion
    | Start
    | Identify
    | Probe
    | CheckWholeOutput
    | Time
    | FreeWorkspace
    | ColdStart
    | CanTrace
    | Trace
    | RunExperiments
    | TimeStreamOnly
)
