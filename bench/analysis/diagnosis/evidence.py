"""Reads one case's trials across processes, and says which effects are large and steady."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from bench.analysis.estimate import estimate
from bench.analysis.idle import HOST_BOUND_LOSS
from bench.model.diagnosis import Effect
from bench.model.summary import CaseRecord
from bench.model.trials import Reading, Round, Trials, TrialVariant

# Shares of an iteration.
SMALLEST_EFFECT = 0.02
WORTH_REMOVING = HOST_BOUND_LOSS


@dataclass(frozen=True)
class CaseEvidence:
    """A case and its trials. A list of samples has an entry for each process that measured it."""

    record: CaseRecord
    trials: Trials

    @cached_property
    def rounds(self) -> list[Round]:
        """The rounds whose main process answered."""
        return [each for each in self.trials.rounds if TrialVariant.STREAM in each.readings]

    @cached_property
    def iteration_ns(self) -> float:
        """The time of a free-running iteration in the least disturbed process."""
        return max(1.0, min(self.usual(TrialVariant.STREAM)))

    @property
    def steps(self) -> int:
        """The number of calls in one iteration."""
        return len(self.record.sequence)

    @property
    def algorithm(self) -> str:
        """The algorithm that ran, which cuDNN may have chosen."""
        record = self.record
        return record.resolved.algorithm if record.resolved else record.algorithm

    def readings(self, variant: str) -> list[Reading]:
        """Returns a variant's reading from each round that has one."""
        return [each.readings[variant] for each in self.trials.rounds if variant in each.readings]

    def usual(self, variant: str) -> list[float]:
        """Returns the time of a variant's usual iteration in each process."""
        return [reading.usual_ns for reading in self.readings(variant)]

    def stated_ns(self, variant: str) -> float:
        """Returns the one time that is stated for a variant's iteration: the processes' mean."""
        return estimate(self.usual(variant)).mean

    def paired(
        self, one: str, other: str, figure: Callable[[Reading, Reading], float]
    ) -> list[float]:
        """Computes a figure from two variants' readings, in each round that has both."""
        rounds = (each.readings for each in self.trials.rounds)
        return [figure(each[one], each[other]) for each in rounds if one in each and other in each]

    def change(self, variant: str, against: str = TrialVariant.STREAM) -> list[float]:
        """Returns the time that a variant adds to the usual iteration in each process."""
        return self.paired(variant, against, lambda new, old: new.usual_ns - old.usual_ns)

    def host_ns(self) -> float:
        """Returns the host's usual time to submit an iteration.

        The queued variant is preferred, because there a full queue does not hold the host back.
        """
        readings = self.readings(TrialVariant.QUEUED) or self.readings(TrialVariant.STREAM)
        return median(reading.host_ns or 0.0 for reading in readings)

    def gpu_mhz(self, variant: str) -> float | None:
        """Returns a variant's median GPU clock, or None if it could not be read."""
        clocks = [reading.gpu_mhz for reading in self.readings(variant) if reading.gpu_mhz]
        return median(clocks) if clocks else None

    def why_skipped(self, *variants: str) -> str:
        """Returns the reason why one of these variants has no reading."""
        missing = [variant for variant in variants if not self.readings(variant)]
        reasons = (each.skipped.get(name) for name in missing for each in self.trials.rounds)
        return next(filter(None, reasons), "the diagnosis ended before it")

    def reaches(self, samples: Sequence[float], share: float) -> bool:
        """Returns whether a loss reliably takes that share of an iteration.

        It must do so in the median process, and take half of that share in every process.
        """
        least_ns = share * self.iteration_ns
        return len(samples) > 1 and median(samples) >= least_ns and min(samples) >= least_ns / 2

    def sign(self, samples: Sequence[float]) -> int:
        """Returns 1 or -1 for a change that is beyond noise and large enough to matter, else 0."""
        if len(samples) < 2:
            return 0
        change = estimate(samples)
        if abs(change.mean) <= max(change.noise or 0.0, SMALLEST_EFFECT * self.iteration_ns):
            return 0
        return 1 if change.mean > 0 else -1

    def is_small(self, samples: Sequence[float]) -> bool:
        """Returns whether the whole interval of a change is too small to be worth having."""
        if len(samples) < 2:
            return False
        change = estimate(samples)
        return abs(change.mean) + (change.noise or 0.0) < WORTH_REMOVING * self.iteration_ns

    def percent(self, times_ns: Sequence[float], variant: str = TrialVariant.STREAM) -> str:
        """Writes the median of some times as a share of a variant's median iteration.

        The least disturbed iteration would overstate it wherever the host's pace varies.
        """
        return f"{median(times_ns) / max(1.0, median(self.usual(variant))):.0%}"


def effect_of(samples: Sequence[float]) -> Effect | None:
    """Returns the mean of some samples with its interval, or None if there are none."""
    if not samples:
        return None
    found = estimate(samples)
    if found.noise is None:
        return Effect(round(found.mean, 1), None)
    low, high = (round(found.mean + side * found.noise, 1) for side in (-1, 1))
    return Effect(round(found.mean, 1), (low, high))
