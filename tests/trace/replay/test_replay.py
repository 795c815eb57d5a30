"""The replay of made-up programs: what it follows, what it refuses, and what it predicts."""

from dataclasses import replace

import pytest

from bench.errors import InputError
from bench.model.columns import NONE
from bench.model.timeline import Calls, CopyDirection, Waits
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.explain import explain
from bench.trace.replay import stretch
from bench.trace.replay.questions import Question, parse_faster
from bench.trace.scope import Scope
from tests.trace import stories
from tests.trace.program import MS, SOURCE, US, Program, explained


def device_of(timeline, *questions, **scope):
    return explain(analyse(timeline, Scope(**scope)), questions).devices[0]


def span_of(program):
    return program.explained().devices[0].span_ns


@pytest.mark.parametrize(
    "story",
    [stories.profiling_sync, stories.pageable_download, stories.cold_start, stories.every_record],
)
def test_an_unchanged_replay_gives_the_recorded_span(story):
    device = story().explained().devices[0]
    assert device.replay.trusted
    assert device.replay.span_ns == pytest.approx(device.span_ns, rel=0.005)


def test_a_gap_that_nothing_explains_is_not_copied_and_nothing_is_predicted():
    program = stories.profiling_sync()
    program.gpu_ns += 10 * MS
    program.launch("held up", MS)
    device = device_of(program.timeline(), Question("relu"))
    assert device.replay.span_ns == pytest.approx(device.span_ns - 10 * MS, rel=0.005)
    assert (device.replay.trusted, device.replay.what_if) == (False, [])
    assert "too short" in device.replay.reason


def test_a_trace_without_the_hosts_calls_is_not_replayed():
    timeline = stories.profiling_sync().timeline()
    bare = device_of(replace(timeline, calls=Calls.joined([]))).replay
    assert (bare.span_ns, bare.trusted, "no host calls" in bare.reason) == (None, False, True)
    launches_only = replace(timeline, source=replace(SOURCE, launch_calls_only=True))
    assert "a wait would pass for work" in device_of(launches_only).replay.reason


def test_dropping_the_waits_predicts_the_program_without_them():
    what_if = stories.profiling_sync().explained().devices[0].replay.of("sync_drains_queue")
    after = stories.profiling_sync(sync=False).explained().devices[0]
    assert what_if.span_ns == pytest.approx(after.span_ns, rel=0.002)
    assert what_if.step_ns == pytest.approx(after.step.mean_ns, rel=0.002)
    assert what_if.limit == "gpu"


def test_findings_are_ranked_by_gain_and_not_by_idle_time():
    """The wait has more idle time to its name, but the free behind it would wait in its place."""
    program = Program()
    for number in range(20):
        program.launch("kernel", MS)
        program.sync()
        program.sync("cudaFree")
        program.work(900 * US)
        if number == 15:
            program.call("cudaGetDeviceProperties", 5 * MS)
    explanation = program.explained()
    by_cost = max(explanation.findings, key=lambda each: each.cost_ns)
    assert (explanation.findings[0].kind, by_cost.kind) == ("slow_calls", "sync_per_launch")
    device = explanation.devices[0]
    assert device.replay.of("sync_per_launch").span_ns > 0.99 * device.span_ns


def test_launch_blocking_is_predicted_away():
    def program(blocking):
        made = Program()
        for _ in range(50):
            made.launch("kernel", 60 * US, blocking=blocking)
            made.work(30 * US)
        return made

    what_if = program(True).explained().devices[0].replay.of("launch_blocking")
    assert what_if.span_ns == pytest.approx(span_of(program(False)), rel=0.02)


def handing_over(load_ns):
    """The main thread loads and launches, and is then silent while a second thread launches."""
    builder, now_ns = TimelineBuilder(), 0
    for number in range(80):
        if number % 20 == 0:
            builder.range("load", now_ns, now_ns + load_ns, thread=1)
            now_ns += load_ns
        ids = {"correlation": number + 1}
        builder.call(
            "cudaLaunchKernel", now_ns, now_ns + 5 * US, thread=1 + number // 10 % 2, **ids
        )
        builder.op("kernel", now_ns + 8 * US, now_ns + 18 * US, **ids)
        now_ns += 50 * US
    return builder.build(SOURCE)


