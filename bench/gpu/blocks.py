"""What blocks of iterations yield. Plain data."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Brackets:
    """Every launch of a block, as arrays of iterations by steps, on the host's clock."""

    start_ns: NDArray[np.int64]
    end_ns: NDArray[np.int64]
    gap_ns: NDArray[np.int64]  # from the event before the launch's start event
    host_start_ns: NDArray[np.int64]
    host_end_ns: NDArray[np.int64]
    clock_error_ns: int  # how far event times may lie from the host's clock


@dataclass(frozen=True)
class TimedBlock:
    """Iterations between two events."""

    iterations: int
    elapsed_ns: int
    # The host's clock before the first call of the first iteration, and after every call.
    stamps_ns: NDArray[np.int64]
    stop_submitted_ns: int  # when the call that recorded the stop event returned
    gpu_mhz: float | None
    cpu_mhz: float | None
    brackets: Brackets | None = None
    # The time between iterations that are timed one by one. `elapsed_ns` leaves it out, and
    # `stamps_ns` advances only during the iterations' own calls.
    flush_ns: int | None = None


@dataclass
class PassBlocks:
    """The blocks of one pass, or why there are none."""

    blocks: list[TimedBlock] = field(default_factory=list)
    reason: str | None = None
    iterations_per_call: int = 1  # more than one where the call replays a graph

    @property
    def iterations(self) -> int:
        """Iterations of the sequence in all blocks."""
        return self.iterations_per_call * sum(block.iterations for block in self.blocks)

    @property
    def elapsed_ns(self) -> int:
        """GPU time between the blocks' events."""
        return sum(block.elapsed_ns for block in self.blocks)


class GateExpiredError(Exception):
    """The gate gave up before the host released it, so the block is worthless."""

    def __init__(self, slowest_call: str) -> None:
        super().__init__(slowest_call)
        self.slowest_call = slowest_call
