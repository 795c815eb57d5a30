from bench.analysis.crossover import crossovers
from bench.analysis.groups import group_cases, ladders
from bench.model.summary import Status
from tests.views.summaries import ladder, record, repeat

HOST = repeat(200, 100)
GPU = repeat(100)
UNCLEAR = repeat(200, 100, mhz=(306, 1300))


def found(cases):
    (rungs,) = ladders(group_cases(cases))
    return crossovers(rungs)


def climb(*rungs):
    (crossover,) = found([record(size=n, repeats=[rung]) for n, rung in enumerate(rungs, 1)])
    return crossover


def size(rung):
    return rung and rung.geometry.input[-1]


def ends(crossover):
    return size(crossover.host_bound_up_to), size(crossover.gpu_bound_from)


def test_each_algorithm_has_its_own_crossover():
    assert list(map(ends, found(ladder()))) == [(8, 16), (16, 32)]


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
    assert found([record(stream=100, size=8), record(stream=100, status=Status.WRONG)]) == []
