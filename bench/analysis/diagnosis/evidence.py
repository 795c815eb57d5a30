"""One case's trials, read across processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from bench.analysis.estimate import estimate
from bench.analysis.idle import HOST_BOUND_LOSS
from bench.model.diagnosis import Effect
from bench.model.figure import CLOCKS_AGREE
from bench.model.summary import CaseRecord
from bench.model.trials import Reading, Round, Trials, TrialVariant

# Shares of an iteration.
SMALLEST_EFFECT = 0.02
WORTH_REMOVING = HOST_BOUND_LOSS


@dataclass(frozen=True)
class Evidence:
    """Every list of samples has one entry for each process that measured it."""

    record: CaseRecord
    trials: Trials

    @cached_property
    def rounds(self) -> list[Round]:
        """Those whose main process answered."""
        return [each for each in self.trials.rounds if TrialVariant.STREAM in each.readings]

    @cached_property
    def iteration_ns(self) -> float:
        """The free-running iteration in the least disturbed process."""
        return max(1.0, min(self.usual(TrialVariant.STREAM)))

    @property
    def steps(self) -> int:
        """Calls in one iteration."""
        return len(self.record.sequence)

    @property
    def algorithm(self) -> str:
        """The one that ran."""
        record = self.record
        return record.resolved.algorithm if record.resolved else record.algorithm

    def readings(self, variant: str) -> list[Reading]:
        """Of one variant."""
        return [each.readings[variant] for each in self.trials.rounds if variant in each.readings]

    def usual(self, variant: str) -> list[float]:
        """A variant's usual iteration."""
        return [reading.usual_ns for reading in self.readings(variant)]

    def paired(
        self, one: str, other: str, figure: Callable[[Reading, Reading], float]
    ) -> list[float]:
        """A figure from two variants of the same round."""
        rounds = (each.readings for each in self.trials.rounds)
        return [figure(each[one], each[other]) for each in rounds if one in each and other in each]

    def change(self, variant: str, against: str = TrialVariant.STREAM) -> list[float]:
        """What a variant adds to the usual iteration."""
        return self.paired(variant, against, lambda new, old: new.usual_ns - old.usual_ns)

    def host_ns(self) -> float:
        """The host's usual time to submit an iteration, with no back-pressure if that is known."""
        readings = self.readings(TrialVariant.QUEUED) or self.readings(TrialVariant.STREAM)
        return median(reading.host_ns or 0.0 for reading in readings)

    def gpu_mhz(self, variant: str) -> float | None:
        """A variant's clock."""
        clocks = [reading.gpu_mhz for reading in self.readings(variant) if reading.gpu_mhz]
        return median(clocks) if clocks else None

    def why_skipped(self, *variants: str) -> str:
        """Why the first of these that has no reading has none."""
        missing = [variant for variant in variants if not self.readings(variant)]
        reasons = (each.skipped.get(name) for name in missing for each in self.trials.rounds)
        return next(filter(None, reasons), "the diagnosis ended before it")

    def reaches(self, samples: Sequence[float], share: float) -> bool:
        """Whether a loss is usually that much of an iteration, and half of it in every process."""
        least_ns = share * self.iteration_ns
        return len(samples) > 1 and median(samples) >= least_ns and min(samples) >= least_ns / 2

    def sign(self, samples: Sequence[float]) -> int:
        """1 or -1 if a change is outside its interval and large enough to matter, else 0."""
        if len(samples) < 2:
            return 0
        change = estimate(samples)
        if abs(change.mean) <= max(change.noise or 0.0, SMALLEST_EFFECT * self.iteration_ns):
            return 0
        return 1 if change.mean > 0 else -1

    def is_small(self, samples: Sequence[float]) -> bool:
        """Whether the whole interval of a change is too small to be worth having."""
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
    """The mean and its interval; None with no sample."""
    if not samples:
        return None
    found = estimate(samples)
    if found.noise is None:
        return Effect(round(found.mean, 1), None)
    low, high = (round(found.mean + side * found.noise, 1) for side in (-1, 1))
    return Effect(round(found.mean, 1), (low, high))


def slowdown(slower: Reading, faster: Reading) -> float:
    """How much longer the clock of `slower` makes the same work; 1 unless it is clearly lower."""
    if not slower.gpu_mhz or not faster.gpu_mhz:
        return 1.0
    ratio = faster.gpu_mhz / slower.gpu_mhz
    return ratio if ratio > 1 + CLOCKS_AGREE else 1.0
