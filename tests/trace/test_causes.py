"""Each rule for what filled a gap, on two or three operations."""

from dataclasses import replace

import pytest

from bench.model.columns import NONE
from bench.model.timeline import OpKind, RangeKind, Switches, TraceSource, Waits
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.gaps import find_floor
from bench.trace.linked import Linked
from tests.trace.program import FLOOR_NS, MS, SOURCE, US, Program, explained, findings


def one_gap(launch="cudaLaunchKernel", submitted_ns=1000 * US, **columns):
    """The GPU idles from 100 to 1003 µs."""
    builder = TimelineBuilder()
    builder.call("cudaLaunchKernel", 0, 5 * US, correlation=1)
    builder.op("first", 10 * US, 100 * US, correlation=1)
    builder.call(launch, submitted_ns - 10 * US, submitted_ns, correlation=10)
    builder.op("second", 1003 * US, 1100 * US, correlation=10, **columns)
    return builder


def largest(builder, source=SOURCE):
    return explained(builder.build(source)).devices[0].gaps[0]


def causes_us(builder, source=SOURCE):
    return {cause.value: ns / US for cause, ns in largest(builder, source).causes.items()}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("cuModuleLoadData", "first_use"),
        ("cudaMemcpy_v3020", "copy"),
        ("cuMemcpyDtoH_v2_ptds", "copy"),
        ("cudaMalloc", "allocation"),
        ("cuMemFree_v2", "allocation"),
        ("cuCtxSynchronize", "sync"),
        ("cudaEventRecord", "other_call"),
        ("cudaLaunchHostFunc", "other_call"),
    ],
)
def test_time_inside_a_call_takes_its_cause(call, cause):
    builder = one_gap()
    builder.call(call, 200 * US, 500 * US, correlation=2)
    assert causes_us(builder) == {"host_work": 590, cause: 300, "launch": 10, "turnaround": 3}


def test_other_threads_and_processes_are_not_blamed():
    builder = one_gap()
    builder.call("cudaMalloc", 200 * US, 500 * US, thread=9)
    builder.call("cudaMalloc", 500 * US, 600 * US, process=9, correlation=10)
    builder.overhead("flush", 200 * US, 500 * US, thread=9)
    assert causes_us(builder) == {"host_work": 890, "launch": 10, "turnaround": 3}


@pytest.mark.parametrize(
    ("record", "thread", "cause"),
    [
        ("Lazy Function Loading", 0, "first_use"),
        ("CUPTI Buffer flush", 0, "profiler"),
        ("CUPTI Buffer flush", NONE, "profiler"),
        ("Command Buffer Full", 0, "allocation"),
    ],
)
def test_overhead_records_outrank_calls_but_back_pressure_does_not(record, thread, cause):
    builder = one_gap()
    builder.call("cudaMalloc", 200 * US, 500 * US)
    builder.overhead(record, 200 * US, 500 * US, thread=thread)
    assert causes_us(builder)[cause] == 300


def test_the_outermost_of_two_records_of_a_call_is_the_launch():
    builder = one_gap()
    builder.call("cudaLaunchKernel_v7000", 992 * US, 995 * US, correlation=10)
    assert causes_us(builder) == {"host_work": 890, "launch": 10, "turnaround": 3}


@pytest.mark.parametrize(("pageable", "cause"), [(0, "launch"), (1, "copy")])
def test_an_asynchronous_copy_is_a_launch_unless_it_is_pageable(pageable, cause):
    assert causes_us(one_gap("cudaMemcpyAsync", kind=OpKind.MEMCPY, pageable=pageable))[cause] == 10


def test_a_gap_with_no_launch_record_is_unknown():
    assert causes_us(one_gap(process=3)) == {"unknown": 903}


def test_host_work_is_unknown_where_only_launches_are_recorded():
    source = TraceSource("launches", launch_calls_only=True)
    assert causes_us(one_gap(), source) == {"unknown": 890, "launch": 10, "turnaround": 3}


def test_a_long_wait_after_submission_is_one_floor_and_the_rest_unexplained():
    assert causes_us(one_gap(submitted_ns=50 * US)) == {"turnaround": 2, "queued_unexplained": 901}


