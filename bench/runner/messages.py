"""Declares what the supervisor asks of a worker, and what it gets back. Nothing here loads CUDA."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from bench.check.reference import ReferenceSample
from bench.model.candidate import Api
from bench.model.case import Case
from bench.model.launches import LaunchColumns
from bench.model.peaks import Arithmetic, Bandwidth
from bench.model.precision import Precision
from bench.model.ranking import Ranking
from bench.model.summary import OutputError, Repeat, Resolved, Status
from bench.model.timeline import Timeline
from bench.model.trials import Reading, Round, TrialVariant

Answer = TypeVar("Answer")


class Request(Generic[Answer]):
    """Something that a worker is asked to do. It answers with an `Answer`, or with `Ended`."""


@dataclass(frozen=True)
class Ended:
    """The answer to any request that could not be met."""

    status: Status
    reason: str
    killed_by: str | None = None  # the signal, if another process or the kernel sent it


# Opening the GPU, and learning about the machine.


@dataclass(frozen=True)
class Locate(Request[str]):
    """Asks for the GPU's UUID, without creating a context on it."""


@dataclass(frozen=True)
class CudnnVersion(Request[str]):
    """Asks for the version of the cuDNN that loads. It needs no GPU."""


@dataclass(frozen=True)
class Start(Request[str]):
    """Opens the GPU. This is a request of its own so that no case's timeout pays for it."""

    workspace_bytes: int = 0  # the most that this worker's cases are expected to want


@dataclass(frozen=True)
class Identity:
    """A description of the GPU and its software."""

    environment: dict[str, object]
    max_workspace_bytes: int


@dataclass(frozen=True)
class Identify(Request[Identity]):
    """Proves that the install can run a convolution, and describes it."""


@dataclass(frozen=True)
class DescribeDevice(Request[dict[str, Any] | None]):
    """Asks for cuDNN's own JSON profile of the GPU, which it has from version 9.8."""


@dataclass(frozen=True)
class CanTrace(Request[int]):
    """Asks for CUPTI's version, if it will trace for this user. Time nothing there afterwards."""


class SoftwarePart(Enum):
    """A part of the software that `bench doctor` tries by itself."""

    COMPILER = auto()
    DRIVER = auto()
    MATCHING_BINDINGS = auto()
    INSTALLED_BINDINGS = auto()
    GPU = auto()
    CUDNN = auto()
    NVRTC = auto()
    CUPTI = auto()


@dataclass(frozen=True)
class Inspect(Request[Any]):
    """Tries one part of the software. worker/inspection.py says what each part answers."""

    part: SoftwarePart
    arguments: tuple[str, ...] = ()


# Previewing, which needs no GPU.


@dataclass(frozen=True)
class PrepareToRank(Request[tuple[int, int, int]]):
    """Loads all that ranking engines takes, and asks for cuDNN's release."""


@dataclass(frozen=True)
class RankEngines(Request[Ranking]):
    """Asks for cuDNN's ranking of a case on the GPU that a profile describes."""

    case: Case
    profile: dict[str, Any]


# Measuring the GPU's peaks.


@dataclass(frozen=True)
class PeakSampling:
    """How long each rate is warmed up and sampled."""

    span_ns: int
    warmup_ns: int
    clock_moves: bool


@dataclass(frozen=True)
class MeasureLaunch(Request[float]):
    """Asks for the GPU's time for one empty kernel, in nanoseconds."""

    sampling: PeakSampling


@dataclass(frozen=True)
class MeasureBandwidth(Request[Bandwidth]):
    """Asks for the rate of a copy that fits in L2, or of one that is far larger."""

    sampling: PeakSampling
    in_l2: bool


@dataclass(frozen=True)
class MeasureArithmetic(Request[Arithmetic]):
    """Asks for the rate of a large convolution that does all of the direct method's arithmetic."""

    sampling: PeakSampling
    precision: Precision
    api: Api


# Probing a case.


@dataclass(frozen=True)
class ChosenAlgorithm:
    """The algorithm that a case runs, and its workspace."""

    resolved: Resolved
    required_bytes: int
    given_bytes: int


@dataclass(frozen=True)
class Chunk:
    """The number of iterations that fit behind the gate. If none fit, `reason` says why."""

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


@dataclass
class Probed:
    """All that a probe learnt, however far it came. `ready` is set only if the case passed."""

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
class Probe(Request[Probed]):
    """Chooses a case's algorithm, runs it, checks its output and finds its chunk."""

    case: Case
    limit_bytes: int | None  # None gives the algorithm exactly the workspace that it requires
    pinned: ChosenAlgorithm | None = None  # what the earlier repeats of a resumed run measured


@dataclass(frozen=True)
class CheckWholeOutput(Request[OutputError]):
    """Checks every element of the output against a reference that CuPy computes."""

    ready: Ready


# Measuring a case that passed. `clock_moves` says that the board is known to scale its GPU clock.


@dataclass(frozen=True)
class Timed:
    """One repeat of a case, with its raw launches."""

    repeat: Repeat
    launches: LaunchColumns
    blocking_call: str | None


@dataclass(frozen=True)
class Time(Request[Timed]):
    """Runs the five passes of one repeat."""

    ready: Ready
    clock_moves: bool
    quick: bool = False  # whether to run only the stream and queued passes


@dataclass(frozen=True)
class FreeWorkspace(Request[bool]):
    """Gives the workspace back, since another worker is about to need one."""


@dataclass(frozen=True)
class ColdStarted:
    """The time that a process's first convolution took, and the workspace that it had."""

    cold_ns: float
    given_bytes: int


@dataclass(frozen=True)
class ColdStart(Request[ColdStarted]):
    """Times the first convolution of a fresh process."""

    ready: Ready


@dataclass(frozen=True)
class Traced:
    """One traced pass. Each call of a step is a range of the timeline, named by its label."""

    timeline: Timeline
    traced_ns: float | None  # per iteration, like `stream_ns`; None if records were dropped
    dropped_records: int  # those that came with no time included
    gpu_mhz: float | None
    given_bytes: int


@dataclass(frozen=True)
class Trace(Request[Traced]):
    """Traces a short free-running pass with no events in it.

    `Ended` as `unsupported` means that CUPTI cannot trace any case here; its reason has the fix.
    CUPTI stays loaded, so a worker that has traced is unfit for timing.
    """

    ready: Ready
    clock_moves: bool = False
    duration_ns: int = 20_000_000  # cut short where that would be thousands of operations


@dataclass(frozen=True)
class SteadyWindow:
    """A time for which the GPU's load had long been the same, on the monotonic clock."""

    start_ns: int
    end_ns: int
    iterations: int = 0


@dataclass(frozen=True)
class HoldLoad(Request[SteadyWindow]):
    """Runs a case freely while the supervisor reads the power. With no case, the GPU idles."""

    ready: Ready | None


@dataclass(frozen=True)
class RunExperiments(Request[Round]):
    """Runs one round of a diagnosis."""

    ready: Ready
    resized: dict[TrialVariant, Ready]  # the same case, larger and smaller
    launches: int
    capturable: bool
    clock_moves: bool
    seed: int


@dataclass(frozen=True)
class TimeStreamOnly(Request[Reading]):
    """Times the free-running loop, and nothing else."""

    ready: Ready
    clock_moves: bool
