"""Declares what a source of GPU state offers, whether it reads sysfs or NVML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class ClockRange:
    """The limits between which a governor may move a clock. A limit of None is unknown."""

    min_mhz: float | None = None
    max_mhz: float | None = None

    @property
    def locked(self) -> bool | None:
        """Whether the clock has no room to move, or None if that is unknown."""
        if self.min_mhz is None or self.max_mhz is None:
            return None
        return self.min_mhz >= self.max_mhz


def span(ranges: Sequence[ClockRange]) -> ClockRange:
    """Returns the range from the lowest minimum to the highest maximum."""
    return ClockRange(
        min(filter(None, (limits.min_mhz for limits in ranges)), default=None),
        max(filter(None, (limits.max_mhz for limits in ranges)), default=None),
    )


def all_locked(ranges: Sequence[ClockRange]) -> bool | None:
    """Returns False if any clock can move, True if none can, and None if that is unknown."""
    states = {limits.locked for limits in ranges}
    if False in states:
        return False
    return True if states == {True} else None


@dataclass(frozen=True)
class GpuSettings:
    """The GPU's limits, which stay the same through a run. A value of None is unknown."""

    gpu: ClockRange = field(default_factory=ClockRange)
    memory: ClockRange = field(default_factory=ClockRange)
    gpu_governor: str | None = None
    power_limit_w: float | None = None


@dataclass(frozen=True)
class GpuSnapshot:
    """The GPU's clocks, heat and throttling at one moment. A value of None is unknown."""

    gpu_mhz: float | None = None
    memory_mhz: float | None = None
    temperature_c: float | None = None
    throttling: frozenset[str] | None = None
    overcurrent_total: int | None = None  # since boot


class Sensors(Protocol):
    """A source of the GPU's settings and state, which it only ever reads."""

    def settings(self) -> GpuSettings: ...

    def snapshot(self) -> GpuSnapshot: ...
