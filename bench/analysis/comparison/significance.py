"""Which differences between two sets of processes are real, allowing for how many are tried."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log1p

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bench.analysis.comparison.noise import NO_DRIFT, Drift, Noise, drift_between_runs, shrunk_noise
from bench.analysis.comparison.samples import Floats, Moments
from bench.model.figure import Figure

Flags = NDArray[np.bool_]

FALSE_ALARM_RATE = 0.01  # for a whole comparison, in each direction
FEWEST_REPEATS = 2
INTERVAL_TAIL = 0.025


@dataclass(frozen=True)
class Difference:
    """One figure's log ratio of new to old, for each case. NaN where a side lacks the figure."""

    old: Moments
    new: Moments
    change: Floats
    testable: Flags
    noise: Noise
    error: Floats  # standard error from the processes alone
    floor: Floats  # standard error from drift, or from the ticks of the event clock
    drift: Drift
    degrees: Floats
    tick_error: Floats  # standard error from the ticks alone

    def margin(self, tail: float) -> Floats:
        """The change that chance alone exceeds this often."""
        by_processes = t_quantiles(self.degrees, tail) * self.error
        return np.asarray(np.maximum(by_processes, -special.ndtri(tail) * self.floor))

    def chance(self) -> Floats:
        """The one-sided p-value of each change, in its own direction."""
        size = np.abs(self.change)
        by_processes = special.stdtr(self.degrees, -size / self.error)
        by_drift = special.ndtr(-size / np.maximum(self.floor, np.finfo(float).eps))
        return np.where(self.testable, np.maximum(by_processes, by_drift), 1.0)


def t_quantiles(degrees: Floats, tail: float) -> Floats:
    """Upper quantiles. Each is slow to find, and most cases have the same degrees of freedom."""
    distinct, positions = np.unique(degrees, return_inverse=True)
    return np.asarray(-special.stdtrit(distinct, tail)[positions], dtype=np.float64)


def difference(
    old: Moments, new: Moments, *, drifts: bool, widen: Floats | float = 1.0
) -> Difference:
    """`drifts` is false for runs that were interleaved. `widen` multiplies the errors."""
    change = new.mean - old.mean
    testable = (old.size >= FEWEST_REPEATS) & (new.size >= FEWEST_REPEATS)
    old_size, new_size = np.maximum(old.size, 1), np.maximum(new.size, 1)
    own_degrees = old_size + new_size - 2
    noise = shrunk_noise(old.squares + new.squares, own_degrees)
    error = widen * np.sqrt(noise.variance * (1 / old_size + 1 / new_size))
    drift = drift_between_runs(change[testable], error[testable]) if drifts else NO_DRIFT
    tick_error = _tick_error(old, new)
    floor = widen * np.maximum(drift.floor, tick_error)
    degrees = np.maximum(own_degrees + noise.borrowed_degrees, 1)
    return Difference(old, new, change, testable, noise, error, floor, drift, degrees, tick_error)


def _tick_error(old: Moments, new: Moments) -> Floats:
    """Returns the error of the change that ticks cause. A run with no tick takes the other's."""
    tick_ns = np.maximum(old.tick_ns, new.tick_ns)
    shares = [side.error_ticks * tick_ns / np.exp(side.mean) for side in (old, new)]
    return np.asarray(np.nan_to_num(np.hypot(*shares)))


def trials(differences: Mapping[Figure, Difference]) -> int:
    """How many chances of a false alarm there are."""
    return max(1, sum(int((~np.isnan(each.change)).sum()) for each in differences.values()))


def real_changes(
    differences: Mapping[Figure, Difference],
    thresholds: Mapping[Figure, float],
    rate: float = FALSE_ALARM_RATE,
) -> dict[Figure, Flags]:
    """Those that pass Holm's procedure over every case and figure, and reach their threshold."""
    chances = {figure: each.chance() for figure, each in differences.items()}
    all_chances = np.concatenate(list(chances.values()))
    rising = np.concatenate([each.change > 0 for each in differences.values()])
    count = trials(differences)
    up, down = (_holm_limit(all_chances[side], count, rate) for side in (rising, ~rising))
    return {
        figure: (chances[figure] <= np.where(each.change > 0, up, down))
        & (np.abs(each.change) >= log1p(thresholds[figure]))
        for figure, each in differences.items()
    }


def _holm_limit(chances: Floats, count: int, rate: float) -> float:
    """The p-value at which the step-down stops. The rest of the `count` trials have p near 1."""
    ordered = np.sort(chances)[:count]
    passes = ordered <= rate / (count - np.arange(len(ordered)))
    passed = int(np.cumprod(passes).sum())
    return rate / max(1, count - passed)
