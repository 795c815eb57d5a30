import numpy as np
import pytest
from msgspec.structs import replace
from scipy import special

from bench.analysis.comparison.policy import Policy
from bench.analysis.comparison.result import Blocker, Verdict
from bench.analysis.comparison.runs import compare_runs
from bench.analysis.comparison.significance import shrunk_noise
from bench.errors import InputError
from bench.model.figure import Figure
from bench.model.summary import Repeat, Status
from tests.analysis.comparison.runs import case, compared, judged, noisy_cases, on_machine
from tests.views.summaries import record, summary


@pytest.mark.parametrize(
    ("time", "verdict", "passes"),
    [
        (100, "unchanged", True),
        (102, "unchanged", True),
        (106, "slower", False),
        (50, "faster", True),
    ],
)
def test_only_a_slowdown_over_the_threshold_fails(time, verdict, passes):
    comparison = compared([case()], [case(time=time)], only=["block"])
    (result,) = comparison.cases
    low, high = result.change.interval
    assert (result.verdict, comparison.passed) == (verdict, passes)
    assert low < result.change.ratio < high
    assert result.change.ratio == pytest.approx(time / 100)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("ok", "wrong", "wrong"),
        ("unsupported", "wrong", "wrong"),
        *(("ok", status, "lost") for status in ("unsupported", "over_limit", "crashed", "timeout")),
        ("ok", "pending", "missing"),
        ("wrong", "ok", "gained"),
        ("pending", "ok", "new"),
        ("wrong", "wrong", "unchanged"),
        ("unsupported", "over_limit", "unchanged"),
    ],
)
def test_statuses_decide_before_times(old, new, verdict):
    comparison = compared([case(status=Status(old))], [case(time=300, status=Status(new))])
    assert next(c for c in comparison.cases if c.record.layer == "block").verdict == verdict
    assert comparison.passed == (verdict in ("gained", "new", "unchanged"))


def test_a_missing_case_fails_and_a_new_one_does_not():
    assert not compared([case()], []).passed
    assert compared([], [case()]).passed


def test_a_renamed_layer_is_matched_but_another_shape_is_not():
    result = judged(case(layer="a/b"), case(layer="c", time=120))
    assert (result.verdict, result.old.layer) == (Verdict.SLOWER, "a/b")
    counts = compared([case(layer="a")], [case(layer="c", size=28)]).counts
    assert counts[Verdict.MISSING] == counts[Verdict.NEW] == 1


def test_the_first_call_is_never_judged():
    old, new = (case(figures={"first_call_ns": time}) for time in (1e3, 1e9))
    assert judged(old, new).verdict is Verdict.UNCHANGED


def test_a_slower_convolution_counts_though_the_host_hides_it():
    result = judged(case(time=100, gpu=20), case(time=100, gpu=30))
    assert (result.verdict, result.figure) == (Verdict.SLOWER, Figure.QUEUED)


def test_any_one_figure_is_enough_and_zero_is_not_a_time():
    old, new = (
        record(repeats=[Repeat(conv_ns=time, stream_ns=0, queued_ns=-1)] * 5) for time in (1e5, 2e5)
    )
    result = judged(old, new)
    assert (result.verdict, result.figure) == (Verdict.SLOWER, Figure.CONV)
    assert judged(old, record(repeats=[Repeat()])).verdict is Verdict.INCONCLUSIVE


def test_cases_are_sorted_by_time_lost_per_inference():
    layers = {"ratio": (10, 30, 1), "time": (1000, 1100, 1), "count": (100, 120, 10)}
    old, new = (
        [case(layer=name, time=each[side], count=each[2]) for name, each in layers.items()]
        for side in (0, 1)
    )
    cases = compared(old, new).cases[:3]
    assert [each.record.layer for each in cases] == ["count", "time", "ratio"]
    assert cases[0].lost_ns == pytest.approx(200e3, rel=0.001)


def test_one_repeat_is_inconclusive_however_large_the_change():
    old, new = (summary(*noisy_cases([time] * 20, 0.01, time, repeats=1)) for time in (100, 200))
    comparison = compare_runs(old, new)
    assert comparison.counts == {Verdict.INCONCLUSIVE: 20}
    assert comparison.blockers == (Blocker.MOSTLY_INCONCLUSIVE,)
    assert comparison.cases[0].change.repeats_needed == 3


