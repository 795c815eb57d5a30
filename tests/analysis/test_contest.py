"""A choice is made only on evidence, and is called uncertain where that is lacking."""

import random

import pytest

from bench.analysis.contest import Weakness
from bench.model.figure import Figure
from bench.views.names import doubt_text
from tests.analysis.test_choice import choice_of, name
from tests.views.summaries import GEMM, MIB, PRECOMP, record, repeat


def measured(algorithm, times, queued, disturbed=(), **fields):
    repeats = [repeat(time, queued, disturbed=at in disturbed) for at, time in enumerate(times)]
    return record(algorithm, repeats=repeats, **fields)


def test_one_slow_repeat_of_an_old_run_makes_no_winner_and_no_cost():
    choice = choice_of(
        measured("heuristic", [291, 44, 44], 30, picks=PRECOMP), record("GEMM", [89, 89, 89])
    )
    assert (choice.best.ran.algorithm, choice.doubt.weakness) == (PRECOMP, Weakness.NOISY)
    assert [cost.excess for cost in choice.heuristic_costs] == [0]
    assert doubt_text(choice) == (
        f"{PRECOMP}'s repeats range from 44 µs to 291 µs, so GEMM may be faster"
    )


def test_a_marked_repeat_is_left_out_and_the_others_decide():
    case = measured(PRECOMP, [291, 44, 44, 44], 30, disturbed={0})
    choice = choice_of(case, record("GEMM", 89))
    assert (name(choice.best), choice.certain) == (PRECOMP, True)
    assert case.mean(Figure.STREAM) == 44_000


def test_a_case_that_was_always_disturbed_is_not_ruled_out_by_its_even_slowness():
    choice = choice_of(measured(PRECOMP, [120] * 3, 30, disturbed={0, 1, 2}), record("GEMM", 89))
    assert (name(choice.best), choice.doubt.weakness) == (PRECOMP, Weakness.DISTURBED)
    assert f"took the CPU during 3 of {PRECOMP}'s 3 repeats" in doubt_text(choice)


@pytest.mark.parametrize("disturbed", [(), {0, 1, 2}])
def test_a_noisy_case_whose_gpu_is_too_slow_raises_no_doubt(disturbed):
    choice = choice_of(measured("FFT", [300, 300, 3000], 290, disturbed), record(GEMM, 89))
    assert (list(map(name, choice.contenders)), choice.certain) == ([GEMM], True)


def test_a_noisy_case_does_not_displace_a_settled_one_that_beats_even_its_best_repeat():
    choice = choice_of(measured(GEMM, [30, 33, 35.2], 6), record("GEMM", 29.2, queued=6, need=64))
    assert (name(choice.best), choice.certain) == ("GEMM", False)


def test_a_settled_twin_speaks_for_a_noisy_case():
    noisy = measured(PRECOMP, [100, 100, 400], 60, limit=16 * MIB)
    assert not choice_of(noisy, record(GEMM, 89)).certain
    assert choice_of(noisy, record(PRECOMP, 100, queued=60), record(GEMM, 89)).certain


def test_one_repeat_is_enough_only_where_the_gpus_own_pace_decides():
    assert choice_of(record(GEMM, [100]), record(PRECOMP, [80])).certain
    choice = choice_of(record(GEMM, [70]), record(PRECOMP, [80], queued=40))
    assert choice.doubt.weakness is Weakness.ONE_REPEAT


@pytest.mark.parametrize(
    ("pick", "needs", "expected"),
    [
        ("WINOGRAD", (0, 4096, 8192), "WINOGRAD"),
        (None, (8192, 4096, 8192), PRECOMP),
        (None, (4096, 4096, 4096), GEMM),
    ],
)
def test_jitter_never_changes_which_of_several_ties_is_shipped(pick, needs, expected):
    shipped = set()
    for seed in range(100):
        rng = random.Random(seed)

        def times(rng=rng):
            drift = rng.uniform(-0.005, 0.005)
            return [100 * (1 + drift + rng.uniform(-0.005, 0.005)) for _ in range(3)]

        named = zip((GEMM, PRECOMP, "WINOGRAD"), needs, strict=True)
        cases = [
            record(algorithm, times(), need=need, limit=limit)
            for algorithm, need in named
            for limit in (16 * MIB, 256 * MIB)
        ]
        cases += [record("heuristic", times(), picks=pick, need=8192)] if pick else []
        choice = choice_of(*cases)
        shipped.add((choice.best.record.id, choice.sufficient_bytes, choice.certain))
    ((case_id, _, certain),) = shipped
    assert case_id.endswith(f"/{expected}/ws=16MiB")
    assert certain
