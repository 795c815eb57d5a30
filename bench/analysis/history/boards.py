"""Builds a history from runs in the order they were given."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone
from itertools import pairwise
from math import isnan

import numpy as np

from bench.analysis.comparison import machine
from bench.analysis.comparison.changes import THRESHOLDS
from bench.analysis.groups import partition
from bench.analysis.history.alignment import Alignment, align
from bench.analysis.history.result import BoardHistory, Doubt, History, Track
from bench.analysis.history.run import Run
from bench.analysis.history.steps import StepFinder, status_steps
from bench.model.figure import Figure
from bench.selection import select

EARLIEST_YEAR = 2020  # a board with no battery or network wakes up in 1970 or 2000


def build_history(
    runs: Sequence[Run],
    thresholds: Mapping[Figure, float] | None = None,
    only: Sequence[str] = (),
) -> History:
    """Every case is judged before `only` picks some."""
    machine.refuse_simulated_with_real((run.name, run.summary) for run in runs)
    limits = {**THRESHOLDS, **(thresholds or {})}
    by_board = partition(runs, lambda run: run.board)
    boards = [_board(name, members, limits) for name, members in by_board.items()]
    ids = [track.record.id for board in boards for track in board.tracks]
    picked = {ids[index] for index in select(ids, only)}
    for board in boards:
        board.tracks[:] = [track for track in board.tracks if track.record.id in picked]
    return History(boards)


def _board(name: str, runs: list[Run], thresholds: Mapping[Figure, float]) -> BoardHistory:
    changes = [{}, *(machine.differences(old.summary, new.summary) for old, new in pairwise(runs))]
    alignment = align(runs)
    doubts: dict[Doubt, list[int]] = {}
    for run, doubt in _doubts(runs, changes, alignment):
        doubts.setdefault(doubt, []).append(run)
    return BoardHistory(name, runs, changes, doubts, list(_tracks(alignment, thresholds)))


def _tracks(alignment: Alignment, thresholds: Mapping[Figure, float]) -> Iterator[Track]:
    steps, creep = StepFinder(alignment.moments, thresholds).find()
    times = {figure: np.exp(each.mean).T for figure, each in alignment.moments.items()}
    for case, records in enumerate(alignment.records):
        times_ns = {
            figure: [None if isnan(time) else time for time in table[case].tolist()]
            for figure, table in times.items()
            if not np.isnan(table[case]).all()
        }
        found = sorted((*status_steps(records), *steps.get(case, ())), key=lambda step: step.run)
        yield Track(alignment.latest[case], records, times_ns, found, creep.get(case))


def _doubts(
    runs: Sequence[Run], changes: Sequence[machine.Differences], alignment: Alignment
) -> Iterator[tuple[int, Doubt]]:
    before = None
    for number, (run, changed) in enumerate(zip(runs, changes, strict=True)):
        date = _date(run.summary.started)
        repeats = max((each.size[number].max() for each in alignment.moments.values()), default=0)
        found = {
            Doubt.DATE_UNKNOWN: date is None,
            Doubt.DATE_BACKWARDS: date is not None and before is not None and date < before,
            Doubt.UNFINISHED: not run.summary.complete,
            Doubt.ONE_REPEAT: repeats == 1,
            Doubt.HARDWARE: bool(machine.hardware_fields(changed)),
            Doubt.METHOD: "method" in changed,
        }
        yield from ((number, doubt) for doubt, applies in found.items() if applies)
        before = date or before


def _date(text: str) -> datetime | None:
    try:
        date = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return date.replace(tzinfo=date.tzinfo or timezone.utc) if date.year >= EARLIEST_YEAR else None
