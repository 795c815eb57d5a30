"""Chooses the case to use in a group, and works out what cuDNN's own choice would cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from bench.analysis.contest import (
    SETTLED_NOISE,
    TIE,
    Doubt,
    contenders,
    doubt_about,
    steady_ns,
    surely_slower,
    weakness,
)
from bench.analysis.groups import Entry, Group
from bench.analysis.workspace import given_bytes, same_work, workspace_to_give
from bench.model.candidate import HEURISTIC, candidate_order


@dataclass(frozen=True)
class HeuristicCost:
    """The heuristic's pick, set against the fastest other case under the same limit."""

    pick: Entry
    rival: Entry
    excess: float  # 0.25 is 25% slower; 0 for a tie, or for the very same algorithm


@dataclass(frozen=True)
class Choice:
    """The case to use in one group, with its workspace, its ties and its rivals."""

    best: Entry
    ties: tuple[Entry, ...]  # the best, and then the others from fastest to slowest
    best_bytes: int | None  # the workspace to give the best algorithm
    leanest: Entry  # the tie that does with the least workspace
    enough_bytes: int | None  # its workspace: nothing improves beyond this
    queued_winner: Entry | None  # only if another algorithm clearly leads behind the gate
    heuristic_costs: tuple[HeuristicCost, ...]
    contenders: tuple[Entry, ...]  # those that no other case is known to beat
    doubt: Doubt | None  # None if every other contender is tied with the best

    @property
    def certain(self) -> bool:
        """Whether the evidence rules out that another algorithm is much faster."""
        return self.doubt is None

    @property
    def sufficient_bytes(self) -> int:
        """The workspace to ship: `best_bytes`, or what the case was given if that is unknown."""
        return given_bytes(self.best) if self.best_bytes is None else self.best_bytes


def choose(group: Group) -> Choice | None:
    """Ranks a group's cases. Returns None if none of them ended well with a free-running time."""
    times = group.times
    if not times:
        return None
    rivals = contenders(group)
    best = min(_level_with_the_fastest(rivals), key=partial(preference, group))
    ties = (best, *(each for each in sorted(times, key=steady_ns) if _ties(each, best, rivals)))
    needs = {tie: need for tie in ties if (need := workspace_to_give(tie, group)) is not None}
    leanest = min(needs, key=needs.__getitem__, default=best)
    return Choice(
        best=best,
        ties=ties,
        best_bytes=min((need for tie, need in needs.items() if tie.ran == best.ran), default=None),
        leanest=leanest,
        enough_bytes=needs.get(leanest),
        queued_winner=_queued_winner(group, best),
        heuristic_costs=_heuristic_costs(group),
        contenders=tuple(rivals),
        doubt=doubt_about(best, rivals),
    )


def own_pick(group: Group) -> Entry | None:
    """Returns the heuristic's timed case at the largest workspace limit, if there is one."""

    def limit_bytes(entry: Entry) -> float:
        limit = entry.record.workspace_limit_bytes
        return inf if limit is None else limit

    picks = (each for each in group.by_algorithm.get(HEURISTIC, ()) if each in group.times)
    return max(picks, key=limit_bytes, default=None)


def preference(group: Group, entry: Entry) -> tuple[object, ...]:
    """Returns a key that orders tied cases without their times, so that a rerun ships the same.

    cuDNN's own pick comes first, then the least workspace, and then a fixed order.
    """
    pick, record = own_pick(group), entry.record
    need_bytes = workspace_to_give(entry, group)
    return (
        pick is None or entry.ran != pick.ran,
        given_bytes(entry) if need_bytes is None else need_bytes,
        candidate_order(entry.ran.algorithm),
        entry.ran.math is not record.math,
        entry.ran.math.value,
        candidate_order(record.algorithm),
        group.limits.index(record.workspace),
    )


def _level_with_the_fastest(rivals: Sequence[Entry]) -> list[Entry]:
    """Returns the contenders among which `preference` decides."""
    if not any(map(weakness, rivals)):
        return list(rivals)
    margins = {each: SETTLED_NOISE if weakness(each) else TIE for each in rivals}
    most_ns = min(steady_ns(each) * (1 + margin) for each, margin in margins.items())
    return [each for each in rivals if steady_ns(each) <= most_ns]


def _ties(entry: Entry, best: Entry, rivals: Sequence[Entry]) -> bool:
    if entry is best:
        return False
    if weakness(entry) is None and weakness(best) is None:
        return entry in rivals
    close = steady_ns(entry) <= steady_ns(best) * (1 + SETTLED_NOISE)
    return close and not surely_slower(entry, best)


def _queued_winner(group: Group, best: Entry) -> Entry | None:
    times = {entry: entry.queued for entry in group.entries if entry.ok and entry.queued}
    if best not in times:
        return None
    winner = min(times, key=lambda entry: times[entry].mean)
    differs = winner.ran != best.ran and times[best].clearly_above(times[winner])
    return winner if differs else None


def _heuristic_costs(group: Group) -> tuple[HeuristicCost, ...]:
    costs = []
    for pick in group.by_algorithm.get(HEURISTIC, ()):
        limit = pick.record.workspace
        rivals = [
            each for each in group.times if each is not pick and each.record.workspace == limit
        ]
        if pick not in group.times or not rivals:
            continue
        rival = min(rivals, key=steady_ns)
        differs = rival.ran != pick.ran and not same_work(pick, rival)
        loses = differs and surely_slower(pick, rival)
        excess = max(0.0, steady_ns(pick) / steady_ns(rival) - 1) if loses else 0.0
        costs.append(HeuristicCost(pick, rival, excess))
    return tuple(costs)
