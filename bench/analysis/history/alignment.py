"""Follows each case through a board's runs, across gaps and renamed layers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench.analysis.comparison.matching import match_cases
from bench.analysis.comparison.samples import JUDGED, Moments
from bench.analysis.history.run import Run
from bench.model.figure import Figure
from bench.model.summary import CaseRecord


class Alignment(NamedTuple):
    """Every case that any run has."""

    latest: list[CaseRecord]
    records: list[list[CaseRecord | None]]  # by case, then by run
    moments: dict[Figure, Moments]  # arrays of runs by cases, for the figures that any run has


def align(runs: Sequence[Run]) -> Alignment:
    """Cases keep the order in which they first appear."""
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
    known = {figure: each for figure, each in moments.items() if each.size.any()}
    return Alignment(latest, records, known)


def _follow(runs: Sequence[Run]) -> tuple[list[CaseRecord], list[list[int]]]:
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
