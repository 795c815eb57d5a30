from pathlib import Path

import pytest
from msgspec.structs import replace

from bench.analysis.sweep import SweepResult
from bench.model.peaks import Arithmetic
from bench.views.sweep.document import render_files, sweep_document
from bench.views.sweep.page import sweep_page
from bench.views.sweep.rows import case_rows
from bench.views.sweep.screen.next_steps import StoredRun
from bench.views.sweep.screen.sections import sweep_screen
from tests.browser import Tab
from tests.views.peaks import PEAKS, pointwise, timed, with_peaks
from tests.views.runs import HOSTILE
from tests.views.summaries import MIB, PRECOMP, repeat, shown

LAYERS = (
    timed(50, layer="dense"),
    timed(40, "WINOGRAD", layer="tiled"),
    pointwise(200, size=400, layer="wide"),
    timed(8, size=4, layer="tiny"),
    timed(500, layer="slow"),
)


def screen(run):
    return shown(sweep_screen(SweepResult(run), StoredRun(Path("run"), run.cases)))


def full(run):
    return " ".join(shown(sweep_document(SweepResult(run))).split())


def row_of(layer, text):
    return next(line.split() for line in text.splitlines() if line.startswith(f"{layer} "))


def test_the_screen_gives_each_layers_share_and_limit_and_one_line_of_peaks():
    text = screen(with_peaks(*LAYERS))
    assert row_of("dense", text)[-2:] == ["46%", "arithmetic"]
    assert row_of("wide", text)[-2:] == ["51%", "memory"]
    assert row_of("tiny", text)[-2:] == ["62%", "launches"]
    assert row_of("slow", text)[-2:] == ["4.6%", "arithmetic?"]
    peaks = "10.0 TFLOP/s at tf32, 100 GB/s in memory, 400 GB/s in L2, 3 µs a launch.\n"
    assert f"Simulated peaks: {peaks}" in screen(with_peaks(*LAYERS[:-1]))
    assert f"Measured peaks: {peaks}" in screen(with_peaks(*LAYERS[:-1], device="Orin"))


def test_the_screen_explains_a_doubtful_limit_only_where_it_shows_one():
    assert "A limit with a “?” is only the nearest" in " ".join(screen(with_peaks(*LAYERS)).split())
    assert "only the nearest" not in screen(with_peaks(*LAYERS[:-1]))


def test_a_quick_run_says_on_the_screen_how_to_get_shares():
    unsplit = {"repeats": [replace(repeat(50), conv_ns=None)], "sequence": ("conv", "relu")}
    cases = [replace(case, **unsplit) for case in LAYERS]
    assert "sweep without --quick" in screen(replace(with_peaks(*cases), quick=True))
    assert "--full says why" in screen(with_peaks(*cases))


def test_a_remark_on_one_of_a_layers_settings_names_that_setting():
    run = with_peaks(timed(40, "WINOGRAD"), timed(50, layout="NHWC"))
    assert "block (1x64x56x56; tf32, NCHW, conv): the arithmetic is that" in full(run)


def test_many_long_names_still_fit_one_table_on_one_screen():
    names = (f"backbone.stage.{index}.residual.depthwise.convolution" for index in range(80))
    text = screen(with_peaks(*(timed(5000, PRECOMP, need=99 * MIB, layer=name) for name in names)))
    lines = text.splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    (header,) = (line for line in lines if line.startswith("layer "))
    assert header.split()[-3:] == ["of", "peak", "limit"]


@pytest.mark.parametrize(
    ("case", "line"),
    [
        (timed(50), "It reaches 46% of the simulated peak, and is limited by arithmetic."),
        (timed(50, stream_us=100), "46% of the simulated peak, but the host's launches limit"),
        (timed(500), "4.6% of the simulated peak for arithmetic, so no peak explains its time."),
        (timed(10), "It is faster than the simulated peak for arithmetic allows"),
    ],
)
def test_a_single_layer_gets_a_sentence(case, line):
    assert line in screen(with_peaks(case))


def test_a_share_over_100_is_marked_on_the_screen_and_given_with_a_reason_in_full():
    run = with_peaks(timed(10, layer="fast"), *LAYERS)
    assert row_of("fast", screen(run))[-2] == ">100%"
    assert ">100% is faster than the GPU's simulated peaks allow" in screen(run)
    assert "231% arithmetic" in full(run)
    assert "fast: over 100%, since a peak is a measurement and no bound" in full(run)


def test_the_full_report_says_what_it_assumes_and_what_it_lacks():
    slower = timed(50, layer="cool", repeats=[repeat(50, mhz=(600, 600))])
    run = with_peaks(*LAYERS, slower, timed(50, layer="half", precision="fp16"))
    assert "tiled: the arithmetic is that of Winograd with tiles of 2x2 outputs" in full(run)
    assert "cool: the GPU's clock was not the one at which the peaks were measured" in full(run)
    assert "There is no share for 1 choice" in full(run)
    markdown = render_files(SweepResult(run))["summary.md"].decode()
    assert "the least that each peak allows, µs (SIMULATED)" in markdown


def test_every_timed_case_has_its_share_in_the_csv():
    best, loser = case_rows(SweepResult(with_peaks(timed(50), timed(100, PRECOMP))))
    assert (best["limited_by"], best["method_flops"]) == ("arithmetic", best["flops"])
    assert best["peak_share"] == pytest.approx(best["attainable_ns"] / best["conv_ns"])
    assert loser["peak_share"] == pytest.approx(best["peak_share"] / 2)


def test_a_run_with_no_peaks_says_nothing_of_them():
    run = with_peaks(*LAYERS, peaks=None)
    assert "of peak" not in screen(run) + full(run)
    assert "peaks" not in screen(run) + full(run)
    assert b'id="roofline"' not in sweep_page(SweepResult(run), None)
    assert {row["peak_share"] for row in case_rows(SweepResult(run))} == {None}


def test_the_page_draws_each_layer_under_the_roofs_and_keeps_names_as_text(browser, tmp_path):
    arithmetic = [*PEAKS.arithmetic, Arithmetic(precision=HOSTILE, tflops=20)]
    hostile = replace(timed(50, layer=HOSTILE), precision=HOSTILE)
    run = with_peaks(*LAYERS, hostile, peaks=replace(PEAKS, arithmetic=arithmetic))
    (tmp_path / "report.html").write_bytes(sweep_page(SweepResult(run), None))
    with Tab(browser, tmp_path / "report.html") as tab:
        traces = tab.traces("roofline")
        assert traces["tf32, 10.0 TFLOP/s"]["y"] == [10, 10]
        slope, wide = traces["memory, 100 GB/s"], traces["limited by memory"]
        assert [y / x for x, y in zip(slope["x"], slope["y"], strict=True)] == pytest.approx(
            [0.1] * 2
        )
        assert wide["y"][0] / (0.1 * wide["x"][0]) == pytest.approx(0.512, rel=0.001)
        assert "51&#37; of the peak for memory" in wide["hovertext"][0]
        far_below = traces["far below every peak"]["hovertext"][0]
        assert far_below.startswith("slow")
        assert far_below not in traces["limited by arithmetic"]["hovertext"]
        assert "SIMULATED" in tab.text("#roofline .chart")
        assert tab.foreign_elements() == 0
        tab.page.locator("#shares").get_by_role("button", name="tiny").click()
        assert tab.text("#layer-name").startswith("tiny")
        with tab.narrow():
            assert [part for part in tab.cut_off() if part.startswith("roofline")] == []
