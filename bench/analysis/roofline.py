"""Holds a case against the peaks that its run measured: how near it comes, and what limits it."""

from dataclasses import dataclass
from enum import Enum

from bench.analysis.demand import Demand, demand_of
from bench.analysis.figures import gpu_mhz
from bench.analysis.groups import Entry
from bench.analysis.idle import Bound
from bench.model.axes import Cache
from bench.model.figure import Figure, clocks_differ
from bench.model.peaks import Arithmetic
from bench.model.summary import CaseRecord, Pass, Summary

_LEVEL_WITH_ROOF = 1.005  # A share up to this reads as 100%.
_FAR_BELOW_ROOF = 0.25


class Bottleneck(str, Enum):
    """What keeps a convolution from being faster."""

    ARITHMETIC = "arithmetic"
    MEMORY = "memory"
    L2 = "L2"
    LAUNCHES = "launches"


@dataclass(frozen=True)
class PeakShare:
    """One case's convolution, beside the least time that each peak allows it."""

    demand: Demand
    time_ns: float  # the GPU's own time for one call
    # There are three: arithmetic, then either memory or L2, then launches.
    least_ns: dict[Bottleneck, float]
    arithmetic: Arithmetic
    host_bound: bool
    clocks_differ: bool  # whether the case and its arithmetic peak ran at unlike clocks

    @property
    def roof(self) -> Bottleneck:
        """The peak that allows least, and so the one that the share is measured against."""
        return max(self.least_ns, key=self.least_ns.__getitem__)

    @property
    def limit(self) -> Bottleneck:
        """The roof, unless the loop waits for the host's launches however fast the GPU is."""
        return Bottleneck.LAUNCHES if self.host_bound else self.roof

    @property
    def share(self) -> float:
        """The attainable time over the measured one. It can exceed 1, and is never clipped."""
        return self.least_ns[self.roof] / self.time_ns

    @property
    def above_roof(self) -> bool:
        """Whether the case was faster than the peaks allow."""
        return self.share > _LEVEL_WITH_ROOF

    @property
    def explained(self) -> bool:
        """Whether the limit accounts for much of the time, and is not just the nearest of three."""
        return self.host_bound or self.share >= _FAR_BELOW_ROOF

    @property
    def in_l2(self) -> bool:
        """Whether its traffic is held against L2's bandwidth rather than memory's."""
        return Bottleneck.L2 in self.least_ns

    @property
    def intensity(self) -> float:
        """The operations for each byte of traffic."""
        return self.demand.operations / self.demand.traffic_bytes

    @property
    def tflops(self) -> float:
        """The rate of the operations that its own method does."""
        return self.demand.operations / self.time_ns / 1e3


def peak_share(entry: Entry, summary: Summary) -> PeakShare | None:
    """Returns how near a case comes to its run's peaks.

    It returns None if the case did not end well, or if its time or any peak that it needs is
    missing. A share of only some of the peaks could name the wrong limit.
    """
    peaks, record = summary.peaks, entry.record
    if peaks is None or not entry.ok:
        return None
    time_ns, events_ns = _time_and_events_ns(record)
    level = Bottleneck.L2 if _stays_in_l2(record, summary) else Bottleneck.MEMORY
    bandwidth = peaks.l2 if level is Bottleneck.L2 else peaks.memory
    arithmetic = peaks.arithmetic_at(record.precision, record.cudnn)
    if not (arithmetic and bandwidth and peaks.launch_ns):
        return None
    demand = demand_of(record, entry.ran)
    if min(time_ns, arithmetic.tflops, bandwidth.gbps, peaks.launch_ns, demand.operations) <= 0:
        return None
    least_ns = {
        Bottleneck.ARITHMETIC: demand.operations / arithmetic.tflops / 1e3,
        level: demand.traffic_bytes / bandwidth.gbps,
        Bottleneck.LAUNCHES: max(1, len(record.kernels or ())) * peaks.launch_ns + events_ns,
    }
    mhz = gpu_mhz(record, Pass.QUEUED_LAUNCHES) or gpu_mhz(record, Pass.QUEUED)
    host_bound = entry.lost.bound is Bound.HOST
    return PeakShare(
        demand, time_ns, least_ns, arithmetic, host_bound, clocks_differ(mhz, arithmetic.gpu_mhz)
    )


def _time_and_events_ns(record: CaseRecord) -> tuple[float, float]:
    """Returns the GPU's time for one convolution, or 0, and what its events add to any launch.

    A quick run times only whole iterations, which will do where the convolution is the only step.
    """
    if conv_ns := record.mean(Figure.CONV):
        return conv_ns, record.mean(Figure.EVENT_PAIR) or 0.0
    queued_ns = record.mean(Figure.QUEUED) if len(record.sequence) == 1 else None
    return queued_ns or 0.0, 0.0


def _stays_in_l2(record: CaseRecord, summary: Summary) -> bool:
    """Says whether all that an iteration touches, but for workspace, is still in L2 at the next."""
    l2_bytes = summary.environment.get("l2_bytes")
    fits = isinstance(l2_bytes, int) and record.tensor_bytes <= l2_bytes
    return fits and record.cache is Cache.WARM
