"""Finds the cases that contend for first place in a group, and says how far to trust each one.

A busy host only ever adds to a free-running time, and hardly touches the GPU's own pace. So a time
that cannot be trusted is replaced by that pace when a case is ruled out, and never by a guess.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from itertools import takewhile
from statistics import median

from bench.analysis.groups import Entry, Group, partition
from bench.analysis.workspace import same_work
from bench.model.figure import Figure
from bench.model.summary import Resolved

TIE = 0.02  # A smaller lead would not survive a rerun, so it never decides a choice.
SETTLED_NOISE = 0.05  # Times with less noise than this are tied if they cannot be told apart.


class Weakness(Enum):
    """The reason why a case's free-running time cannot settle a close contest."""

    DISTURBED = "disturbed"  # Other programs left it fewer than two undisturbed repeats.
    ONE_REPEAT = "one_repeat"
    NOISY = "noisy"


@dataclass(frozen=True)
class Doubt:
    """The reason why a choice is uncertain."""

    weakness: Weakness
    weak: Entry  # This contender has that weakness. It may be the chosen case or a rival.
    rival: Entry  # This case of another algorithm could be the faster one.


def weakness(entry: Entry) -> Weakness | None:
    """Returns what is wrong with the evidence for a timed case, or None if it is settled."""
    assert entry.stream is not None
    record, noise = entry.record, entry.stream.relative_noise
    disturbed = record.disturbed_repeats
    if disturbed and len(record.repeats) - disturbed < 2:
        return Weakness.DISTURBED
    if noise is None:
        return Weakness.ONE_REPEAT
    return Weakness.NOISY if noise > SETTLED_NOISE else None


def steady_ns(entry: Entry) -> float:
    """Returns the time that a timed case would take on a quiet machine, as far as that is known.

    That is its mean if it is settled. Otherwise it is the GPU's own pace or the host's cost,
    whichever is longer, and the host's cost is the least that any repeat shows.
    """
    assert entry.stream is not None
    record = entry.record
    queued = [time for time in record.samples(Figure.QUEUED) if time > 0]
    if weakness(entry) is None:
        return entry.stream.mean
    least_ns = min(time for time in record.samples(Figure.STREAM) if time > 0)
    if not queued:
        return least_ns
    return min(least_ns, max(median(queued), min(record.samples(Figure.HOST), default=least_ns)))


def surely_slower(entry: Entry, other: Entry, least: float = TIE) -> bool:
    """Returns whether a timed case loses to another by more than both noises and `least`."""
    assert entry.stream is not None
    assert other.stream is not None
    if entry.stream.mean <= other.stream.mean * (1 + least):
        return False
    slower = entry.stream.surely_above(other.stream, least)
    if slower and weakness(entry) in (None, Weakness.NOISY):
        return True
    if entry.queued is None or entry.queued.mean >= entry.stream.mean:
        return slower
    return entry.queued.surely_above(other.stream, least)  # No host can make it faster than this.


def contenders(group: Group) -> list[Entry]:
    """Returns the timed cases that no other is known to beat, in the config's order."""
    entries = _without_weak_twins(group.times)
    fastest_first = sorted(entries, key=lambda each: group.times[each].mean)

    def is_beaten(entry: Entry) -> bool:
        faster = takewhile(lambda other: other is not entry, fastest_first)
        return any(surely_slower(entry, other) for other in faster)

    return [each for each in entries if not is_beaten(each)]


def doubt_about(best: Entry, rivals: Iterable[Entry]) -> Doubt | None:
    """Returns why one of the contenders may yet beat the chosen case, or None if they are tied."""
    others = [each for each in rivals if each.ran != best.ran and not _interchangeable(each, best)]
    for rival in sorted(others, key=steady_ns):
        for entry in (best, rival):
            if found := weakness(entry):
                return Doubt(found, entry, rival)
    return None


def kernels_run(entry: Entry) -> tuple[Resolved, tuple[str, ...]]:
    """Returns a key that twins share: cases that ran one algorithm with the same kernels."""
    return entry.ran, tuple(entry.record.kernels or ())


def _interchangeable(one: Entry, other: Entry) -> bool:
    return same_work(one, other) and same_work(other, one)


def _without_weak_twins(entries: Iterable[Entry]) -> list[Entry]:
    """Leaves out each unsettled case for which a settled twin speaks."""
    weaknesses = {each: weakness(each) for each in entries}
    if not any(weaknesses.values()):
        return list(weaknesses)
    settled = partition((each for each, weak in weaknesses.items() if not weak), kernels_run)
    return [
        each
        for each, weak in weaknesses.items()
        if not weak or all(surely_slower(twin, each) for twin in settled.get(kernels_run(each), ()))
    ]
