import pytest

from bench.analysis.idle import Bound, LossKind, events_explain_device_gaps, time_lost
from tests.views.summaries import US, record, repeat


def lost(*repeats):
    return time_lost(record(repeats=list(repeats)))


def test_a_loss_under_two_percent_is_none_seen_over_the_time_watched():
    result = lost(*[repeat(101, 100)] * 5)
    assert (result.kind, result.bound, result.idle_ns) == (LossKind.NONE_SEEN, Bound.GPU, 0)
    assert (result.lost_ns, result.covered_ns) == (1 * US, 400_000_000)
    assert result.noise_ns == pytest.approx(2.02 * US)


def test_a_faster_free_loop_is_no_loss():
    assert lost(*[repeat(90, 100)] * 3).kind is LossKind.NONE_SEEN


def test_a_small_loss_that_the_repeats_disagree_on_is_none_seen():
    assert lost(repeat(100, 100), repeat(110, 100), repeat(99, 100)).kind is LossKind.NONE_SEEN


def test_a_large_but_noisy_loss_is_neither_gpu_bound_nor_idle():
    result = lost(repeat(100, 100), repeat(200, 100), repeat(100, 100))
    assert (result.kind, result.bound, result.idle_ns) == (LossKind.NOISY, Bound.UNCLEAR, None)


def test_a_loss_in_every_repeat_counts_however_wide_its_interval():
    result = lost(repeat(130, 100), repeat(300, 100))
    assert result.noise_ns > result.lost_ns
    assert (result.kind, result.idle_ns) == (LossKind.HOST_BOUND, 115 * US)


@pytest.mark.parametrize(
    ("mhz", "kind"),
    [
        ((306, 1300), LossKind.CLOCKS_DIFFER),
        ((1345, 1300), LossKind.CLOCKS_DIFFER),
        ((None, 1300), LossKind.CLOCKS_UNKNOWN),
        ((1300, None), LossKind.CLOCKS_UNKNOWN),
    ],
)
def test_a_loss_at_unequal_or_unknown_clocks_is_not_called_idle(mhz, kind):
    result = lost(*[repeat(200, 100, mhz=mhz)] * 3)
    assert (result.kind, result.lost_ns, result.idle_ns) == (kind, 100 * US, None)
    assert result.bound is Bound.UNCLEAR


def test_clocks_within_three_percent_agree():
    assert lost(repeat(200, 100, mhz=(1270, 1300))).kind is LossKind.HOST_BOUND


@pytest.mark.parametrize(("late", "kind"), [(49, LossKind.UNEXPLAINED), (50, LossKind.HOST_BOUND)])
def test_the_host_is_blamed_only_if_its_stamps_explain_half(late, kind):
    assert lost(repeat(200, 100, late=late)).kind is kind


@pytest.mark.parametrize(
    ("queued", "kind", "bound"),
    [(96, LossKind.HOST, Bound.GPU), (95, LossKind.HOST_BOUND, Bound.HOST)],
)
def test_host_bound_starts_at_a_twentieth_of_the_iteration(queued, kind, bound):
    result = lost(repeat(100, queued))
    assert (result.kind, result.bound, result.idle_ns) == (kind, bound, (100 - queued) * US)


def test_only_repeats_with_both_passes_are_judged():
    assert lost(repeat(500, queued_ns=None), repeat(100)).kind is LossKind.NONE_SEEN
    result = lost(repeat(500, queued_ns=None))
    assert (result.kind, result.bound) == (LossKind.NOT_MEASURED, Bound.UNCLEAR)


@pytest.mark.parametrize(("gap", "explained"), [(6.2, True), (9, False), (None, False)])
def test_device_gaps_are_held_against_one_empty_pair_for_each_launch(gap, explained):
    case = record(repeats=[repeat(100, event_pair_ns=2, device_gap_ns=gap)])
    assert events_explain_device_gaps(case) is explained
