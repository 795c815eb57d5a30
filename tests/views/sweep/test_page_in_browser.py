"""One tab serves these tests, since opening one costs more than any of them."""

import re
import shlex

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.summary import Status
from bench.views.sweep.page import sweep_page
from tests.browser import Tab
from tests.views.runs import HOSTILE, write_run
from tests.views.summaries import GEMM, PRECOMP, full_group, record, refused, summary

SPIKE_NS = 3_000_000


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    cases = [
        *full_group(count=3),
        record(GEMM, 70, layer=HOSTILE, kernels=[HOSTILE], notes=[HOSTILE]),
        record(PRECOMP, 60, queued=30, layer=HOSTILE, need=18_816),
        refused("FFT", Status.FAILED, HOSTILE, layer=HOSTILE),
    ]
    run = summary(*cases, label=HOSTILE, warnings=[HOSTILE], notes=[HOSTILE])
    folder = write_run(tmp_path_factory.mktemp("run"), run, spikes=[(39, SPIKE_NS)])
    (folder / "report.html").write_bytes(sweep_page(SweepResult(run), folder))
    with Tab(browser, folder / "report.html") as tab:
        yield tab


@pytest.fixture
def tab(opened):
    yield opened
    assert opened.problems == []


def choose_layer(tab, index):
    if tab.page.input_value("#layer") != str(index):
        tab.page.select_option("#layer", index=index)


def test_every_chart_is_drawn_marked_simulated_and_has_units(tab):
    charts = tab.charts()
    assert len(charts) == 6
    for chart in charts:
        assert "SIMULATED" in chart["text"]
        titles = [title for title in chart["titles"] if title != "Time ÷ best"]
        assert titles
        assert all(re.search(r"\((µs|ms|bytes|count|number)", title) for title in titles)


def test_the_table_sorts_by_value_both_ways_with_skipped_cases_last(tab):
    def times():
        texts = tab.column("cases", 6)
        figures = [float(text) for text in texts if text[0].isdigit()]
        assert not any(text[0].isdigit() for text in texts[len(figures) :])
        return figures

    header = tab.page.get_by_role("button", name="stream, µs")
    header.click()
    assert times() == sorted(times())
    assert (times()[0], times()[-1]) == (60, 1900)  # As text, 1900 would come before 60.
    header.press("Enter")
    assert times() == sorted(times(), reverse=True)


def test_the_table_filters_by_words_and_status_and_keeps_reasons(tab):
    status = tab.page.locator("#cases").get_by_label("Status")
    tab.page.fill("#cases input", "direct 16mib")
    assert tab.column("cases", 6) == ["CUDNN_STATUS_NOT_SUPPORTED"]
    assert tab.text("#cases output") == "1 of 33 rows"
    tab.page.fill("#cases input", "")
    status.select_option("over limit")
    assert set(tab.column("cases", 6)) == {"needs more"}
    status.select_option("all")
    assert len(tab.column("cases", 1)) == 33


def test_the_stairs_step_at_the_exact_sizes(tab):
    choose_layer(tab, 0)
    lines = tab.traces("stairs")
    assert lines["fastest choice"]["x"][1:-1] == [18_816, 410_112]
    assert lines["fastest choice"]["y"] == [410, 236, 188, 188]
    assert lines["cuDNN's heuristic"]["y"] == [410, 236, 236]


def test_any_two_algorithms_can_be_set_side_by_side(tab):
    choose_layer(tab, 0)
    tab.page.select_option("#case-a", label="GEMM, limit 16MiB")
    tab.page.select_option("#case-b", label="FFT_TILING, limit 256MiB")
    names = ["A: GEMM, limit 16MiB", "B: FFT_TILING, limit 256MiB"]
    assert all(name in tab.text("#timeline .infolayer") for name in names)
    assert list(tab.traces("histogram")) == names
    boxes = tab.traces("timeline")["convolution call"]["x"]
    longest_ms = max(right - left for left, right in zip(boxes[::6], boxes[1::6], strict=True))
    assert longest_ms == pytest.approx(0.8 * 1.9, rel=0.03)
    assert "event brackets" in tab.text("#timeline figcaption")


