"""Adds up each device's gaps: by cause, by drain, by range and by pair of operations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from bench.model.columns import NONE, Ints, Mask, pick, rows_where, sums
from bench.model.timeline import OpKind
from bench.trace.analysis import Analysis
from bench.trace.cause import Cause, Drain
from bench.trace.context import family
from bench.trace.explanation import Device, LaunchTimes, PairIdle, RangeIdle, Spread
from bench.trace.largest import describe_gaps, top
from bench.trace.names import kernel_label

LISTED = 50  # gaps, ranges and pairs

K = TypeVar("K")


def summarise_device(analysis: Analysis, device: int) -> Device:
    """Within the analysis's scope."""
    ops, gaps, window = analysis.linked.ops, analysis.gaps, analysis.windows[device]
    own_ops = analysis.counted & (ops.device == device)
    counts = np.bincount(ops.kind[own_ops], minlength=len(OpKind)).tolist()
    rows = slice(*np.searchsorted(gaps.device, [device, device + 1]).tolist())
    durations_ns = gaps.duration_ns[rows]
    idle_ns = int(durations_ns.sum())
    return Device(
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
        causes=_ranked({cause: each[rows] for cause, each in analysis.causes.items()}),
        drained_by=_ranked({drain: analysis.drained_ns(drain)[rows] for drain in Drain}),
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
    for code in rows_where(np.bincount(column + 1)[1:] > 0).tolist():
        positions[code] = labels.setdefault(label(names[code]), len(labels))
    return pick(positions, column), list(labels)


def _ranked(columns: Mapping[K, Ints]) -> dict[K, int]:
    totals = ((key, int(column.sum())) for key, column in columns.items())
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
    sides = np.concatenate([analysis.gaps.before[rows], analysis.gaps.after[rows]])
    keys, labels = relabelled(
        analysis.timeline.names, analysis.linked.ops.name[sides], kernel_label
    )
    before, after = np.split(keys, 2)
    return [
        PairIdle(labels[key // len(labels)], labels[key % len(labels)], idle_ns, count, cause)
        for key, idle_ns, count, cause in _largest_groups(
            analysis, rows, before * len(labels) + after
        )
    ]


def _largest_groups(
    analysis: Analysis, rows: slice, keys: Ints
) -> Iterator[tuple[int, int, int, Cause]]:
    """Each key with its idle time, its number of gaps and its largest cause."""
    distinct, counts = np.unique(keys, return_counts=True)
    group = np.searchsorted(distinct, keys)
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
        host_call=_spread(linked.calls.duration_ns[linked.launches(kernels)]),
        queue_wait=_spread(np.maximum(0, (linked.ops.start_ns - linked.submitted_ns)[launched])),
        gpu=_spread(linked.ops.duration_ns[kernels]),
    )


def _spread(times_ns: Ints) -> Spread | None:
    if not len(times_ns):
        return None
    ranks = [len(times_ns) // 2, len(times_ns) * 9 // 10, len(times_ns) - 1]
    return Spread(*np.partition(times_ns, ranks)[ranks].tolist())
