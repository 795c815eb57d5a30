"""Declares the result of a history. Runs are counted from 0, separately for each board."""

from collections.abc import Mapping
from enum import Enum
from math import inf, log

from msgspec import Struct

from bench.analysis.comparison.matching import Differences, machine_differences
from bench.analysis.comparison.result import REGRESSIONS, NetworkChange, Verdict
from bench.analysis.groups import partition
from bench.analysis.history.modes import ModeComparison
from bench.analysis.history.run import CondensedRun
from bench.model.candidate import rank_of
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status


class HistoryStep(Struct, frozen=True):
    """A real change in a case at run `run`, against the earlier run `since` that last had it."""

    run: int
    since: int
    verdict: Verdict  # slower, faster, lost, wrong or gained
    figure: Figure | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def is_regression(self) -> bool:
        """Whether the step is for the worse."""
        return self.verdict in REGRESSIONS

    @property
    def importance(self) -> tuple[bool, float]:
        """A sort key that is largest for regressions, and among them for the largest change."""
        return self.is_regression, abs(log(self.ratio)) if self.ratio else inf


class Creep(Struct, frozen=True):
    """How much slower a case's last run is than its first, beyond what its steps explain."""

    figure: Figure
    ratio: float
    interval: tuple[float, float]


class CaseHistory(Struct, frozen=True):
    """One case over the runs of one board. `records` and the times have an entry for each run."""

    record: CaseRecord  # the latest, without its repeats
    records: list[CaseRecord | None]
    times_ns: Mapping[Figure, list[float | None]]  # the main figure first
    steps: list[HistoryStep]
    creep: Creep | None

    @property
    def main_figure(self) -> Figure:
        """The figure that stands for the case. Only a case that was ever timed has one."""
        return next(iter(self.times_ns))

    @property
    def main_times_ns(self) -> list[float | None]:
        """The main figure in each run, or None where the run lacks it."""
        return self.times_ns[self.main_figure]

    @property
    def latest_ns(self) -> float | None:
        """The last measurement of the main figure, or None if the case has stopped working."""
        if self.record.status not in (Status.OK, Status.PENDING):
            return None
        return next(time for time in reversed(self.main_times_ns) if time is not None)

    @property
    def overall_ratio(self) -> float | None:
        """The latest time over the first one, or None if there are not two to compare."""
        times, latest = [time for time in self.main_times_ns if time is not None], self.latest_ns
        return latest / times[0] if latest and len(times) > 1 else None

    def latest_ratio_to(self, other: "CaseHistory") -> float | None:
        """Returns this case's latest time over that of the same case on another board."""
        own_ns, other_ns = self.latest_ns, other.latest_ns
        return own_ns / other_ns if own_ns and other_ns else None


class Transition(Struct, frozen=True):
    """The steps between one pair of a board's runs, the most important first."""

    run: int
    since: int
    steps: list[tuple[CaseHistory, HistoryStep]]

    @property
    def importance(self) -> tuple[int, int]:
        """A sort key that is largest where most cases got worse, and then for the latest run."""
        return sum(step.is_regression for _, step in self.steps), self.run


class RunCaveat(str, Enum):
    """Something about a run that makes the history less trustworthy there."""

    DATE_BACKWARDS = "date_backwards"
    DATE_UNKNOWN = "date_unknown"
    UNFINISHED = "unfinished"
    ONE_REPEAT = "one_repeat"
    QUICK = "quick"
    DISTURBED = "disturbed"
    HARDWARE = "hardware"
    METHOD = "method"
    PINNED_ENGINE = "pinned_engine"


class BoardHistory(Struct, frozen=True):
    """The runs of one board, in the order they were given."""

    name: str
    runs: list[CondensedRun]
    changes: list[Differences]  # each run's environment against the one before
    caveats: Mapping[RunCaveat, list[int]]
    cases: list[CaseHistory]
    totals: list[NetworkChange]  # from run `totals_since` to the last
    totals_since: int  # the first run with a network of the last run's; it may be the last itself
    modes: ModeComparison | None = None

    @property
    def totals_span_runs(self) -> bool:
        """Whether the totals come from two runs. Otherwise their old and new sides are the same."""
        return self.totals_since < len(self.runs) - 1

    @property
    def repeats_a_case(self) -> bool:
        """Whether some case is in two runs, without which no change can be found."""
        return any(sum(each is not None for each in case.records) > 1 for case in self.cases)

    @property
    def timed_cases(self) -> list[CaseHistory]:
        """The cases that some run has timed, with those of each layer next to each other."""
        timed = (case for case in self.cases if case.times_ns)
        layers = partition(timed, lambda case: case.record.layer)
        return [case for members in layers.values() for case in members]

    @property
    def transitions(self) -> list[Transition]:
        """The pairs of runs between which any case stepped, in the order of the runs.

        The steps of ranks come last, since another engine may have come to hold a rank.
        """
        found = [(case, step) for case in self.cases for step in case.steps]
        found.sort(key=lambda pair: pair[1].importance, reverse=True)
        found.sort(key=lambda pair: rank_of(pair[0].record.algorithm) is not None)
        by_runs = partition(found, lambda pair: (pair[1].run, pair[1].since))
        return [Transition(*runs, by_runs[runs]) for runs in sorted(by_runs)]

    def mode_changed(self, since: int, run: int) -> bool:
        """Returns whether two runs are known to be in unlike power modes."""
        modes = self.runs[since].mode, self.runs[run].mode
        return None not in modes and modes[0] != modes[1]

    def changes_across(self, step: HistoryStep) -> Differences:
        """Returns what changed in the machine over a step, which may span several runs."""
        if step.since == step.run - 1:
            return self.changes[step.run]
        return machine_differences(self.runs[step.since].summary, self.runs[step.run].summary)


class History(Struct, frozen=True):
    """The history of every board, in the order in which the boards first appear."""

    boards: list[BoardHistory]
    deadline_ns: int | None = None

    @property
    def simulated(self) -> bool:
        """Whether the runs are simulated. A history never mixes simulated and real runs."""
        return any(run.summary.simulated for board in self.boards for run in board.runs)

    def shared_cases(self) -> list[dict[int, CaseHistory]]:
        """Returns each case that several boards timed, as its history by the board's position."""
        by_id: dict[tuple[str, Figure], dict[int, CaseHistory]] = {}
        for position, board in enumerate(self.boards):
            for case in board.timed_cases:
                by_id.setdefault((case.record.id, case.main_figure), {})[position] = case
        return [cases for cases in by_id.values() if len(cases) > 1]