def test_the_timeline_zooms_by_button_key_and_drag(tab):
    def length_ns():
        start_ns, end_ns = tab.view_ns()
        return end_ns - start_ns

    def settles_at(expected_ns, within=0.001):
        for _ in range(600):
            if length_ns() == pytest.approx(expected_ns, rel=within):
                return True
            tab.page.wait_for_timeout(50)
        return False

    tab.page.click("[data-view=opening]")
    opening_ns = length_ns()
    tab.page.click("[data-view=in]")
    assert settles_at(opening_ns / 2)
    tab.page.press("#timeline .chart", "-")
    assert settles_at(opening_ns)

    tab.page.locator("#timeline .chart").scroll_into_view_if_needed()
    box = tab.page.locator("#timeline .nsewdrag").bounding_box()
    middle = box["y"] + box["height"] / 2
    tab.page.mouse.move(box["x"] + box["width"] * 0.25, middle)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] * 0.5, middle, steps=2)
    tab.page.mouse.up()
    assert settles_at(opening_ns / 4, within=0.02)


def test_hover_and_keys_tell_what_filled_the_largest_gap(tab):
    choose_layer(tab, 1)
    tab.page.click("[data-view=gap]")
    tab.page.locator("#timeline .chart").scroll_into_view_if_needed()
    plot = tab.page.locator("#timeline .nsewdrag").bounding_box()
    lane = tab.page.locator("#timeline .ytick", has_text="GPU idle").first.bounding_box()
    tab.page.mouse.move(plot["x"] + plot["width"] / 2, lane["y"] + lane["height"] / 2)
    assert tab.text("#timeline .tooltip").startswith("idle: host still launching 3 ms")
    for _ in range(3):
        tab.page.press("#timeline .chart", "ArrowDown")
    assert tab.text("#timeline .tooltip").startswith("GPU idle idle: host still launching 3 ms")


def test_the_bar_of_a_host_bound_algorithm_shows_its_wait(tab):
    choose_layer(tab, 1)
    assert tab.traces("iteration")["waiting for the host"]["x"] == [30, 0]


def test_names_stay_text_and_a_row_gives_its_command(tab):
    tab.page.locator("#cases tr", has_text="onerror").get_by_text(GEMM, exact=True).click()
    assert HOSTILE in tab.text("h1")
    assert tab.text("#case-details").count(HOSTILE) == 3  # in the id, a kernel and a note
    assert shlex.split(tab.text("#command"))[-1] == record(GEMM, layer=HOSTILE).id
    assert tab.foreign_elements() == 0


def test_the_theme_changes_the_page_and_its_charts(tab):
    def backgrounds():
        return tab.page.evaluate(
            "[getComputedStyle(document.body).backgroundColor,"
            " ...[...document.querySelectorAll('.chart')].map(each => each.layout.plot_bgcolor)]"
        )

    light = backgrounds()
    tab.page.press("#theme", "Enter")
    assert all(before != after for before, after in zip(light, backgrounds(), strict=True))


def test_a_bare_summary_of_a_real_gpu_draws_what_it_can_and_says_what_is_missing(browser, tmp_path):
    run = summary(record(GEMM, 70), record(PRECOMP, 60), refused("FFT", size=7), device="Orin")
    (tmp_path / "page.html").write_bytes(sweep_page(SweepResult(run), None))
    with Tab(browser, tmp_path / "page.html", theme="dark") as tab:
        assert len(tab.charts()) == 3
        assert "launch series are missing for 2 cases" in tab.text("#use")
        assert "SIMULATED" not in tab.page.inner_text("body")
        assert tab.page.get_attribute("html", "data-theme") == "dark"
        tab.page.select_option("#layer", index=0)  # No case of this one ran.
        assert "No recommendation" in tab.text("#verdict")
        assert len(tab.charts()) == 1
