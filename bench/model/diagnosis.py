"""Declares `diagnosis.json`, which lies in a run folder beside the summary of its cases."""

from enum import Enum
from typing import Any

from msgspec import Struct

from bench.model.summary import Status
from bench.model.trials import Trials

FORMAT = 1  # raised when an older reader would misread the file


class Cause(str, Enum):
    """Why a loop loses time. The last two stand alone."""

    HOST_BOUND = "host_bound"
    DEVICE_GAPS = "device_gaps"
    OTHER_CONTEXT = "other_context"
    BLOCKING_CALL = "blocking_call"
    CLOCK_RAMP = "clock_ramp"
    GPU_BOUND = "gpu_bound"
    INCONCLUSIVE = "inconclusive"


class Effect(Struct, frozen=True):
    """A mean across processes and its 95% interval, which one process cannot give."""

    mean_ns: float
    interval_ns: tuple[float, float] | None


class Experiment(Struct, frozen=True, kw_only=True):
    """One change, what it did to an iteration's time, and what follows."""

    name: str
    changed: str
    effect: Effect | None = None  # null if it did not run, or does not measure a time
    conclusion: str
    ran: bool = True
    rules_in: list[Cause] = []
    rules_out: list[Cause] = []


class Finding(Struct, frozen=True):
    """One cause, what it costs an iteration, and the evidence."""

    cause: Cause
    lost_ns: float | None
    evidence: str


class Remedy(Struct, frozen=True):
    """Something to do, and the time that it saved per iteration if that could be measured."""

    action: str
    gain: Effect | None


class CaseDiagnosis(Struct, kw_only=True):
    """The conclusions about one case, and the measurements that they follow from."""

    id: str
    status: Status
    causes: list[Cause]  # largest first
    findings: list[Finding]  # in the same order
    iteration: Effect | None = None  # the usual free-running iteration
    experiments: list[Experiment] = []
    remedies: list[Remedy] = []  # largest gain first
    next_steps: list[str] = []
    profile_command: str | None = None  # to run in the run folder, if no idle time reproduced
    trials: Trials | None = None


class Answer(Struct, frozen=True):
    """A question about two algorithms, in plain words."""

    question: str
    answer: str


class Contrast(Struct, frozen=True):
    """Two algorithms on one layer."""

    title: str
    ids: tuple[str, str]
    answers: list[Answer]


class Diagnosis(Struct, kw_only=True):
    """Everything that a page about a diagnosis needs."""

    format: int = FORMAT
    complete: bool = False
    started: str = ""
    name: str = ""
    board: str | None = None
    environment: dict[str, Any] = {}
    warnings: list[str] = []
    notes: list[str] = []
    contrasts: list[Contrast] = []
    cases: list[CaseDiagnosis]

    @property
    def simulated(self) -> bool:
        """Whether the device says that it is not real."""
        return str(self.environment.get("device", "")).startswith("SIMULATED")
