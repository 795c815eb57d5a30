"""Finds the layers for which no one algorithm suits every board, and what the wrong one costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.analysis.choice import Choice
from bench.analysis.comparison.verdicts import THRESHOLDS
from bench.analysis.fleet.boards import FleetBoard, TotalPart
from bench.analysis.groups import Entry, fastest, partition
from bench.analysis.network.heuristic import excess_over_choice
from bench.analysis.network.totals import weighted_total
from bench.model.candidate import Candidate
from bench.model.figure import Figure
from bench.model.precision import MathType

_Algorithm = tuple[Candidate, MathType]  # Two cuDNNs may give one engine different notes.
_Choices = Mapping[FleetBoard, Choice]


@dataclass(frozen=True)
class Camp:
    """The boards that should use one algorithm for a layer."""

    choice: Choice  # that of a board which chose this algorithm itself
    boards: tuple[FleetBoard, ...]
    # The most that another camp's algorithm would add on any of these boards: the first camp's,
    # or for the first camp the second's. 0.25 is 25%. It is None if one has no time for that.
    cost: float | None


@dataclass(frozen=True)
class ChoiceDifference:
    """One layer whose boards need different algorithms."""

    part: TotalPart
    camps: tuple[Camp, ...]  # The first has the algorithm that suits most boards.

    @property
    def stake_ns(self) -> float:
        """The most time that one inference loses if every board uses the first camp's choice.

        A layer that could not run at all counts with its whole time.
        """
        return max(
            weighted_total([camp.choice.best]).mean * (1.0 if camp.cost is None else camp.cost)
            for camp in self.camps[1:]
        )


def choice_differences(boards: Sequence[FleetBoard]) -> list[ChoiceDifference]:
    """Returns the layers on which the finished boards disagree, those with most at stake first."""
    by_part: dict[TotalPart, dict[FleetBoard, Choice]] = {}
    for board in (each for each in boards if each.finished):
        for part, choice in board.choices.items():
            by_part.setdefault(part, {})[board] = choice
    found = [
        ChoiceDifference(part, camps)
        for part, choices in by_part.items()
        if (camps := _camps(choices))
    ]
    return sorted(found, key=lambda difference: -difference.stake_ns)


def _camps(choices: _Choices) -> tuple[Camp, ...]:
    """Returns the camps of one layer, or none if some board's choice suits all of them."""
    chosen = partition(choices.values(), lambda choice: _algorithm(choice.best))
    if len(chosen) == 1:
        return ()
    costs = {
        algorithm: {board: _cost(algorithm, choice) for board, choice in choices.items()}
        for algorithm in chosen
    }
    members: dict[_Algorithm, list[FleetBoard]] = {}
    left = list(choices)
    while left:  # Each board's own choice suits it, so every turn places at least one.
        suited = {each: [board for board in left if costs[each][board] == 0] for each in chosen}
        widest = max(suited, key=lambda each: len(suited[each]))
        members[widest] = suited[widest]
        left = [board for board in left if costs[widest][board] != 0]
    if len(members) == 1:
        return ()

    first, second, *_ = members
    camps = []
    for algorithm, boards in members.items():
        other = costs[second if algorithm == first else first]
        known = [cost for board in boards if (cost := other[board]) is not None]
        worst = max(known) if len(known) == len(boards) else None
        camps.append(Camp(chosen[algorithm][0], tuple(boards), worst))
    return tuple(camps)


def _algorithm(entry: Entry) -> _Algorithm:
    return entry.ran.algorithm, entry.ran.math


def _cost(algorithm: _Algorithm, choice: Choice) -> float | None:
    """Returns what an algorithm adds to a board's best time, or None if it has no time there.

    A tie costs nothing. Neither does a loss under the threshold of a comparison, since among many
    boards some would show such a loss by chance.
    """
    if algorithm == _algorithm(choice.best):
        return 0.0
    timed = [entry for entry in choice.group.times if _algorithm(entry) == algorithm]
    if not timed:
        return None
    excess = excess_over_choice(fastest(timed), choice)
    return excess if excess >= THRESHOLDS[Figure.STREAM] else 0.0
