from bench.analysis.groups import group_cases
from bench.analysis.workspace import delegated_stairs, fastest_stairs
from bench.model.candidate import HEURISTIC
from bench.model.summary import Status
from tests.views.summaries import GEMM, MIB, PRECOMP, full_group, record


def steps(stairs):
    return [(stair.size_bytes, round(stair.time_ns / 1000)) for stair in stairs]


def test_the_fastest_choice_steps_at_needs_and_not_at_limits():
    [group] = group_cases(full_group())
    assert steps(fastest_stairs(group)) == [(0, 410), (18_816, 236), (410_112, 188)]


def test_neither_a_tie_nor_a_wrong_case_is_a_step():
    wrong = record("WINOGRAD", 10, need=99, status=Status.WRONG)
    [group] = group_cases([record(GEMM, 100), record(PRECOMP, 99.5, need=50), wrong])
    assert steps(fastest_stairs(group)) == [(0, 100)]


def test_the_heuristic_can_step_up():
    lean = record("heuristic", 100, picks=GEMM, limit=0)
    [group] = group_cases([lean, record("heuristic", 150, picks="FFT", need=MIB)])
    assert steps(delegated_stairs(group, HEURISTIC)) == [(0, 100), (MIB, 150)]
