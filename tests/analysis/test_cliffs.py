import pytest

from bench.analysis.cliffs import cliffs
from bench.analysis.groups import group_cases
from bench.model.summary import Status
from tests.views.summaries import GEMM, PRECOMP, prose, record, refused


def found(*records):
    """The algorithm, the slow size and the fast size of each cliff."""
    return [
        (cliff.algorithm, cliff.slow.geometry.input[2], cliff.fast.geometry.input[2])
        for cliff in cliffs(group_cases(records))
    ]


def sizes(algorithm, times):
    return [record(algorithm, time, size=size) for size, time in times.items()]


def test_a_cliff_is_set_against_the_similar_shape_that_shows_it_most():
    cases = sizes(GEMM, {62: 100, 63: 400, 64: 90})
    assert found(*cases) == [(None, 63, 64), (GEMM, 63, 64)]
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
    assert found(*sizes(GEMM, times)) == []
    assert "liff" not in prose(*sizes(GEMM, times))


def test_a_cliff_that_another_algorithm_avoids_does_not_mark_the_shape():
    cases = [*sizes(GEMM, {64: 100, 65: 400}), *sizes(PRECOMP, {64: 110, 65: 115})]
    assert found(*cases) == [(GEMM, 65, 64)]
    assert "Cliffs" in prose(*cases)
    assert "(cliff)" not in prose(*cases)


def test_losing_the_fastest_algorithm_is_a_cliff():
    fft = [record("FFT", 100, size=254), refused("FFT", size=255)]
    assert found(*fft, *sizes(GEMM, {254: 500, 255: 505})) == [(None, 255, 254)]


def test_a_wrong_case_makes_no_cliff():
    assert found(record(GEMM, 10, size=64, status=Status.WRONG), record(GEMM, 400, size=65)) == []
