"""Sets the GPU time that layers took in a user's own program against the best of a sweep."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bench.analysis.choice import Choice
from bench.analysis.groups import Group, partition


@dataclass(frozen=True)
class Observation:
    """One call's time in the program, and at the GPU's own pace with what the sweep chose."""

    group: Group
    count: int
    observed_ns: int
    best_ns: float

    @property
    def gain_ns(self) -> float:
        """What all calls of the layer would save. It is negative where the program is faster."""
        return self.count * (self.observed_ns - self.best_ns)


def observations(choices: Mapping[Group, Choice | None]) -> dict[Group, Observation]:
    """Returns one for each group that has an observed time, and that times nothing but its call."""
    found = {}
    for group, choice in choices.items():
        record = group.entries[0].record
        if choice is None or record.observed_ns is None or len(record.sequence) > 1:
            continue
        if best := choice.best.queued or choice.best.stream:
            found[group] = Observation(group, record.count, record.observed_ns, best.mean)
    return found


def best_of_each_layer(found: Iterable[Observation]) -> list[Observation]:
    """Returns each layer at its fastest setting, with the largest gain first."""
    layers = partition(found, lambda each: each.group.layer).values()
    fastest = (min(settings, key=lambda each: each.best_ns) for settings in layers)
    return sorted(fastest, key=lambda each: -each.gain_ns)
