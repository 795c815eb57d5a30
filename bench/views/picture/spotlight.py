"""Which two cases to show side by side before anyone has chosen."""

from collections.abc import Sequence

from bench.analysis.groups import Entry, Group
from bench.model.axes import Cache
from bench.views.sweep.times import timed_entries


def contrasting_pair(group: Group) -> list[Entry]:
    """The fastest algorithm, and the one whose idle time differs most, if it has two."""
    timed = timed_entries(group, every_pick=True)
    named = [entry for entry in timed if not entry.delegated]
    timed = named if len(named) > 1 else timed
    if len(timed) < 2:
        return timed
    best, *others = timed
    return [best, max(others, key=lambda entry: (entry.ok, _contrast(best, entry)))]


def spotlight(groups: Sequence[Group]) -> Group | None:
    """The group that takes most time at its best, which is where a choice matters most.

    A cold one has no idle profile, so it comes last.
    """
    bests = {group: timed[0] for group in groups if (timed := contrasting_pair(group))}

    def weight(group: Group) -> tuple[bool, int, float]:
        best = bests[group]
        rivals = len({entry.ran for entry in group.entries if entry.record.repeats})
        time_ns = best.record.count * best.stream.mean if best.stream else 0.0
        return group.setting.cache is Cache.WARM, min(rivals, 3), time_ns

    return max(bests, key=weight, default=None)


def _contrast(one: Entry, other: Entry) -> float:
    """In steps of 5%, so that among cases that are alike the faster comes first."""
    return round(20 * abs(one.lost.share - other.lost.share))
