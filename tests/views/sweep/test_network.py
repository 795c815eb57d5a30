from bench.analysis.sweep import SweepResult
from bench.views.sweep.page import sweep_page
from tests.views.summaries import GEMM, MIB, PRECOMP, full_group, prose, record, refused, summary

NETWORK = (*full_group(layer="once", scale=2), *full_group(layer="often", count=5))


def test_the_tables_give_both_totals_the_exact_steps_and_the_caveat():
    text = prose(*NETWORK).partition("Network: tf32, NCHW, conv+relu+memset")[2]
    assert "6 convolutions (2 distinct) take 1.32 ms ± 0.7% and 401 KiB of workspace" in text
    assert "heuristic they take 1.65 ms ± 0.7%, which is 26% longer" in text
    assert "a sum of layers measured alone" in text
    assert "often 5 WINOGRAD 940 71% 1180" in text
    assert "18,816 18.4 KiB 1.65 0.7% 26%" in text
    assert "410,112 401 KiB 1.32= 0.7% 0.0% often → WINOGRAD and once → WINOGRAD" in text
    assert text.count("(SIMULATED)") == 3


def test_the_page_shows_the_same_totals():
    page = sweep_page(SweepResult(summary(*NETWORK)), None).decode()
    assert "1.32 ms ± 0.7%" in page
    assert "1.65 ms (+26%)" in page


def test_one_convolution_is_no_network():
    assert "Network:" not in prose(*full_group())


def test_a_heuristic_that_picks_the_best_loses_nothing_to_a_noisy_host():
    text = prose(record(GEMM, 50, count=2), record("heuristic", 70, picks=GEMM, count=2))
    assert "which is no measurable loss" in text


def test_a_heuristic_that_gets_worse_with_more_workspace_is_pointed_out():
    small = record("heuristic", 50, picks=GEMM, limit=0, count=2)
    large = record("heuristic", 90, picks=PRECOMP, limit=MIB, need=9, count=2)
    assert "The heuristic is slower with 1MiB than with 0." in prose(small, large)


def test_a_total_that_holds_the_hosts_time_says_so():
    assert "The time of 1 layer is the host's" in prose(record(GEMM, 50, queued=20, count=2))
    assert "is the host's" not in prose(*NETWORK)


def test_the_overview_and_the_network_agree_on_the_heuristics_cost():
    def both(largest):
        cases = [
            record(name, time, picks=picks, limit=limit, count=2)
            for limit, pick in ((0, ("GEMM", 150)), (MIB, largest))
            for name, (picks, time) in ((GEMM, (GEMM, 100)), ("heuristic", pick))
        ]
        overview, _, network = prose(
            *cases, refused(GEMM, layer="ladder", size=7), refused(GEMM, layer="ladder")
        ).partition("Network:")
        return overview.partition("Overview")[2], network

    overview, network = both((GEMM, 104))
    assert "nothing" in overview
    assert "no measurable loss" in network
    overview, network = both((PRECOMP, 120))
    assert " 20% " in overview
    assert "20% longer" in network
