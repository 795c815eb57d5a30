"""Narrows the analysis to part of a timeline."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from bench.errors import InputError
from bench.model.columns import Ints, groups, pick, rows_where
from bench.model.timeline import RangeKind, Ranges, Spans, Timeline
from bench.text import elide
from bench.trace.intervals import IntervalSet
from bench.trace.linked import Linked
from bench.trace.ranges import family
from bench.units import format_moments

_SUGGESTIONS = 5


@dataclass(frozen=True)
class Scope:
    """The part of a timeline to analyse, which meets all of these conditions.

    Times count from the origin, or are on the trace's own clock.
    """

    range: str | None = None
    from_ns: int | None = None
    to_ns: int | None = None
    skip_warm_up: bool = False


def windows(linked: Linked, scope: Scope, warm_up_end_ns: int | None) -> dict[int, IntervalSet]:
    """Returns the time that counts on each device that has anything in scope."""
    timeline, ops = linked.timeline, linked.ops
    if not len(ops):
        return {}
    ranges = None if scope.range is None else _matching(timeline, scope.range)
    first_ns, last_ns = int(ops.start_ns.min()), int(ops.end_ns.max())
    from_ns = first_ns if scope.from_ns is None else _on_clock(timeline, scope.from_ns)
    to_ns = last_ns if scope.to_ns is None else _on_clock(timeline, scope.to_ns)
    if scope.skip_warm_up and warm_up_end_ns is not None:
        from_ns = max(from_ns, warm_up_end_ns)
    found = {}
    for (device,), rows in groups(ops.device):
        start_ns = max(from_ns, int(ops.start_ns[rows].min()))
        end_ns = min(to_ns, int(ops.end_ns[rows].max()))
        if start_ns > end_ns:
            continue
        window = IntervalSet(np.array([start_ns]), np.array([end_ns]))
        if len(timeline.recorded):
            window = _within(window, timeline.recorded)
        if ranges is not None:
            window = _within(window, _on_gpu(linked, rows, ranges))
        if len(window.start_ns):
            found[device] = window
    if not found:
        first, last = format_moments([each - timeline.origin_ns for each in (first_ns, last_ns)])
        raise InputError(
            "Nothing is left to explain in that part of the trace. The GPU works from "
            f"{first} to {last}: widen --from and --to, or drop --range or --skip-warmup."
        )
    return found


def _on_clock(timeline: Timeline, time_ns: int) -> int:
    return timeline.origin_ns + timeline.since_origin_ns(time_ns)


def _within(window: IntervalSet, spans: Spans) -> IntervalSet:
    return IntervalSet(*window.pieces(spans.start_ns, spans.end_ns)[1:])


def name_readings(wanted: str) -> tuple[Callable[[str], bool], ...]:
    """Returns tests of a name, narrowest first: as a whole name, as a part, and as a pattern."""
    folded = wanted.casefold()
    return (
        lambda name: wanted in (name, family(name)),
        lambda name: bool(folded) and folded in name.casefold(),
        lambda name: fnmatchcase(name.casefold(), folded),
    )


def _matching(timeline: Timeline, wanted: str) -> Ranges:
    """Returns the ranges that a name picks, under the narrowest reading of it that picks any."""
    ranges = timeline.ranges.take(timeline.ranges.kind != RangeKind.OS_CALL)
    names = {int(code): timeline.names[code] for code in np.unique(ranges.name)}
    for fits in name_readings(wanted):
        if codes := [code for code, name in names.items() if fits(name)]:
            return ranges.take(np.isin(ranges.name, codes))
    if not names:
        raise InputError(
            "This trace has no ranges for --range to choose from. Use --from and --to, or record "
            "it again with NVTX ranges."
        )
    longest = np.argsort(-np.bincount(ranges.name, ranges.duration_ns))
    known = list(dict.fromkeys(family(names[code]) for code in longest.tolist() if code in names))
    close = difflib.get_close_matches(wanted, known[:2000], _SUGGESTIONS) or known[:_SUGGESTIONS]
    examples = ", ".join(repr(elide(name, 80)) for name in close)
    raise InputError(f"No range is named {wanted!r}. Give part of a name, such as {examples}.")


def _on_gpu(linked: Linked, rows: Ints, ranges: Ranges) -> Spans:
    """Moves each range to when the GPU got there: past the work that was launched before it."""
    ops = linked.ops
    parts = []
    for (process,), chosen in groups(ranges.process):
        in_process = rows[ops.process[rows] == process]
        if not len(in_process):
            continue
        own = in_process[rows_where(linked.has_launch[in_process])]
        own = own[np.argsort(linked.called_ns[own], kind="stable")]
        called_ns, reach_ns = linked.called_ns[own], np.maximum.accumulate(ops.end_ns[own])
        starts_ns, ends_ns = ranges.start_ns[chosen], ranges.end_ns[chosen]
        first, past = np.searchsorted(called_ns, starts_ns), np.searchsorted(called_ns, ends_ns)
        starts_ns = np.maximum(starts_ns, pick(reach_ns, first - 1))
        ends_ns = np.maximum(ends_ns, pick(reach_ns, past - 1))
        # Earlier work on another stream may outlast the start of the range's own.
        launches = past > first
        starts_ns[launches] = np.minimum(starts_ns[launches], ops.start_ns[own[first[launches]]])
        parts.append(Spans.of(start_ns=starts_ns, end_ns=ends_ns))
    return Spans.joined(parts)
