"""The floor that a coarse event clock sets on noise. Times are made up."""

import pytest

from bench.analysis.comparison.result import Outcome
from bench.analysis.figures import pace
from bench.model.figure import Figure
from bench.model.summary import Pass, PassRecord
from bench.views.compare.reasons import why
from tests.analysis.comparison.runs import case, judged


def launch(conv_ns, tick_ns, blocks=40, **figures):
    """A case whose repeats agree exactly on one launch's time."""
    passes = {Pass.QUEUED_LAUNCHES: PassRecord(iterations=8 * blocks, blocks=blocks)}
    return case(figures={"conv_ns": conv_ns, "tick_ns": tick_ns, "passes": passes, **figures})


@pytest.mark.parametrize(
    ("old", "new", "slower"),
    [
        (launch(10_000, 1024), launch(10_550, 1024), True),
        (launch(10_000, 1024), launch(10_280, 1024), False),
        # One block in each repeat may have been rounded the same way in all of them.
        (launch(10_000, 1024, blocks=1), launch(10_550, 1024, blocks=1), False),
        (launch(10_000, 32, blocks=1), launch(10_550, 32, blocks=1), True),
        # A baseline of method 1 holds a median, which stood up to half a tick below the truth.
        (launch(10_240, None), launch(10_740, 1024), False),
        (launch(10_240, None), launch(10_740, 32), True),
        (launch(10_240, None), launch(13_000, 1024), True),
    ],
)
def test_a_change_that_ticks_can_explain_is_no_regression(old, new, slower):
    assert (judged(old, new).changes[Figure.CONV].outcome is Outcome.SLOWER) == slower


@pytest.mark.parametrize(("tick_ns", "slower"), [(1024, False), (32, True)])
def test_a_percentile_that_moves_by_one_tick_has_not_changed(tick_ns, slower):
    old, new = (launch(10_000, tick_ns, gap_p50_ns=gap_ns) for gap_ns in (2048, 3072))
    assert (judged(old, new).changes[Figure.GAP_P50].outcome is Outcome.SLOWER) == slower


def test_repeats_that_agree_exactly_still_have_the_noise_of_their_ticks():
    # Five repeats of five blocks, each of which is off by up to half a tick.
    assert pace(launch(10_000, 1000, blocks=5), Figure.CONV).noise == pytest.approx(1.96 * 500 / 5)


def test_where_ticks_hide_a_change_the_advice_is_not_more_repeats():
    result = judged(launch(14_336, None), launch(15_100, 1024))
    assert (result.verdict.value, result.change.repeats_needed) == ("inconclusive", None)
    assert "ticks may explain it" in why(result)
