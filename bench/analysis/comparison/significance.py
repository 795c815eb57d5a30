"""Decides which differences between two runs are real, given noise, drift and the many tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log1p, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bench.analysis.comparison.samples import Floats, Moments
from bench.model.figure import Figure

Flags = NDArray[np.bool_]

FALSE_ALARM_RATE = 0.01  # for a whole comparison, in each direction
FEWEST_REPEATS = 2
INTERVAL_TAIL = 0.025

# Standard deviations of a logarithm, so 0.01 is about 1%.
LEAST_NOISE = 0.001  # repeats can agree exactly, since timers tick
ASSUMED_NOISE = 0.01  # where no case has two repeats; it only sizes the advice on repeats
LARGEST_DRIFT = 0.016  # a wider spread is the upgrade's own doing
ASSUMED_DRIFT = 0.01

FEWEST_CASES_FOR_SPREAD = 5
MOST_BORROWED_DEGREES = 50.0
ODD_VARIANCE_CHANCE = 0.001
DEVIATION_PER_MAD = 1.4826

# A spread from few cases is often too small by luck. Widening it by this over their number is
# about what Student's t does in the far tail, with the degrees of freedom that a MAD is worth.
DOUBT_CASES = 16
LARGEST_DOUBT = 2.0


class Noise(NamedTuple):
    """How much one figure varies between the processes of each case."""

    variance: Floats
    borrowed_degrees: float  # what the other cases add to each one's own degrees of freedom


class Drift(NamedTuple):
    """How much one figure varies between two runs, however many processes each has."""

    floor: float  # on the standard error of a change
    lasting: float  # the part of it that more repeats would leave


NO_DRIFT = Drift(0.0, 0.0)


def shrunk_noise(squares: Floats, degrees: Floats) -> Noise:
    """Pulls each case's variance towards the sweep's, as far as the cases resemble each other.

    This is the empirical Bayes fit of Smyth (2004), by the moments of the log variances.
    """
    known = degrees > 0
    if not known.any():
        return Noise(np.full(len(degrees), ASSUMED_NOISE**2), 0.0)
    own = np.maximum(squares / np.maximum(degrees, 1), LEAST_NOISE**2)
    if known.sum() == 1:
        return Noise(np.full(len(degrees), own[known][0]), 0.0)

    half = degrees[known] / 2
    logs = np.log(own[known]) - special.digamma(half) + np.log(half)
    unexplained = float(logs.var(ddof=1) - special.zeta(2, half).mean())
    # A handful of cases can look alike by luck, so they lend only part of what they have.
    most = min(MOST_BORROWED_DEGREES, float(half.sum() - half.mean()))
    borrowed = 2 * _inverse_trigamma(unexplained, most / 2)
    usual = np.exp(logs.mean() + special.digamma(borrowed / 2) - np.log(borrowed / 2))

    variance = (borrowed * usual + degrees * own) / (borrowed + degrees)
    odd = special.fdtrc(np.maximum(degrees, 1), borrowed, own / usual) < ODD_VARIANCE_CHANCE
    return Noise(np.where(odd, own, variance), borrowed)


def drift_between_runs(changes: Floats, errors: Floats) -> Drift:
    """Estimates the drift from how far the cases' changes spread about their median.

    A slowdown that hits every case alike leaves that spread alone, so it is not taken for drift.
    """
    if len(changes) < FEWEST_CASES_FOR_SPREAD:
        return Drift(ASSUMED_DRIFT, ASSUMED_DRIFT)
    spread = DEVIATION_PER_MAD * float(np.median(np.abs(changes - np.median(changes))))
    lasting = sqrt(max(0.0, spread**2 - float(np.median(errors)) ** 2))
    doubt = min(LARGEST_DOUBT, 1 + DOUBT_CASES / len(changes))
    return Drift(min(spread * doubt, LARGEST_DRIFT), min(lasting, LARGEST_DRIFT))


def _inverse_trigamma(value: float, most: float) -> float:
    """Inverts the trigamma function by interpolation, and returns at most `most`."""
    grid = np.geomspace(most, 1e-3, 100)
    return float(np.interp(value, special.zeta(2, grid), grid))


@dataclass(frozen=True)
class Difference:
    """One figure's change in each case, as the log of new over old, with its errors.

    The change is NaN where either side lacks the figure.
    """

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
        """Returns the size of change that chance alone exceeds with probability `tail`."""
        by_processes = t_quantiles(self.degrees, tail) * self.error
        return np.asarray(np.maximum(by_processes, -special.ndtri(tail) * self.floor))

    def chance(self) -> Floats:
        """Returns the one-sided p-value of each change, in its own direction."""
        size = np.abs(self.change)
        by_processes = special.stdtr(self.degrees, -size / self.error)
        by_drift = special.ndtr(-size / np.maximum(self.floor, np.finfo(float).eps))
        return np.where(self.testable, np.maximum(by_processes, by_drift), 1.0)


def t_quantiles(degrees: Floats, tail: float) -> Floats:
    """Returns the upper quantile of Student's t for each number of degrees of freedom.

    A quantile is slow to find and most cases share their degrees, so each is found only once.
    """
    distinct, positions = np.unique(degrees, return_inverse=True)
    return np.asarray(-special.stdtrit(distinct, tail)[positions], dtype=np.float64)


def difference(
    old: Moments, new: Moments, *, drifts: bool, widen: Floats | float = 1.0
) -> Difference:
    """Measures one figure's change in every case.

    Pass `drifts=False` for runs whose processes were interleaved. `widen` multiplies the errors.
    """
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
    """Counts the changes that are tested, each of which is a chance of a false alarm."""
    return max(1, sum(int((~np.isnan(each.change)).sum()) for each in differences.values()))


def real_changes(
    differences: Mapping[Figure, Difference],
    thresholds: Mapping[Figure, float],
    rate: float = FALSE_ALARM_RATE,
) -> dict[Figure, Flags]:
    """Marks the changes that are both significant and as large as their figure's threshold.

    Significance is by Holm's procedure, over every case and figure together.
    """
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
    """Returns the p-value at which Holm's step-down procedure stops.

    There are `count` trials in all. Those that are not in `chances` have a p-value near 1.
    """
    ordered = np.sort(chances)[:count]
    passes = ordered <= rate / (count - np.arange(len(ordered)))
    passed = int(np.cumprod(passes).sum())
    return rate / max(1, count - passed)
