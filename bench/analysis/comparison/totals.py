"""Sets what one would ship from two runs side by side: the networks' totals, and the cases used."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from bench.analysis.choice import own_pick
from bench.analysis.comparison.matching import Pair
from bench.analysis.comparison.result import NetworkChange, Outcome, TotalChange
from bench.analysis.comparison.verdicts import explained_by_load
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group
from bench.analysis.network.totals import LayerShare, Network, weighted_total
from bench.analysis.sweep import SweepResult
from bench.model.candidate import FIND, HEURISTIC, Api
from bench.model.summary import Status

_Layers = Sequence[tuple[LayerShare, LayerShare]]  # Each layer is given as old, and then as new.


def used_ids(result: SweepResult) -> set[str]:
    """Returns the ids of the cases that one would ship: each group's best, and cuDNN's own pick.

    A pick with a wrong output has no time that counts, but a program would still run it. On the
    graph API `find` counts too, since PyTorch's benchmark mode runs what it finds.
    """
    used: list[Entry] = []
    for group, choice in result.choices.items():
        if choice is not None:
            used.append(choice.best)
        if group.setting.api is Api.GRAPH and (found := own_pick(group, FIND)):
            used.append(found)
        if pick := own_pick(group):
            used.append(pick)
        else:
            picks = group.by_algorithm.get(HEURISTIC, ())
            used += (each for each in picks if each.record.status is Status.WRONG)
    return {entry.record.id for entry in used}


def network_changes(
    old: SweepResult, new: SweepResult, pairs: Sequence[Pair], threshold: float
) -> list[NetworkChange]:
    """Returns the totals of each network that both runs timed, given the pairs of their cases.

    A total is called slower or faster only if it moved by more than its noise and the threshold.
    """
    partners = _partners(old, new, pairs)
    found = []
    for network in new.networks:
        alike = (each for each in old.networks if bool(each.parts) == bool(network.parts))
        candidates = ((each, _shared_layers(each, network, partners)) for each in alike)
        before, layers = max(candidates, key=lambda each: len(each[1]), default=(None, []))
        if before is not None and layers:
            found.append(_network_change(before, network, layers, threshold))
    return found


def _partners(old: SweepResult, new: SweepResult, pairs: Sequence[Pair]) -> dict[Group, Group]:
    """Returns the old run's group for each group of the new run that shares a case with it."""
    old_groups, new_groups = (
        {entry.record.id: group for group in side.groups for entry in group.entries}
        for side in (old, new)
    )
    return {
        new_groups[after.id]: old_groups[before.id]
        for before, after in pairs
        if before and after and before.id in old_groups and after.id in new_groups
    }


def _shared_layers(old: Network, new: Network, partners: Mapping[Group, Group]) -> _Layers:
    old_layers = {layer.group: layer for layer in old.layers}
    return [
        (old_layers[partner], layer)
        for layer in new.layers
        if (partner := partners.get(layer.group)) in old_layers and partner
    ]


def _network_change(old: Network, new: Network, layers: _Layers, threshold: float) -> NetworkChange:
    bests = [(before.choice.best, after.choice.best) for before, after in layers]
    picks = [(before.pick, after.pick) for before, after in layers if before.pick and after.pick]
    shared = {layer.group.layer for pair in layers for layer in pair}
    names = (name for side in (new, old) for name in _layer_names(side))
    return NetworkChange(
        latest=new,
        convolutions=sum(after.count for _, after in layers),
        best=_total_change(bests, threshold),
        own_pick=_total_change(picks, threshold) if len(picks) == len(layers) else None,
        switched=tuple(dict.fromkeys(pair[1].group.layer for pair in layers if _switched(*pair))),
        left_out=tuple(name for name in dict.fromkeys(names) if name not in shared),
    )


def _switched(before: LayerShare, after: LayerShare) -> bool:
    """Returns whether the old best lost its place. A cuDNN may give an engine other notes."""
    old = before.choice.best.ran
    return all(
        (tie.ran.algorithm, tie.ran.math) != (old.algorithm, old.math) for tie in after.choice.ties
    )


def _layer_names(network: Network) -> list[str]:
    return [*(group.layer for group in network.variant.groups), *network.variant.unmatched]


def _total_change(cases: Sequence[tuple[Entry, Entry]], threshold: float) -> TotalChange:
    """Adds up the old cases and the new ones, both by the counts that the new run gives them."""
    olds = [_counted(before, after.record.count) for before, after in cases]
    news = [after for _, after in cases]
    old, new = weighted_total(olds), weighted_total(news)
    doubtful = explained_by_load([each.record for each in olds], [each.record for each in news])
    outcome = _outcome(old, new, threshold)
    return TotalChange(
        old, new, Outcome.UNPROVEN if outcome in doubtful else outcome, bool(doubtful)
    )


def _counted(entry: Entry, count: int) -> Entry:
    return entry if entry.record.count == count else Entry(replace(entry.record, count=count))


def _outcome(old: Estimate, new: Estimate, threshold: float) -> Outcome:
    if old.noise is None or new.noise is None:
        return Outcome.TOO_FEW
    if new.surely_above(old, threshold):
        return Outcome.SLOWER
    if old.surely_above(new, threshold):
        return Outcome.FASTER
    return Outcome.NOISY if old.noisy or new.noisy else Outcome.UNCHANGED
