import itertools
import time

import pytest

from bench.worker.blocks import BlockRunner


@pytest.fixture
def blocks_run(monkeypatch):
    """Counts the blocks of one warm-up, each of which takes 1 ns on a made-up clock."""
    now = [0]
    monkeypatch.setattr(time, "monotonic_ns", lambda: now[0])

    def count(runner, clocks):
        def block():
            now[0] += 1
            return next(clocks)

        began = now[0]
        runner.warm(block)
        return now[0] - began

    return count


def test_a_steady_clock_is_warmed_in_full_only_once(blocks_run):
    runner = BlockRunner(None, 10, clock_moves=False)
    assert [blocks_run(runner, itertools.repeat(1300)) for _ in range(2)] == [10, 1]


def test_a_clock_that_moved_must_hold_for_a_whole_warm_up(blocks_run):
    runner = BlockRunner(None, 10, clock_moves=False)
    assert blocks_run(runner, itertools.chain([300, 600, 900], itertools.repeat(1300))) == 14
    assert blocks_run(runner, itertools.repeat(1300)) == 10


def test_a_clock_that_never_holds_does_not_stall_the_sweep(blocks_run):
    assert blocks_run(BlockRunner(None, 10, clock_moves=True), itertools.cycle([300, 900])) == 40


@pytest.mark.parametrize(("later_mhz", "blocks"), [(1015, 10), (1025, 16)])
def test_a_clock_holds_if_it_stays_within_2_percent(blocks_run, later_mhz, blocks):
    clocks = itertools.chain([1000] * 5, itertools.repeat(later_mhz))
    assert blocks_run(BlockRunner(None, 10, clock_moves=False), clocks) == blocks
