"""Judges a case that two runs share: how each figure changed, and the verdict that follows."""

from collections.abc import Mapping, Sequence
from math import log1p

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import special

from bench.analysis.comparison.result import Change, Outcome, Verdict
from bench.analysis.comparison.samples import (
    COMPARED,
    IDLE_PROFILE,
    JUDGED,
    Floats,
    Samples,
    only_disturbed,
)
from bench.analysis.comparison.significance import (
    FALSE_ALARM_RATE,
    INTERVAL_TAIL,
    Difference,
    Flags,
    difference,
    real_changes,
    t_quantiles,
    trials,
)
from bench.model.figure import PLANNING, Figure
from bench.model.summary import CaseRecord, Status

# The least change that counts. Cold starts and gaps move with the disk cache and the scheduler.
THRESHOLDS: Mapping[Figure, float] = {
    **dict.fromkeys(Figure, 0.03),
    Figure.COLD: 0.10,
    Figure.STREAM_OVER_QUEUED: 0.05,
    Figure.GAP_P50: 0.25,
    Figure.GAP_P99: 0.25,
    Figure.DEVICE_GAP: 0.25,
    **dict.fromkeys(PLANNING, 0.25),
}
RESOLUTION = 0.10  # a figure is too noisy if a slowdown of this size would probably be missed
REPEATS_TO_ADVISE = (3, 5, 8, 10, 15, 20, 30, 50, 100)
POWER_MARGIN = 0.84  # standard errors: the advised repeats settle it four times in five

_WIDEST_LOG = 50.0  # keeps the interval of absurd samples finite
# What each of the conditions in `_describe` means, and then what none of them does.
_OUTCOMES = (
    Outcome.TOO_FEW,
    Outcome.SLOWER,
    Outcome.FASTER,
    Outcome.NOISY,
    Outcome.UNPROVEN,
    Outcome.UNCHANGED,
)


def figure_changes(
    old: Sequence[CaseRecord],
    new: Sequence[CaseRecord],
    thresholds: Mapping[Figure, float],
    *,
    drifts: bool,
    rate: float = FALSE_ALARM_RATE,
) -> list[dict[Figure, Change]]:
    """Returns, for each pair of cases, the change in every figure that both sides measured."""
    changes: list[dict[Figure, Change]] = [{} for _ in old]
    before, after = (Samples(side, COMPARED).moments() for side in (old, new))
    # The later families only explain, so they cost the verdicts none of their power.
    for family in (JUDGED, (Figure.HOST, *IDLE_PROFILE), PLANNING):
        differences = {
            each: difference(before[each], after[each], drifts=drifts) for each in family
        }
        tail = rate / trials(differences)
        for figure, real in real_changes(differences, thresholds, rate).items():
            described = _describe(differences[figure], real, thresholds[figure], tail)
            for index, change in described.items():
                changes[index][figure] = change
    for before_case, after_case, found in zip(old, new, changes, strict=True):
        _doubt_disturbed(found, explained_by_load([before_case], [after_case]))
    return changes


def explained_by_load(old: Sequence[CaseRecord], new: Sequence[CaseRecord]) -> list[Outcome]:
    """Returns the outcomes that other programs' use of the CPU may have caused in some cases.

    A busy CPU only adds time. So it can make the new run look slower, or the old run look slow
    enough for the new one to seem faster.
    """
    sides = {Outcome.FASTER: old, Outcome.SLOWER: new}
    return [outcome for outcome, records in sides.items() if any(map(only_disturbed, records))]


def _doubt_disturbed(changes: dict[Figure, Change], doubtful: Sequence[Outcome]) -> None:
    """Marks each change with one of these outcomes as unproven, in place."""
    for figure, change in changes.items() if doubtful else ():
        if change.outcome in doubtful:
            changes[figure] = replace(change, outcome=Outcome.UNPROVEN)


