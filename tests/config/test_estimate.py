import pytest

from bench.config.estimate import SweepDuration, estimate
from tests.config.typed import cases

ONE = "algorithms: IMPLICIT_GEMM\nrepeats: 2\nwarmup: 100ms\n"


def seconds(top, **layer):
    return estimate(cases(ONE + top, **layer)).likely_ns / 1e9


def test_it_adds_workers_the_probe_and_each_repeat():
    assert seconds("duration: 1s") == pytest.approx(4 * 5 + 0.03 + 2 * (1 + 0.15 + 0.03))


def test_each_environment_and_cold_start_needs_workers_of_its_own():
    assert seconds("env: {CUDA_A: [1, 2]}") == pytest.approx(2 * seconds(""))
    assert seconds("cold_start: true") == pytest.approx(seconds("") + 2 * 5)


def test_iterations_cost_their_arithmetic_and_launches_in_five_passes():
    gigaflop = {"input": "1x1000x1000", "filters": 500, "kernel": 1}
    extra = seconds("iterations: 1100", **gigaflop) - seconds("iterations: 100", **gigaflop)
    assert extra == pytest.approx(2 * 5 * 1000 * (1e-3 + 3 * 17e-6))


@pytest.mark.parametrize(
    ("layer", "likely"),
    [
        ({"algorithms": "[winograd, winograd_nonfused, fft, fft_tiling, gemm]"}, True),
        ({"algorithms": "[0, 1, heuristic, find]", "workspace": 0, "stride": 2}, True),
        ({"algorithms": "direct"}, False),
        ({"algorithms": "[winograd, fft]", "stride": 2}, False),
        ({"algorithms": "winograd", "kernel": 5}, False),
        ({"algorithms": "fft", "input": "1x1x300x300"}, False),
        ({"algorithms": "gemm", "workspace": 0}, False),
        ({"algorithms": "fft", "layout": "nhwc"}, False),
    ],
)
def test_likely_leaves_out_what_cudnn_probably_refuses(layer, likely):
    found = estimate(cases("extra_repeats: 0", **layer))
    assert (found.likely_ns == found.most_ns) is likely
    assert found.likely_ns <= found.most_ns


def test_the_longest_time_allows_for_extra_repeats_and_quick_takes_less():
    usual = estimate(cases(ONE + "duration: 1s"))
    assert (usual.most_ns - usual.likely_ns) / 1e9 == pytest.approx(2 * (5 + 1 + 0.15 + 0.03))
    assert estimate(cases(ONE + "duration: 1s"), quick=True).likely_ns < 0.7 * usual.likely_ns


def test_nothing_takes_no_time():
    assert estimate([]) == SweepDuration(0, 0)


def test_energy_adds_a_worker_an_idle_reading_and_a_pass_for_the_choice():
    assert seconds("energy: true") == pytest.approx(seconds("") + 5 + 2 * 3.5)
    assert seconds("energy: true\ncache: cold") == seconds("cache: cold")
