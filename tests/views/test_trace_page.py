import pytest

from bench.model.timeline import TraceSource
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.explain import explain
from bench.views.explain import page as trace
from bench.views.explain.document import trace_glance
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.shared import TRACES, needs_shared
from tests.views.runs import HOSTILE, page_data, page_markup
from tests.views.summaries import shown

MS = 1_000_000


def pausing_program(launches=300):
    """Two GPUs with 100 µs kernels. Two thirds through, the first waits 20 ms for its host."""
    builder = TimelineBuilder()
    builder.device_names |= {0: f"SIMULATED {HOSTILE}", 1: "SIMULATED other"}
    now_ns = 0
    for number in range(launches):
        if number == 2 * launches // 3:
            builder.range(HOSTILE, now_ns, now_ns + 20 * MS)
            now_ns += 20 * MS
        builder.call("cudaLaunchKernel", now_ns, now_ns + 5000, correlation=number)
        builder.op("gemm", now_ns + 10_000, now_ns + 110_000, correlation=number)
        now_ns += 102_000
    builder.op("alone", MS, 2 * MS, device=1)
    analysis = analyse(builder.build(TraceSource("made up")))
    return explain(analysis), analysis


def test_findings_gaps_and_ranges_lead_to_their_place_and_names_stay_text(browser, tmp_path):
    (tmp_path / "trace.html").write_bytes(trace.trace_page(*pausing_program(), HOSTILE))
    with Tab(browser, tmp_path / "trace.html") as tab:
        assert ["SIMULATED" in chart["text"] for chart in tab.charts()] == [True, True]
        assert HOSTILE in tab.text("#timeline .infolayer")
        for button in ("#findings button", "#gaps-0 td button", "#ranges-0 td button"):
            tab.page.click("[data-view=opening]")
            assert tab.view_ns()[1] < 5 * MS
            tab.page.locator(button).first.click()
            assert sum(tab.view_ns()) / 2 == pytest.approx(30.4 * MS, rel=0.01)
        assert HOSTILE in tab.text("#timeline .scatterlayer")
        assert tab.foreign_elements() == 0

        tab.page.select_option("#device", "1")
        assert tab.view_ns() == [MS, 2 * MS]
        assert tab.page.locator("#gaps-0").is_hidden()


def test_a_long_trace_is_thinned_and_keeps_its_pause(monkeypatch):
    monkeypatch.setattr(trace, "MARKS", 800)
    scene = page_data(trace.trace_page(*pausing_program(3000), "long"))["devices"][0]["scene"]
    assert scene["merged"] > 5000
    assert scene["largestGap"][1] - scene["largestGap"][0] == 20 * MS + 2000
    merged = {row for row, _, _ in scene["lanes"][-1]["merged"]}
    lengths = [each for row, each in enumerate(scene["lanes"][-1]["lengths"]) if row not in merged]
    assert max(lengths) == pytest.approx(20 * MS, rel=0.001)


def test_a_trace_with_no_gpu_work_says_so_and_draws_nothing():
    builder = TimelineBuilder()
    builder.call("cudaMalloc", 0, 1000)
    analysis = analyse(builder.build(TraceSource("made up")))
    page = trace.trace_page(explain(analysis), analysis, "empty")
    assert "no GPU activity" in page_markup(page)
    assert page_data(page)["devices"] == trace_glance(explain(analysis), analysis) == []


def test_the_terminal_shows_where_the_pause_is():
    line = shown(trace_glance(*pausing_program())).split()[1]
    assert line == "█" * 18 + "~" * 18 + "█" * 9


@needs_shared
@pytest.mark.parametrize(
    ("name", "idle_ns"),
    [
        ("nsys_sqlite/orin_tensorrt_graphs.sqlite", 4.10e9),
        ("nvprof_text/titanx_tf_cudnn_summary.txt", 0),
    ],
)
def test_a_real_traces_page_draws_all_of_its_idle_time(name, idle_ns, tmp_path):
    assert bench("explain", TRACES / name, "--html", tmp_path / "page.html").exit_code == 0
    devices = page_data((tmp_path / "page.html").read_bytes())["devices"]
    drawn_ns = sum(sum(device["scene"]["lanes"][-1]["lengths"]) for device in devices)
    assert drawn_ns == pytest.approx(idle_ns, rel=0.002)
