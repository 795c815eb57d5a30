import itertools

import pytest

from bench.model.timeline import CopyDirection, OpKind, TraceSource
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.trace.explain import explain, explain_with_ops
from bench.views.explain import page as trace
from bench.views.explain.document import trace_glance
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.shared import TRACES, needs_shared
from tests.trace import stories
from tests.views.runs import HOSTILE, page_data, page_markup
from tests.views.summaries import shown

MS = 1_000_000
PAGEABLE = {"kind": OpKind.MEMCPY, "direction": CopyDirection.TO_DEVICE, "pageable": 1}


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
        tab.page.go_back()
        assert tab.page.input_value("#device") == "0"
        assert tab.page.locator("#gaps-0").is_visible()


def starting_program():
    """A pageable copy blocks for 30 ms. Then come a gap of many short ranges, and a deep range."""
    builder = TimelineBuilder()
    numbers = itertools.count()

    def launch(at_ms, start_ms, end_ms):
        number = next(numbers)
        builder.call("cudaLaunchKernel", at_ms * MS, at_ms * MS + 5000, correlation=number)
        builder.op("gemm", start_ms * MS + 10_000, end_ms * MS, correlation=number)

    def copy(start_ms, end_ms, busy_from_ms):
        number = next(numbers)
        builder.call("cudaMemcpyAsync", start_ms * MS, end_ms * MS, correlation=number)
        builder.op("memcpy HtoD", busy_from_ms * MS, end_ms * MS, correlation=number, **PAGEABLE)

    launch(0, 0, 1)
    copy(1, 31, busy_from_ms=1)
    for step in range(50):  # They cover 90% of the gap from 31 ms to 131 ms.
        builder.range("load", (31 + 2 * step) * MS, (31 + 2 * step) * MS + 1_200_000)
        builder.range("build", (32 + 2 * step) * MS + 300_000, (32 + 2 * step) * MS + 900_000)
    launch(131, 131, 132)
    for depth in range(7):
        builder.range(f"level {depth}", 132 * MS + depth, 152 * MS - depth)
    launch(152, 152, 153)
    copy(153, 163, busy_from_ms=162)  # This shorter copy costs more idle time.
    launch(163, 163, 199)
    builder.range("queued early", 164 * MS - 1000, 164 * MS + 9000)
    launch(164, 200, 201)
    analysis = analyse(builder.build(TraceSource("made up")))
    return explain(analysis), analysis


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "trace.html"
    path.write_bytes(trace.trace_page(*starting_program(), "starting"))
    with Tab(browser, path) as tab:
        yield tab


@pytest.fixture
def tab(opened):
    opened.follow()
    yield opened
    assert opened.problems == []


def show_pageable_copy(tab):
    tab.page.locator("#findings .card", has_text="pageable memory blocked").locator(
        "button"
    ).click()


def test_a_pageable_copy_leads_to_the_call_that_its_message_names(tab):
    show_pageable_copy(tab)
    assert tab.outline_ns() == pytest.approx([1 * MS, 31 * MS])


@pytest.mark.parametrize("name", ["level 6", "queued early"])
def test_a_picked_range_is_drawn_however_deep_it_is_or_long_before_its_gap(tab, name):
    tab.page.locator("#ranges-0").get_by_role("button", name=name).click()
    assert name in tab.text("#timeline .scatterlayer")  # A mark is named only if it is wide.


def test_a_gap_names_the_short_ranges_that_fill_it_and_shows_its_whole_length(tab):
    assert tab.column("gaps-0", 3)[0] == "host work"
    assert tab.column("gaps-0", 4)[0] == "50 × load (60%), 50 × build (30%)"
    tab.page.locator("#gaps-0 td button").first.click()
    assert "Gap of 100 ms" in tab.text("#timeline .infolayer")
    for _ in range(2):  # The last lane is the queue's depth, and the one above it is idle time.
        tab.page.keyboard.press("ArrowUp")
    assert tab.text("#timeline .tooltip").endswith("part of a gap of 100 ms")


def test_the_timeline_cannot_be_panned_or_zoomed_beyond_the_trace(tab):
    for key in ("-", "-", "+", *["ArrowRight"] * 4):
        tab.page.press("#timeline .chart", key)
    assert tab.view_ns() == pytest.approx([100.5 * MS, 201 * MS])
    tab.follow("#?view=900000000000_900001000000")
    assert tab.view_ns() == pytest.approx([200 * MS, 201 * MS])


def test_back_returns_from_a_pick_and_a_link_leads_to_it(tab):
    whole = tab.view_ns()
    show_pageable_copy(tab)
    view, link = tab.view_ns(), tab.fragment_with("pick=")
    tab.page.go_back()
    assert tab.view_ns() == whole
    tab.follow(link)
    assert [*tab.view_ns(), *tab.outline_ns()] == pytest.approx([*view, 1 * MS, 31 * MS])


def test_it_fits_a_phone(tab):
    with tab.narrow():
        show_pageable_copy(tab)
        assert tab.cut_off() == []


@needs_shared
def test_the_orin_traces_copy_and_largest_gap_are_found(browser, tmp_path):
    path = TRACES / "nsys_sqlite/orin_tensorrt_graphs.sqlite"
    bench("explain", path, "--html", tmp_path / "page.html")
    with Tab(browser, tmp_path / "page.html") as tab:
        show_pageable_copy(tab)
        assert tab.outline_ns() == pytest.approx([543 * MS, 910 * MS], rel=0.002)
        assert tab.column("gaps-0", 4)[0] == (
            "141 × myelinGraphDeserializeBinary (67%), 141 × myelinGraphLoadPersistent (28%)"
        )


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


def test_the_predicted_timeline_lies_under_the_recorded_one_and_ends_sooner(browser, tmp_path):
    analysis = analyse(stories.profiling_sync().timeline())
    explanation, predicted = explain_with_ops(analysis)
    (device,) = explanation.devices
    (tmp_path / "trace.html").write_bytes(trace.trace_page(explanation, analysis, "t", predicted))
    with Tab(browser, tmp_path / "trace.html") as tab:
        assert "Predicted, with every remedy: 1.2× faster" in tab.text("#timeline .infolayer")
        assert "Drop the waits: a step would go from" in tab.text("#findings")
        assert "convolution" in tab.text("#busy")
        kernels = tab.traces("timeline")["kernel"]
        points = [(y, x) for x, y in zip(kernels["x"], kernels["y"], strict=True) if x is not None]
        upper, lower = min(points)[0], max(points)[0]
        ends_ms = [max(x for y, x in points if y == level) for level in (upper, lower)]
        spans_ns = (device.span_ns, device.replay.of("all").span_ns)
        expected_ms = [(device.first_start_ns + span_ns) / MS for span_ns in spans_ns]
        assert ends_ms == pytest.approx(expected_ms, rel=0.01)
