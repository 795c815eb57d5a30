"""Finds the boards that are slower than their twins, by the rule that compares two runs.

Each board's total is one case of that rule, and each round of its sweep is one sample. So the noise
of processes, the drift between runs and the number of boards are all allowed for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, hypot, log

import numpy as np

from bench.analysis.comparison.result import Outcome
from bench.analysis.comparison.samples import Moments
from bench.analysis.comparison.significance import (
    FALSE_ALARM_RATE,
    FEWEST_REPEATS,
    INTERVAL_TAIL,
    difference,
    real_changes,
)
from bench.analysis.comparison.verdicts import THRESHOLDS
from bench.analysis.figures import errors_in_ticks, tick_ns
from bench.analysis.fleet.boards import BoardKind, FleetBoard
from bench.analysis.fleet.totals import SharedTotal, shared_totals
from bench.analysis.groups import Entry, partition
from bench.analysis.network.totals import weighted_total
from bench.model.figure import Figure

THRESHOLD = THRESHOLDS[Figure.STREAM]
_MOST_UNREPEATED = 0.1  # With more of a total measured only once, its noise is unknown.
_WIDEST_LOG = 50.0  # keeps the interval of absurd samples finite


@dataclass(frozen=True)
class TwinGap:
    """How one board's total stands against that of its typical twin."""

    board: FleetBoard
    typical: FleetBoard  # the twin with the median total
    total: SharedTotal
    ratio: float
    interval: tuple[float, float] | None  # 95%, for this board taken alone
    outcome: Outcome

    @property
    def lost_repeats(self) -> bool:
        """Whether either board made enough repeats, but other programs disturbed too many."""
        return any(
            len(best.record.counted_repeats) < FEWEST_REPEATS <= len(best.record.repeats)
            for board in (self.board, self.typical)
            for best in self.total.bests(board)
        )


def twin_gaps(kinds: Sequence[BoardKind]) -> dict[FleetBoard, TwinGap]:
    """Returns the gap of each finished board that has a twin, except the typical ones.

    With several settings, it is the gap at the first one where the board is slower, if any.
    """
    totals = [
        total
        for kind in kinds
        for total in shared_totals([board for board in kind.boards if board.finished])
        if len(total.boards) > 1
    ]
    gaps = (gap for total in totals for gap in _gaps(total, FALSE_ALARM_RATE / len(totals)))
    return {
        board: next((gap for gap in own if gap.outcome is Outcome.SLOWER), own[0])
        for board, own in partition(gaps, lambda gap: gap.board).items()
    }


def _gaps(total: SharedTotal, rate: float) -> Iterator[TwinGap]:
    others = list(total.times)
    typical = others.pop((len(others) - 1) // 2)  # Of two in the middle, this is the faster.
    before = np.array([_moments(total.bests(typical))] * len(others))
    after = np.array([_moments(total.bests(board)) for board in others])
    found = difference(Moments(*before.T), Moments(*after.T), drifts=True)
    real = real_changes({Figure.STREAM: found}, THRESHOLDS, rate)[Figure.STREAM]
    margins = np.minimum(found.margin(INTERVAL_TAIL), _WIDEST_LOG)
    for index, board in enumerate(others):
        ratio, reach = exp(found.change[index]), exp(margins[index])
        if not found.testable[index]:
            yield TwinGap(board, typical, total, ratio, None, Outcome.TOO_FEW)
            continue
        if real[index]:
            outcome = Outcome.SLOWER if ratio > 1 else Outcome.FASTER
        else:
            outcome = Outcome.UNPROVEN if ratio >= 1 + THRESHOLD else Outcome.UNCHANGED
        yield TwinGap(board, typical, total, ratio, (ratio / reach, ratio * reach), outcome)


def _moments(bests: Sequence[Entry]) -> tuple[float, float, float, float, float]:
    """Returns one board's total as an entry of each column of `Moments`."""
    logs = np.log(_round_totals(bests))
    tick_errors_ns = (
        entry.record.count * tick_ns(entry.record) * errors.get(Figure.STREAM, 0.0)
        for entry in bests
        if (errors := errors_in_ticks(entry.record))
    )
    squares = float(((logs - logs.mean()) ** 2).sum())
    return len(logs), log(weighted_total(bests).mean), squares, hypot(*tick_errors_ns), 1.0


def _round_totals(bests: Sequence[Entry]) -> list[float]:
    """Returns the total of each round that all cases have.

    The cases of a round share a process and a moment, so their noises are not independent.
    """
    times = [
        [each.record.count * time for time in each.record.samples(Figure.STREAM) if time > 0]
        for each in bests
    ]
    total_ns = weighted_total(bests).mean
    repeated = [own for own in times if len(own) >= FEWEST_REPEATS]
    once_ns = sum(own[0] for own in times if len(own) < FEWEST_REPEATS)
    if once_ns > _MOST_UNREPEATED * total_ns:
        return [total_ns]
    return [once_ns + sum(one_round) for one_round in zip(*repeated, strict=False)]
