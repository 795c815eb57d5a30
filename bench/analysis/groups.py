"""Sorts cases into the sets that do the same work and so can be compared."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from math import inf
from operator import attrgetter
from typing import TypeVar

from bench.analysis.estimate import Estimate
from bench.analysis.figures import pace
from bench.analysis.idle import TimeLost, time_lost
from bench.model.axes import Setting
from bench.model.candidate import CHOOSERS, Candidate
from bench.model.figure import Figure
from bench.model.geometry import Geometry
from bench.model.summary import CaseRecord, Resolved, Status

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

_WORK_FIELDS = attrgetter(
    "layer",
    *(field.name for field in fields(Geometry)),
    *(name for name in Setting._fields if name != "env"),
)


@dataclass(frozen=True, eq=False)
class Entry:
    """A case, with the figures that it is judged by."""

    record: CaseRecord

    @cached_property
    def stream(self) -> Estimate | None:
        """The time of one free-running iteration."""
        return pace(self.record, Figure.STREAM)

    @cached_property
    def queued(self) -> Estimate | None:
        """The time of one iteration at the GPU's own pace."""
        return pace(self.record, Figure.QUEUED)

    @cached_property
    def graph(self) -> Estimate | None:
        """The time of one iteration that is replayed as a CUDA graph."""
        return pace(self.record, Figure.GRAPH)

    @cached_property
    def lost(self) -> TimeLost:
        """The time that running free loses against the GPU's own pace."""
        return time_lost(self.record)

    @cached_property
    def ran(self) -> Resolved:
        """The algorithm and math type that ran, or those asked for if the case never ran."""
        return self.record.resolved or Resolved(self.record.algorithm, self.record.math)

    @property
    def ok(self) -> bool:
        """Whether the case ended well, and so may win."""
        return self.record.status is Status.OK

    @property
    def limit_bytes(self) -> float:
        """The workspace limit as a size. A limit with no size is above every other."""
        limit_bytes = self.record.workspace_limit_bytes
        return inf if limit_bytes is None else limit_bytes

    @property
    def faster_as_graph(self) -> bool:
        """Whether replaying it as a CUDA graph is clearly faster than running free."""
        return bool(self.stream and self.graph and self.stream.clearly_above(self.graph))

    @property
    def delegated(self) -> bool:
        """Whether cuDNN chose the algorithm."""
        return self.record.algorithm in CHOOSERS


@dataclass(frozen=True, eq=False)
class Group:
    """One layer at one shape and setting. Its cases differ only in algorithm and workspace."""

    layer: str
    geometry: Geometry
    setting: Setting
    entries: tuple[Entry, ...]

    @cached_property
    def limits(self) -> list[str]:
        """The labels of its workspace limits, in the config's order."""
        return list(dict.fromkeys(entry.record.workspace for entry in self.entries))

    @cached_property
    def times(self) -> dict[Entry, Estimate]:
        """The free-running time of each case that may win."""
        return {entry: entry.stream for entry in self.entries if entry.ok and entry.stream}

    @cached_property
    def by_algorithm(self) -> dict[Candidate, list[Entry]]:
        """Its cases by the algorithm that they asked for, which may be `heuristic` or `find`."""
        return partition(self.entries, lambda entry: entry.record.algorithm)

    @property
    def never_fit(self) -> list[Candidate]:
        """The algorithms that need more workspace than any of its limits allows."""
        return [
            algorithm
            for algorithm, entries in self.by_algorithm.items()
            if all(entry.record.status is Status.OVER_LIMIT for entry in entries)
        ]

    @property
    def flops(self) -> int:
        """The number of operations in one convolution."""
        return self.entries[0].record.flops


def partition(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Sorts items into lists by key. Keys and items stay in order of first appearance."""
    parts: dict[Key, list[Item]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def group_cases(records: Iterable[CaseRecord]) -> list[Group]:
    """Sorts cases into groups, in order of first appearance."""
    # Making a key is slow, so only one is made for all the rows that hold the same values.
    alike = partition(records, lambda record: (_WORK_FIELDS(record), *record.env.items()))
    parts = partition(alike.values(), lambda rows: rows[0].key.work)
    return [Group(*key, tuple(map(Entry, chain(*members)))) for key, members in parts.items()]


def fastest(entries: Iterable[Entry]) -> Entry:
    """Returns the fastest of some cases, preferring any that ended well to any that did not."""

    def order(entry: Entry) -> tuple[bool, bool, float]:
        return (not entry.ok, entry.stream is None, entry.stream.mean if entry.stream else 0.0)

    return min(entries, key=order)


def timed_entries(group: Group, *, every_pick: bool) -> list[Entry]:
    """Returns each measured algorithm's case at its fastest limit, the fastest first.

    With `every_pick`, a pick of `heuristic` or `find` is listed apart from the algorithm that it
    picked.
    """
    timed = [entry for entry in group.entries if entry.record.repeats]

    def row(entry: Entry) -> tuple[Resolved, Candidate | None]:
        return entry.ran, entry.record.algorithm if every_pick and entry.delegated else None

    return sorted(
        map(fastest, partition(timed, row).values()),
        key=lambda entry: (not entry.ok, entry.stream.mean if entry.stream else float("inf")),
    )
