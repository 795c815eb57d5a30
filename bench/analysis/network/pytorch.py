"""Sets cuDNN's pick under PyTorch's filters against each other way of running the same layers.

That pick is `heuristic` on the graph API. PyTorch runs some layers with kernels of its own, so it
is not always what PyTorch runs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from math import hypot
from typing import Any, NamedTuple

from bench.analysis.choice import Choice, own_pick
from bench.analysis.contest import TIE, steady_ns
from bench.analysis.estimate import LARGEST_TIE, Estimate
from bench.analysis.groups import Entry, Group
from bench.analysis.network.totals import LayerShare, Network, layer_share, sum_of
from bench.model.axes import Layout, Work
from bench.model.candidate import CHOOSERS, FIND, Api


class Way(Enum):
    """A way of running a layer other than with cuDNN's pick."""

    SEARCH = "search"  # This is `find`, which PyTorch's benchmark mode resembles.
    BEST_ENGINE = "best_engine"
    BEST_LEGACY = "best_legacy"
    LEGACY_PICK = "legacy_pick"
    FORMAT = "format"  # This is cuDNN's pick at another precision or layout.


@dataclass(frozen=True)
class Alternative:
    """The total of one other way and that of the pick, over the layers timed both ways."""

    way: Way
    precision: str
    layout: Layout
    total: Estimate
    pick: Estimate
    convolutions: int
    differs: bool  # whether the two totals are further apart than their noise

    @property
    def gains(self) -> bool:
        """Whether it is faster than the pick, beyond noise."""
        return self.differs and self.total.mean < self.pick.mean

    @property
    def factor(self) -> float:
        """The longer of the two totals over the shorter."""
        return max(self.total.mean, self.pick.mean) / min(self.total.mean, self.pick.mean)


@dataclass(frozen=True)
class PytorchAnswer:
    """What cuDNN's pick takes on a network or on one layer, and what the alternatives take."""

    network: Network | None  # None if the run has no total
    layers: tuple[LayerShare, ...]  # those for which the pick was timed
    total: Estimate
    alternatives: tuple[Alternative, ...]

    @property
    def convolutions(self) -> int:
        """The number of layers, counting each occurrence."""
        return sum(layer.count for layer in self.layers)

    def has(self, way: Way) -> bool:
        """Returns whether the run measured that way."""
        return any(each.way is way for each in self.alternatives)


class _Timed(NamedTuple):
    """A layer's time with one case, and how far that time may be off."""

    layer: LayerShare
    time: Estimate
    margin_ns: float


def pytorch_answer(
    networks: Sequence[Network], choices: Mapping[Group, Choice | None]
) -> PytorchAnswer | None:
    """Returns the answer for the first largest network on the graph API, or its heaviest layer.

    Returns None if the run did not time `heuristic` on that API.
    """
    if not any(group.setting.api is Api.GRAPH for group in choices):
        return None
    shares = {_work(group): layer_share(group, made) for group, made in choices.items() if made}
    on_graph = (each for each in networks if each.variant.shared.api is Api.GRAPH)
    network = max(on_graph, key=lambda each: len(each.picked_layers), default=None)
    if network and network.picked_layers:
        layers = network.picked_layers
    else:
        network = None
        picked = [e for e in shares.values() if e.pick and e.group.setting.api is Api.GRAPH]
        if not picked:
            return None
        layers = [max(picked, key=lambda layer: layer.best_ns)]
    total = sum_of([time for layer in layers if (time := layer.heuristic)])
    return PytorchAnswer(network, tuple(layers), total, tuple(_alternatives(layers, shares)))


def _alternatives(
    layers: Sequence[LayerShare], shares: Mapping[Work, LayerShare]
) -> Iterator[Alternative]:
    def against(
        way: Way, case_of: Callable[[LayerShare], Entry | None], **changes: Any
    ) -> Iterator[Alternative]:
        pairs = [
            (_timed(layer, layer.pick), _timed(other, case))
            for layer in layers
            if layer.pick
            and (other := shares.get(_work(layer.group, **changes)))
            and (case := case_of(other))
        ]
        if pairs:
            yield _alternative(way, pairs)

    yield from against(Way.SEARCH, lambda layer: own_pick(layer.group, FIND))
    if any(entry.record.algorithm not in CHOOSERS for each in layers for entry in each.group.times):
        yield from against(Way.BEST_ENGINE, lambda layer: layer.choice.best)
    yield from against(Way.BEST_LEGACY, lambda layer: layer.choice.best, api=Api.LEGACY)
    yield from against(Way.LEGACY_PICK, lambda layer: layer.pick, api=Api.LEGACY)
    own = layers[0].group.setting
    for precision, layout in dict.fromkeys((w.setting.precision, w.setting.layout) for w in shares):
        if (precision, layout) != (own.precision, own.layout):
            yield from against(
                Way.FORMAT, lambda each: each.pick, precision=precision, layout=layout
            )


def _work(group: Group, **changes: Any) -> Work:
    return Work(group.layer, group.geometry, group.setting._replace(**changes))


def _timed(layer: LayerShare, entry: Entry) -> _Timed:
    """Returns a layer's time with a case. One repeat, or a busy CPU, widens its margin."""
    time = layer.time_with(entry)
    noise_ns = LARGEST_TIE * time.mean if time.noise is None else time.noise
    return _Timed(layer, time, max(noise_ns, time.mean - layer.count * steady_ns(entry)))


def _alternative(way: Way, pairs: Sequence[tuple[_Timed, _Timed]]) -> Alternative:
    """Adds up pairs of the pick's time and the other's. Two cases that tie add no noise."""
    picks, others = zip(*pairs, strict=True)
    pick, total = (sum_of([each.time for each in side]) for side in (picks, others))
    margins_ns = [each.margin_ns for pair in pairs if pair[0].time != pair[1].time for each in pair]
    least_ns = max(hypot(*margins_ns), TIE * min(pick.mean, total.mean))
    setting = others[0].layer.group.setting
    return Alternative(
        way=way,
        precision=setting.precision,
        layout=setting.layout,
        total=total,
        pick=pick,
        convolutions=sum(each.layer.count for each in picks),
        differs=abs(pick.mean - total.mean) > least_ns,
    )
