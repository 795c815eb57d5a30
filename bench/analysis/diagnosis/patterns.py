"""Finds patterns in long gaps: a fixed period, one step, or a match with another context."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from bench.model.trials import LONG_GAP_NS, LongGap, Round, Stretch

_FEWEST_BEATS = 4
_STARTS = 12  # a period's first two gaps are looked for among this many
_LOOSE_FROM_STEPS = 12  # a driver counts commands, so a long period can miss a step by one
_PERIOD_TOLERANCE = 0.02
_FEWEST_HOLES = 3
_LENGTH_FACTOR = 2
_RATE_FACTOR = 5  # the holes are few, and the gate takes some of them
_FEWEST_AT_ONE_STEP, _ONE_STEP_SHARE = 8, 0.9


@dataclass(frozen=True)
class Period:
    """A series of slow calls, a fixed number of steps apart, that each leave the GPU idle."""

    steps: float
    gap_ns: float  # their lower quartile
    step: int  # the place in the sequence where most of them fall


@dataclass(frozen=True)
class Holes:
    """The holes in a stretch of GPU time, summed over all processes."""

    count: int
    length_ns: float  # of a usual one
    share: float
    covered_ns: int


def blocking_period(rounds: Sequence[Round], steps: int) -> Period | None:
    """Returns a period of slow calls that most processes show, or None.

    The period must span as many steps at a slower pace. The scheduler also holds the host up at
    regular times, but its period follows the clock.
    """
    found = []
    for each in rounds:
        free, slowed = (_period(stretch, steps) for stretch in (each.free, each.slowed))
        if free and slowed and _same(free, slowed):
            found.append(free)
    for candidate in found:
        agreeing = sum(_same(candidate, other) for other in found)
        if agreeing >= 2 and agreeing > len(rounds) / 2:
            return candidate
    return None


def watched_holes(rounds: Sequence[Round]) -> Holes:
    """Returns the jumps that the watcher kernel saw in the GPU's timer."""
    watches = [each.watch for each in rounds if each.watch]
    jumps, away_ns = sum(each.jumps for each in watches), sum(each.away_ns for each in watches)
    covered_ns = sum(each.watched_ns for each in watches)
    return Holes(jumps, away_ns / max(1, jumps), min(1, away_ns / max(1, covered_ns)), covered_ns)


def holes_in(stretches: Sequence[Stretch | None], like_ns: float | None = None) -> Holes:
    """Returns the long gaps in some stretches, or only those about as long as `like_ns`."""
    present = [stretch for stretch in stretches if stretch]
    lengths = [gap.excess_ns for stretch in present for gap in stretch.gaps]
    if like_ns is not None:
        shortest_ns, longest_ns = like_ns / _LENGTH_FACTOR, like_ns * _LENGTH_FACTOR
        lengths = [length for length in lengths if shortest_ns <= length <= longest_ns]
    covered_ns = sum(stretch.elapsed_ns for stretch in present)
    return Holes(
        len(lengths), median(lengths or [0]), sum(lengths) / max(1, covered_ns), covered_ns
    )


def competitor_holes(rounds: Sequence[Round]) -> Holes | None:
    """Returns the holes in queued work that match the watcher's jumps in length and rate."""
    watched = watched_holes(rounds)
    holes = holes_in([each.queued for each in rounds], watched.length_ns)
    if min(watched.count, holes.count) < _FEWEST_HOLES:
        return None
    return holes if 1 / _RATE_FACTOR <= holes.share / watched.share <= _RATE_FACTOR else None


def per_iteration_ns(lost_ns: float, stretch: Stretch, steps: int) -> float:
    """Spreads the time lost in a stretch over its iterations, which have `steps` steps each."""
    return lost_ns * steps / max(1, stretch.steps)


def favourite_step(stretches: Sequence[Stretch | None], steps: int) -> int | None:
    """Returns the place in the sequence that has nearly all the long gaps, if one has."""
    places = Counter(gap.position % steps for each in stretches if each for gap in each.gaps)
    if steps == 1 or places.total() < _FEWEST_AT_ONE_STEP:
        return None
    ((place, count),) = places.most_common(1)
    return place if count >= _ONE_STEP_SHARE * places.total() else None


def in_slow_call(gap: LongGap) -> bool:
    """Returns whether a slow call on the host accounts for at least half of a gap."""
    return gap.host_excess_ns >= gap.excess_ns / 2


def _period(stretch: Stretch | None, steps: int) -> Period | None:
    """Returns the shortest period of slow calls that holds through a whole stretch."""
    if stretch is None:
        return None
    # A disturbance can lengthen a beat far beyond its call, so the call need only be slow.
    gaps = {gap.position: gap for gap in stretch.gaps if gap.host_excess_ns >= LONG_GAP_NS / 2}
    starts = sorted(combinations(sorted(gaps)[:_STARTS], 2), key=lambda pair: pair[1] - pair[0])
    for first, second in starts:
        beats = _beats(gaps, first, second - first, stretch.steps)
        if len(beats) >= _FEWEST_BEATS:
            return Period(
                steps=(beats[-1].position - first) / (len(beats) - 1),
                gap_ns=sorted(beat.excess_ns for beat in beats)[len(beats) // 4],
                step=Counter(beat.position % steps for beat in beats).most_common(1)[0][0],
            )
    return None


def _beats(gaps: dict[int, LongGap], first: int, distance: int, length: int) -> list[LongGap]:
    """Returns the gaps that follow `first` at intervals of `distance` steps.

    Returns an empty list if any is missing, between the start of the stretch and its end.
    """
    offsets = (0, -1, 1) if distance >= _LOOSE_FROM_STEPS else (0,)
    if first > distance + 1:
        return []
    beats = [gaps[first]]
    while (due := beats[-1].position + distance) < length - 1:
        beat = next((gaps[due + offset] for offset in offsets if due + offset in gaps), None)
        if beat is None:
            return []
        beats.append(beat)
    return beats


def _same(one: Period, other: Period) -> bool:
    return abs(one.steps - other.steps) <= _PERIOD_TOLERANCE * one.steps
