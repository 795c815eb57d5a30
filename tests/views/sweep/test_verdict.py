import pytest

from bench.model.precision import MathType
from bench.model.summary import Status
from tests.views.summaries import GEMM, MIB, PRECOMP, full_group, prose, record, refused, repeat


def test_the_verdict_says_what_to_use_how_much_workspace_and_what_bounds_it():
    text = prose(record(GEMM, 300), record(PRECOMP, 200, queued=120, need=MIB + 1))
    assert text.endswith(
        f"Use {PRECOMP} with 1.01 MiB of workspace: 200 µs per iteration. More than "
        "1.01 MiB gains nothing. It is host-bound: the GPU idles 80 µs (40%) per iteration. "
        "As a CUDA graph it takes 114 µs."
    )


def test_a_winning_pick_is_recommended_by_its_real_name_and_math():
    text = prose(record("find", 100, picks="WINOGRAD", picked_math=MathType.TENSOR_OP))
    assert "Use WINOGRAD (TENSOR_OP math) with no workspace" in text


def test_a_tie_that_needs_less_workspace_is_offered():
    text = prose(record("WINOGRAD", 100, need=9 * MIB), record(GEMM, 100.5))
    assert f"Use {GEMM} with no workspace: 100 µs per iteration, tied with WINOGRAD." in text
    text = prose(record("heuristic", 100, picks="WINOGRAD", need=9 * MIB), record(GEMM, 100.5))
    assert f"tied with {GEMM}. {GEMM} is as fast, and needs no workspace." in text


def test_no_claim_is_made_about_workspace_that_was_never_given():
    assert "though FFT did not fit any limit" in prose(*full_group())
    assert "No limit above 0 was tried." in prose(record(GEMM, 100, limit=0))


def test_the_heuristics_cost_is_given_for_each_limit():
    text = prose(*full_group())
    assert f"at limit 0 costs nothing measurable: it picks {GEMM}." in text
    assert f"at limits 16MiB and 256MiB costs 26%: it picks {PRECOMP} over WINOGRAD." in text


def test_the_winner_behind_the_gate_is_named_where_it_differs():
    text = prose(record(GEMM, 70), record(PRECOMP, 80, queued=40))
    assert f"{PRECOMP} wins instead: 40 µs queued against 70 µs." in text


@pytest.mark.parametrize(
    ("repeats", "words"),
    [
        ([repeat(200, 100, mhz=(306, 1300))], "306 MHz free and 1300 MHz queued"),
        ([repeat(200, 100, mhz=(None, None))], "a GPU clock is unknown"),
        ([repeat(200, 100, late=0)], "the host's own timing does not explain"),
        ([repeat(100), repeat(200, 100), repeat(100)], "repeats disagree"),
        ([repeat(100, queued_ns=None)], "the queued pass is missing"),
    ],
)
def test_an_unproven_loss_is_called_neither_idle_nor_gpu_bound(repeats, words):
    text = prose(record(repeats=repeats))
    assert words in text
    assert not any(claim in text for claim in ("GPU-bound", "is host-bound", "idles", "% idle"))


@pytest.mark.parametrize(
    ("case", "why"),
    [
        (refused("DIRECT"), "no case ended as ok"),
        (record(GEMM, 100, status=Status.WRONG), "no case ended as ok"),
        (record(GEMM, 100, status=Status.PENDING), "its cases have not finished"),
        (record(GEMM), "no free-running time was measured"),
    ],
)
def test_a_group_without_a_winner_says_why(case, why):
    assert f"No recommendation: {why}." in prose(case)


def test_a_math_type_that_ties_is_not_named():
    pick = record("heuristic", 100, picks=PRECOMP, picked_math=MathType.TENSOR_OP)
    assert (
        f"Use {PRECOMP} with no workspace: 100 µs per iteration. The math type makes no difference."
    ) in prose(pick, record(PRECOMP, 100))
