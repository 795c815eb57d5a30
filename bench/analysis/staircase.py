"""Time as a function of the workspace allowed, which changes only at the sizes that cases need."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.analysis.choice import fastest, workspace_to_give
from bench.analysis.groups import Entry, Group, partition
from bench.model.candidate import Candidate


@dataclass(frozen=True)
class Stair:
    """From this much workspace on, this case is what runs."""

    size_bytes: int
    time_ns: float
    entry: Entry


def fastest_stairs(group: Group) -> list[Stair]:
    """The sizes at which something clearly faster first fits."""
    times = {entry: entry.stream for entry in group.entries if entry.ok and entry.stream}
    stairs: list[Stair] = []
    for stair in _by_size(group, times):
        if not stairs or times[stairs[-1].entry].clearly_above(times[stair.entry]):
            stairs.append(stair)
    return stairs


def delegated_stairs(group: Group, chooser: Candidate) -> list[Stair]:
    """What `heuristic` or `find` picked, each from the size that it needs. These can step up."""
    return _by_size(group, (entry for entry in group.entries if entry.record.algorithm == chooser))


def _by_size(group: Group, entries: Iterable[Entry]) -> list[Stair]:
    times = {entry: entry.stream for entry in group.entries if entry.ok and entry.stream}
    sizes = {
        entry: size_bytes
        for entry in entries
        if entry in times and (size_bytes := workspace_to_give(entry, times)) is not None
    }
    winners = map(fastest, partition(sizes, sizes.__getitem__).values())
    stairs = (Stair(sizes[entry], times[entry].mean, entry) for entry in winners)
    return sorted(stairs, key=lambda stair: stair.size_bytes)
