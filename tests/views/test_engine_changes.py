"""What `compare` and `history` say when another cuDNN runs the graph API's cases."""

import pytest

from bench.analysis.comparison.policy import Policy
from bench.analysis.comparison.result import GateScope, Outcome
from bench.analysis.comparison.runs import compare_runs
from bench.analysis.history.boards import build_history
from bench.analysis.history.run import condense
from bench.model.operation import Direction
from bench.views.compare.document import comparison_screen
from bench.views.compare.exports import comparison_data, render_junit
from bench.views.history.screen import history_screen
from tests.analysis.comparison.runs import JITTER, on_machine
from tests.views.summaries import on_graph, repeat, shown, summary

CHANGE = "cuDNN now picks eng28, without Tensor Cores, in place of eng47"
PICK, WORSE_PICK = on_graph("heuristic", 100), on_graph("heuristic", 200, "eng28_k3=0", notes=())


def runs(old, new, cudnn="9.20.0"):
    return summary(*old), on_machine(summary(*new), cudnn=cudnn)


def words(document):
    return " ".join(shown(document).split())


def test_a_role_is_matched_and_its_new_engine_is_described():
    comparison = compare_runs(*runs([PICK], [WORSE_PICK, on_graph("find", 100)]))
    text = words(comparison_screen(comparison))
    assert not comparison.passed
    assert f"{CHANGE}. Pin eng47_k2=3: 100 µs; PyTorch cannot pin an engine" in text
    assert "legacy" not in text
    assert comparison_data(comparison)["api"] == "graph"


def test_knobs_are_named_if_only_they_changed():
    comparison = compare_runs(*runs([PICK], [on_graph("heuristic", 100, "eng47_k2=4")]))
    assert "picks eng47_k2=4 in place of eng47_k2=3" in words(comparison_screen(comparison))


@pytest.mark.parametrize("gate", GateScope)
@pytest.mark.parametrize("times", [200, [50, 100, 400]])
def test_ranks_never_fail_a_comparison(gate, times):
    old = [on_graph("rank1", 100), on_graph("rank2", 300, "eng1")]
    comparison = compare_runs(*runs(old, [on_graph("rank1", times, "eng28")]), Policy(gate=gate))
    assert comparison.passed
    assert "worse, which fails nothing" in words(comparison_screen(comparison))
    assert b"<failure" not in render_junit(comparison)


@pytest.mark.parametrize(("cudnn", "cautions"), [("9.3.0", False), ("9.20.0", True)])
def test_a_pinned_engine_can_fail_and_has_a_caution_across_versions(cudnn, cautions):
    both = runs([on_graph("eng47_k2=3", 100)], [on_graph("eng47_k2=3", 200)], cudnn)
    comparison = compare_runs(*both)
    assert not comparison.passed
    assert ("matched by name" in words(comparison_screen(comparison))) is cautions
    assert ("matched by name" in history_words(both)) is cautions


@pytest.mark.parametrize(("plan_ns", "grew"), [(210_000, False), (900_000, True)])
def test_a_slower_plan_is_shown_and_fails_nothing(plan_ns, grew):
    def planned(time_ns):
        repeats = [repeat(100, heuristic_ns=1e6, plan_ns=time_ns * each) for each in JITTER]
        return [on_graph("heuristic", repeats=repeats)]

    comparison = compare_runs(*runs(planned(200_000), planned(plan_ns)))
    text = words(comparison_screen(comparison))
    assert comparison.passed
    assert ("Building the plan takes longer (200 µs → 900 µs)" in text) is grew
    assert "uerying the heuristic" not in text


def test_the_gate_and_the_totals_cover_a_training_step():
    def step(*times):
        pairs = list(zip(Direction, times, strict=True))
        finds = [on_graph("find", time, "eng1", direction=each) for each, time in pairs]
        return [*finds, *(on_graph("heuristic", 100, direction=each) for each in Direction)]

    old, new = step(100, 100, 101), step(100, 100, 150)
    comparison = compare_runs(*runs(old, new), Policy(gate=GateScope.USED))
    assert [case.record.id for case in comparison.cases if comparison.fails(case)] == [new[2].id]
    totals = compare_runs(*runs(step(50, 50, 50), step(50, 50, 80))).totals
    assert [round(each.best.ratio, 2) for each in totals] == [1.2, 1, 1, 1.6]
    assert totals[0].best.outcome is Outcome.SLOWER


def history_words(both):
    history = build_history([condense(f"run{number}", run) for number, run in enumerate(both)])
    return words(history_screen(history))


def test_a_history_describes_the_new_engine():
    text = history_words(runs([on_graph("rank2", 100), PICK], [on_graph("rank2", 900), WORSE_PICK]))
    assert text.index(CHANGE) < text.index("rank2 slower")
