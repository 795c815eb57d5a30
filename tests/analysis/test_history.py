import numpy as np
import pytest

from bench.analysis.comparison.result import Verdict
from bench.analysis.history.boards import build_history
from bench.analysis.history.result import RunCaveat
from bench.analysis.history.run import condense, gathered
from bench.errors import InputError
from bench.views.history.document import history_document
from tests.analysis.comparison.runs import case, noisy_cases, on_machine, quiet_cases
from tests.views.summaries import GEMM, PRECOMP, refused, shown, summary


def history_of(*runs):
    return build_history(gathered(condense(f"r{number}", run) for number, run in enumerate(runs)))


def tracks_of(times, drift=0.0):
    """The first layer takes these times in turn, and 29 others do not change."""
    random = np.random.default_rng(0)
    runs = [
        summary(*noisy_cases([time, *[100] * 29] * random.lognormal(0, drift, 30), 0.01, seed))
        for seed, time in enumerate(times)
    ]
    return history_of(*runs).boards[0].cases


def test_noise_and_drift_alone_give_no_step_and_no_creep():
    assert not any(track.steps or track.creep for track in tracks_of([100] * 20, drift=0.01))


def test_steps_are_found_in_both_directions_and_are_not_creep():
    first, *others = tracks_of([100, 100, 130, 130, 130, 115])
    assert [(step.run, step.verdict) for step in first.steps] == [(2, "slower"), (5, "faster")]
    assert first.steps[0].ratio == pytest.approx(1.3, abs=0.03)
    assert first.creep is None
    assert not any(track.steps for track in others)


def test_creep_is_found_where_no_step_is():
    first, *others = tracks_of(100 * 1.01 ** np.arange(12))
    assert first.steps == []
    assert first.creep.ratio == pytest.approx(1.116, abs=0.03)
    assert not any(track.creep for track in others)


def test_a_case_is_followed_across_a_gap_a_loss_and_a_new_name():
    cases = [[case()], [], [refused(GEMM)], [case(layer="renamed", time=200)]]
    track = history_of(*(summary(*each, *quiet_cases()) for each in cases)).boards[0].cases[0]
    assert track.record.layer == "renamed"
    assert [(step.since, step.run, step.verdict) for step in track.steps] == [
        (0, 2, Verdict.LOST),
        (2, 3, Verdict.GAINED),
        (0, 3, Verdict.SLOWER),
    ]


def test_a_step_is_shown_with_its_versions_and_its_new_pick():
    old = summary(case("heuristic", picks=PRECOMP), *quiet_cases())
    new = on_machine(summary(case("heuristic", 150, picks=GEMM), *quiet_cases()), cudnn="9.5.0")
    text = " ".join(shown(history_document(history_of(old, old, new))).split())
    step = f"Run 2 → 3: cuDNN 9.3.0 → 9.5.0 block heuristic slower stream 1.50× {PRECOMP} → {GEMM}"
    assert step in text
    assert "block heuristic 100.0 100.0 150.0+ +50%" in text


def test_boards_are_kept_apart_and_set_side_by_side():
    agx, nano = summary(case(), board="agx"), summary(case(time=300), board="nano")
    history = history_of(agx, nano, agx, nano)
    assert [(board.name, board.cases[0].steps) for board in history.boards] == [
        ("agx", []),
        ("nano", []),
    ]
    assert "(3.00×)" in shown(history_document(history))


def test_wrong_dates_are_doubted_and_change_no_order():
    dates = ["2025-03-01T00:00:00Z", "1970-01-01T00:00:09+00:00", "2025-02-01", "", "2025-04-01"]
    (board,) = history_of(*(summary(case(), started=date) for date in dates)).boards
    assert [run.summary.started for run in board.runs] == dates
    assert board.caveats == {RunCaveat.DATE_UNKNOWN: [1, 3], RunCaveat.DATE_BACKWARDS: [2]}


def test_what_weakens_a_run_is_recorded():
    weak = on_machine(summary(case(jitter=[1]), complete=False, method=1), sm_count=8)
    doubts = history_of(summary(case()), weak).boards[0].caveats
    assert set(doubts) == {
        RunCaveat.UNFINISHED,
        RunCaveat.ONE_REPEAT,
        RunCaveat.HARDWARE,
        RunCaveat.METHOD,
    }


def test_the_total_runs_from_the_first_run_of_that_network_and_others_are_let_go():
    other = summary(case(layer="other", size=7))
    (board,) = history_of(other, *(summary(case(time=time)) for time in (100, 110, 150))).boards
    (total,) = board.totals
    assert (board.totals_since, total.best.ratio) == (1, pytest.approx(1.5))
    assert [run.whole is not None for run in board.runs] == [True, True, False, True]


def test_a_lone_run_has_a_total_but_no_change():
    text = " ".join(shown(history_document(history_of(summary(case(), board="agx")))).split())
    assert "agx 1 - 100 µs ± 0.5% - -" in text


def test_no_step_rests_on_a_case_that_was_disturbed_throughout():
    cases = (case(), case(time=200, figures={"disturbed": True}), case(), case(time=200))
    (board,) = history_of(*(summary(each, *quiet_cases()) for each in cases)).boards
    assert [(step.since, step.run) for step in board.cases[0].steps] == [(2, 3)]
    assert board.cases[0].main_times_ns[1] == pytest.approx(200e3, rel=0.001)
    assert board.caveats == {RunCaveat.DISTURBED: [1]}


def test_a_quick_run_is_marked():
    history = history_of(summary(case()), summary(case(), quick=True))
    assert history.boards[0].caveats == {RunCaveat.QUICK: [1]}
    assert "2. r1 (--quick)" in shown(history_document(history))


def test_simulated_and_real_runs_are_not_mixed():
    with pytest.raises(InputError, match="r0 is simulated and r1 is not"):
        history_of(summary(case()), summary(case(), device="Orin"))
