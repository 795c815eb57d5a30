"""Builds the history of each board, by following every case through that board's runs."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from itertools import pairwise
from math import isnan
from typing import NamedTuple

import numpy as np

from bench.analysis.comparison.matching import (
    Differences,
    hardware_fields,
    machine_differences,
    match_cases,
    refuse_simulated_with_real,
)
from bench.analysis.comparison.result import NetworkChange
from bench.analysis.comparison.samples import JUDGED, Moments
from bench.analysis.comparison.totals import network_changes
from bench.analysis.comparison.verdicts import THRESHOLDS
from bench.analysis.groups import partition
from bench.analysis.history.modes import compare_modes
from bench.analysis.history.result import BoardHistory, CaseHistory, History, RunCaveat
from bench.analysis.history.run import CondensedRun
from bench.analysis.history.steps import StepFinder, status_steps
from bench.analysis.sweep import SweepResult
from bench.model.candidate import engine_of
from bench.model.figure import Figure
from bench.model.summary import CaseRecord
from bench.selection import select

EARLIEST_YEAR = 2020  # a board with no battery or network wakes up in 1970 or 2000


class _Alignment(NamedTuple):
    """Every case that any run of a board has, lined up across the runs."""

    latest: list[CaseRecord]
    records: list[list[CaseRecord | None]]  # by case, then by run
    moments: dict[Figure, Moments]  # arrays of runs by cases, for the figures that any run has


def build_history(
    runs: Sequence[CondensedRun],
    thresholds: Mapping[Figure, float] | None = None,
    only: Sequence[str] = (),
    deadline_ns: int | None = None,
) -> History:
    """Returns the history of runs that are given oldest first.

    Every case is judged before `only` picks some, so picking changes no step and no total.
    """
    refuse_simulated_with_real((run.name, run.summary) for run in runs)
    limits = {**THRESHOLDS, **(thresholds or {})}
    by_board = partition(runs, lambda run: run.board)
    boards = [_board(name, members, limits, deadline_ns) for name, members in by_board.items()]
    ids = [case.record.id for board in boards for case in board.cases]
    picked = {ids[index] for index in select(ids, only)}
    for board in boards:
        board.cases[:] = [case for case in board.cases if case.record.id in picked]
    return History(boards, deadline_ns)


def _board(
    name: str, runs: list[CondensedRun], thresholds: Mapping[Figure, float], deadline_ns: int | None
) -> BoardHistory:
    changes = [{}, *(machine_differences(old.summary, new.summary) for old, new in pairwise(runs))]
    alignment = _align(runs)
    caveats: dict[RunCaveat, list[int]] = {}
    for run, caveat in _caveats(runs, changes, alignment):
        caveats.setdefault(caveat, []).append(run)
    cases = list(_cases(alignment, thresholds))
    modes = compare_modes(runs, deadline_ns)
    return BoardHistory(name, runs, changes, caveats, cases, *_totals(runs, thresholds), modes)


def _totals(
    runs: Sequence[CondensedRun], thresholds: Mapping[Figure, float]
) -> tuple[list[NetworkChange], int]:
    """Sets the last run's networks against the first run that has any, and says which that is."""
    results = {number: SweepResult(run.whole) for number, run in enumerate(runs) if run.whole}
    last = results[len(runs) - 1]
    for number, first in results.items():
        pairs = match_cases(first.summary.cases, last.summary.cases)
        if not any(old and new for old, new in pairs):
            continue
        if totals := network_changes(first, last, pairs, thresholds[Figure.STREAM]):
            return totals, number
    return [], len(runs) - 1


def _cases(alignment: _Alignment, thresholds: Mapping[Figure, float]) -> Iterator[CaseHistory]:
    steps, creep = StepFinder(alignment.moments, thresholds).find()
    times = {figure: np.exp(each.mean).T for figure, each in alignment.moments.items()}
    for case, records in enumerate(alignment.records):
        times_ns = {
            figure: [None if isnan(time) else time for time in table[case].tolist()]
            for figure, table in times.items()
            if not np.isnan(table[case]).all()
        }
        found = sorted((*status_steps(records), *steps.get(case, ())), key=lambda step: step.run)
        yield CaseHistory(alignment.latest[case], records, times_ns, found, creep.get(case))


def _caveats(
    runs: Sequence[CondensedRun], changes: Sequence[Differences], alignment: _Alignment
) -> Iterator[tuple[int, RunCaveat]]:
    before = None
    for number, (run, changed) in enumerate(zip(runs, changes, strict=True)):
        date = _date(run.summary.started)
        repeats = max((each.size[number].max() for each in alignment.moments.values()), default=0)
        found = {
            RunCaveat.DATE_UNKNOWN: date is None,
            RunCaveat.DATE_BACKWARDS: date is not None and before is not None and date < before,
            RunCaveat.UNFINISHED: not run.summary.complete,
            RunCaveat.ONE_REPEAT: repeats == 1 and not run.disturbed,
            RunCaveat.QUICK: run.summary.quick,
            RunCaveat.DISTURBED: bool(run.disturbed),
            RunCaveat.HARDWARE: bool(hardware_fields(changed)),
            RunCaveat.METHOD: "method" in changed,
            RunCaveat.PINNED_ENGINE: "cudnn" in changed
            and any(engine_of(record.algorithm) for record in run.summary.cases),
        }
        yield from ((number, caveat) for caveat, applies in found.items() if applies)
        before = date or before


def _date(text: str) -> datetime | None:
    try:
        date = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return date.replace(tzinfo=date.tzinfo or timezone.utc) if date.year >= EARLIEST_YEAR else None


def _align(runs: Sequence[CondensedRun]) -> _Alignment:
    """Lines up the cases across gaps and renamed layers, in the order of first appearance."""
    latest, positions = _follow(runs)
    records: list[list[CaseRecord | None]] = [[None] * len(runs) for _ in latest]
    shape = (len(runs), len(latest))
    moments = {
        figure: Moments(np.zeros(shape), np.full(shape, np.nan), *np.zeros((3, *shape)))
        for figure in JUDGED
    }
    for number, (run, columns) in enumerate(zip(runs, positions, strict=True)):
        for record, column in zip(run.summary.cases, columns, strict=True):
            records[column][number] = record
        for figure, measured in run.samples.moments().items():
            for table, row in zip(moments[figure], measured, strict=True):
                table[number, columns] = row
            _set_aside(moments[figure], number, [columns[index] for index in run.disturbed])
    known = {figure: each for figure, each in moments.items() if each.size.any()}
    return _Alignment(latest, records, known)


def _set_aside(moments: Moments, run: int, cases: list[int]) -> None:
    """Counts some cases of a run as having one repeat, so that they are shown but never tested."""
    if cases:
        moments.size[run, cases] = np.minimum(moments.size[run, cases], 1)
        moments.squares[run, cases] = 0


def _follow(runs: Sequence[CondensedRun]) -> tuple[list[CaseRecord], list[list[int]]]:
    """Returns each case's latest row, and for each run the positions of its cases among those."""
    latest: list[CaseRecord] = []
    positions = []
    for run in runs:
        column_of = {record.id: column for column, record in enumerate(latest)}
        columns = []
        for earlier, record in match_cases(latest, run.summary.cases):
            if record is None:
                continue
            if earlier is None:
                columns.append(len(latest))
                latest.append(record)
            else:
                columns.append(column_of[earlier.id])
                latest[columns[-1]] = record
        positions.append(columns)
    return latest, positions
