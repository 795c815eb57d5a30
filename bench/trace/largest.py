"""Describes chosen gaps one by one: their neighbours, and what the host was doing."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, rows_where, sums
from bench.model.timeline import HostSpans, RangeKind
from bench.trace.analysis import Analysis
from bench.trace.api import plain_name
from bench.trace.context import range_names
from bench.trace.drains import DRAINS
from bench.trace.explanation import Gap
from bench.trace.intervals import Union
from bench.trace.names import demangle

_NOTABLE_SHARE = 0.4


def top(values: Ints, count: int) -> Ints:
    """The rows of the largest positive values, largest first and earliest first among equals."""
    rows = rows_where(values > 0)
    if len(rows) > count:
        rows = rows_where(values >= np.partition(values[rows], -count)[-count])
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def describe_gaps(analysis: Analysis, rows: Ints) -> list[Gap]:
    """Meant for a few gaps, not for all."""
    linked, names = analysis.linked, analysis.timeline.names
    gaps, credited = analysis.gaps.take(rows), analysis.credits.take(rows)
    late = (gaps.start_ns, gaps.start_ns + analysis.late_ns[rows])
    launch, previous = analysis.launch[rows], linked.launch[gaps.before]
    during = activity(analysis, launch, *late)
    previous = np.where(_other_thread(analysis, launch, previous), previous, NONE)
    previous_range = range_names(linked, previous, *late)
    previous_during = activity(analysis, previous, *late)

    def name(code: int) -> str | None:
        return None if code == NONE else names[code]

    described = []
    for index, row in enumerate(rows.tolist()):
        causes = {cause: int(each[row]) for cause, each in analysis.causes.items() if each[row]}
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
    """What took most of each interval on the call's thread: CUDA, the OS or a Python function."""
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
    near = Union(start_ns[wanted], end_ns[wanted]).overlaps(table.start_ns, table.end_ns)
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
