"""Gathers the figures to be compared into arrays, with one sample for each process."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.analysis.figures import errors_in_ticks, tick_ns
from bench.model.figure import PLANNING, Figure
from bench.model.summary import CaseRecord

Floats = NDArray[np.float64]

LONGEST_NS = 1e18  # past this a number is a typing error, and sums of such would overflow


# These decide a verdict. The first that a case has is its main figure.
JUDGED = (Figure.STREAM, Figure.QUEUED, Figure.CONV, Figure.GRAPH, Figure.COLD)
ON_GPU = (Figure.CONV, Figure.QUEUED, Figure.GRAPH)
IDLE_PROFILE = (Figure.STREAM_OVER_QUEUED, Figure.GAP_P50, Figure.GAP_P99, Figure.DEVICE_GAP)
COMPARED = (
    *JUDGED,
    *(Figure.HOST, Figure.GAP_P50, Figure.GAP_P99, Figure.DEVICE_GAP, Figure.STREAM_OVER_QUEUED),
    *PLANNING,
)


def only_disturbed(record: CaseRecord | None) -> bool:
    """Returns whether a case was timed, and other programs took the CPU during every repeat."""
    return record is not None and record.always_disturbed


class Moments(NamedTuple):
    """The count, mean and spread of one figure's logarithms, with an entry for each case."""

    size: Floats  # processes that measured it; the mean is NaN with none
    mean: Floats
    squares: Floats  # sum of squared deviations
    tick_ns: Floats  # of the event clock; 0 where the run recorded none
    error_ticks: Floats  # the standard error of the figure that ticks cause, in ticks


class Samples:
    """A table of what each counted repeat of some cases measured, for two or more figures.

    A value that cannot be a time is held as NaN.
    """

    def __init__(self, records: Sequence[CaseRecord], figures: Sequence[Figure]) -> None:
        stored = [figure for figure in figures if figure is not Figure.STREAM_OVER_QUEUED]
        counted = [record.counted_repeats for record in records]
        repeats = chain.from_iterable(counted)
        self._lengths = np.array(list(map(len, counted)), dtype=np.intp)
        self._starts = np.cumsum(self._lengths) - self._lengths
        rows = map(attrgetter(*(figure.value for figure in stored)), repeats)
        table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, len(stored))
        table[(table < 1) | (table >= LONGEST_NS)] = np.nan
        self._values: dict[Figure, Floats] = dict(zip(stored, table.T, strict=True))
        if Figure.STREAM_OVER_QUEUED in figures:
            ratios = self._values[Figure.STREAM] / self._values[Figure.QUEUED]
            self._values[Figure.STREAM_OVER_QUEUED] = ratios
        self._ticks_ns = np.array([tick_ns(record) for record in records], dtype=np.float64)
        errors = [errors_in_ticks(record) for record in records]
        self._errors_ticks = {
            figure: np.array([each.get(figure, 0.0) for each in errors], dtype=np.float64)
            for figure in figures
        }

    def of(self, case: int, figure: Figure) -> list[float]:
        """Returns one figure of the case at this position, from each process that measured it."""
        start = self._starts[case]
        values = self._values[figure][start : start + self._lengths[case]]
        return [float(value) for value in values[~np.isnan(values)]]

    def moments(self) -> Mapping[Figure, Moments]:
        """Returns the moments of each figure."""
        cases = len(self._lengths)
        owners = np.repeat(np.arange(cases), self._lengths)
        return {
            figure: Moments(
                *_moments(np.log(values), owners, cases), self._ticks_ns, self._errors_ticks[figure]
            )
            for figure, values in self._values.items()
        }


def _moments(logs: Floats, owners: NDArray[np.intp], cases: int) -> tuple[Floats, Floats, Floats]:
    known = ~np.isnan(logs)
    logs, owners = logs[known], owners[known]
    size = np.bincount(owners, minlength=cases).astype(np.float64)
    mean = np.bincount(owners, logs, cases) / np.where(size > 0, size, np.nan)
    squares = np.bincount(owners, (logs - mean[owners]) ** 2, cases).astype(np.float64)
    return size, mean, squares
