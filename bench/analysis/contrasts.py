"""Pairs of groups that do the same work in two ways, algorithm by algorithm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from bench.analysis.choice import fastest
from bench.analysis.groups import Entry, Group, partition
from bench.model.axes import Cache, Embedding, Setting
from bench.model.candidate import Candidate
from bench.model.case import StepKind


class Variant(Enum):
    """How the second group of a pair departs from the first."""

    FUSED = "fused"
    COLUMN = "column"
    COLD = "cold"


@dataclass(frozen=True)
class Contrast:
    """One layer and shape, run in the usual way and as a variant."""

    variant: Variant
    usual: Group
    varied: Group

    def by_algorithm(self) -> list[tuple[Entry, Entry]]:
        """Each algorithm that both have and one could run, at its fastest limit on each side."""
        usual, varied = fastest_by_algorithm(self.usual), fastest_by_algorithm(self.varied)
        pairs = ((entry, varied[name]) for name, entry in usual.items() if name in varied)
        return [pair for pair in pairs if any(entry.ok for entry in pair)]


def contrasts(groups: Sequence[Group]) -> list[Contrast]:
    """Every variant whose usual twin was measured too."""
    known = {(group.layer, group.geometry, group.setting): group for group in groups}
    return [
        Contrast(variant, usual, group)
        for group in groups
        for variant, setting in _usual_settings(group.setting)
        if (usual := known.get((group.layer, group.geometry, setting)))
    ]


def fastest_by_algorithm(group: Group) -> dict[Candidate, Entry]:
    """`heuristic` and `find` count as algorithms of their own."""
    parts = partition(group.entries, lambda entry: entry.record.algorithm)
    return {algorithm: fastest(entries) for algorithm, entries in parts.items()}


def _usual_settings(setting: Setting) -> Iterator[tuple[Variant, Setting]]:
    if StepKind.CONV_BIAS_RELU in setting.sequence:
        for relu in (StepKind.RELU, StepKind.RELU_KERNEL):
            yield Variant.FUSED, setting._replace(sequence=_unfused(setting.sequence, relu))
    if setting.embedding is Embedding.COLUMN:
        yield Variant.COLUMN, setting._replace(embedding=Embedding.ROW)
    if setting.cache is Cache.COLD:
        yield Variant.COLD, setting._replace(cache=Cache.WARM)


def _unfused(sequence: Sequence[str], relu: StepKind) -> tuple[str, ...]:
    steps: list[str] = []
    for label in sequence:
        separate = (StepKind.CONV.value, StepKind.BIAS.value, relu.value)
        steps += separate if label == StepKind.CONV_BIAS_RELU else (label,)
    return tuple(steps)
