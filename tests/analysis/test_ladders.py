import pytest

from bench.analysis.groups import group_cases
from bench.analysis.ladders import cliffs, ladders
from bench.model.summary import Status
from tests.views.summaries import GEMM, PRECOMP, ladder, prose, record, refused, repeat


def cliffs_of(*records):
    """The algorithm, the slow size and the fast size of each cliff."""
    return [
        (cliff.algorithm, cliff.slow.geometry.input[2], cliff.fast.geometry.input[2])
        for cliff in cliffs(group_cases(records))
    ]


def sizes(algorithm, times):
    return [record(algorithm, time, size=size) for size, time in times.items()]


def test_a_cliff_is_set_against_the_similar_shape_that_shows_it_most():
    cases = sizes(GEMM, {62: 100, 63: 400, 64: 90})
    assert cliffs_of(*cases) == [(None, 63, 64), (GEMM, 63, 64)]
    assert "1x64x63x63 (cliff)" in prose(*cases)


@pytest.mark.parametrize(
    "times",
    [
        {64: 100, 80: 200},  # little more than its work
        {32: 100, 64: 4000},  # not similar
        {63: 140, 64: 100},  # not far slower
        {52: 101, 64: 100},  # slow for its work, but no slower
        {63: [50, 60, 490], 64: 100},  # one disturbed repeat
    ],
)
def test_what_is_no_cliff(times):
    assert cliffs_of(*sizes(GEMM, times)) == []
    assert "liff" not in prose(*sizes(GEMM, times))


def test_a_cliff_that_another_algorithm_avoids_does_not_mark_the_shape():
    cases = [*sizes(GEMM, {64: 100, 65: 400}), *sizes(PRECOMP, {64: 110, 65: 115})]
    assert cliffs_of(*cases) == [(GEMM, 65, 64)]
    assert "Cliffs" in prose(*cases)
    assert "(cliff)" not in prose(*cases)


def test_losing_the_fastest_algorithm_is_a_cliff():
    fft = [record("FFT", 100, size=254), refused("FFT", size=255)]
    assert cliffs_of(*fft, *sizes(GEMM, {254: 500, 255: 505})) == [(None, 255, 254)]


def test_a_wrong_case_makes_no_cliff():
    assert (
        cliffs_of(record(GEMM, 10, size=64, status=Status.WRONG), record(GEMM, 400, size=65)) == []
    )


HOST = repeat(200, 100)
GPU = repeat(100)
UNCLEAR = repeat(200, 100, mhz=(306, 1300))


def crossovers_of(cases):
    (only,) = ladders(group_cases(cases))
    return only.crossovers


def climb(*rungs):
    (crossover,) = crossovers_of(
        [record(size=n, repeats=[rung]) for n, rung in enumerate(rungs, 1)]
    )
    return crossover


def size(rung):
    return rung and rung.geometry.input[-1]


def ends(crossover):
    return size(crossover.host_bound_up_to), size(crossover.gpu_bound_from)


def test_each_algorithm_has_its_own_crossover():
    assert list(map(ends, crossovers_of(ladder()))) == [(8, 16), (16, 32)]


def test_a_ladder_may_never_cross():
    assert ends(climb(HOST, HOST)) == (2, None)
    assert ends(climb(GPU, GPU)) == (None, 1)


def test_an_unclear_rung_counts_for_neither_side():
    crossover = climb(HOST, UNCLEAR, GPU)
    assert (ends(crossover), list(map(size, crossover.unclear))) == ((1, 3), [2])


def test_gpu_bound_starts_above_the_last_host_bound_rung():
    crossover = climb(HOST, GPU, HOST, GPU)
    assert (ends(crossover), list(map(size, crossover.out_of_order))) == ((3, 4), [2])


def test_one_sound_rung_is_no_crossover():
    assert (
        crossovers_of([record(stream=100, size=8), record(stream=100, status=Status.WRONG)]) == []
    )