@pytest.mark.parametrize(
    ("kind", "cause"), [(OpKind.KERNEL, "in_graph"), (OpKind.GRAPH, "queued_unexplained")]
)
def test_only_a_node_waits_in_a_graph(kind, cause):
    assert causes_us(one_gap("cudaGraphLaunch", 50 * US, kind=kind))[cause] == 901


@pytest.mark.parametrize(("end_us", "cause"), [(990, "dependency"), (60, "queued_unexplained")])
def test_a_dependency_needs_a_recorded_wait_on_unfinished_work(end_us, cause):
    builder = one_gap(submitted_ns=50 * US)
    builder.op("elsewhere", 20 * US, end_us * US, device=1, stream=5, correlation=2)
    builder.add(Waits.of(stream=0, correlation=4, on_stream=5, on_correlation=3))
    assert causes_us(builder)[cause] == 901


@pytest.mark.parametrize(("device", "cause"), [(0, "other_context"), (1, "queued_unexplained")])
def test_another_context_needs_a_recorded_switch_on_that_device(device, cause):
    builder = one_gap(submitted_ns=50 * US)
    builder.add(Switches.of(time_ns=300 * US, device=device))
    explanation = explained(builder.build(SOURCE))
    assert explanation.devices[0].causes[cause] == 901 * US
    assert list(findings(explanation)) == [cause]


@pytest.mark.parametrize(("earlier", "cause"), [(2, "first_use"), (3, "allocation")])
def test_a_slow_free_is_loading_only_among_the_first_three(earlier, cause):
    builder = TimelineBuilder()
    for index in range(earlier):
        builder.call("cudaFree", index * US, index * US + 10)
    builder.op("first", 10 * US, 20 * US)
    builder.call("cudaFree", MS, 201 * MS)
    builder.call("cudaLaunchKernel", 202 * MS, 203 * MS, correlation=1)
    builder.op("second", 203 * MS, 204 * MS, correlation=1)
    explanation = explained(builder.build(SOURCE))
    assert explanation.devices[0].causes[cause] == 200 * MS
    assert explanation.inferred_first_use_ns == (200 * MS if cause == "first_use" else 0)


@pytest.mark.parametrize(("warmed", "cause"), [(False, "first_use"), (True, "launch")])
def test_a_slow_first_launch_is_no_loading_in_a_loop_that_was_warmed_up(warmed, cause):
    builder = TimelineBuilder()
    for index in range(5):
        builder.call("cudaLaunchKernel", index * 10 * US, (index * 10 + 5) * US, correlation=index)
        builder.op("usual", (index * 10 + 5) * US, (index * 10 + 9) * US, correlation=index)
    builder.call("cudaLaunchKernel", 50 * US, 9 * MS, correlation=5)
    builder.op("late", 9 * MS, 10 * MS, correlation=5)
    explanation = explained(builder.build(replace(SOURCE, warmed=warmed)))
    assert next(iter(explanation.devices[0].causes)) == cause


def test_a_gap_names_the_innermost_range_that_covers_half_of_it_and_the_os_call():
    builder = one_gap()
    builder.range("epoch", 0, 2 * MS)
    builder.range("load", 150 * US, 900 * US)
    builder.range("aten::empty", 500 * US, 600 * US, kind=RangeKind.OPERATOR)
    builder.range("read", 200 * US, 800 * US, kind=RangeKind.OS_CALL)
    gap = largest(builder)
    assert (gap.range, gap.during, gap.before, gap.after) == ("load", "read", "first", "second")


def test_a_change_of_thread_names_what_the_last_one_was_doing():
    builder = one_gap()
    builder.call("cudaLaunchKernel", 5 * MS, 5 * MS + US, correlation=11, thread=2)
    builder.op("third", 5 * MS + 2 * US, 6 * MS, correlation=11)
    builder.range("loss", 1100 * US, 4900 * US)
    gap = largest(builder)
    assert (gap.range, gap.previous_thread) == (None, "loss")


def test_the_floor_comes_only_from_kernels_that_were_queued_well_ahead():
    program = Program()
    for _ in range(60):  # The host runs far ahead of these.
        program.launch("queued", 200 * US)
    program.sync()
    for _ in range(200):  # These outnumber them, and each follows a gap that the host made.
        program.launch("late", 2 * US)
        program.work(40 * US)
    timeline = program.timeline()
    floor = find_floor(Linked(timeline), analyse(timeline).gaps)
    assert (floor.time_ns, floor.pairs) == (FLOOR_NS, 59)
