"""Declares `diagnosis.json`, which lies in a run folder beside the summary of its cases."""

from enum import Enum
from typing import Any

from msgspec import Struct

from bench.model.summary import Status
from bench.model.trials import Trials

FORMAT = 2  # the newest; it is raised when an older reader would misread the file


class LossCause(str, Enum):
    """Why a loop loses time. `GPU_BOUND` and `INCONCLUSIVE` never come with another cause."""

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

    @property
    def margin_ns(self) -> float | None:
        """How far the interval reaches on either side of the mean."""
        return None if self.interval_ns is None else self.interval_ns[1] - self.mean_ns


class ExperimentResult(Struct, frozen=True, kw_only=True):
    """What one experiment changed, what that did to an iteration's time, and what follows."""

    name: str
    changed: str
    effect: Effect | None = None  # null if it did not run, or does not measure a time
    conclusion: str
    ran: bool = True
    rules_in: list[LossCause] = []
    rules_out: list[LossCause] = []

    @property
    def measures_change(self) -> bool:
        """Whether the effect is a change to the case's iteration, and not a time of its own."""
        return self.name not in ("headroom", "empty", "watcher", "long_gaps", "kernel_pairs")

    @property
    def shown_effect(self) -> Effect | None:
        """The effect for a table. Spare time that was measured as below zero is none at all."""
        lacking = self.name == "headroom" and self.effect is not None and self.effect.mean_ns < 0
        return None if lacking else self.effect


class LossFinding(Struct, frozen=True):
    """One cause of lost time, with what it costs an iteration and the evidence for it."""

    cause: LossCause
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
    causes: list[LossCause]  # largest first
    findings: list[LossFinding]  # in the same order
    iteration: Effect | None = None  # the usual free-running iteration
    experiments: list[ExperimentResult] = []
    remedies: list[Remedy] = []  # largest gain first
    next_steps: list[str] = []
    profile_command: str | None = None  # to run in the run folder, if no idle time reproduced
    trials: Trials | None = None


class Answer(Struct, frozen=True):
    """A question about two algorithms, and its answer in plain words."""

    question: str
    answer: str


class AlgorithmContrast(Struct, frozen=True):
    """The answers to the usual questions about two algorithms on one layer."""

    title: str
    ids: tuple[str, str]
    answers: list[Answer]


class Diagnosis(Struct, kw_only=True):
    """A whole diagnosis: the machine, each case's conclusions, and the contrasts between them."""

    format: int = 1  # that of the summary beside it
    complete: bool = False
    started: str = ""
    name: str = ""
    board: str | None = None
    environment: dict[str, Any] = {}
    warnings: list[str] = []
    notes: list[str] = []
    contrasts: list[AlgorithmContrast] = []
    cases: list[CaseDiagnosis]

    @property
    def simulated(self) -> bool:
        """Whether the diagnosis ran on the simulator."""
        return str(self.environment.get("device", "")).startswith("SIMULATED")
