"""Works out how much workspace each case needs, and what time each size of workspace buys."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from bench.analysis.groups import Entry, Group, fastest, partition
from bench.model.candidate import Candidate
from bench.model.summary import CaseRecord, Status
from bench.units import format_needed_bytes


@dataclass(frozen=True)
class Stair:
    """A size of workspace, and the case that runs from that size on."""

    size_bytes: int
    time_ns: float
    entry: Entry


def fastest_stairs(group: Group) -> list[Stair]:
    """Returns the sizes at which something clearly faster first fits."""
    times = group.times
    stairs: list[Stair] = []
    for stair in _by_size(group, times):
        if not stairs or times[stairs[-1].entry].clearly_above(times[stair.entry]):
            stairs.append(stair)
    return stairs


def delegated_stairs(group: Group, chooser: Candidate) -> list[Stair]:
    """Returns the picks of `heuristic` or `find` by the size that they need.

    Unlike the fastest stairs, these can get slower with more workspace.
    """
    return _by_size(group, group.by_algorithm.get(chooser, ()))


def _by_size(group: Group, entries: Iterable[Entry]) -> list[Stair]:
    times = group.times
    sizes = {
        entry: size_bytes
        for entry in entries
        if entry in times and (size_bytes := workspace_to_give(entry, group)) is not None
    }
    winners = map(fastest, partition(sizes, sizes.__getitem__).values())
    stairs = (Stair(sizes[entry], times[entry].mean, entry) for entry in winners)
    return sorted(stairs, key=lambda stair: stair.size_bytes)


def workspace_needs(group: Group) -> dict[Entry, int]:
    """Returns, for each case that may win, the least workspace that is known to give its time."""
    needs = {entry: workspace_to_give(entry, group) for entry in group.times}
    return {entry: given_bytes(entry) if need is None else need for entry, need in needs.items()}


def over_budget(groups: Iterable[Group], size_bytes: int) -> dict[str, CaseRecord]:
    """Returns, by id, each timed case that needs more than a size, as a case over its limit."""
    return {
        entry.record.id: replace(
            entry.record,
            status=Status.OVER_LIMIT,
            reason=f"needs {format_needed_bytes(need_bytes)} of workspace",
            workspace_required_bytes=need_bytes,
            repeats=[],
            trace=None,
        )
        for group in groups
        for entry, need_bytes in workspace_needs(group).items()
        if need_bytes > size_bytes
    }


def workspace_to_give(entry: Entry, group: Group) -> int | None:
    """Returns the bytes to recommend for a case that may win, or None if they are unknown.

    That is what cuDNN requires, or what the case was given if a smaller workspace was measurably
    slower.
    """
    surplus_matters = any(
        other.ran == entry.ran
        and given_bytes(other) < given_bytes(entry)
        and time.surely_above(group.times[entry])
        and not same_work(other, entry)
        for other, time in group.times.items()
    )
    return given_bytes(entry) if surplus_matters else entry.record.workspace_required_bytes


def same_work(slower: Entry, faster: Entry) -> bool:
    """Returns whether two cases run the same kernels at the same pace behind the gate.

    Then only a noisy host tells them apart.
    """
    if slower.queued is None or faster.queued is None or not slower.record.kernels:
        return False
    return (
        slower.ran.algorithm == faster.ran.algorithm
        and slower.record.kernels == faster.record.kernels
        and not slower.queued.clearly_above(faster.queued)
    )


def given_bytes(entry: Entry) -> int:
    """Returns the workspace that a case ran with."""
    record = entry.record
    if record.workspace_given_bytes is not None:
        return record.workspace_given_bytes
    return record.workspace_limit_bytes or record.workspace_required_bytes or 0
