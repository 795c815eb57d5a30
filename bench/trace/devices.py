"""Sums up each device's gaps by cause, drain, range and pair, and describes the largest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bench.model.columns import NONE, Ints, Mask, narrowed, pick, rows_where, sums
from bench.model.timeline import HostSpans, OpKind, RangeKind, Spans
from bench.trace.analysis import Analysis
from bench.trace.api import plain_name
from bench.trace.drains import DRAINS
from bench.trace.explanation import (
    DeviceUsage,
    Drain,
    Gap,
    GapCause,
    LaunchTimes,
    PairIdle,
    RangeIdle,
    Spread,
)
from bench.trace.intervals import IntervalSet
from bench.trace.linked import distinct_codes
from bench.trace.names import demangle, kernel_label
from bench.trace.ranges import family, range_names

LISTED = 50  # gaps, ranges and pairs

K = TypeVar("K")
_NOTABLE_SHARE = 0.4


def summarise_device(analysis: Analysis, device: int) -> DeviceUsage:
    """Sums up one device's work and idle time, within the scope of the analysis."""
    ops, gaps, window = analysis.linked.ops, analysis.gaps, analysis.windows[device]
    own_ops = analysis.counted & (ops.device == device)
    counts = np.bincount(ops.kind[own_ops], minlength=len(OpKind)).tolist()
    rows = slice(*np.searchsorted(gaps.device, [device, device + 1]).tolist())
    durations_ns = narrowed(gaps.duration_ns[rows])
    idle_ns = int(durations_ns.sum())
    return DeviceUsage(
        id=device,
        name=analysis.timeline.device_names.get(device) or None,
        kernels=counts[OpKind.KERNEL],
        memcpys=counts[OpKind.MEMCPY],
        memsets=counts[OpKind.MEMSET],
        graph_launches=counts[OpKind.GRAPH],
        first_start_ns=int(window.start_ns[0]),
        span_ns=window.total_ns,
        busy_ns=window.total_ns - idle_ns,
        idle_ns=idle_ns,
        gap_count=len(durations_ns),
        causes=_ranked((cause, each[rows]) for cause, each in analysis.causes.items()),
        drained_by=_ranked((drain, analysis.drained_ns(drain)[rows]) for drain in Drain),
        gaps=describe_gaps(analysis, rows.start + top(durations_ns, LISTED)),
        ranges=_by_range(analysis, rows),
        pairs=_by_pair(analysis, rows),
        launches=_launch_times(analysis, own_ops & analysis.linked.is_kernel),
    )


def relabelled(
    names: Sequence[str], column: Ints, label: Callable[[str], str]
) -> tuple[Ints, list[str]]:
    """Merges the names that share a label. Returns positions in a list of labels; NONE stays."""
    labels: dict[str, int] = {}
    positions = np.full(len(names), NONE)
    for code in distinct_codes(column[column != NONE]):
        positions[code] = labels.setdefault(label(names[code]), len(labels))
    return pick(narrowed(positions), column), list(labels)


def _ranked(columns: Iterable[tuple[K, Ints]]) -> dict[K, int]:
    totals = ((key, int(column.sum())) for key, column in columns)
    return {key: total for key, total in sorted(totals, key=lambda item: -item[1]) if total}


def _by_range(analysis: Analysis, rows: slice) -> list[RangeIdle]:
    keys, labels = relabelled(analysis.timeline.names, analysis.range[rows], family)
    if not labels:
        return []
    return [
        RangeIdle(None if key == NONE else labels[key], idle_ns, count, cause)
        for key, idle_ns, count, cause in _largest_groups(analysis, rows, keys)
    ]


