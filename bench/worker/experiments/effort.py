"""Divides the duration of one round of a diagnosis among its parts."""

from dataclasses import dataclass

_FRAME_NS = 33_000_000


@dataclass(frozen=True)
class RoundDurations:
    """The lengths of one round's parts."""

    duration_ns: int

    @property
    def block_ns(self) -> int:
        """Shorter than the scheduler's time slice, so that most blocks run undisturbed."""
        return min(max(self.duration_ns // 50, 500_000), 1_000_000)

    @property
    def variant_ns(self) -> int:
        """For all the blocks of one variant."""
        return self.duration_ns // 10

    @property
    def stretch_ns(self) -> int:
        """For each search for rare holes."""
        return max(self.duration_ns // 2, 20_000_000)

    @property
    def pause_ns(self) -> int:
        """Before each paced frame."""
        return min(_FRAME_NS, self.duration_ns // 4)
