import re

import pytest

from bench.analysis.sweep import SweepResult
from bench.cli.html import save_run_page
from bench.model.summary import TraceRecord
from bench.render import html as frame
from bench.store.archive import launch_file, trace_file
from bench.views.picture import page_data as budgets
from bench.views.picture.scene import KINDS
from bench.views.sweep.idle import glance
from bench.views.sweep.page import sweep_page
from tests.product import ROOT
from tests.views.runs import HOSTILE, page_data, page_markup, write_run
from tests.views.summaries import GEMM, PRECOMP, full_group, record, summary


def test_sections_come_in_order_and_taints_lead():
    run = summary(*full_group(count=2), warnings=["the clocks are not locked"])
    markup = page_markup(sweep_page(SweepResult(run), None))
    sections = ["use", "algorithms", "workspace", "idle", "launches", "details"]
    assert re.findall(r'<section id="(\w+)"', markup) == sections
    top = markup[: markup.index('<section id="algorithms"')]
    assert all(text in top for text in ("the clocks are not locked", "WINOGRAD", "376 µs"))


def test_a_name_can_neither_open_a_tag_nor_end_the_data():
    page = sweep_page(
        SweepResult(summary(record(GEMM, 5, layer=HOSTILE), label="\x1b\u202e" + HOSTILE)), None
    )
    assert b"<img src=x" not in page
    assert page_data(page)["cases"][0]["id"].startswith(HOSTILE)
    assert "\\x1b\\u202e&lt;/script&gt;" in page_markup(page)


def test_a_run_with_no_cases_has_a_page():
    assert page_data(sweep_page(SweepResult(summary()), None))["layers"] == []


@pytest.mark.parametrize("damage", [b"", b"PK\x03\x04 and no more", None])
def test_a_damaged_file_costs_only_its_own_case_and_is_reported(tmp_path, damage):
    run = summary(record(GEMM, 70), record(PRECOMP, 60))
    path = launch_file(write_run(tmp_path, run), run.cases[0].id, 3)
    path.unlink() if damage is None else path.write_bytes(damage)
    page = sweep_page(SweepResult(run), tmp_path)
    assert [profile is None for profile in page_data(page)["profiles"]] == [True, False]
    assert "missing for 1 case:" in page_markup(page)


def test_a_case_is_drawn_from_its_trace_unless_that_is_lacking_incomplete_or_gone(tmp_path):
    traces = [TraceRecord(iterations=40, dropped_records=lost) for lost in (0, 3, 0)]
    run = summary(
        *(record(GEMM, 70, limit=n, trace=each) for n, each in enumerate([*traces, None]))
    )
    trace_file(write_run(tmp_path, run), run.cases[2].id).unlink()
    found = page_data(sweep_page(SweepResult(run), tmp_path))["profiles"]
    assert [profile["brackets"] for profile in found] == [False, True, True, True]
    work = found[0]["scene"]["lanes"][-2]["kinds"]
    assert [KINDS[kind] for kind in work[:5]] == ["helper", "main", "step", "step", "helper"]
    assert found[0]["iteration"] == 80_000


def test_thinning_keeps_every_spike_and_the_histogram_counts_every_launch(tmp_path, monkeypatch):
    monkeypatch.setattr(budgets, "MARKS", 300)
    spikes = [(1500, 900_000), (1501, 800_000), (2903, 700_000)]
    run = summary(record(GEMM, 70))
    [profile] = page_data(sweep_page(SweepResult(run), write_run(tmp_path, run, 3000, spikes)))[
        "profiles"
    ]
    assert len(profile["wait"]["times"]) < profile["wait"]["total"] == 15_000
    assert [time // 100_000 for time in profile["wait"]["times"] if time > 10_000] == [9, 8, 7]
    assert sum(profile["histogram"]) == 15_000
    assert profile["scene"]["merged"] > 0
    assert {wait_ns for _, wait_ns in spikes} <= set(profile["scene"]["lanes"][-1]["lengths"])


def test_a_timeline_is_not_drawn_from_a_disturbed_repeat(tmp_path):
    run = summary(record(GEMM, 70))
    run.cases[0].repeats[-1].disturbed = True
    page = sweep_page(SweepResult(run), write_run(tmp_path, run, spikes=[(9, 900_000)]))
    [profile] = page_data(page)["profiles"]
    assert max(profile["scene"]["lanes"][-1]["lengths"]) < 900_000 < max(profile["wait"]["times"])


def test_a_page_that_cannot_be_built_is_only_a_warning(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(frame, "find_spec", lambda name: None)
    assert save_run_page(tmp_path, SweepResult(summary(record(GEMM, 5)))) is None
    assert "pip install" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_every_kind_of_mark_has_a_look():
    looks = (ROOT / "bench" / "views" / "picture" / "looks.js").read_text(encoding="utf-8")
    assert set(KINDS) <= set(re.findall(r"^  (\w+): \[", looks, re.MULTILINE))


def test_padding_cliffs_and_variants_are_shown_and_a_flush_is_not_drawn_as_a_gap(tmp_path):
    cold = record(GEMM, 900, size=64, cache="cold")
    padded = record(GEMM, 50, layer="stem", filters=30, precision="int8", layout="NHWC")
    run = summary(record(GEMM, 100, size=64), record(GEMM, 400, size=65), cold, padded)
    page = sweep_page(SweepResult(run), write_run(tmp_path, run))
    markup, data = page_markup(page), page_data(page)
    for text in ("1x64x65x65 (cliff)", "Cliffs:", "A cold cache against", "filters padded 30 → 32"):
        assert text in markup
    assert [profile is None for profile in data["profiles"]] == [False, False, True, False]
    assert "missing for" not in markup
    assert "cache=cold" not in data["layers"][data["firstLayer"]]["name"]
    assert glance(SweepResult(summary(cold)), tmp_path) == []
