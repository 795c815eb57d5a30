"""Questions that users bring, each acted out with a known answer."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from bench.model.timeline import CopyDirection
from bench.trace.builder import TimelineBuilder
from bench.trace.explanation import Place
from tests.trace import stories
from tests.trace.program import MS, SOURCE, US, Program, explained, findings


def test_gaps_in_one_range_are_traced_to_the_sync_that_drained_the_queue():
    explanation = stories.profiling_sync().explained()
    (device,) = explanation.devices
    assert list(findings(explanation)) == ["sync_drains_queue", "launch_bound"]
    message = explanation.findings[0].message
    assert "cudaDeviceSynchronize in 'head' drained the queue 6 times" in message
    assert "All of it is in 'head'" in message
    assert (device.ranges[0].range, device.gaps[0].range) == ("head", "head")
    assert device.drained_by["sync"] > 0.85 * device.idle_ns

    without = stories.profiling_sync(sync=False).explained().devices[0]
    assert device.idle_ns - without.idle_ns == pytest.approx(device.drained_by["sync"], rel=0.06)


def test_a_pageable_async_copy_is_named_with_what_fixing_it_would_leave():
    explanation = stories.pageable_download().explained()
    finding = findings(explanation)["pageable_async_copy"]
    (device,) = explanation.devices
    left_ns = device.replay.of(finding.kind).span_ns - device.busy_ns
    assert (
        "cudaMemcpyAsync of 8 MiB to pageable memory blocked the host for 4 ms" in finding.message
    )
    assert left_ns == pytest.approx(device.idle_ns - finding.cost_ns, rel=0.01)
    assert finding.cost_ns < 12.1 * MS < left_ns
    assert "'decode'" in findings(explanation)["host_work"].message


def test_clock_skew_has_a_size_and_a_drift_and_no_verdict_is_finer():
    program = Program(skew_ns=lambda time_ns: 150 * US - time_ns * 40 // 10**6)
    for _ in range(400):
        program.launch("kernel", 5 * MS)
        program.sync()
        program.work(100 * US)
    explanation = program.explained()
    skew = explanation.clock_skew
    assert skew.size_ns == pytest.approx(142 * US, abs=100)
    assert skew.drift_ns_per_s == pytest.approx(-40 * US, rel=0.01)
    assert skew.idle_in_shorter_gaps_ns == explanation.devices[0].idle_ns
    assert list(findings(explanation)) == ["clock_skew"]
    assert "142 µs" in explanation.findings[0].message
    assert "shrinks by 40 µs a second" in explanation.findings[0].message


def test_a_kernel_that_starts_before_its_call_returns_is_no_skew():
    builder = TimelineBuilder()
    builder.call("cudaLaunchKernel", 0, 30 * US, correlation=1)
    builder.op("kernel", 10 * US, 20 * US, correlation=1)
    explanation = explained(builder.build(SOURCE))
    assert (explanation.clock_skew, explanation.findings) == (None, [])


def test_seconds_in_the_queue_of_a_busy_gpu_are_no_fault():
    program = Program()
    for _ in range(4):
        program.launch("long", 3000 * MS)
    explanation = program.explained()
    assert list(findings(explanation)) == ["deep_queue"]
    assert "up to 9 s after" in explanation.findings[0].message
    assert "nothing to fix" in explanation.verdict
    times = explanation.devices[0].launches
    assert (times.host_call.max_ns, times.gpu.max_ns) == (5 * US, 3000 * MS)
    assert times.queue_wait.max_ns == pytest.approx(9000 * MS, abs=20 * US)


def test_seconds_in_the_queue_of_an_idle_gpu_are_no_deep_queue():
    program = Program()
    program.launch("first", MS)
    program.gpu_ns += 2000 * MS
    program.launch("held up", MS)
    assert list(findings(program.explained())) == ["queued_unexplained"]


def test_thousands_of_tiny_readbacks_are_traced_to_the_range_that_makes_them():
    explanation = stories.tiny_readbacks().explained()
    first = explanation.findings[0]
    assert first.kind == "frequent_small_copies"
    assert "2,000 small device-to-host copies (typically 4 B)" in first.message
    assert "by 'aten::item' in 'filter boxes'" in first.message
    assert "30% busy among them, and 100% otherwise" in first.message
    assert "sync_per_launch" not in findings(explanation)


def test_launch_blocking_is_noticed_and_not_taken_for_a_slow_host():
    program = Program()
    for _ in range(50):
        program.launch("kernel", 60 * US, blocking=True)
        program.work(10 * US)
    explanation = program.explained()
    assert list(findings(explanation)) == ["launch_blocking"]
    assert "CUDA_LAUNCH_BLOCKING" in explanation.findings[0].remedy


def test_a_wait_after_every_launch_is_counted():
    program = Program()
    for _ in range(50):
        program.launch("kernel", 60 * US)
        program.sync()
    first = program.explained().findings[0]
    assert first.kind == "sync_per_launch"
    assert "50 times for 50 kernel launches" in first.message


def test_start_up_iterations_are_noticed_and_can_be_skipped():
    explanation = stories.cold_start().explained()
    assert list(findings(explanation))[:3] == ["warm_up", "first_use", "allocation"]
    assert explanation.inferred_first_use_ns == 80 * MS
    steady = stories.cold_start().explained(skip_warm_up=True)
    assert steady.devices[0].kernels == 78
    assert "nothing to fix" in steady.verdict


def test_no_gpu_activity_quotes_the_profiler_and_is_not_called_idle():
    program = Program()
    program.call("cudaGetDeviceCount", US)
    source = replace(SOURCE, diagnostics=("CUPTI could not be loaded.",))
    explanation = explained(program.timeline(source))
    assert list(findings(explanation)) == ["no_gpu_activity"]
    assert "CUPTI could not be loaded." in explanation.findings[0].message
    assert explanation.devices == []
    assert "%" not in explanation.verdict


def test_a_trace_that_the_profiler_dominates_blames_the_profiler():
    program = Program()
    for _ in range(5):
        program.launch("kernel", 100 * US)
        program.builder.overhead(
            "Buffer flush", program.host_ns, program.host_ns + 9 * MS, thread=1
        )
        program.work(9 * MS)
    explanation = explained(program.timeline(replace(SOURCE, diagnostics=("Buffers overflowed.",))))
    assert list(findings(explanation)) == ["profiler_overhead"]
    assert "'Buffer flush'" in explanation.findings[0].message
    assert "Buffers overflowed." in explanation.findings[0].message


def test_a_healthy_trace_has_nothing_to_fix():
    explanation = stories.healthy(40).explained()
    assert explanation.findings == []
    assert explanation.verdict == "The GPU is idle 0.7% of the time. There is nothing to fix."


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (lambda program: program.call("cudaMalloc", 2 * MS), "allocation"),
        (lambda program: program.call("cudaGetDeviceProperties", 2 * MS), "slow_calls"),
        (lambda program: program.work(2 * MS), "host_work"),
        (lambda program: program.work(30 * US), "launch_bound"),
        (
            lambda program: (program.work(30 * US), program.copy(CopyDirection.TO_DEVICE, 8, US)),
            "frequent_small_copies",
        ),
        (
            lambda program: program.copy(CopyDirection.TO_HOST, 1 << 20, US, call="cudaMemcpy"),
            "blocking_copy",
        ),
    ],
)
def test_a_planted_cause_is_the_first_finding(step, kind):
    program = Program()
    for _ in range(60):
        program.launch("kernel", 5 * US)
        step(program)
    assert program.explained().findings[0].kind == kind


def test_turnaround_between_short_queued_kernels_is_not_blamed_on_the_host():
    program = Program()
    for _ in range(200):
        program.launch("kernel", 6 * US, call_ns=US)
    assert list(findings(program.explained())) == ["short_kernels"]


def test_a_finding_is_placed_where_its_own_cost_lies():
    program = Program()
    for _ in range(300):
        program.launch("kernel", 10 * US)
        program.work(200 * US)
    program.launch("kernel", 10 * US)
    pause_start_ns = program.gpu_ns
    program.work(30 * MS)
    program.launch("kernel", 10 * US)
    found = findings(program.explained())

    assert found["host_work"].place == Place(0, pause_start_ns, program.gpu_ns - 10 * US)
    paced = found["launch_bound"].place
    assert paced.end_ns < pause_start_ns
    assert paced.end_ns - paced.start_ns == pytest.approx(9 * 205 * US, abs=20 * US)


@pytest.mark.parametrize("marked", [True, False])
def test_a_pause_that_short_ranges_fill_is_named_by_them_and_asks_for_no_more(marked):
    program = Program()
    program.launch("conv", 100 * US)
    for _ in range(20):
        with program.range("parse") if marked else nullcontext():
            program.work(MS)
    program.launch("conv", 100 * US)
    finding = findings(program.explained())["host_work"]
    assert ("in short ranges of 'parse' (" in finding.message) == marked
    assert ("NVTX ranges around it" in finding.remedy) != marked