def _describe(found: Difference, real: Flags, threshold: float, tail: float) -> dict[int, Change]:
    known = np.flatnonzero(~np.isnan(found.change))
    if not len(known):
        return {}
    size, margin = np.abs(found.change), found.margin(INTERVAL_TAIL)
    resolution = log1p(max(RESOLUTION, 2 * threshold))
    suspect = (size >= log1p(threshold)) & (size > margin)
    conditions = [
        ~found.testable,
        real & (found.change > 0),
        real,
        found.margin(tail) > resolution,
        suspect,
    ]
    outcomes = np.select(conditions, range(len(conditions)), len(conditions))
    unsettled = ~real & np.any(conditions, axis=0)
    target = np.where(suspect, size, resolution)
    hidden = unsettled & (target <= -special.ndtri(tail) * found.tick_error)
    in_each, in_new = _repeats_needed(found, target, tail, unsettled & ~hidden)

    ends = np.clip([found.change - margin, found.change + margin], -_WIDEST_LOG, _WIDEST_LOG)
    figures = np.exp([found.old.mean, found.new.mean, found.change, *ends])
    table = (np.arange(len(size)), *figures, outcomes, in_each, in_new, hidden)
    columns = (column[known].tolist() for column in table)
    changes = {}
    for index, old, new, ratio, low, high, code, each, alone, coarse in zip(*columns, strict=True):
        outcome = _OUTCOMES[code]
        interval = None if outcome is Outcome.TOO_FEW else (low, high)
        changes[index] = Change(
            old, new, ratio, interval, outcome, each or None, alone or None, coarse
        )
    return changes


def _repeats_needed(
    found: Difference, target: Floats, tail: float, unsettled: Flags
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns how many repeats would reveal a change of size `target` in each case.

    The first array is for measuring both runs again, and the second for measuring only the new one.
    Zero means that no number of repeats would be enough.
    """
    in_each, in_new = np.zeros((2, len(target)), dtype=np.int64)
    where = np.flatnonzero(unsettled & (target > -special.ndtri(tail) * found.drift.lasting))
    old_size, new_size = found.old.size[where], found.new.size[where]

    def enough(old: Floats, new: Floats) -> Flags:
        quantiles = t_quantiles(old + new - 2 + found.noise.borrowed_degrees, tail)
        error = np.sqrt(found.noise.variance[where] * (1 / old + 1 / new))
        return np.asarray((quantiles + POWER_MARGIN) * error <= target[where])

    for repeats in reversed(REPEATS_TO_ADVISE if len(where) else ()):
        old, new = np.maximum(old_size, repeats), np.maximum(new_size, repeats)
        in_each[where[enough(old, new) & (repeats > np.minimum(old_size, new_size))]] = repeats
        alone = enough(np.maximum(old_size, 1), new) & (old_size > 1) & (repeats > new_size)
        in_new[where[alone]] = repeats
    return in_each, in_new


def verdict_by_status(old: Status | None, new: Status | None) -> Verdict | None:
    """Returns the verdict that follows from how a case ended in each run.

    Returns None if it ran well in both, in which case its times decide.
    """
    if new in (None, Status.PENDING):
        return Verdict.MISSING
    if new is Status.WRONG and old is not Status.WRONG:
        return Verdict.WRONG
    if old in (None, Status.PENDING):
        return Verdict.NEW
    if old is Status.OK:
        return None if new is Status.OK else Verdict.LOST
    return Verdict.GAINED if new is Status.OK else Verdict.UNCHANGED


def status_of(record: CaseRecord | None) -> Status | None:
    """Returns a case's status, or None if its run lacks the case."""
    return None if record is None else record.status


def verdict_by_times(changes: Mapping[Figure, Change]) -> tuple[Verdict, Figure | None]:
    """Returns the verdict on a case that ran well in both runs, and the figure that decided it.

    Any slower figure makes the case slower. Noise makes it inconclusive only in its main figure.
    """
    judged = [figure for figure in JUDGED if figure in changes]
    if not judged:
        return Verdict.INCONCLUSIVE, None
    main = judged[0]
    if changes[main].outcome is Outcome.TOO_FEW:
        main = next((each for each in judged if changes[each].interval), main)

    for figure in judged:
        if changes[figure].outcome is Outcome.SLOWER:
            return Verdict.SLOWER, figure
    if changes[main].outcome is Outcome.FASTER:
        return Verdict.FASTER, main
    for figure in judged:
        if changes[figure].outcome is Outcome.UNPROVEN and changes[figure].ratio > 1:
            return Verdict.INCONCLUSIVE, figure
    if changes[main].outcome is not Outcome.UNCHANGED:
        return Verdict.INCONCLUSIVE, main
    for figure in judged:
        if changes[figure].outcome is Outcome.FASTER:
            return Verdict.FASTER, figure
    return Verdict.UNCHANGED, main