def test_a_thread_that_waits_for_another_gains_with_it():
    replay = device_of(handing_over(2 * MS), Question("load")).replay
    for kind in ("host_work", "asked"):
        expected_ns = device_of(handing_over(0)).span_ns
        assert replay.of(kind).span_ns == pytest.approx(expected_ns, rel=0.01)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_stream_that_waits_for_another_gains_with_it(recorded):
    builder = TimelineBuilder()
    for number in (1, 4):
        builder.call("cudaLaunchKernel", number * US, (number + 1) * US, correlation=number)
    builder.op("producer", 2 * US, 10 * MS, correlation=1, stream=1)
    builder.op("consumer", 10 * MS + 2 * US, 11 * MS, correlation=4, stream=2)
    if recorded:
        builder.add(Waits.of(stream=2, correlation=3, on_stream=1, on_correlation=2))
    replay = device_of(builder.build(SOURCE), Question("producer", 2)).replay
    assert replay.of("asked").span_ns == pytest.approx(6 * MS, rel=0.005)


def test_a_copy_that_blocks_the_host_can_be_made_faster():
    def program(copy_ns):
        made = Program()
        for _ in range(5):
            made.copy(CopyDirection.TO_DEVICE, 1 << 20, copy_ns, call="cudaMemcpy")
            made.work(MS)
            made.launch("kernel", 100 * US)
        return made

    what_if = device_of(program(2 * MS).timeline(), Question("copy", 4)).replay.of("asked")
    assert what_if.span_ns == pytest.approx(span_of(program(MS // 2)), rel=0.005)


@pytest.mark.parametrize(
    ("questions", "step_ns", "picked"),
    [
        ([Question("head")], 4064 * US, "6 ranges"),
        ([Question("cudaDeviceSynchronize")], 4910 * US, "6 calls"),
        ([Question("*Synchronize"), Question("convolution", 2)], 2660 * US, "54 GPU operations"),
        ([Question("*Synchronize"), Question("scudnn", 0.5)], 9410 * US, "0.5× as fast"),
    ],
)
def test_a_question_picks_ranges_kernels_kinds_or_calls(questions, step_ns, picked):
    what_if = device_of(stories.profiling_sync().timeline(), *questions).replay.of("asked")
    assert what_if.step_ns == pytest.approx(step_ns, rel=0.005)
    assert picked in what_if.change


def test_a_question_that_names_nothing_is_refused_with_suggestions():
    with pytest.raises(InputError, match="such as 'backbone'"):
        device_of(stories.profiling_sync().timeline(), Question("backbon3"))


@pytest.mark.parametrize("text", ["gemm", "=2", "gemm=0", "gemm=-1", "gemm=nan", "gemm=inf"])
def test_a_bad_factor_is_refused(text):
    with pytest.raises(InputError, match="PATTERN=FACTOR"):
        parse_faster(text)


def test_a_scope_is_replayed_as_it_is_counted():
    timeline = stories.profiling_sync().timeline()
    for scope in ({"range": "head"}, {"from_ns": 5500 * US, "to_ns": 17 * MS}):
        device = device_of(timeline, **scope)
        assert device.replay.span_ns == pytest.approx(device.span_ns, rel=0.005)
        assert device.replay.of("all").span_ns == pytest.approx(device.busy_ns, rel=0.07)


def test_a_stated_sample_stands_for_a_large_trace(monkeypatch):
    timeline = stories.profiling_sync(frames=60).timeline()
    whole = device_of(timeline).replay
    monkeypatch.setattr(stretch, "MOST_OPS", 1000)
    monkeypatch.setattr(stretch, "SAMPLE_OPS", 700)
    device = device_of(timeline)
    assert whole.stretch is None
    assert device.replay.stretch.end_ns - device.replay.stretch.start_ns < 0.3 * device.span_ns
    assert device.replay.of("all").span_ns == pytest.approx(whole.of("all").span_ns, rel=0.02)


def test_work_that_was_launched_before_the_recording_began_stays_ahead_in_its_stream():
    program = Program()
    for start_ms in (0, 2):
        program.builder.op("early", start_ms * MS, (start_ms + 2) * MS, stream=7, correlation=NONE)
    program.gpu_ns = 4 * MS
    program.launch("late", MS)
    device = explained(program.timeline()).devices[0]
    assert device.replay.span_ns == pytest.approx(device.span_ns, rel=0.002)
