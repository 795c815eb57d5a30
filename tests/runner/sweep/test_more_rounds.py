"""Which cases get more repeats, on a scripted worker and then on a busy simulator."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest

from bench.analysis.sweep import SweepResult
from bench.board.taints import taints
from bench.model.summary import Pass, Resolved
from bench.runner import messages
from bench.runner.schedule import wanting_more
from bench.store.reader import read_summary
from tests.product import LAYER
from tests.runner.sweep.test_supervisor import Script, timed
from tests.views.summaries import GEMM, MIB, PRECOMP, record, repeat


@pytest.fixture
def repeats_given(product, monkeypatch):
    """Sweeps one layer whose algorithms take the scripted times, and counts each one's repeats."""
    script = Script(product, monkeypatch)

    def sweep(times, stop_at=None, **settings):
        asked = Counter()

        def answer(request):
            if isinstance(request, messages.Probe):
                own = Resolved(request.case.algorithm, request.case.precision.math)
                return replace(script.usual_answer(request), resolved=own)
            if not isinstance(request, messages.Time):
                return None
            name = request.ready.case.algorithm
            if asked.total() == stop_at:
                raise KeyboardInterrupt
            asked[name] += 1
            return replace(timed(16 * MIB), repeat=times[name](asked[name]))

        script.answer = answer
        usual = {"repeats": 3, "extra_repeats": None}
        script.sweep(layers=[LAYER], algorithms=list(times), **usual | settings)
        return {each.algorithm: len(each.repeats) for each in read_summary(product.out).cases}

    return sweep


def steady(time):
    return lambda _: repeat(time)


def erratic(number):
    return repeat(60 + 40 * (number % 2), 30)


def test_a_clear_result_gets_no_extra_repeat(repeats_given):
    assert repeats_given({GEMM: steady(80), PRECOMP: steady(50)}) == {GEMM: 3, PRECOMP: 3}


def test_a_disturbed_repeat_is_kept_and_measured_again(repeats_given):
    times = {GEMM: steady(89), PRECOMP: lambda n: repeat(291 if n == 1 else 44, disturbed=n == 1)}
    assert repeats_given(times) == {GEMM: 3, PRECOMP: 4}


@pytest.mark.parametrize(("extra", "most"), [(None, 6), (1, 4), (0, 3)])
def test_only_contenders_get_more_rounds_and_only_within_the_budget(repeats_given, extra, most):
    times = {GEMM: steady(80), PRECOMP: erratic, "FFT": steady(900)}
    assert repeats_given(times, extra_repeats=extra) == {GEMM: most, PRECOMP: most, "FFT": 3}


def test_rounds_end_once_the_contenders_are_told_apart(repeats_given):
    times = {GEMM: steady(80), PRECOMP: lambda n: repeat(70 if n == 1 else 50, 30)}
    assert repeats_given(times, extra_repeats=20) == {GEMM: 4, PRECOMP: 4}


def test_rounds_end_early_on_a_machine_that_stays_busy(repeats_given):
    times = {GEMM: lambda _: repeat(80, disturbed=True)}
    assert repeats_given(times, extra_repeats=20) == {GEMM: 5}


def test_a_run_that_was_interrupted_in_its_extra_rounds_resumes_them(repeats_given):
    times = {GEMM: steady(80), PRECOMP: erratic}
    with pytest.raises(KeyboardInterrupt):
        repeats_given(times, stop_at=7)
    assert repeats_given(times) == {GEMM: 6, PRECOMP: 6}


def test_quick_goes_on_with_close_cases_and_cudnns_pick_and_drops_the_rest():
    kept = [
        record(PRECOMP, [50], limit=16 * MIB),
        record("WINOGRAD", [54]),
        record("FFT_TILING", [90], queued=40),  # Only its host was slow, perhaps by chance.
        record("heuristic", [200], picks=GEMM),
    ]
    dropped = [record(PRECOMP, [50]), record(GEMM, [200]), record("FFT", [58])]
    assert wanting_more([*kept, *dropped], quick=True) == {each.id for each in kept}


@pytest.mark.parametrize(
    ("disturbed", "words"),
    [(1, None), (3, "3 of 5 repeats. The figures leave"), (5, "Every repeat of 1 case")],
)
def test_a_run_is_tainted_by_many_disturbed_repeats(disturbed, words):
    case = record(repeats=[repeat(50, disturbed=at < disturbed) for at in range(5)])
    assert [words in warning for warning in taints({}, [case])] == [True] * bool(words)


def test_a_quick_run_says_so_and_runs_only_what_a_choice_needs(product):
    outcome = product.sweep(
        "--quick", algorithms=[GEMM, "FFT_TILING"], repeats=5, variables={"SIM_CUPTI": "ok"}
    )
    assert outcome.summary.quick
    assert "report.html was" not in outcome.stderr
    for case in outcome.summary.cases:
        assert case.trace is None
        assert {tuple(each.passes) for each in case.repeats} == {(Pass.STREAM, Pass.QUEUED)}
    explained = product.run("explain", product.out)
    assert (explained.status, "--quick" in explained.stderr) == (2, True)


@pytest.mark.slow
def test_beside_three_busy_programs_a_sweep_chooses_rightly_or_says_that_it_is_unsure(product):
    """Left alone, the simulated Orin runs PRECOMP more than twice as fast as the others here."""
    layer = {"name": "block", "input": "1x64x56x56", "filters": 64, "kernel": 3, "pad": 1}
    with ExitStack() as stack:
        allowed = os.sched_getaffinity(0)
        stack.callback(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, sorted(allowed)[:2])  # Child processes inherit the two cores.
        for _ in range(3):
            busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(busy)
            stack.callback(busy.kill)
        outcome = product.sweep(
            layers=[layer],
            algorithms=[GEMM, PRECOMP, "GEMM"],
            repeats=2,
            extra_repeats=1,
            duration="60ms",
        )
    (choice,) = SweepResult(outcome.summary).choices.values()
    assert choice.best.ran.algorithm == PRECOMP or not choice.certain
    assert any(case.disturbed_repeats for case in outcome.summary.cases)
    assert "The CPU is busy" in outcome.stderr
