import ctypes

import numpy as np
import pytest

from bench.gpu.loop import replay
from bench.gpu.memory import MappedPair
from bench.gpu.timer import BlockMode, Timer

pytestmark = pytest.mark.gpu

SPAN_NS = 100_000


@pytest.fixture
def readings(context):
    with MappedPair(ctypes.c_uint64) as pair:
        yield pair


@pytest.fixture
def kernel(context, readings):
    call = context.kernels.clock_probe(readings.device_address, SPAN_NS, context.stream)
    replay([call])
    context.stream.synchronize()
    return call


def test_the_clock_probe_spins_for_its_span_and_counts_a_plausible_clock(kernel, readings):
    cycles, span_ns = readings.values
    assert span_ns >= SPAN_NS
    assert 50 < 1000 * cycles / span_ns < 5000


def test_the_global_timer_ticks_often_enough_for_a_block_to_get_a_clock(timer, kernel):
    clocks = [timer.warm([kernel], 1, BlockMode(gated=False, bracketed=False)) for _ in range(10)]
    assert sum(clock is not None for clock in clocks) >= 5


def test_no_launch_ends_before_the_host_made_it_and_it_had_time_to_run(timer, kernel):
    brackets = timer.measure([kernel], 16, BlockMode(gated=False, bracketed=True)).brackets
    slack_ns = brackets.clock_error_ns + 2000
    assert np.all(brackets.end_ns >= brackets.host_start_ns + SPAN_NS - slack_ns)
    assert np.all(brackets.gap_ns >= 0)


def test_the_same_tick_is_found_every_time(context):
    ticks_ns = set()
    for _ in range(5):
        with Timer(context) as fresh:
            ticks_ns.add(fresh.tick_ns())
    assert len(ticks_ns - {None}) == 1


def test_events_around_a_kernel_move_in_the_tick_that_idle_events_showed(timer, kernel):
    tick_ns = timer.tick_ns()
    assert tick_ns is not None
    brackets = timer.measure([kernel], 32, BlockMode(gated=True, bracketed=True)).brackets
    took_ns = brackets.end_ns - brackets.start_ns
    off_ns = np.abs(took_ns - np.rint(took_ns / tick_ns) * tick_ns)
    assert np.median(off_ns) <= 0.1 * tick_ns
