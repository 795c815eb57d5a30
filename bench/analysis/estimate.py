"""Estimates a mean and its noise from several processes, and says when two such means differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import dist, hypot, sqrt

SMALLEST_DIFFERENCE = 0.01  # a few repeats can agree by luck
LARGEST_TIE = 0.10  # past this, noise would make everything tie: the figure is called noisy instead
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True)
class Estimate:
    """A mean and the half-width of its 95% t interval, which one sample cannot give."""

    mean: float
    noise: float | None

    @property
    def noisy(self) -> bool:
        """Whether the interval is too wide for a ranking to be trusted."""
        return self.noise is not None and self.noise > LARGEST_TIE * abs(self.mean)

    @property
    def relative_noise(self) -> float | None:
        """The noise as a share of the mean, where it is known."""
        return None if self.noise is None else self.noise / self.mean

    def excess_over(self, other: "Estimate") -> float:
        """Returns how much larger this is than `other`: 0.25 means 25% larger."""
        return self.mean / other.mean - 1

    def clearly_above(self, other: "Estimate") -> bool:
        """Returns whether this is larger than `other` by more than a tie."""
        return self.surely_above(other) or self.mean - other.mean > LARGEST_TIE * other.mean

    def surely_above(self, other: "Estimate", least: float = SMALLEST_DIFFERENCE) -> bool:
        """Returns whether this is larger than `other` by more than their noise, however wide.

        The difference must also be more than the share `least` of `other`.
        """
        noise = hypot(self.noise or 0.0, other.noise or 0.0)
        return self.mean - other.mean > max(noise, least * other.mean)


def estimate(samples: Sequence[float], least_error: float = 0.0) -> Estimate:
    """Estimates a mean from one sample for each process; there must be at least one.

    `least_error` is a standard error that remains however well the samples agree.
    """
    count = len(samples)
    mean = sum(samples) / count
    if count == 1:
        return Estimate(mean, None)
    deviation = dist(samples, [mean] * count) / sqrt(count - 1)
    noise = _t_quantile(count - 1) * deviation / sqrt(count)
    return Estimate(mean, max(noise, _NORMAL_QUANTILE * least_error))


@cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))
