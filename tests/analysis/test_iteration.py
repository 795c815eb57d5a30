import pytest

from bench.analysis.groups import Entry
from bench.analysis.iteration import IterationPart, split_iteration
from bench.model.summary import TracedKernel, TraceRecord
from tests.views.summaries import GEMM, US, record, repeat


def split(*arguments, **fields):
    return split_iteration(Entry(record(GEMM, repeats=[repeat(*arguments, **fields)] * 5)))


def test_the_parts_add_up_to_the_free_running_time():
    found = split(100, 50)
    expected = {
        IterationPart.CONV: 40,
        IterationPart.STEP: 5,
        IterationPart.TURNAROUND: 5,
        IterationPart.HOST: 50,
    }
    assert found.parts_ns == pytest.approx({part: time * US for part, time in expected.items()})
    assert not found.scaled


def test_a_loss_at_other_clocks_is_not_blamed_on_the_host():
    parts_ns = split(100, 50, mhz=(400, 1300)).parts_ns
    assert (parts_ns[IterationPart.UNCLEAR], IterationPart.HOST in parts_ns) == (50 * US, False)


def test_steps_longer_than_the_whole_are_scaled_and_say_so():
    found = split(100, step_ns={"conv": 90 * US, "relu": 30 * US})
    assert found.parts_ns == pytest.approx(
        {IterationPart.CONV: 75 * US, IterationPart.STEP: 25 * US}
    )
    assert found.scaled


def test_without_the_queued_pass_there_is_no_split():
    assert split(100, queued_ns=None) is None


def traced(gpu_mhz):
    kernels = [
        TracedKernel(name="offsets", helper="offsets", launches=1, time_ns=3 * US),
        TracedKernel(name="gemm", launches=1, time_ns=30 * US),
    ]
    gaps = {"inside_ns": {"launch": 15 * US}, "between_ns": {"launch": 64 * US}}
    trace = TraceRecord(iterations=9, gpu_mhz=gpu_mhz, traced_ns=120 * US, kernels=kernels, **gaps)
    return split_iteration(Entry(record(GEMM, 100, queued=50, trace=trace))).parts_ns


def test_a_trace_parts_the_call_and_its_own_slow_launches_are_left_out():
    expected = {
        IterationPart.MAIN: 30,
        IterationPart.HELPER: 3,
        IterationPart.STEP: 8,
        IterationPart.TURNAROUND: 9,
        IterationPart.HOST: 50,
    }
    assert traced(1300) == pytest.approx({part: time * US for part, time in expected.items()})


def test_a_trace_at_another_clock_is_not_used():
    assert IterationPart.MAIN not in traced(600)
