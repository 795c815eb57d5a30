"""One tab serves these tests, since opening one costs more than any of them."""

import re
import shlex

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.summary import Status
from bench.views.sweep.page import sweep_page
from tests.browser import NARROW, Tab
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
    opened.follow()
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

    tab.page.check("#all-layers")
    header = tab.page.get_by_role("button", name="stream, µs")
    header.click()
    assert times() == sorted(times())
    assert (times()[0], times()[-1]) == (60, 1900)  # As text, 1900 would come before 60.
    header.press("Enter")
    assert times() == sorted(times(), reverse=True)


def test_the_table_filters_by_words_and_status_and_keeps_reasons(tab):
    status = tab.page.locator("#cases").get_by_label("Status")
    tab.page.check("#all-layers")
    tab.page.fill("#cases [type=search]", "direct 16mib")
    assert tab.column("cases", 6) == ["CUDNN_STATUS_NOT_SUPPORTED"]
    assert tab.text("#cases output") == "1 of 33 rows"
    tab.page.fill("#cases [type=search]", "")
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
    assert "from the events around each call" in tab.text("#timeline figcaption")


def test_the_timeline_zooms_by_button_key_and_drag(tab):
    def length_ns():
        start_ns, end_ns = tab.view_ns()
        return end_ns - start_ns

    def settles_at(expected_ns, within=0.001):
        return tab.settles(lambda: length_ns() == pytest.approx(expected_ns, rel=within))

    tab.page.click("[data-view=opening]")
    opening_ns = length_ns()
    tab.page.click("[data-view=in]")
    assert settles_at(opening_ns / 2)
    tab.page.press("#timeline .chart", "-")
    assert settles_at(opening_ns)

    tab.page.focus("#theme")
    tab.drag("timeline", 0.25, 0.5)
    assert settles_at(opening_ns / 4, within=0.02)
    tab.page.keyboard.press("+")  # The drag has given the chart the keys.
    assert settles_at(opening_ns / 8, within=0.02)


@pytest.mark.parametrize("figure", ["stairs", "iteration", "series", "histogram"])
def test_no_chart_can_be_panned_away_from_its_data(tab, figure):
    def shown():
        return tab.page.eval_on_selector(f"#{figure} .chart", "chart => chart.layout.xaxis.range")

    start, end = shown()
    for key in ("+", *["ArrowLeft"] * 4):
        tab.page.press(f"#{figure} .chart", key)
    assert shown() == pytest.approx([start, (start + end) / 2])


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
    tab.page.check("#all-layers")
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


def shown_case(tab):
    """The case that the menus name, which the details and the command must agree with."""
    layer, case = (tab.text(f"#{menu} option:checked") for menu in ("layer", "case"))
    case_id = tab.text("#case-details dd")
    assert layer == tab.text("#layer-name")
    assert shlex.split(tab.text("#command"))[-1] == case_id
    algorithm, limit = case.split(", limit ")
    assert case_id.endswith(f"/{algorithm}/ws={limit}")
    return case_id


def test_back_and_forward_undo_and_redo_choices_in_the_menus_and_the_page_alike(tab):
    seen = [shown_case(tab)]
    tab.page.click("nav a[href='#details']")
    tab.page.select_option("#case", label="GEMM, limit 16MiB")
    seen.append(shown_case(tab))
    choose_layer(tab, 1)
    seen.append(shown_case(tab))
    assert len(set(seen)) == 3
    for step, expected in (("go_back", 1), ("go_back", 0), ("go_forward", 1), ("go_forward", 2)):
        getattr(tab.page, step)()
        assert shown_case(tab) == seen[expected]


def test_a_link_and_a_return_from_another_page_show_all_that_was_chosen(tab):
    def state():
        timelines = tab.text("#timeline .infolayer")
        return shown_case(tab), timelines, tab.view_ns(), tab.column("cases", 1)

    choose_layer(tab, 1)
    tab.page.select_option("#case-a", label=f"{PRECOMP}, limit 256MiB")
    tab.page.select_option("#case", label="FFT, limit 256MiB")
    tab.page.click("[data-view=gap]")
    tab.page.check("#all-layers")
    tab.page.get_by_role("button", name="stream, µs").click()
    tab.page.fill("#cases [type=search]", "gemm")
    tab.page.click("nav a[href='#idle']")
    chosen, link = state(), tab.fragment_with("#idle?")

    tab.page.goto("about:blank")
    tab.page.go_back()
    tab.page.wait_for_selector("html[data-drawn]")
    assert state() == (*chosen[:2], pytest.approx(chosen[2], abs=1), chosen[3])
    tab.open(link)
    assert state() == (*chosen[:2], pytest.approx(chosen[2], abs=1), chosen[3])
    assert 0 <= tab.page.locator("#idle").bounding_box()["y"] < 200


