"""Which case of a group to use, with how much workspace, and what cuDNN's own choice costs."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group
from bench.model.candidate import HEURISTIC

_Times = dict[Entry, Estimate]


@dataclass(frozen=True)
class HeuristicCost:
    """The heuristic's pick against the fastest other case under the same limit."""

    pick: Entry
    rival: Entry
    excess: float  # 0.25 is 25% slower; 0 for a tie, or for the very same algorithm


@dataclass(frozen=True)
class Choice:
    """The outcome of one group."""

    best: Entry
    ties: tuple[Entry, ...]  # fastest first, starting with the best
    best_bytes: int | None  # the workspace to give the best algorithm
    leanest: Entry  # the tie that does with the least workspace
    enough_bytes: int | None  # its workspace: nothing improves beyond this
    queued_winner: Entry | None  # only if another algorithm clearly leads behind the gate
    heuristic_costs: tuple[HeuristicCost, ...]


def choose(group: Group) -> Choice | None:
    """None if no case both ended well and has a free-running time."""
    times = _times(group)
    if not times:
        return None
    ranked = sorted(times, key=lambda entry: times[entry].mean)
    best = ranked[0]
    ties = tuple(entry for entry in ranked if not times[entry].clearly_above(times[best]))
    needs = {tie: need for tie in ties if (need := workspace_to_give(tie, times)) is not None}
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


def workspace_needs(group: Group) -> dict[Entry, int]:
    """For each case that may win, the least workspace that is known to give its time."""
    times = _times(group)
    needs = {entry: workspace_to_give(entry, times) for entry in times}
    return {entry: _given_bytes(entry) if need is None else need for entry, need in needs.items()}


def fastest(entries: Iterable[Entry]) -> Entry:
    """The case that stands for several: a sound one before any other, then by time."""

    def order(entry: Entry) -> tuple[bool, bool, float]:
        return (not entry.ok, entry.stream is None, entry.stream.mean if entry.stream else 0.0)

    return min(entries, key=order)


def workspace_to_give(entry: Entry, times: _Times) -> int | None:
    """Its need, unless the same algorithm was slower with less: then the surplus mattered."""
    given_bytes = _given_bytes(entry)
    surplus_matters = any(
        other.ran == entry.ran
        and _given_bytes(other) < given_bytes
        and time.surely_above(times[entry])
        and not _same_work(other, entry)
        for other, time in times.items()
    )
    return given_bytes if surplus_matters else entry.record.workspace_required_bytes


def _times(group: Group) -> _Times:
    return {entry: entry.stream for entry in group.entries if entry.ok and entry.stream}


def _same_work(slower: Entry, faster: Entry) -> bool:
    """The same kernels at the same pace behind the gate: only a noisy host tells the two apart."""
    if slower.queued is None or faster.queued is None or not slower.record.kernels:
        return False
    return (
        slower.ran.algorithm == faster.ran.algorithm
        and slower.record.kernels == faster.record.kernels
        and not slower.queued.clearly_above(faster.queued)
    )


def _given_bytes(entry: Entry) -> int:
    record = entry.record
    if record.workspace_given_bytes is not None:
        return record.workspace_given_bytes
    return record.workspace_limit_bytes or record.workspace_required_bytes or 0


def _queued_winner(group: Group, best: Entry) -> Entry | None:
    times = {entry: entry.queued for entry in group.entries if entry.ok and entry.queued}
    if best not in times:
        return None
    winner = min(times, key=lambda entry: times[entry].mean)
    differs = winner.ran != best.ran and times[best].clearly_above(times[winner])
    return winner if differs else None


def _heuristic_costs(times: _Times) -> tuple[HeuristicCost, ...]:
    costs = []
    for pick in times:
        if pick.record.algorithm != HEURISTIC:
            continue
        limit = pick.record.workspace
        rivals = [entry for entry in times if entry is not pick and entry.record.workspace == limit]
        if not rivals:
            continue
        rival = fastest(rivals)
        differs = rival.ran != pick.ran and not _same_work(pick, rival)
        loses = differs and times[pick].clearly_above(times[rival])
        excess = times[pick].mean / times[rival].mean - 1 if loses else 0.0
        costs.append(HeuristicCost(pick, rival, excess))
    return tuple(costs)
