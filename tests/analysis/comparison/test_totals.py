"""What one would ship from each run: the networks' totals, and the gate that follows them."""

import pytest

from bench.analysis.comparison.policy import Policy
from bench.analysis.comparison.result import Blocker, GateScope, Outcome, Verdict
from bench.analysis.comparison.runs import compare_runs
from bench.model.summary import Status
from bench.views.compare.reasons import why
from tests.analysis.comparison.runs import case, compared, judged
from tests.views.summaries import GEMM, MIB, PRECOMP, US, refused, repeat, summary

DISTURBED = {"disturbed": True}


def totals(old, new, **policy):
    return compare_runs(summary(*old), summary(*new), Policy(**policy)).totals


def times(total):
    return pytest.approx((total.old.mean / US, total.new.mean / US))


def pick(time, **fields):
    return case("heuristic", time, picks=PRECOMP, **fields)


def test_a_total_takes_each_runs_own_best_and_cudnns_pick_times_the_count():
    old = [case(GEMM, 100, count=3), case(PRECOMP, 120, count=3), pick(120, count=3)]
    new = [case(GEMM, 200, count=3), case(PRECOMP, 130, count=3), pick(130, count=3)]
    (network,) = totals(old, new)
    assert (times(network.best), times(network.own_pick)) == ((300, 390), (360, 390))
    assert (network.best.outcome, network.switched) == (Outcome.SLOWER, ("block",))


def test_unlike_settings_are_never_added_up():
    old, new = (
        [case(time=100), case(time=half, precision="fp16", layout="NHWC")] for half in (50, 25)
    )
    assert [times(each.best) for each in totals(old, new)] == [(100, 100), (50, 25)]
    assert [times(each.best) for each in totals(old, new, only=["fp16"])] == [(50, 25)]


def test_a_layer_that_either_run_lacks_is_left_out_of_both_totals():
    old = [case(), case(layer="gone", size=7), case(layer="lost", size=14)]
    new = [case(time=110), case(layer="added", size=28), refused(GEMM, layer="lost", size=14)]
    (network,) = totals(old, new)
    assert times(network.best) == (100, 110)
    assert set(network.left_out) == {"gone", "added", "lost"}


def test_a_new_name_or_count_changes_no_total():
    (network,) = totals([case(count=1)], [case(layer="renamed", count=4)])
    assert (times(network.best), network.left_out) == ((400, 400), ())


@pytest.mark.parametrize(
    ("new", "outcome"),
    [
        (case(time=102), Outcome.UNCHANGED),
        (case(time=80), Outcome.FASTER),
        (case(time=110, jitter=[0.7, 1, 1.3]), Outcome.NOISY),
        (case(time=200, jitter=[1]), Outcome.TOO_FEW),
        (case(time=200, figures=DISTURBED), Outcome.UNPROVEN),
    ],
)
def test_a_total_has_changed_only_on_evidence(new, outcome):
    assert totals([case()], [new])[0].best.outcome is outcome


@pytest.mark.parametrize(
    ("new", "failing"),
    [
        ([case(GEMM, 100), case(PRECOMP, 400), pick(200)], []),
        ([case(GEMM, 100), refused(PRECOMP), pick(200)], []),
        ([case(GEMM, 150), case(PRECOMP, 200), pick(200)], [GEMM]),
        ([case(GEMM, 100), case(PRECOMP, 200), pick(300)], ["heuristic"]),
        ([case(GEMM, 100), case(PRECOMP, 200), refused("heuristic")], ["heuristic"]),
        ([case(PRECOMP, 200), pick(200)], [GEMM]),
        # A program that pinned the old best is slower, even though the new best is faster.
        ([case(GEMM, 150), case(PRECOMP, 90), pick(90)], [GEMM]),
        ([case(GEMM, 500), case(PRECOMP, 250), pick(900)], ["heuristic", GEMM, PRECOMP]),
    ],
)
def test_the_used_gate_fails_only_on_either_runs_best_and_cudnns_pick(new, failing):
    old = [case(GEMM, 100), case(PRECOMP, 200), pick(200)]
    comparison = compared(old, new, gate=GateScope.USED)
    assert [each.record.algorithm for each in comparison.cases if comparison.fails(each)] == failing
    assert comparison.passed == (not failing)
    assert not compared(old, new).passed


def test_cudnns_pick_counts_at_the_largest_limit_or_if_it_turns_wrong():
    old, new = ([case(), pick(200), pick(time, limit=MIB)] for time in (300, 600))
    assert compared(old, new, gate=GateScope.USED).passed
    wrong = [case(), pick(200, status=Status.WRONG)]
    assert not compared([case(), refused("heuristic")], wrong, gate=GateScope.USED).passed


def test_losers_with_one_repeat_block_no_used_gate_but_nothing_used_does():
    run = summary(case(), case(PRECOMP, 300, jitter=[1]), case("FFT", 900, jitter=[1]))
    assert compare_runs(run, run).blockers == (Blocker.MOSTLY_INCONCLUSIVE,)
    assert compare_runs(run, run, Policy(gate=GateScope.USED)).passed
    losers = compare_runs(run, run, Policy(gate=GateScope.USED, only=["FFT"]))
    assert losers.blockers == (Blocker.NOTHING_COMPARED,)


def test_a_disturbed_repeat_is_left_out():
    new = case()
    new.repeats += [repeat(900, disturbed=True)] * 4
    result = judged(case(), new)
    assert (result.verdict, result.change.ratio) == (Verdict.UNCHANGED, pytest.approx(1))


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (case(), case(time=200, figures=DISTURBED), Verdict.INCONCLUSIVE),
        (case(time=200, figures=DISTURBED), case(), Verdict.INCONCLUSIVE),
        (case(), case(figures=DISTURBED), Verdict.UNCHANGED),
        (case(figures=DISTURBED), case(time=200), Verdict.SLOWER),
    ],
)
def test_no_change_that_a_busy_cpu_explains_is_blamed_on_the_software(old, new, verdict):
    result = judged(old, new)
    assert result.verdict is verdict
    assert "other programs took the CPU during all its repeats" in why(result)
