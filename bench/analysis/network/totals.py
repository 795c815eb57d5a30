"""Adds a run's layers up into networks. Each layer is measured alone and weighted by its count."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import hypot, inf

from bench.analysis.choice import Choice, own_pick
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.idle import Bound
from bench.analysis.network.heuristic import excess_over_choice, heuristic_excess
from bench.analysis.network.variants import NetworkVariant, joined, training_step, variants
from bench.analysis.workspace import workspace_needs
from bench.model.candidate import HEURISTIC
from bench.model.operation import Direction

# A user who is short of memory is offered the least workspace that costs at most each of these.
_COSTS_TO_OFFER = (0.1, 0.5, inf)


@dataclass(frozen=True)
class WorkspaceStep:
    """A size of the one workspace that all layers share, at which the best total improves."""

    size_bytes: int
    total: Estimate
    switches: tuple[Entry, ...]  # layers' new algorithms; none at the first step


def weighted_total(entries: Iterable[Entry]) -> Estimate:
    """Adds up the free-running times of some cases, each multiplied by its layer's count."""
    return sum_of([_scaled(entry.stream, entry.record.count) for entry in entries if entry.stream])


def _scaled(time: Estimate, factor: float) -> Estimate:
    return Estimate(time.mean * factor, None if time.noise is None else time.noise * factor)


def sum_of(times: Sequence[Estimate]) -> Estimate:
    """Adds up times that were measured apart, so that their noises are independent."""
    noises = [time.noise for time in times if time.noise is not None]
    noise = hypot(*noises) if len(noises) == len(times) else None
    return Estimate(sum(time.mean for time in times), noise)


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

    @cached_property
    def heuristic_excess(self) -> float | None:
        """How much longer the pick takes than the choice, or None if it was not timed."""
        return heuristic_excess(self.group, self.choice)

    @property
    def heuristic(self) -> Estimate | None:
        """The time with the heuristic's pick. A pick that loses nothing has the best time."""
        return self.time_with(self.pick) if self.pick else None

    def time_with(self, entry: Entry) -> Estimate:
        """Returns the time with one of its timed cases, which is the best time if that ties."""
        excess = excess_over_choice(entry, self.choice)
        if not excess:
            return weighted_total([self.choice.best])
        return Estimate(self.best_ns * (1 + excess), weighted_total([entry]).noise)

    @property
    def heuristic_loss_ns(self) -> float:
        """The time that the heuristic's pick adds, or 0 if it loses nothing measurable."""
        return self.best_ns * (self.heuristic_excess or 0.0)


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
    without_result: tuple[str, ...]  # layers that the totals lack because no case ended well
    parts: tuple["Network", ...] = ()  # for a training step, the network of each direction

    @cached_property
    def workspace_bytes(self) -> int:
        """The size of one buffer that serves every best choice."""
        return max(layer.choice.best_bytes or 0 for layer in self.layers)

    @cached_property
    def heuristic(self) -> Estimate | None:
        """The total with cuDNN's own picks, or None unless every layer has one."""
        picks = [time for layer in self.layers if (time := layer.heuristic)]
        return sum_of(picks) if len(picks) == len(self.layers) else None

    @cached_property
    def steps(self) -> tuple[WorkspaceStep, ...]:
        """The sizes of one shared workspace at which the best total improves."""
        return workspace_steps([layer.group for layer in self.layers])

    @cached_property
    def limits(self) -> tuple[LimitTotal, ...]:
        """The totals under each limit at which every layer has a pick, the least first."""
        return _limit_totals(self.layers, self.steps)

    @property
    def convolutions(self) -> int:
        """The number of layers, counting each occurrence."""
        return sum(layer.count for layer in self.layers)

    @property
    def heuristic_loses(self) -> bool:
        """Whether the heuristic has a total, and is measurably slower at any layer."""
        return self.heuristic is not None and any(each.heuristic_excess for each in self.layers)

    @property
    def enough(self) -> WorkspaceStep:
        """The first step that ties with the best total."""
        return next(step for step in self.steps if self.ties_with_best(step))

    @property
    def savings(self) -> list[WorkspaceStep]:
        """A few steps that need less than the best choices do, from most workspace to least."""
        smaller = [step for step in self.steps if step.size_bytes < self.workspace_bytes]
        offers = [[step for step in smaller if self.ties_with_best(step)]]
        offers += ([s for s in smaller if self.excess(s) <= most] for most in _COSTS_TO_OFFER)
        least = {steps[0].size_bytes: steps[0] for steps in offers if steps}
        return [least[size] for size in sorted(least, reverse=True)]

    @property
    def heuristic_excess(self) -> float:
        """How much longer the heuristic's total is than the best, or 0 if it has no total."""
        return self.heuristic.excess_over(self.best) if self.heuristic else 0.0

    @property
    def picked_layers(self) -> list[LayerShare]:
        """The layers for which the heuristic was timed."""
        return [layer for layer in self.layers if layer.pick]

    @property
    def heuristic_loss_ns(self) -> float:
        """The time that the heuristic's picks add, over the layers for which it was timed."""
        return sum(layer.heuristic_loss_ns for layer in self.layers)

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
    """Returns the totals of each variant in which any layer has a result, training steps first."""
    found = []
    for variant in variants(choices):
        shares = [layer_share(each, choice) for each in variant.groups if (choice := choices[each])]
        if shares:
            lacking = tuple(group.layer for group in variant.groups if not choices[group])
            found.append(_network(variant, shares, lacking))
    return [*_training_steps(found), *found]


