"""A preview's screen, Markdown and page, from made-up rankings."""

from dataclasses import replace

import pytest

from bench.analysis.preview import judge
from bench.model.axes import Layout
from bench.model.precision import PRESETS
from bench.model.ranking import Ranking
from bench.render.markdown import render_markdown
from bench.render.screen import SCREEN_LINES
from bench.render.terminal import line_count
from bench.views.preview.document import PreviewReport
from bench.views.preview.page import preview_page
from bench.views.preview.wording import attention, change_text
from tests.browser import Tab
from tests.views.previews import ALSO_FAST, FAST, HUNGRY, PLAIN, UNCHECKED, layer, upgrade

MARKUP = "<img src=x onerror=alert(1)>"
MIXED = upgrade(
    (layer("heavy", count=6), [FAST], [ALSO_FAST]),
    (layer("pointwise", count=2), [UNCHECKED, FAST], [UNCHECKED, FAST]),
    (layer(MARKUP), [FAST], [HUNGRY, PLAIN]),
    (layer("lost"), [FAST], []),
)


def test_the_text_gives_the_weights_the_doubts_and_the_limits():
    text = render_markdown(PreviewReport(MIXED).whole())
    for expected in (
        "changes for 3 of 4 cases, with 80% of the arithmetic",
        "No engine is left for 1 (10%). 1 (10%) is worrying.",
        "a reason to measure",
        "cuDNN prefers eng36, which needs 1 GiB",
        "| eng58? else eng47_k2=1 | cuBLASLt? else Tensor Cores |",
        "is an approximation",
        "JetPack's builds",
    ):
        assert expected in text
    assert MARKUP not in text


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ([], [FAST], "gains an engine"),
        ([UNCHECKED], [FAST], "another engine"),
        ([PLAIN], [FAST], "gains Tensor Cores"),
        ([PLAIN], [UNCHECKED, FAST], "another engine"),
    ],
)
def test_a_gain_is_claimed_only_where_no_unchecked_engine_could_undo_it(old, new, text):
    [change] = upgrade((layer(), old, new)).upgrades[0].changes
    assert change_text(change) == text


def test_a_measured_desktop_gpu_gets_neither_caveat():
    found = upgrade((layer(), [FAST], [FAST]), device="t4")
    found = replace(found, device=replace(found.device, approximate=False))
    text = render_markdown(PreviewReport(found).whole())
    assert "no pick changes" in text
    assert not any(word in text for word in ("approximation", "JetPack", "?"))


def test_hundreds_of_changes_fit_one_screen_with_the_worst_on_it():
    rows = [(layer(f"conv{number}" * 9, count=9), [FAST], [PLAIN]) for number in range(300)]
    screen = PreviewReport(upgrade(*rows, (layer("lost"), [FAST], []))).screen([], SCREEN_LINES)
    assert line_count(screen) <= SCREEN_LINES
    assert "loses its last engine" in render_markdown(screen)


def test_the_page_charts_the_arithmetic_and_filters_the_changes(browser, tmp_path):
    path = tmp_path / "preview.html"
    path.write_bytes(preview_page(MIXED))
    with Tab(browser, path) as tab:
        assert {name: trace["x"] for name, trace in tab.traces("arithmetic").items()} == {
            "Tensor Cores": [80, 60],
            "no Tensor Cores": [0, 10],
            "no engine": [0, 10],
            "not certain": [20, 20],
        }
        assert tab.column("changes-0", 1) == ["lost", MARKUP, "heavy"]
        tab.page.select_option("#changes-0 select", "another engine")
        assert tab.column("changes-0", 1) == ["heavy"]
        assert tab.foreign_elements() == 0
        with tab.narrow():
            assert tab.settles(lambda: tab.cut_off() == [])


@pytest.mark.parametrize(
    ("layout", "in_nhwc", "remark"),
    [
        (Layout.NCHW, (PLAIN,), " They do not come with NHWC."),
        (Layout.NCHW, (UNCHECKED, PLAIN), " Only a GPU can tell whether they come with NHWC."),
        (Layout.NHWC, (PLAIN,), ""),
    ],
)
def test_an_edit_is_ruled_out_only_if_it_was_tried_and_its_pick_is_certain(layout, in_nhwc, remark):
    asked = layer(precision=PRESETS["fp16"], layout=layout)
    [found] = judge([asked], lambda c: Ranking(in_nhwc if c.layout is Layout.NHWC else (PLAIN,)))
    assert attention(found) == f"no Tensor Cores.{remark}"


def test_a_single_pick_is_summed_up_in_the_singular():
    summary = PreviewReport(upgrade((layer(), [PLAIN], [PLAIN]))).answer()[-1]
    assert "0 of 1 pick uses Tensor Cores" in summary.text
