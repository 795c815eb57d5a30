"""Chooses the case to use in a group, and works out what cuDNN's own choice would cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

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
from bench.model.candidate import HEURISTIC, Candidate, candidate_order


@dataclass(frozen=True)
class HeuristicCost:
    """The heuristic's pick, set against the fastest other case under the same limit."""

    pick: Entry
    rival: Entry
    excess: float  # 0.25 is 25% slower; 0 for a tie, or for the very same algorithm


@dataclass(frozen=True)
class Choice:
    """The case to use in one group, with its workspace, its ties and its rivals.

    A comparison of thousands of groups needs only `best`, so the rest is worked out when used.
    """

    group: Group
    best: Entry
    contenders: tuple[Entry, ...]  # those that no other case is known to beat

    @cached_property
    def doubt(self) -> Doubt | None:
        """Why the choice is uncertain, or None if every other contender is tied with the best."""
        return doubt_about(self.best, self.contenders)

    @property
    def certain(self) -> bool:
        """Whether the evidence rules out that another algorithm is much faster."""
        return self.doubt is None

    @cached_property
    def ties(self) -> tuple[Entry, ...]:
        """The best, and then the cases that are level with it, from fastest to slowest."""
        level = (each for each in self.group.times if _ties(each, self.best, self.contenders))
        return (self.best, *sorted(level, key=steady_ns))

    @cached_property
    def best_bytes(self) -> int | None:
        """The workspace to give the best algorithm."""
        needs = (need for tie, need in self._needs.items() if tie.ran == self.best.ran)
        return min(needs, default=None)

    @property
    def sufficient_bytes(self) -> int:
        """The workspace to ship: `best_bytes`, or what the case was given if that is unknown."""
        return given_bytes(self.best) if self.best_bytes is None else self.best_bytes

    @property
    def leanest(self) -> Entry:
        """The tie that does with the least workspace."""
        return min(self._needs, key=self._needs.__getitem__, default=self.best)

    @property
    def enough_bytes(self) -> int | None:
        """The leanest tie's workspace, beyond which nothing improves."""
        return self._needs.get(self.leanest)

    @cached_property
    def queued_winner(self) -> Entry | None:
        """The case of another algorithm that clearly leads behind the gate, if there is one."""
        return _queued_winner(self.group, self.best)

    @cached_property
    def heuristic_costs(self) -> tuple[HeuristicCost, ...]:
        """What trusting the heuristic costs under each limit."""
        return _heuristic_costs(self.group)

    @cached_property
    def _needs(self) -> dict[Entry, int]:
        needs = {tie: workspace_to_give(tie, self.group) for tie in self.ties}
        return {tie: need for tie, need in needs.items() if need is not None}


def choose(group: Group) -> Choice | None:
    """Ranks a group's cases. Returns None if none of them ended well with a free-running time."""
    if not group.times:
        return None
    rivals = contenders(group)
    level = _level_with_the_fastest(rivals)
    if pick := own_pick(group):  # This only saves working out the rest of each preference.
        level = [each for each in level if each.ran == pick.ran] or level
    return Choice(group, min(level, key=partial(preference, group)), tuple(rivals))


def own_pick(group: Group, chooser: Candidate = HEURISTIC) -> Entry | None:
    """Returns the timed case of `heuristic`, or of `find`, at the largest limit, if any."""
    picks = (each for each in group.by_algorithm.get(chooser, ()) if each in group.times)
    return max(picks, key=lambda each: each.limit_bytes, default=None)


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
