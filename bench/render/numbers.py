"""Spells times, sizes and shares for tables and verdicts."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.units import format_needed_bytes

MISSING = "-"


@dataclass(frozen=True)
class TimeScale:
    """One unit and one number of decimals for a whole table, so that its figures line up."""

    unit: str
    unit_ns: float
    decimals: int

    def format(self, time_ns: float | None) -> str:
        """Returns a time as a figure without its unit."""
        if time_ns is None:
            return MISSING
        # Adding zero turns the -0.0 of a tiny negative difference into 0.0.
        return f"{round(time_ns / self.unit_ns, self.decimals) + 0.0:.{self.decimals}f}"


def time_scale(times_ns: Iterable[float | None]) -> TimeScale:
    """Chooses a table's unit: microseconds, unless every time reads better in milliseconds."""
    shortest_ns = min((abs(time_ns) for time_ns in times_ns if time_ns), default=0.0)
    if shortest_ns >= 1e6:
        return TimeScale("ms", 1e6, 2)
    return TimeScale("µs", 1e3, 0 if shortest_ns >= 1e5 else 1)


def bytes_rounded_up(size_bytes: int | None) -> str:
    """Returns a needed size as a table shows it: rounded up, and with no unit for zero."""
    if size_bytes is None:
        return MISSING
    return format_needed_bytes(size_bytes) if size_bytes else "0"


def percent(share: float | None) -> str:
    """Returns a share as a percentage, such as `0.4%` or `37%`."""
    if share is None:
        return MISSING
    share = share if round(share, 3) else 0.0  # never "-0.0%"
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:.0%}"


def times(factor: float) -> str:
    """Returns a ratio of at least one, such as `2.4×` or `1.03×`."""
    return f"{factor:.{2 if factor < 1.2 else 1}f}×"


def three_figures(value: float | None) -> str:
    """Returns a number with at least three figures, such as `0.00123`, `12.3` or `1234`."""
    if value is None:
        return MISSING
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
