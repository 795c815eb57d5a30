import pytest

from bench.analysis.choice import choose
from bench.analysis.groups import group_cases
from bench.model.precision import MathType
from bench.model.summary import Status
from tests.views.summaries import GEMM, MIB, PRECOMP, record, refused


def choice_of(*cases):
    (group,) = group_cases(cases)
    return choose(group)


def name(entry):
    return entry.record.algorithm


def test_the_algorithm_with_gaps_wins_if_it_is_faster():
    choice = choice_of(record(GEMM, 100), record(PRECOMP, 80, queued=40))
    assert (name(choice.best), choice.queued_winner) == (PRECOMP, None)


def test_a_different_winner_behind_the_gate_is_named():
    choice = choice_of(record(GEMM, 70), record(PRECOMP, 80, queued=40))
    assert (name(choice.best), name(choice.queued_winner)) == (GEMM, PRECOMP)


def test_a_tie_behind_the_gate_is_no_different_winner():
    assert choice_of(record(GEMM, 70), record(PRECOMP, 80, queued=69.8)).queued_winner is None


def test_holes_that_every_repeat_has_count_in_the_ranking():
    choice = choice_of(record(GEMM, [130, 132, 134, 131, 133], queued=90), record(PRECOMP, 100))
    assert (name(choice.best), choice.certain) == (PRECOMP, True)


@pytest.mark.parametrize("status", [status for status in Status if status is not Status.OK])
def test_only_an_ok_case_wins_anything(status):
    choice = choice_of(record(GEMM, 100), record("WINOGRAD", 1, status=status))
    assert (list(map(name, choice.ties)), choice.queued_winner) == ([GEMM], None)


def test_there_is_no_choice_without_a_time():
    assert choice_of(refused("DIRECT"), record(GEMM), record(PRECOMP, 0)) is None


def test_enough_workspace_is_the_least_need_among_the_ties():
    choice = choice_of(
        record("heuristic", 100, picks="WINOGRAD", need=9 * MIB),
        record(PRECOMP, 100.5, need=4096),
        record(GEMM, 103, need=0),
    )
    assert list(map(name, choice.ties)) == ["heuristic", PRECOMP]
    assert (choice.best_bytes, choice.enough_bytes) == (9 * MIB, 4096)


def test_surplus_workspace_counts_when_the_same_algorithm_was_slower_with_less():
    choice = choice_of(
        record(PRECOMP, 150, need=4096, limit=1 * MIB),
        record(PRECOMP, 100.2, need=4096, limit=16 * MIB),
        record(PRECOMP, 100, need=4096, limit=256 * MIB),
    )
    assert (choice.best_bytes, choice.enough_bytes) == (16 * MIB, 16 * MIB)


def test_one_disturbed_repeat_at_a_smaller_limit_is_no_reason_for_surplus():
    choice = choice_of(record(GEMM, [100, 100, 100, 100, 200], limit=0), record(GEMM, 100))
    assert choice.enough_bytes == 0


def test_another_algorithm_being_slower_at_a_smaller_limit_says_nothing_of_surplus():
    choice = choice_of(
        record("find", 150, picks=GEMM, limit=0), record("find", 100, picks=PRECOMP, need=4096)
    )
    assert choice.enough_bytes == 4096


def test_the_heuristic_is_held_only_against_cases_under_its_own_limit():
    choice = choice_of(
        record("heuristic", 300, picks=GEMM, limit=0),
        record("GEMM", 200, limit=0),
        record("WINOGRAD", 100),
    )
    (cost,) = choice.heuristic_costs
    assert (name(cost.rival), cost.excess) == ("GEMM", pytest.approx(0.5))


def test_picking_the_best_algorithm_costs_nothing_whatever_the_two_timings():
    choice = choice_of(record("heuristic", 105, picks=GEMM), record(GEMM, 100))
    assert choice.heuristic_costs[0].excess == 0


def test_picking_the_best_algorithm_with_slower_math_has_a_cost():
    pick = record("heuristic", 150, picks=GEMM, picked_math=MathType.FMA)
    assert choice_of(pick, record(GEMM, 100)).heuristic_costs[0].excess == pytest.approx(0.5)


def test_a_slower_host_under_the_same_kernels_is_neither_a_cost_nor_a_need_for_surplus():
    choice = choice_of(
        record(PRECOMP, 150, queued=80, need=4096, limit=1 * MIB),
        record(PRECOMP, 100, queued=80, need=4096),
        record("heuristic", 150, queued=80, picks=PRECOMP, picked_math=MathType.TENSOR_OP),
    )
    assert (choice.enough_bytes, choice.heuristic_costs[0].excess) == (4096, 0)


def test_a_heuristic_with_no_rival_has_no_known_cost():
    assert choice_of(record("heuristic", 100, picks=GEMM)).heuristic_costs == ()
