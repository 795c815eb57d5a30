"""Finds steps between neighbouring runs, and the creep that is left, by the rule of `compare`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import exp

import numpy as np
from numpy.typing import NDArray

from bench.analysis.comparison.result import Verdict
from bench.analysis.comparison.samples import Floats, Moments
from bench.analysis.comparison.significance import (
    FALSE_ALARM_RATE,
    FEWEST_REPEATS,
    INTERVAL_TAIL,
    Difference,
    difference,
    real_changes,
)
from bench.analysis.comparison.verdicts import verdict_by_status
from bench.analysis.history.result import Creep, HistoryStep
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status

Rows = NDArray[np.intp]
NO_RUN = -1


class StepFinder:
    """A search for changes in time, over each figure's moments as arrays of runs by cases."""

    def __init__(self, moments: Mapping[Figure, Moments], thresholds: Mapping[Figure, float]):
        self._moments = moments
        self._thresholds = thresholds
        self._runs = max((len(each.size) for each in moments.values()), default=0)
        self._last = {figure: _last_testable(each) for figure, each in moments.items()}
        # For each figure and case: the log of all its steps together, and their number.
        self._stepped = {figure: np.zeros(each.size.shape[1]) for figure, each in moments.items()}
        self._counts = {figure: np.zeros(each.size.shape[1]) for figure, each in moments.items()}

    def find(self) -> tuple[dict[int, list[HistoryStep]], dict[int, Creep]]:
        """Returns the steps and the creep that were found, each by the position of its case."""
        neighbours = [self._against_last(run) for run in range(1, self._runs)]
        # One pair of runs can look steadier than the board is, so none goes below the usual.
        usual = {
            figure: float(np.median([each[figure].drift.floor for each in neighbours] or 0.0))
            for figure in self._moments
        }
        steps: dict[int, list[HistoryStep]] = {}
        for run, differences in enumerate(neighbours, 1):
            floored = {
                figure: _floored(each, usual[figure]) for figure, each in differences.items()
            }
            for case, step in self._steps_at(run, floored).items():
                steps.setdefault(case, []).append(step)
        return steps, self._creep(usual) if self._runs > 2 else {}

    def _against_last(self, run: int) -> dict[Figure, Difference]:
        return {
            figure: difference(
                _at(each, self._last[figure][run - 1]),
                Moments(*(table[run] for table in each)),
                drifts=True,
            )
            for figure, each in self._moments.items()
        }

    def _steps_at(
        self, run: int, differences: Mapping[Figure, Difference]
    ) -> dict[int, HistoryStep]:
        """Returns the step of each case that changed at a run.

        A case's step is in its first figure that is slower, or else in its first that is faster.
        """
        rate = FALSE_ALARM_RATE / (self._runs - 1)
        steps: dict[int, HistoryStep] = {}
        for figure, real in real_changes(differences, self._thresholds, rate).items():
            self._stepped[figure][real] += differences[figure].change[real]
            self._counts[figure][real] += 1
            for case, ratio, interval in _ratios(differences[figure], real):
                verdict = Verdict.SLOWER if ratio > 1 else Verdict.FASTER
                if case not in steps or (ratio > 1 and steps[case].verdict is Verdict.FASTER):
                    since = int(self._last[figure][run - 1, case])
                    steps[case] = HistoryStep(run, since, verdict, figure, ratio, interval)
        return steps

    def _creep(self, usual_floors: Mapping[Figure, float]) -> dict[int, Creep]:
        differences = {}
        for figure, each in self._moments.items():
            testable = each.size >= FEWEST_REPEATS
            enough = testable.sum(axis=0) > 2
            first = _at(each, np.where(enough, testable.argmax(axis=0), NO_RUN))
            widen = np.sqrt(1 + self._counts[figure])  # Each step was measured with error too.
            found = difference(
                first._replace(mean=first.mean + self._stepped[figure]),
                _at(each, self._last[figure][-1]),
                drifts=True,
                widen=widen,
            )
            differences[figure] = _floored(found, widen * usual_floors[figure])
        creep: dict[int, Creep] = {}
        for figure, real in real_changes(differences, self._thresholds).items():
            for case, ratio, interval in _ratios(differences[figure], real):
                if ratio > 1:
                    creep.setdefault(case, Creep(figure, ratio, interval))
        return creep


def status_steps(records: Sequence[CaseRecord | None]) -> Iterator[HistoryStep]:
    """Yields a step for each run at which one case stopped or started working."""
    since, before = 0, None
    for run, record in enumerate(records):
        if record is None or record.status is Status.PENDING:
            continue
        if before is not None and before is not record.status:
            verdict = verdict_by_status(before, record.status)
            if verdict is not None and verdict is not Verdict.UNCHANGED:
                yield HistoryStep(run, since, verdict)
        since, before = run, record.status


def _floored(found: Difference, floor: Floats | float) -> Difference:
    return replace(found, floor=np.maximum(found.floor, floor))


def _last_testable(moments: Moments) -> Rows:
    """Returns, for each run and case, the latest run so far that had enough repeats."""
    runs = np.arange(len(moments.size))[:, None]
    return np.maximum.accumulate(np.where(moments.size >= FEWEST_REPEATS, runs, NO_RUN), axis=0)


def _at(moments: Moments, runs: Rows) -> Moments:
    """Returns each case's moments at the run that `runs` gives for that case."""

    def pick(table: Floats, absent: float) -> Floats:
        return np.where(runs == NO_RUN, absent, table[runs, np.arange(len(runs))])

    return Moments(*(pick(table, 0) for table in moments))._replace(mean=pick(moments.mean, np.nan))


def _ratios(
    found: Difference, real: NDArray[np.bool_]
) -> Iterator[tuple[int, float, tuple[float, float]]]:
    if not real.any():
        return
    margins = found.margin(INTERVAL_TAIL)
    for case in np.flatnonzero(real).tolist():
        change, margin = found.change[case], margins[case]
        yield case, exp(change), (exp(change - margin), exp(change + margin))
