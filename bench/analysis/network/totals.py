"""What a network takes with the best choices, and with those of cuDNN's heuristic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from bench.analysis.choice import Choice
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group
from bench.analysis.network.steps import WorkspaceStep, weighted_total, workspace_steps
from bench.analysis.network.variants import Variant, variants
from bench.model.candidate import HEURISTIC


@dataclass(frozen=True)
class LayerShare:
    """One layer's part of the totals. Its times cover every occurrence."""

    group: Group
    choice: Choice
    count: int
    best_ns: float
    pick: Entry | None  # the heuristic's, at the layer's largest limit

    @property
    def heuristic_ns(self) -> float | None:
        """None if the heuristic has no result here."""
        return weighted_total([self.pick]).mean if self.pick else None


@dataclass(frozen=True)
class LimitTotal:
    """The totals under one of the run's workspace limits."""

    limit: str
    heuristic: Estimate
    best: Estimate


@dataclass(frozen=True)
class Network:
    """One variant's totals."""

    variant: Variant
    layers: tuple[LayerShare, ...]  # the most time first
    best: Estimate
    workspace_bytes: int  # one buffer that serves every best choice
    heuristic: Estimate | None  # None unless every layer has a pick
    limits: tuple[LimitTotal, ...]  # those where every layer has a pick, the least first
    steps: tuple[WorkspaceStep, ...]
    without_result: tuple[str, ...]  # layers that the totals lack because no case ended well

    @property
    def convolutions(self) -> int:
        """Layers, counting each occurrence."""
        return sum(layer.count for layer in self.layers)

    @property
    def heuristic_loses(self) -> bool:
        """Whether it picks other algorithms, and is slower for it by more than noise."""
        differs = any(each.pick and each.pick.ran != each.choice.best.ran for each in self.layers)
        return differs and self.heuristic is not None and self.heuristic.clearly_above(self.best)

    @property
    def enough(self) -> WorkspaceStep:
        """The first step that ties with the best total."""
        return next(step for step in self.steps if not step.total.clearly_above(self.best))


def networks(choices: Mapping[Group, Choice | None]) -> list[Network]:
    """One for each variant in which any layer has a result."""
    found = []
    for variant in variants(choices):
        shares = [_share(group, choice) for group in variant.groups if (choice := choices[group])]
        if shares:
            lacking = tuple(group.layer for group in variant.groups if not choices[group])
            found.append(_network(variant, shares, lacking))
    return found


def _network(variant: Variant, shares: Sequence[LayerShare], lacking: tuple[str, ...]) -> Network:
    groups = [share.group for share in shares]
    picks = [share.pick for share in shares if share.pick]
    steps = workspace_steps(groups)
    return Network(
        variant=variant,
        layers=tuple(sorted(shares, key=lambda share: -share.best_ns)),
        best=weighted_total(share.choice.best for share in shares),
        workspace_bytes=max(share.choice.best_bytes or 0 for share in shares),
        heuristic=weighted_total(picks) if len(picks) == len(shares) else None,
        limits=_limit_totals(groups, steps),
        steps=steps,
        without_result=lacking,
    )


def _share(group: Group, choice: Choice) -> LayerShare:
    pick = max(_picks(group).values(), key=_limit_bytes, default=None)
    best_ns = weighted_total([choice.best]).mean
    return LayerShare(group, choice, choice.best.record.count, best_ns, pick)


def _limit_totals(
    groups: Sequence[Group], steps: Sequence[WorkspaceStep]
) -> tuple[LimitTotal, ...]:
    picks = [_picks(group) for group in groups]
    totals = []
    for first in sorted(picks[0].values(), key=_limit_bytes):
        limit = first.record.workspace
        within = [step for step in steps if step.size_bytes <= _limit_bytes(first)]
        if within and all(limit in each for each in picks):
            heuristic = weighted_total(each[limit] for each in picks)
            totals.append(LimitTotal(limit, heuristic, within[-1].total))
    return tuple(totals)


def _picks(group: Group) -> dict[str, Entry]:
    """The heuristic's cases that ended well, by limit."""
    return {
        entry.record.workspace: entry
        for entry in group.entries
        if entry.record.algorithm == HEURISTIC and entry.ok and entry.stream
    }


def _limit_bytes(entry: Entry) -> float:
    limit_bytes = entry.record.workspace_limit_bytes
    return inf if limit_bytes is None else limit_bytes
