from dataclasses import replace

import pytest

from bench.errors import InputError
from tests.trace import stories
from tests.trace.program import MS, SOURCE, US, Program, explained


def test_a_range_follows_its_work_onto_the_gpu():
    whole, head, backbone = (
        stories.profiling_sync().explained(range=name).devices[0] for name in (None, "head", "back")
    )
    assert (head.kernels, backbone.kernels) == (6 * 31, 6 * 16)
    assert head.idle_ns + backbone.idle_ns == whole.idle_ns
    assert head.span_ns + backbone.span_ns == whole.span_ns
    assert head.idle_ns > 40 * backbone.idle_ns


def test_a_range_that_launches_nothing_holds_the_idle_time_inside_it():
    (device,) = stories.pageable_download().explained(range="decode").devices
    assert (device.kernels, device.busy_ns, device.gap_count) == (0, 0, 3)
    assert device.idle_ns == 3 * (10 * MS - 3 * US)


@pytest.mark.parametrize(("name", "kernels"), [("step", 80), ("step#3", 2), ("STEP#3?", 20)])
def test_an_exact_name_wins_over_a_part_or_a_pattern(name, kernels):
    assert stories.cold_start().explained(range=name).devices[0].kernels == kernels


def test_an_unknown_range_gets_suggestions():
    with pytest.raises(InputError, match="such as 'head'"):
        stories.profiling_sync().explained(range="heed")
    with pytest.raises(InputError, match="has no ranges"):
        stories.healthy().explained(range="head")


def test_times_count_from_the_origin_or_are_on_an_epoch_clock():
    epoch_ns = 1_700_000_000 * 10**9
    program = Program(epoch_ns)
    for _ in range(10):
        program.launch("kernel", MS)
    timeline = program.timeline(replace(SOURCE, origin_ns=None))
    relative = explained(timeline, from_ns=2 * MS, to_ns=5 * MS)
    assert relative == explained(timeline, from_ns=epoch_ns + 2 * MS, to_ns=epoch_ns + 5 * MS)
    assert (relative.devices[0].span_ns, relative.devices[0].gap_count) == (3 * MS, 3)


def test_a_stretch_with_no_gpu_work_says_where_the_work_is():
    with pytest.raises(InputError, match=r"works from 1\.008 ms to 41\.306 ms"):
        stories.healthy().explained(from_ns=500 * MS)