def _by_pair(analysis: Analysis, rows: slice) -> list[PairIdle]:
    pairs, labels = _pair_keys(analysis, rows)
    return [
        PairIdle(labels[key // len(labels)], labels[key % len(labels)], idle_ns, count, cause)
        for key, idle_ns, count, cause in _largest_groups(analysis, rows, pairs)
    ]


def _pair_keys(analysis: Analysis, rows: slice) -> tuple[Ints, list[str]]:
    """Returns for each gap one number for the labels on either side of it, and the labels."""
    ops = analysis.linked.ops
    beside = np.zeros(len(ops), bool)
    beside[analysis.gaps.before[rows]] = beside[analysis.gaps.after[rows]] = True
    names = np.where(beside, ops.name, NONE)
    keys, labels = relabelled(analysis.timeline.names, names, kernel_label)
    pairs = keys[analysis.gaps.before[rows]].astype(np.int64)
    pairs *= len(labels)
    pairs += keys[analysis.gaps.after[rows]]
    return narrowed(pairs), labels


def _largest_groups(
    analysis: Analysis, rows: slice, keys: Ints
) -> Iterator[tuple[int, int, int, GapCause]]:
    """Yields the idlest keys, each with its idle time, number of gaps and largest cause."""
    distinct, counts = np.unique(keys, return_counts=True)
    group = narrowed(np.searchsorted(distinct, keys))
    totals_ns = {
        cause: sums(group, each[rows], len(distinct)) for cause, each in analysis.causes.items()
    }
    idle_ns = sum(totals_ns.values(), np.zeros(len(distinct), np.int64))
    for index in top(idle_ns, LISTED):
        largest = list(totals_ns)[np.argmax([each[index] for each in totals_ns.values()])]
        yield int(distinct[index]), int(idle_ns[index]), int(counts[index]), largest


def _launch_times(analysis: Analysis, kernels: Mask) -> LaunchTimes:
    linked = analysis.linked
    launched = kernels & linked.has_launch
    return LaunchTimes(
        host_call=_spread(_durations_ns(linked.calls, linked.launches(kernels))),
        queue_wait=_spread(linked.queued_ns()[launched]),
        gpu=_spread(_durations_ns(linked.ops, kernels)),
    )


def _durations_ns(table: Spans, chosen: Mask) -> Ints:
    durations_ns = table.end_ns[chosen]
    durations_ns -= table.start_ns[chosen]
    return durations_ns


def _spread(times_ns: Ints) -> Spread | None:
    """Returns the spread of some times, which it reorders."""
    if not len(times_ns):
        return None
    ranks = [len(times_ns) // 2, len(times_ns) * 9 // 10, len(times_ns) - 1]
    times_ns.partition(ranks)
    return Spread(*times_ns[ranks].tolist())


def top(values: Ints, count: int) -> Ints:
    """Returns the rows of the largest positive values, largest first, then earliest first."""
    least = np.partition(values, -count)[-count] if len(values) > count else 1
    rows = rows_where(values >= max(1, least))
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def describe_gaps(analysis: Analysis, rows: Ints) -> list[Gap]:
    """Describes gaps one by one, with their neighbours and the host's work. It suits only a few."""
    linked, names = analysis.linked, analysis.timeline.names
    gaps, credited = analysis.gaps.take(rows), analysis.credits.take(rows)
    late = (gaps.start_ns, gaps.start_ns + analysis.late_ns[rows])
    launch, previous = linked.launch[gaps.after], linked.launch[gaps.before]
    during = activity(analysis, launch, *late)
    previous = np.where(_other_thread(analysis, launch, previous), previous, NONE)
    previous_range = range_names(linked, previous, *late)
    previous_during = activity(analysis, previous, *late)

    def name(code: int) -> str | None:
        return None if code == NONE else names[code]

    parts_ns = {cause: each[rows].tolist() for cause, each in analysis.causes.items()}
    described = []
    for index, row in enumerate(rows.tolist()):
        causes = {cause: each[index] for cause, each in parts_ns.items() if each[index]}
        correlation = int(linked.ops.correlation[gaps.after[index]])
        described.append(
            Gap(
                start_ns=int(gaps.start_ns[index]),
                duration_ns=sum(causes.values()),
                causes=dict(sorted(causes.items(), key=lambda item: -item[1])),
                range=name(analysis.range[row]),
                before=demangle(names[linked.ops.name[gaps.before[index]]]),
                after=demangle(names[linked.ops.name[gaps.after[index]]]),
                correlation=None if correlation == NONE else correlation,
                drained_by=DRAINS[credited.kind[index]] if credited.time_ns[index] else None,
                during=during[index],
                previous_thread=name(previous_range[index]) or previous_during[index],
            )
        )
    return described


def activity(analysis: Analysis, call: Ints, start_ns: Ints, end_ns: Ints) -> list[str | None]:
    """Names the CUDA call, OS call or Python function that took most of each interval.

    Each interval is looked up on the thread that made its `call`.
    """
    linked, timeline = analysis.linked, analysis.timeline
    os_calls = timeline.ranges.kind == RangeKind.OS_CALL
    found = _longest(analysis, linked.calls, linked.outermost, call, start_ns, end_ns)
    for codes in (
        _longest(analysis, timeline.ranges, os_calls, call, start_ns, end_ns),
        range_names(linked, call, start_ns, end_ns, (RangeKind.PYTHON,)),
    ):
        found = np.where((found == NONE) & (end_ns > start_ns), codes, found)
    return [None if code == NONE else plain_name(timeline.names[code]) for code in found.tolist()]


def _longest(
    analysis: Analysis, table: HostSpans, chosen: Mask, call: Ints, start_ns: Ints, end_ns: Ints
) -> Ints:
    calls = analysis.linked.calls
    found = np.full(len(call), NONE)
    wanted = rows_where((call != NONE) & (end_ns > start_ns))
    if not len(wanted):
        return found
    near = IntervalSet(start_ns[wanted], end_ns[wanted]).overlaps(table.start_ns, table.end_ns)
    table = table.take(chosen & near)
    for index in wanted:
        shared_ns = np.minimum(table.end_ns, end_ns[index]) - np.maximum(
            table.start_ns, start_ns[index]
        )
        own = (shared_ns > 0) & (table.thread == calls.thread[call[index]])
        own &= table.process == calls.process[call[index]]
        totals_ns = sums(table.name[own], shared_ns[own], len(analysis.timeline.names))
        if totals_ns.max() >= _NOTABLE_SHARE * (end_ns[index] - start_ns[index]):
            found[index] = totals_ns.argmax()
    return found


def _other_thread(analysis: Analysis, first: Ints, second: Ints) -> Mask:
    calls = analysis.linked.calls
    known: Mask = (first != NONE) & (second != NONE)
    one, other = first[known], second[known]
    known[known.copy()] = (calls.thread[one] != calls.thread[other]) | (
        calls.process[one] != calls.process[other]
    )
    return known
