"""The conclusions of a history. Runs are counted from 0, in their board's own order."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from msgspec import Struct

from bench.analysis.comparison.result import Verdict
from bench.analysis.history.run import Run
from bench.model.figure import Figure
from bench.model.summary import CaseRecord


class Step(Struct, frozen=True):
    """A case against the last run before that had it."""

    run: int
    since: int
    verdict: Verdict  # slower, faster, lost, wrong or gained
    figure: Figure | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None


class Creep(Struct, frozen=True):
    """How much slower a case's last run is than its first, beyond what its steps explain."""

    figure: Figure
    ratio: float
    interval: tuple[float, float]


class Track(Struct, frozen=True):
    """One case on one board. Each list has an entry for each run."""

    record: CaseRecord  # the latest, without its repeats
    records: list[CaseRecord | None]
    times_ns: Mapping[Figure, list[float | None]]  # the main figure first
    steps: list[Step]
    creep: Creep | None


class Doubt(str, Enum):
    """What weakens a history at one run."""

    DATE_BACKWARDS = "date_backwards"
    DATE_UNKNOWN = "date_unknown"
    UNFINISHED = "unfinished"
    ONE_REPEAT = "one_repeat"
    HARDWARE = "hardware"
    METHOD = "method"


class BoardHistory(Struct, frozen=True):
    """The runs of one board, in the order they were given."""

    name: str
    runs: list[Run]
    changes: list[Mapping[str, tuple[Any, Any]]]  # each run's environment against the one before
    doubts: Mapping[Doubt, list[int]]
    tracks: list[Track]


class History(Struct, frozen=True):
    """Boards in order of first appearance."""

    boards: list[BoardHistory]

    @property
    def simulated(self) -> bool:
        """Simulated and real runs are never mixed."""
        return any(run.summary.simulated for board in self.boards for run in board.runs)
