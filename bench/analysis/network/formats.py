"""Ranks the precisions and layouts that a run measured for the same work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bench.analysis.choice import Choice
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.network.totals import weighted_total
from bench.model.axes import Layout, Work

_Format = tuple[str, Layout]


@dataclass(frozen=True)
class FormatTotal:
    """The total of the best choices at one precision and layout."""

    precision: str
    layout: Layout
    total: Estimate


@dataclass(frozen=True)
class FormatRanking:
    """Two or more formats, fastest first, each added up over the same layers."""

    totals: tuple[FormatTotal, ...]
    layers: tuple[str, ...]

    def speed_up(self, other: FormatTotal) -> float | None:
        """Returns how many times faster the first format is than another, or None for a tie."""
        first = self.totals[0].total
        return other.total.mean / first.mean if other.total.surely_above(first) else None


def rank_formats(
    groups: Iterable[Group], choices: Mapping[Group, Choice | None]
) -> FormatRanking | None:
    """Ranks formats on the work of some groups, or returns None if it has only one format.

    Only the layers that have a result in the widest set of formats count.
    """
    bests: dict[Work, dict[_Format, Entry]] = {_work(group): {} for group in groups}
    for group, choice in choices.items():
        if choice and (found := bests.get(_work(group))) is not None:
            found[group.setting.precision, group.setting.layout] = choice.best
    by_formats = partition(bests, lambda work: frozenset(bests[work]))
    widest = max(by_formats, key=lambda some: (len(some), len(by_formats[some])), default=())
    if len(widest) < 2:
        return None
    works = by_formats[frozenset(widest)]
    totals = [
        FormatTotal(*each, weighted_total(bests[work][each] for work in works))
        for each in bests[works[0]]
    ]
    totals.sort(key=lambda each: each.total.mean)
    return FormatRanking(tuple(totals), tuple(work.layer for work in works))


def _work(group: Group) -> Work:
    """Returns what a group computes, whatever its format."""
    setting = group.setting._replace(precision="", layout=Layout.NCHW)
    return Work(group.layer, group.geometry, setting)