def test_the_advised_repeats_settle_a_noisy_sweep():
    def sweep(repeats):
        runs = (summary(*noisy_cases([100] * 40, 0.06, seed, repeats)) for seed in (1, 2))
        return compare_runs(*runs, Policy(fail_on=frozenset()))

    noisy = sweep(3)
    assert not noisy.passed
    advised = int(np.median([each.change.repeats_needed or 100 for each in noisy.cases]))
    assert 3 < advised <= 30
    assert sweep(advised).passed


def test_one_wild_case_does_not_borrow_the_quiet_of_the_others():
    degrees = np.full(200, 8.0)
    squares = np.random.default_rng(0).chisquare(8, 200) * 0.01**2
    squares[0] = 8 * 0.2**2
    deviations = np.sqrt(shrunk_noise(squares, degrees).variance)
    assert deviations[0] == pytest.approx(0.2)
    assert deviations[1:].std() < np.sqrt(squares[1:] / 8).std()


def test_the_interval_of_a_lone_case_is_students():
    old, new = (noisy_cases([100], 0.02, seed) for seed in (1, 2))
    logs = [np.log([repeat.stream_ns for repeat in side[0].repeats]) for side in (old, new)]
    error = np.sqrt(sum(side.var(ddof=1) for side in logs) / 5)
    ends = logs[1].mean() - logs[0].mean() + special.stdtrit(8, [0.025, 0.975]) * error
    (result,) = compare_runs(summary(*old), summary(*new), interleaved=True).cases
    assert result.changes[Figure.STREAM].interval == pytest.approx(np.exp(ends))


def test_interleaved_runs_need_no_allowance_for_drift():
    times = np.linspace(94, 105, 40)
    old, new = summary(*noisy_cases([100] * 40, 0.002, 1)), summary(*noisy_cases(times, 0.002, 2))
    assert Verdict.SLOWER not in compare_runs(old, new).counts
    assert compare_runs(old, new, interleaved=True).counts[Verdict.SLOWER] >= 6


def test_doubtful_speed_ups_do_not_fail():
    times = [*np.linspace(94.5, 96.5, 12), *np.linspace(60, 80, 4), *[100] * 4]
    old, new = summary(*noisy_cases([100] * 20, 0.002, 1)), summary(*noisy_cases(times, 0.002, 2))
    comparison = compare_runs(old, new)
    assert comparison.counts[Verdict.INCONCLUSIVE] > 10
    assert comparison.passed


@pytest.mark.parametrize("field", ["device", "sm_count", "power_mode", "gpu_max_mhz"])
def test_other_hardware_never_passes(field):
    old, new = (on_machine(summary(case()), **{field: f"SIMULATED {n}"}) for n in (1, 2))
    comparison = compare_runs(old, new, Policy(fail_on=frozenset()))
    assert (comparison.passed, comparison.hardware) == (False, (field,))


def test_what_a_new_jetpack_rewords_or_newly_reveals_is_not_other_hardware():
    old = on_machine(summary(case(), board="Orin Kit"), model="Orin Kit", memory_max_mhz=None)
    new = on_machine(summary(case(), board="Jetson Orin"), model="Jetson Orin", memory_max_mhz=3199)
    comparison = compare_runs(old, new)
    assert comparison.passed
    assert set(comparison.environment) == {"model", "memory_max_mhz"}
    assert not compare_runs(replace(old, board="left"), replace(new, board="right")).passed


def test_unfinished_and_empty_runs_never_pass():
    run, lenient = summary(case()), Policy(fail_on=frozenset())
    unfinished = replace(run, complete=False)
    assert compare_runs(run, unfinished, lenient).blockers == (Blocker.NEW_UNFINISHED,)
    assert compare_runs(unfinished, run, lenient).blockers == (Blocker.OLD_UNFINISHED,)
    assert compare_runs(summary(), summary(), lenient).blockers == (Blocker.NOTHING_COMPARED,)


def test_a_simulated_run_is_not_compared_with_a_real_one():
    with pytest.raises(InputError, match="simulated"):
        compare_runs(summary(case()), summary(case(), device="Orin"))
