"""What a source of GPU state offers, be it sysfs or NVML."""

from dataclasses import dataclass, field
from typing import Protocol

from bench.board.clocks import ClockRange


@dataclass(frozen=True)
class GpuSettings:
    """What stays the same through a run; None is unknown."""

    gpu: ClockRange = field(default_factory=ClockRange)
    memory: ClockRange = field(default_factory=ClockRange)
    gpu_governor: str | None = None
    power_limit_w: float | None = None


@dataclass(frozen=True)
class GpuSnapshot:
    """One moment; None is unknown."""

    gpu_mhz: float | None = None
    memory_mhz: float | None = None
    temperature_c: float | None = None
    throttling: frozenset[str] | None = None
    overcurrent_total: int | None = None  # since boot


class Sensors(Protocol):
    """Reads and never writes."""

    def settings(self) -> GpuSettings: ...

    def snapshot(self) -> GpuSnapshot: ...