@pytest.mark.parametrize("value", ["", "99", "-1e999_NaN", "5_1", "%E0%A4%A", "__proto__", HOSTILE])
def test_a_stale_or_bad_fragment_shows_the_page_as_it_opens(tab, value):
    usual = shown_case(tab), tab.view_ns(), tab.column("cases", 1)
    names = ("layer", "case", "case-a", "case-b", "pick", "view", "cases.sort", "cases.status")
    tab.follow(f"#{value}?" + "&".join(f"{name}={value}" for name in (*names, "all-layers", value)))
    assert (shown_case(tab), tab.view_ns(), tab.column("cases", 1)) == usual
    assert tab.foreign_elements() == 0


def test_the_table_follows_the_layer_menu_and_ok_includes_the_best(tab):
    assert set(tab.column("cases", 2)) == {"block"}
    choose_layer(tab, 1)
    assert tab.column("cases", 2) == [HOSTILE] * 3
    status = tab.page.locator("#cases").get_by_label("Status")
    status.select_option("ok")
    assert tab.column("cases", 5) == ["ok", "ok, best"]
    status.select_option("best")
    assert tab.column("cases", 1) == [PRECOMP]


def pick_cell(tab, text):
    label = tab.page.locator("#heat-map .textpoint", has_text=text).first
    label.scroll_into_view_if_needed()
    box = label.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
    assert tab.settles(lambda: text in tab.text("#heat-map .hoverlayer"))
    tab.page.mouse.down()
    tab.page.mouse.up()


def test_a_cell_of_a_case_that_did_not_run_leads_to_its_reason(tab):
    pick_cell(tab, "unsupported")
    assert tab.settles(lambda: "CUDNN_STATUS_NOT_SUPPORTED" in tab.text("#case-details"))


def test_on_a_phone_charts_and_tooltips_fit_and_a_layer_stays_beside_its_choice(tab):
    with tab.narrow():
        assert tab.cut_off() == []
        assert "best" in tab.text("#heat-map .chart")
        for _ in range(3):
            tab.page.press("#timeline .chart", "ArrowDown")
            assert tab.page.locator("#timeline .tooltip").bounding_box()["width"] > 70
            assert tab.cut_off() == []

        row = tab.page.locator("#advice tbody tr").first
        name, use = row.locator("td").first, row.locator("td", has_text="WINOGRAD")
        assert use.bounding_box()["x"] + use.bounding_box()["width"] < NARROW
        tab.page.eval_on_selector("#advice .scroll", "table => { table.scrollLeft = 9999 }")
        assert use.bounding_box()["x"] < 0 < name.bounding_box()["x"]


def test_an_uncertain_choice_and_disturbed_repeats_are_marked(browser, tmp_path):
    busy, steady = record(GEMM, [44, 44, 291, 44, 44]), record(PRECOMP, 89)
    busy.repeats[2].disturbed = True
    close = [record(GEMM, [18, 20, 26], layer="close"), record(PRECOMP, 22, layer="close")]
    run = summary(busy, steady, *close)
    (tmp_path / "page.html").write_bytes(sweep_page(SweepResult(run), write_run(tmp_path, run)))
    with Tab(browser, tmp_path / "page.html") as tab:
        assert "uncertain" not in tab.text("#verdict")
        assert tab.column("cases", 5) == ["ok, best, disturbed", "ok"]
        assert "44 µs, 291 µs (disturbed), 44 µs" in tab.text("#case-details")
        assert "during repeat 3 of A (shaded)" in tab.text("#series figcaption")
        shapes = tab.page.eval_on_selector("#series .chart", "chart => chart.layout.shapes")
        assert [(each["x0"], each["x1"]) for each in shapes if "fillcolor" in each] == [(120, 180)]

        choose_layer(tab, 1)
        assert re.search("uncertain: .* range from", tab.text("#algorithms .warning #verdict"))
        assert "uncertain" in tab.column("advice", 2)[1]
        assert tab.column("cases", 5)[0] == "ok, best, uncertain"
        assert "best?" in tab.text("#heat-map .chart")


def test_a_quick_run_says_what_it_left_out_and_warns_of_no_damage(browser, tmp_path):
    run = summary(record(GEMM, 70), record(PRECOMP, 60), quick=True)
    (tmp_path / "page.html").write_bytes(sweep_page(SweepResult(run), tmp_path, strict=True))
    with Tab(browser, tmp_path / "page.html") as tab:
        text = tab.page.inner_text("body")
        assert "A quick run has no timelines" in text
        assert not re.search("damaged|Launch by launch|no launches", text)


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
        pick_cell(tab, "unsupported")
        tab.fragment_with("#details")
