from bench.model.candidate import Algorithm
from bench.model.case import Sampling
from bench.runner.diagnose.investigation import with_bounded_sampling
from tests.gpu_check.cases import case_of

MS = 1_000_000


def sampling(**given):
    found = with_bounded_sampling(
        case_of("tiny", Algorithm.GEMM, sampling=Sampling(**given))
    ).sampling
    return found.repeats, found.duration_ns, found.iterations, found.cold_start


def test_a_soak_is_cut_to_what_two_minutes_allow():
    assert sampling(repeats=50, duration_ns=6000 * MS, cold_start=True) == (
        5,
        400 * MS,
        None,
        False,
    )


def test_a_quick_config_stays_quick_but_has_three_processes():
    assert sampling(repeats=1, duration_ns=30 * MS) == (3, 30 * MS, None, False)
    assert sampling(repeats=1, iterations=2) == (3, 10 * MS, None, False)
