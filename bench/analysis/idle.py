"""Measures what a free-running loop loses against the GPU's own pace, and says what caused it."""

from dataclasses import dataclass
from enum import Enum

from bench.analysis.estimate import estimate
from bench.analysis.figures import gpu_mhz
from bench.model.axes import Cache
from bench.model.figure import Figure, clocks_differ
from bench.model.summary import CaseRecord, Pass, PassRecord

# Shares of the free-running iteration.
SMALLEST_LOSS = 0.02
LARGE_LOSS = 0.05  # a mean this large is never waved away as noise
HOST_BOUND_LOSS = 0.05  # in a sweep and in a diagnosis alike

HOST_SHARE = 0.5  # of the loss, which the host's own stamps must predict
EVENT_TOLERANCE = 0.10  # device gaps are means and the empty pair is a median


class LossKind(str, Enum):
    """The most that the evidence allows to be said of a loss."""

    NOT_MEASURED = "not_measured"
    NONE_SEEN = "none_seen"
    NOISY = "noisy"  # large on average, but the repeats disagree
    CLOCKS_DIFFER = "clocks_differ"
    CLOCKS_UNKNOWN = "clocks_unknown"
    HOST = "host"  # idle, waiting for the host
    HOST_BOUND = "host_bound"  # likewise, for HOST_BOUND_LOSS of the iteration or more
    UNEXPLAINED = "unexplained"


class Bound(str, Enum):
    """The side that sets a loop's pace."""

    HOST = "host-bound"
    GPU = "GPU-bound"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class TimeLost:
    """The time that an iteration loses by running free: `stream_ns − queued_ns`.

    The numbers are zero when it was not measured.
    """

    kind: LossKind
    lost_ns: float
    noise_ns: float
    covered_ns: int  # how long the free-running loop was watched, over all repeats
    share: float = 0.0  # of the free-running iteration

    @property
    def idle_ns(self) -> float | None:
        """The loss, where it may be called idle time."""
        if self.kind is LossKind.NONE_SEEN:
            return 0.0
        return self.lost_ns if self.kind in (LossKind.HOST, LossKind.HOST_BOUND) else None

    @property
    def bound(self) -> Bound:
        """The side that sets the pace.

        It is the GPU if the loss is known to be small, and the host if a large loss is traced to
        it.
        """
        if self.kind is LossKind.HOST_BOUND:
            return Bound.HOST
        if self.kind in (LossKind.NOT_MEASURED, LossKind.NOISY) or self.share >= HOST_BOUND_LOSS:
            return Bound.UNCLEAR
        return Bound.GPU


def time_lost(record: CaseRecord) -> TimeLost:
    """Returns what a case loses, from the repeats that ran both the stream and the queued pass."""
    if record.cache is Cache.COLD:
        # The host works ahead during each flush, which hides what a real loop would lose.
        return TimeLost(LossKind.NOT_MEASURED, 0.0, 0.0, 0)
    paired = record.paired_repeats()
    pairs = [(stream_ns, stream_ns - queued_ns) for _, stream_ns, queued_ns in paired]
    covered_ns = sum(each.passes.get(Pass.STREAM, PassRecord()).elapsed_ns for each, *_ in paired)
    if not pairs:
        return TimeLost(LossKind.NOT_MEASURED, 0.0, 0.0, 0)

    iteration_ns = sum(stream_ns for stream_ns, _ in pairs) / len(pairs)
    lost = estimate([lost_ns for _, lost_ns in pairs])
    noise_ns = max(lost.noise or 0.0, SMALLEST_LOSS * iteration_ns)
    share = record.lost_share
    in_every_repeat = all(lost_ns > SMALLEST_LOSS * stream_ns for stream_ns, lost_ns in pairs)
    if lost.mean > noise_ns or in_every_repeat:
        kind = _cause(record, lost.mean, share)
    else:
        kind = LossKind.NOISY if share >= LARGE_LOSS else LossKind.NONE_SEEN
    return TimeLost(kind, lost.mean, noise_ns, covered_ns, share)


def events_explain_device_gaps(record: CaseRecord) -> bool:
    """Returns whether the gaps between queued launches are no longer than empty event pairs."""
    gap_ns, pair_ns = record.mean(Figure.DEVICE_GAP), record.mean(Figure.EVENT_PAIR)
    if gap_ns is None or pair_ns is None:
        return False
    return gap_ns <= len(record.sequence) * pair_ns * (1 + EVENT_TOLERANCE)


def event_cost_ns(record: CaseRecord) -> float | None:
    """Returns the time that events around every launch add to a free-running iteration."""
    with_events_ns, plain_ns = record.mean(Figure.STREAM_LAUNCHES), record.mean(Figure.STREAM)
    return None if with_events_ns is None or plain_ns is None else with_events_ns - plain_ns


def _cause(record: CaseRecord, lost_ns: float, share: float) -> LossKind:
    stream_mhz, queued_mhz = gpu_mhz(record, Pass.STREAM), gpu_mhz(record, Pass.QUEUED)
    if stream_mhz is None or queued_mhz is None:
        return LossKind.CLOCKS_UNKNOWN
    if clocks_differ(stream_mhz, queued_mhz):
        return LossKind.CLOCKS_DIFFER
    if (record.mean(Figure.HOST_LATE) or 0.0) < HOST_SHARE * lost_ns:
        return LossKind.UNEXPLAINED
    return LossKind.HOST_BOUND if share >= HOST_BOUND_LOSS else LossKind.HOST
