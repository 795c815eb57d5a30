import pytest

from bench.errors import InputError
from bench.selection import select, short_pattern

IDS = [
    "block/tf32/WINOGRAD/ws=0",
    "block/tf32/WINOGRAD/ws=0/CUDA_A=1",
    "block/fp16/WINOGRAD_NONFUSED/ws=0",
    "subblock/fp16/GEMM/ws=1MiB",
    "a[1]*/fp16/IMPLICIT_GEMM/ws=0",
    "A[1]*/fp16/IMPLICIT_GEMM/ws=0",
]


@pytest.mark.parametrize(
    ("patterns", "picked"),
    [
        ([], [0, 1, 2, 3, 4, 5]),
        ([IDS[0]], [0]),
        ([IDS[0].upper()], [0]),
        ([IDS[4]], [4]),
        (["a[1]*"], [4, 5]),
        (["winograd"], [0, 1]),
        (["wino"], [0, 1, 2]),
        (["fp16/gemm"], [3]),
        (["block/*"], [0, 1, 2]),
        (["*/WINOGRAD"], [0, 1]),
        (["*WINOGRAD*"], [0, 1, 2]),
        (["lock*fp?6"], [2, 3]),
        (["subbl..M/ws=1MiB"], [3]),
        (["gemm", "tf32", "ws=1mib"], [0, 1, 3]),
    ],
)
def test_the_narrowest_reading_of_each_pattern_decides(patterns, picked):
    assert select(IDS, patterns) == picked


@pytest.mark.parametrize("pattern", ["FFT", "", "..", "[z-a]", "\x1b["])
def test_a_pattern_that_picks_nothing_shows_an_id(pattern):
    with pytest.raises(InputError, match=f"matches no case.*{IDS[0]}") as caught:
        select(IDS, ["block", pattern])
    assert str(caught.value).isprintable()


def test_a_short_pattern_picks_its_case_alone():
    ids = [*IDS, f"{IDS[0]}/api=graph", "/net/c1/fp16/FFT/ws=0", "/net/c2/fp16/FFT/ws=0"]
    for index, case_id in enumerate(ids):
        assert select(ids, [short_pattern(case_id, ids)]) == [index]


def test_a_short_pattern_leaves_out_what_the_layers_cases_share():
    ids = ["stem/fp16/NHWC/FFT/ws=0", "stem/fp16/NHWC/GEMM/ws=0", "head/fp16/NHWC/FFT/ws=0"]
    assert [short_pattern(each, ids) for each in ids] == ["stem/*/FFT", "stem/*/GEMM", "head"]
