import numpy as np
import pytest

from bench.gpu.timer import Brackets, TimedBlock
from bench.model.summary import Pass
from bench.worker.figures import PassBlocks, summarise


def plain(call_ns, elapsed_ns):
    stamps = np.cumsum([0, *call_ns])
    return PassBlocks([TimedBlock(len(call_ns), elapsed_ns, stamps, int(stamps[-1]), 1000.0, None)])


def bracketed(took_ns, returned_after_start_ns, mhz=1000.0):
    """One step; each launch follows a gap of 10 ns."""
    took = np.array(took_ns)[:, None]
    ends = np.cumsum(took + 10)[:, None]
    starts = ends - took
    returned = starts + np.array(returned_after_start_ns)[:, None]
    brackets = Brackets(starts, ends, np.full_like(took, 10), returned - 5, returned, 1)
    return PassBlocks(
        [TimedBlock(len(took), int(ends[-1, 0]), starts[:, 0], 0, mhz, None, brackets)]
    )


def figures(**changes):
    gathered = {
        "stream": plain([50] * 4, 400),
        "queued": plain([50] * 4, 400),
        "stream_launches": bracketed([100] * 3, [-1] * 3),
        "queued_launches": bracketed([100, 100, 700], [-1] * 3),
        "graph": PassBlocks(reason="capture failed"),
    } | changes
    return summarise({Pass(name): each for name, each in gathered.items()}, ["conv"])


def test_a_rare_hole_counts_in_the_pace_but_not_in_the_median():
    repeat, _ = figures(stream=plain([50, 50, 1050, 50], 1250))
    assert (repeat.stream_ns, repeat.queued_ns, repeat.conv_ns) == (312.5, 100, 100)
    assert (repeat.host_ns, repeat.host_call_max_ns) == (50, 1050)
    assert repeat.host_late_ns == (1150 - 300) / 4
    assert repeat.graph_ns is None


def test_a_host_held_back_by_a_full_queue_is_not_late():
    repeat, _ = figures(stream=plain([10] * 5 + [100] * 20, 2500))
    assert repeat.host_late_ns == 0


def test_excess_is_a_stall_only_if_the_call_had_not_returned():
    repeat, columns = figures(stream_launches=bracketed([400, 250, 90], [300, -1, 5]))
    assert list(columns["stall_ns"]) == [300, 0, 0, 0, 0, 0]
    assert list(columns["unattributed_ns"]) == [0, 150, 0, 0, 0, 600]
    assert (repeat.gap_p50_ns, repeat.gap_max_ns, repeat.device_gap_ns) == (10, 310, 10)


def test_a_start_within_the_clocks_error_of_the_return_counts_as_a_stall():
    _, columns = figures(stream_launches=bracketed([400, 400], [0, -1]))
    assert list(columns["stall_ns"][:2]) == [300, 0]


@pytest.mark.parametrize(("mhz", "stall_ns"), [(500.0, 50), (990.0, 150), (2000.0, 150)])
def test_time_that_a_lower_clock_explains_is_no_stall(mhz, stall_ns):
    repeat, _ = figures(stream_launches=bracketed([250], [5], mhz))
    assert repeat.stall_ns == stall_ns
