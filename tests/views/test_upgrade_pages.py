"""The pages of `compare` and `history`, across one made-up upgrade."""

import re

import pytest

from bench.store.writer import encode_summary
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.views.runs import HOSTILE, page_markup
from tests.views.summaries import GEMM, PRECOMP, record, refused, summary


def times(usual):
    return [usual * factor for factor in (0.995, 1, 1.005, 1, 1)]


@pytest.fixture
def runs(tmp_path):
    steady = [record(GEMM, times(400), layer=HOSTILE), record(GEMM, times(50), layer="other")]
    old = summary(
        record("heuristic", times(200), picks=PRECOMP, layer=HOSTILE),
        record("FFT", times(900), layer=HOSTILE),
        *steady,
    )
    new = summary(
        record("heuristic", times(400), picks=GEMM, layer=HOSTILE, kernels=["convolve", HOSTILE]),
        refused("FFT", layer=HOSTILE),
        *steady,
    )
    new.environment["cudnn"] = "9.5.0"
    for name, run in (("1.json", old), ("2.json", old), ("3.json", new)):
        (tmp_path / name).write_bytes(encode_summary(run))
    return tmp_path


def test_a_comparison_leads_with_its_total_and_verdict_then_shows_ratios_and_kernels(browser, runs):
    path = runs / "page.html"
    assert bench("compare", runs / "2.json", runs / "3.json", "--html", path).exit_code == 1
    markup = page_markup(path.read_bytes())
    parts = (
        "Total with the best algorithms",
        "FAIL: 1 lost, 1 slower",
        ">9.5.0</td>",
        'id="ratios"',
        'id="sides"',
    )
    assert sorted(parts, key=markup.index) == list(parts)

    with Tab(browser, path) as tab:
        slower = tab.traces("ratios")["slower"]
        assert slower["x"] == [2]
        assert 0 < slower["error_x"]["array"][0] < 0.1
        tab.page.locator("#cases").get_by_label("Verdict").select_option("slower")
        tab.page.locator("#cases tr:not([hidden]) td button").click()
        kernels = tab.page.locator("#sides tr", has_text="kernels")
        assert kernels.locator("del").all_text_contents() == ["offsets"]
        assert kernels.locator("ins").all_text_contents() == [HOSTILE]
        assert ["SIMULATED" in chart["text"] for chart in tab.charts()] == [True, True]
        assert HOSTILE in tab.charts()[0]["text"]
        assert tab.foreign_elements() == 0

        picked, link = tab.text("#case-id"), tab.fragment_with("case=")
        tab.page.go_back()
        assert tab.text("#case option:checked").startswith("lost")
        assert "/FFT/" in tab.text("#case-id")
        tab.follow(link)
        assert tab.text("#case-id") == picked
        with tab.narrow():
            assert tab.cut_off() == []


def test_a_history_plots_each_layer_with_the_upgrade_and_its_steps(browser, runs):
    assert bench("history", runs, "--html", runs / "page.html").exit_code == 0
    with Tab(browser, runs / "page.html", theme="dark") as tab:
        assert re.match(r"Total with .*: 250 µs.* → 450 µs", tab.text("main > section"))
        lines = tab.traces("over-time")
        assert lines["heuristic"]["y"] == pytest.approx([200, 200, 400], rel=0.001)
        assert (lines["step"]["x"], sorted(lines["step"]["text"])) == ([3, 3], ["2.00×", "lost"])
        [chart] = tab.charts()
        assert "cuDNN 9.3.0 → 9.5.0" in chart["text"]
        assert "SIMULATED" in chart["text"]
        tab.page.locator("#layers").get_by_role("button", name="other").click()
        assert tab.traces("over-time")[GEMM]["y"] == pytest.approx([50] * 3, rel=0.001)
        assert tab.foreign_elements() == 0
        tab.page.go_back()
        assert tab.page.input_value("#layer") == "0"
        assert "heuristic" in tab.traces("over-time")


def test_a_history_tells_its_runs_apart_at_any_width_and_dashes_only_upgrades(browser, runs):
    for path in runs.iterdir():
        path.rename(
            runs / f"resnet18-on-the-first-agx-orin-every-night-at-three-2025010{path.name}"
        )
    bench("history", runs, "--html", runs / "page.html")
    days = ("20250101", "20250102", "20250103")
    with Tab(browser, runs / "page.html") as tab:
        ticks = tab.page.locator("#over-time .xtick").all_text_contents()
        assert all(day in tick for day, tick in zip(days, ticks, strict=True))
        assert tab.page.locator("#over-time .js-line[style*=dasharray]").count() == 0
        assert tab.page.locator("#over-time .shapelayer [style*=dasharray]").count() == 1
        with tab.narrow():
            assert tab.cut_off() == []
            assert all(text in tab.text("#over-time") for text in (*days, "9.3.0 → 9.5.0"))


def test_the_terminals_history_has_a_sparkline_for_each_case(runs):
    text = bench("history", runs).stdout
    assert all(line in text for line in (" ▁▁█", " ▁▁·", " ▁▁▁"))
