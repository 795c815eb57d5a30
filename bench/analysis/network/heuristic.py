"""Works out the one figure for what cuDNN's heuristic costs a layer, which every view shows."""

from bench.analysis.choice import Choice, own_pick
from bench.analysis.contest import steady_ns, surely_slower
from bench.analysis.groups import Entry, Group
from bench.analysis.workspace import same_work


def heuristic_excess(group: Group, choice: Choice) -> float | None:
    """Returns how much longer the pick at the largest limit takes than the choice.

    It is 0 for a tie or for the same algorithm, and None if the heuristic was not timed.
    """
    pick = own_pick(group)
    return None if pick is None else excess_over_choice(pick, choice)


def excess_over_choice(pick: Entry, choice: Choice) -> float:
    """Returns how much longer a timed case takes than its group's choice, or 0 for a tie."""
    best = choice.best
    if pick in choice.ties or pick.ran == best.ran or same_work(pick, best):
        return 0.0
    for cost in choice.heuristic_costs:
        if cost.pick is pick and cost.rival in choice.ties:
            return cost.excess  # The group's own verdict gives this figure.
    return max(0.0, steady_ns(pick) / steady_ns(best) - 1) if surely_slower(pick, best) else 0.0
