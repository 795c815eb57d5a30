"""Random timelines, held against a count made one nanosecond at a time."""

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.errors import InputError
from bench.model.timeline import CopyDirection, OpKind
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.explain import explain
from bench.trace.explanation import GapCause
from bench.trace.intervals import Nest
from bench.trace.scope import Scope
from bench.views.explain.document import explain_document
from tests.trace.program import SOURCE

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)

# In the order in which they win an instant.
CALLS = {
    "cuModuleLoad": GapCause.FIRST_USE,
    "cudaMemcpy": GapCause.COPY,
    "cudaLaunchKernel": GapCause.LAUNCH,
    "cudaGraphLaunch": GapCause.LAUNCH,
    "cudaFree": GapCause.ALLOCATION,
    "cudaStreamSynchronize": GapCause.SYNC,
}
TICK_NS = 700  # so that gaps fall on both sides of the limit for turnaround
spans = st.tuples(st.integers(0, 200), st.integers(0, 30)).map(lambda t: (t[0], t[0] + t[1]))
ids, pair = st.integers(1, 12), st.integers(0, 1)
op_lists = st.lists(st.tuples(spans, ids, pair, st.sampled_from(OpKind)), min_size=1, max_size=14)
call_lists = st.lists(st.tuples(spans, ids, pair, st.sampled_from(list(CALLS))), max_size=25)


def timeline_of(ops, calls):
    builder = TimelineBuilder()
    for (start, end), correlation, device, kind in ops:
        copy = (
            {"direction": CopyDirection.TO_HOST, "size_bytes": 4} if kind == OpKind.MEMCPY else {}
        )
        columns = {"correlation": correlation, "device": device, "kind": kind, **copy}
        builder.op("op", start * TICK_NS, end * TICK_NS, **columns)
    for (start, end), correlation, thread, name in calls:
        builder.call(name, start * TICK_NS, end * TICK_NS, correlation=correlation, thread=thread)
        builder.range("range", start * TICK_NS, end * TICK_NS, thread=thread)
    return builder.build(SOURCE)


@seeded
@given(op_lists, call_lists)
def test_causes_add_up_to_idle_time_exactly(ops, calls):
    explanation = explain(analyse(timeline_of(ops, calls)))
    for device in explanation.devices:
        own = [span for span, _, number, _ in ops if number == device.id]
        busy = {tick for start, end in own for tick in range(start, end)}
        span = max(end for _, end in own) - min(start for start, _ in own)
        assert (device.span_ns, device.busy_ns) == (span * TICK_NS, len(busy) * TICK_NS)
        assert sum(device.causes.values()) == device.idle_ns == device.span_ns - device.busy_ns
        assert sum(gap.duration_ns for gap in device.gaps) == device.idle_ns
        assert sum(pair.idle_ns for pair in device.pairs) == device.idle_ns
        assert sum(device.drained_by.values()) <= device.idle_ns
        assert all(
            time_ns > 0 for time_ns in (*device.causes.values(), *device.drained_by.values())
        )
    assert explain_document(explanation, "random")
    assert msgspec.json.encode(explanation)


@seeded
@given(op_lists, call_lists)
def test_each_instant_before_the_launch_returned_has_the_first_cause_that_fits(ops, calls):
    analysis = analyse(timeline_of(ops, calls))
    for row, after in enumerate(analysis.gaps.after):
        launches = [call for call in calls if call[1] == ops[after][1]]
        if not launches:
            assert analysis.causes[GapCause.UNKNOWN][row] == analysis.gaps.duration_ns[row]
            continue
        (_, returned), _, thread, _ = min(launches, key=lambda call: (call[0][0], -call[0][1]))
        expected = dict.fromkeys((*CALLS.values(), GapCause.HOST_WORK), 0)
        for tick in range(analysis.gaps.start_ns[row] // TICK_NS, min(returned, ops[after][0][0])):
            inside = {name for (a, b), _, own, name in calls if own == thread and a <= tick < b}
            cause = next((CALLS[name] for name in CALLS if name in inside), GapCause.HOST_WORK)
            expected[cause] += TICK_NS
        assert {cause: analysis.cause_ns(cause)[row] for cause in expected} == expected


@seeded
@given(op_lists, call_lists, st.integers(0, 200 * TICK_NS))
def test_the_two_sides_of_any_moment_add_up_to_the_whole(ops, calls, moment_ns):
    timeline = timeline_of(ops, calls)

    def totals(**scope):
        try:
            analysis = analyse(timeline, Scope(**scope))
        except InputError:
            return np.zeros(len(GapCause) + 1, np.int64)
        explain(analysis)
        columns = [*map(analysis.cause_ns, GapCause), analysis.credits.time_ns]
        return np.array([column.sum() for column in columns])

    assert (totals(to_ns=moment_ns) + totals(from_ns=moment_ns) == totals()).all()


def nested(start, end, cuts):
    """Splits an interval at each cut in turn, keeping parents and children."""
    found, leaves = [(start, end)], [(start, end)]
    for cut in cuts:
        for low, high in [leaf for leaf in leaves if leaf[0] + 2 < cut < leaf[1] - 2]:
            leaves.remove((low, high))
            leaves += [(low + 1, cut - 1), (cut + 1, high - 1)]
            found += leaves[-2:]
    return found


@seeded
@given(st.lists(st.integers(10, 200), max_size=20), spans.filter(lambda span: span[1] > span[0]))
def test_the_innermost_range_is_the_shortest_that_covers_half(cuts, wanted):
    ranges = nested(10, 200, cuts)
    start, end = wanted
    (found,) = Nest(*np.array(ranges).T).innermost(np.array([start]), np.array([end]))
    fits = [(a, b) for a, b in ranges if 2 * (min(b, end) - max(a, start)) >= end - start]
    shortest = min(fits, key=lambda each: each[1] - each[0], default=None)
    assert (ranges[found] if found >= 0 else None) == shortest
