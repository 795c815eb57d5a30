"""Adds a run's layers up into networks. Each layer is measured alone and weighted by its count.

An axis such as precision measures the same network several times. But an imported network can also
have one layer in fp16 and the next in fp32. Only what varies within a layer tells networks apart.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot, inf

from bench.analysis.choice import Choice
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.idle import Bound
from bench.analysis.workspace import workspace_needs
from bench.model.candidate import HEURISTIC

_Position = frozenset[tuple[str, Hashable]]  # a value on each axis that varies


@dataclass(frozen=True)
class NetworkVariant:
    """The groups that make up one network: one for each layer."""

    example: Group  # it has the setting that sets this variant apart
    axes: frozenset[str]  # those that vary: "batch", or fields of a Setting
    groups: tuple[Group, ...]
    unmatched: tuple[str, ...]  # layers with several shapes, or not run this way


def variants(groups: Iterable[Group]) -> list[NetworkVariant]:
    """Returns the variants that hold most of the layers.

    A layer that has only one value on an axis belongs to every variant along that axis.
    """
    layers = partition(groups, lambda group: group.layer)
    placed = {name: _positions(own) for name, own in layers.items() if _has_one_shape(own)}
    axes = {name: _axes_of(next(iter(positions))) for name, positions in placed.items()}
    examples: dict[_Position, Group] = {}
    for positions in placed.values():
        for position, group in positions.items():
            examples.setdefault(position, group)
    covered = {
        _along(position, fewer)
        for fewer in set(axes.values())
        for position in examples
        if fewer < _axes_of(position)
    }
    found = []
    for position, example in examples.items():
        if position in covered:
            continue
        matches = (placed[name].get(_along(position, axes[name])) for name in placed)
        members = {group.layer: group for group in matches if group}
        if 2 * len(members) > len(placed):
            unmatched = tuple(name for name in layers if name not in members)
            found.append(
                NetworkVariant(example, _axes_of(position), tuple(members.values()), unmatched)
            )
    return found


def _has_one_shape(groups: Sequence[Group]) -> bool:
    """Returns whether the groups have the same shape, apart from their batch."""
    return len({replace(each.geometry, input=each.geometry.input[1:]) for each in groups}) == 1


def _positions(groups: Sequence[Group]) -> dict[_Position, Group]:
    values: dict[_Position, Group] = {
        frozenset({"batch": group.geometry.input[0], **group.setting._asdict()}.items()): group
        for group in groups
    }
    shared = frozenset.intersection(*values)
    return {position - shared: group for position, group in values.items()}


def _axes_of(position: _Position) -> frozenset[str]:
    return frozenset(axis for axis, _ in position)


def _along(position: _Position, axes: frozenset[str]) -> _Position:
    return frozenset((axis, value) for axis, value in position if axis in axes)


@dataclass(frozen=True)
class WorkspaceStep:
    """A size of the one workspace that all layers share, at which the best total improves."""

    size_bytes: int
    total: Estimate
    switches: tuple[Entry, ...]  # layers' new algorithms; none at the first step


def weighted_total(entries: Iterable[Entry]) -> Estimate:
    """Adds up the free-running times of some cases, each multiplied by its layer's count.

    Cases are timed apart, so their noises are independent.
    """
    times = [(entry.record.count, entry.stream) for entry in entries if entry.stream]
    noises = [count * time.noise for count, time in times if time.noise is not None]
    noise = hypot(*noises) if len(noises) == len(times) else None
    return Estimate(sum(count * time.mean for count, time in times), noise)


def workspace_steps(groups: Sequence[Group]) -> tuple[WorkspaceStep, ...]:
    """Returns the steps from the least size that every layer runs in up to the best total."""
    gains = [
        (need, group, entry)
        for group in groups
        for need, entry in _staircase(workspace_needs(group)).items()
    ]
    using: dict[Group, Entry] = {}
    steps: list[WorkspaceStep] = []
    for size_bytes, found in sorted(partition(gains, lambda gain: gain[0]).items()):
        switches = {group: entry for _, group, entry in found}
        using |= switches
        if len(using) == len(groups):
            shown = tuple(switches.values()) if steps else ()
            steps.append(WorkspaceStep(size_bytes, weighted_total(using.values()), shown))
    return tuple(steps)


def _staircase(needs: Mapping[Entry, int]) -> dict[int, Entry]:
    """Returns each case that beats all those that need no more workspace, by its need."""
    times_ns = {entry: entry.stream.mean for entry in needs if entry.stream}
    stairs, least_ns = {}, float("inf")
    for entry in sorted(times_ns, key=needs.__getitem__):
        if times_ns[entry] < least_ns:
            stairs[needs[entry]], least_ns = entry, times_ns[entry]
    return stairs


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
        """The time with the heuristic's pick, or None if it has no result for this layer."""
        return weighted_total([self.pick]).mean if self.pick else None

    @property
    def heuristic_loss_ns(self) -> float:
        """The time that the heuristic's pick adds, or 0 if it loses nothing measurable."""
        loses = any(cost.excess for cost in self.choice.heuristic_costs)
        return self.heuristic_ns - self.best_ns if loses and self.heuristic_ns is not None else 0


