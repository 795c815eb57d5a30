"""Pairs groups that do the same work in two ways, and compares them algorithm by algorithm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from bench.analysis.estimate import Estimate
from bench.analysis.figures import pace
from bench.analysis.groups import Entry, Group, fastest
from bench.model.axes import Cache, Embedding, Setting
from bench.model.candidate import Candidate
from bench.model.case import StepKind
from bench.model.figure import Figure


class Departure(Enum):
    """The way in which the second group of a pair differs from the first."""

    FUSED = "fused"
    COLUMN = "column"
    COLD = "cold"


class Lead(Enum):
    """The side of a contrast that is faster."""

    USUAL = "usual"
    VARIED = "varied"
    NEITHER = "neither"
    UNCLEAR = "unclear"  # Neither is surely faster, but one of them is noisy.


@dataclass(frozen=True)
class Pairing:
    """A case of the usual group beside a case of the varied one."""

    usual: Entry
    varied: Entry

    def times(self, figure: Figure) -> tuple[Estimate | None, Estimate | None]:
        """Returns the usual and the varied time. A case that did not end well has none."""
        return _time(self.usual, figure), _time(self.varied, figure)

    def lead(self, figure: Figure) -> tuple[Lead, float] | None:
        """Returns which side is faster and by what factor, or None if either has no time."""
        usual, varied = self.times(figure)
        if usual is None or varied is None:
            return None
        if usual.surely_above(varied):
            return Lead.VARIED, usual.mean / varied.mean
        if varied.surely_above(usual):
            return Lead.USUAL, varied.mean / usual.mean
        return Lead.UNCLEAR if usual.noisy or varied.noisy else Lead.NEITHER, 1.0


@dataclass(frozen=True)
class GroupContrast:
    """One layer and shape, run in the usual way and with one departure from it."""

    departure: Departure
    usual: Group
    varied: Group

    @property
    def figures(self) -> tuple[Figure, ...]:
        """The figures that can be compared, the deciding one first."""
        # A cold and a warm case have only the convolution bracketed alike.
        cold = self.departure is Departure.COLD
        return (Figure.CONV,) if cold else (Figure.STREAM, Figure.QUEUED)

    @cached_property
    def by_algorithm(self) -> dict[Candidate, Pairing]:
        """Each algorithm that both sides have and one could run, at its fastest limit on each."""
        pairs = {
            algorithm: Pairing(fastest(entries), fastest(self.varied.by_algorithm[algorithm]))
            for algorithm, entries in self.usual.by_algorithm.items()
            if algorithm in self.varied.by_algorithm
        }
        return {
            algorithm: pair for algorithm, pair in pairs.items() if pair.usual.ok or pair.varied.ok
        }

    @property
    def best_of_each(self) -> Pairing:
        """The fastest case of each side, whichever algorithm it ran."""
        return Pairing(_best(self.usual, self.figures[0]), _best(self.varied, self.figures[0]))


def contrasts(groups: Sequence[Group]) -> list[GroupContrast]:
    """Pairs each fused, cold or re-embedded group with its usual twin, if either could run."""
    known = {(group.layer, group.geometry, group.setting): group for group in groups}
    found = [
        GroupContrast(departure, usual, group)
        for group in groups
        for departure, setting in _usual_settings(group.setting)
        if (usual := known.get((group.layer, group.geometry, setting)))
    ]
    return [contrast for contrast in found if contrast.by_algorithm]


def _time(entry: Entry, figure: Figure) -> Estimate | None:
    return pace(entry.record, figure) if entry.ok else None


def _best(group: Group, figure: Figure) -> Entry:
    times = {entry: time for entry in group.entries if (time := _time(entry, figure))}
    return min(times, key=lambda entry: times[entry].mean, default=fastest(group.entries))


def _usual_settings(setting: Setting) -> Iterator[tuple[Departure, Setting]]:
    if StepKind.CONV_BIAS_RELU in setting.sequence:
        for relu in (StepKind.RELU, StepKind.RELU_KERNEL):
            yield Departure.FUSED, setting._replace(sequence=_unfused(setting.sequence, relu))
    elif StepKind.CONV_BIAS in setting.sequence:
        yield Departure.FUSED, setting._replace(sequence=_unfused(setting.sequence))
    if setting.embedding is Embedding.COLUMN:
        yield Departure.COLUMN, setting._replace(embedding=Embedding.ROW)
    if setting.cache is Cache.COLD:
        yield Departure.COLD, setting._replace(cache=Cache.WARM)


def _unfused(sequence: Sequence[str], relu: StepKind = StepKind.RELU) -> tuple[str, ...]:
    biased = (StepKind.CONV.value, StepKind.BIAS.value)
    separate = {
        StepKind.CONV_BIAS.value: biased,
        StepKind.CONV_BIAS_RELU.value: (*biased, relu.value),
    }
    return tuple(step for label in sequence for step in separate.get(label, (label,)))
