"""Chooses the case to use in a group, and works out what cuDNN's own choice would cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, fastest
from bench.analysis.workspace import given_bytes, same_work, workspace_to_give
from bench.model.candidate import HEURISTIC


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
    ties: tuple[Entry, ...]  # fastest first, starting with the best
    best_bytes: int | None  # the workspace to give the best algorithm
    leanest: Entry  # the tie that does with the least workspace
    enough_bytes: int | None  # its workspace: nothing improves beyond this
    queued_winner: Entry | None  # only if another algorithm clearly leads behind the gate
    heuristic_costs: tuple[HeuristicCost, ...]

    @property
    def sufficient_bytes(self) -> int:
        """The workspace to ship: `best_bytes`, or what the case was given if that is unknown."""
        return given_bytes(self.best) if self.best_bytes is None else self.best_bytes

    @property
    def heuristic_excess(self) -> tuple[float, float] | None:
        """The least and the most that the heuristic costs over the limits, if it was measured."""
        excesses = [cost.excess for cost in self.heuristic_costs]
        return (min(excesses), max(excesses)) if excesses else None


def choose(group: Group) -> Choice | None:
    """Ranks a group's cases. Returns None if none of them ended well with a free-running time."""
    times = group.times
    if not times:
        return None
    ranked = sorted(times, key=lambda entry: times[entry].mean)
    best = ranked[0]
    ties = tuple(entry for entry in ranked if not times[entry].clearly_above(times[best]))
    needs = {tie: need for tie in ties if (need := workspace_to_give(tie, group)) is not None}
    leanest = min(needs, key=needs.__getitem__, default=best)
    return Choice(
        best=best,
        ties=ties,
        best_bytes=min((need for tie, need in needs.items() if tie.ran == best.ran), default=None),
        leanest=leanest,
        enough_bytes=needs.get(leanest),
        queued_winner=_queued_winner(group, best),
        heuristic_costs=_heuristic_costs(times),
    )


def _queued_winner(group: Group, best: Entry) -> Entry | None:
    times = {entry: entry.queued for entry in group.entries if entry.ok and entry.queued}
    if best not in times:
        return None
    winner = min(times, key=lambda entry: times[entry].mean)
    differs = winner.ran != best.ran and times[best].clearly_above(times[winner])
    return winner if differs else None


def _heuristic_costs(times: Mapping[Entry, Estimate]) -> tuple[HeuristicCost, ...]:
    costs = []
    for pick in times:
        if pick.record.algorithm != HEURISTIC:
            continue
        limit = pick.record.workspace
        rivals = [entry for entry in times if entry is not pick and entry.record.workspace == limit]
        if not rivals:
            continue
        rival = fastest(rivals)
        differs = rival.ran != pick.ran and not same_work(pick, rival)
        loses = differs and times[pick].clearly_above(times[rival])
        excess = times[pick].excess_over(times[rival]) if loses else 0.0
        costs.append(HeuristicCost(pick, rival, excess))
    return tuple(costs)