@dataclass(frozen=True)
class LimitTotal:
    """The totals under one of the run's workspace limits."""

    limit: str
    heuristic: Estimate
    best: Estimate


@dataclass(frozen=True)
class Network:
    """The totals of one variant, with the best choices and with those of cuDNN's heuristic."""

    variant: NetworkVariant
    layers: tuple[LayerShare, ...]  # the most time first
    best: Estimate
    workspace_bytes: int  # one buffer that serves every best choice
    heuristic: Estimate | None  # None unless every layer has a pick
    limits: tuple[LimitTotal, ...]  # those where every layer has a pick, the least first
    steps: tuple[WorkspaceStep, ...]
    without_result: tuple[str, ...]  # layers that the totals lack because no case ended well

    @property
    def convolutions(self) -> int:
        """The number of layers, counting each occurrence."""
        return sum(layer.count for layer in self.layers)

    @property
    def heuristic_loses(self) -> bool:
        """Whether the heuristic picks other algorithms, and is clearly slower for it."""
        differs = any(each.pick and each.pick.ran != each.choice.best.ran for each in self.layers)
        return differs and self.heuristic is not None and self.heuristic.clearly_above(self.best)

    @property
    def enough(self) -> WorkspaceStep:
        """The first step that ties with the best total."""
        return next(step for step in self.steps if self.ties_with_best(step))

    @property
    def heuristic_excess(self) -> float:
        """How much longer the heuristic's total is than the best, or 0 if it has no total."""
        return self.heuristic.excess_over(self.best) if self.heuristic else 0.0

    @property
    def host_bound_layers(self) -> int:
        """The number of layers whose best time is the host's, and not the GPU's."""
        return sum(layer.choice.best.lost.bound is Bound.HOST for layer in self.layers)

    @property
    def heuristic_reversals(self) -> list[tuple[LimitTotal, LimitTotal]]:
        """The neighbouring limits, smaller first, at which the heuristic is slower with more."""
        return [
            (less, more)
            for less, more in pairwise(self.limits)
            if more.heuristic.surely_above(less.heuristic)
        ]

    def ties_with_best(self, step: WorkspaceStep) -> bool:
        """Returns whether a step's total ties with the best total."""
        return not step.total.clearly_above(self.best)

    def excess(self, step: WorkspaceStep) -> float:
        """Returns how much longer a step's total is than the best total."""
        return max(0, step.total.excess_over(self.best))

    def share(self, layers: Iterable[LayerShare]) -> float:
        """Returns the share of the best total that these layers take."""
        return sum(layer.best_ns for layer in layers) / self.best.mean

    def leading_layers(self, by_time: int, by_loss: int) -> list[LayerShare]:
        """Returns the layers that take most time, and those where the heuristic loses most."""
        losers = sorted(self.layers, key=lambda layer: -layer.heuristic_loss_ns)[:by_loss]
        return [
            layer
            for place, layer in enumerate(self.layers)
            if place < by_time or (layer in losers and layer.heuristic_loss_ns > 0)
        ]


def networks(choices: Mapping[Group, Choice | None]) -> list[Network]:
    """Returns the totals of each variant in which any layer has a result."""
    found = []
    for variant in variants(choices):
        shares = [_share(group, choice) for group in variant.groups if (choice := choices[group])]
        if shares:
            lacking = tuple(group.layer for group in variant.groups if not choices[group])
            found.append(_network(variant, shares, lacking))
    return found


def _network(
    variant: NetworkVariant, shares: Sequence[LayerShare], lacking: tuple[str, ...]
) -> Network:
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
    """Returns the heuristic's cases that ended well, by limit."""
    return {
        entry.record.workspace: entry
        for entry in group.times
        if entry.record.algorithm == HEURISTIC
    }


def _limit_bytes(entry: Entry) -> float:
    limit_bytes = entry.record.workspace_limit_bytes
    return inf if limit_bytes is None else limit_bytes