def _training_steps(found: Sequence[Network]) -> Iterator[Network]:
    by_variant = {network.variant: network for network in found}
    for forward in (each for each in by_variant if each.direction is Direction.FORWARD):
        if three := training_step(forward, list(by_variant)):
            parts = tuple(by_variant[each] for each in three)
            shares = [layer for part in parts for layer in part.layers]
            lacking = tuple(dict.fromkeys(name for part in parts for name in part.without_result))
            yield replace(_network(joined(three), shares, lacking), parts=parts)


def _network(
    variant: NetworkVariant, shares: Sequence[LayerShare], lacking: tuple[str, ...]
) -> Network:
    return Network(
        variant=variant,
        layers=tuple(sorted(shares, key=lambda share: -share.best_ns)),
        best=weighted_total(share.choice.best for share in shares),
        without_result=lacking,
    )


def layer_share(group: Group, choice: Choice) -> LayerShare:
    """Returns one group as a part of a total."""
    best_ns = weighted_total([choice.best]).mean
    return LayerShare(group, choice, choice.best.record.count, best_ns, own_pick(group))


def _limit_totals(
    shares: Sequence[LayerShare], steps: Sequence[WorkspaceStep]
) -> tuple[LimitTotal, ...]:
    picks = [_picks(share.group) for share in shares]
    totals = []
    for first in sorted(picks[0].values(), key=lambda each: each.limit_bytes):
        limit = first.record.workspace
        within = [step for step in steps if step.size_bytes <= first.limit_bytes]
        if within and all(limit in each for each in picks):
            heuristic = sum_of(
                [_pick_time(s, p[limit]) for s, p in zip(shares, picks, strict=True)]
            )
            totals.append(LimitTotal(limit, heuristic, within[-1].total))
    return tuple(totals)


def _pick_time(share: LayerShare, pick: Entry) -> Estimate:
    """Returns a layer's time with a pick. At the largest limit, that is `share.heuristic`."""
    return share.heuristic if pick is share.pick and share.heuristic else weighted_total([pick])


def _picks(group: Group) -> dict[str, Entry]:
    """Returns the heuristic's cases that ended well, by limit."""
    return {
        entry.record.workspace: entry
        for entry in group.times
        if entry.record.algorithm == HEURISTIC
    }
