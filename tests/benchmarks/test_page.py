"""The page of 500 cases and a million launches: its size, and the time to build and to draw it."""

import os
import re
import subprocess

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.summary import TraceRecord
from bench.store.reader import read_summary
from bench.views.sweep.page import sweep_page
from tests.browser import QUIET, find_chromium
from tests.views.runs import write_run
from tests.views.summaries import full_group, summary

LAUNCHES_IN_A_REPEAT = 400  # of five; all are free-running, so the page reads every one
MOST_BYTES = 10_000_000


@pytest.fixture(scope="module", params=["traced", "events only"])
def run(request, tmp_path_factory):
    options = request.config.option
    whole = options.benchmark_enable or not options.benchmark_disable
    trace = TraceRecord(iterations=40) if request.param == "traced" else None
    layers = (
        full_group(layer=f"layer{number}", trace=trace) for number in range(30 if whole else 1)
    )
    timed = [case for layer in layers for case in layer if case.repeats]
    cases = timed[: 500 if whole else 4]
    spikes = [(123, 2_000_000)]
    return write_run(tmp_path_factory.mktemp("run"), summary(*cases), LAUNCHES_IN_A_REPEAT, spikes)


def test_building_it(benchmark, run):
    page = benchmark.pedantic(lambda: sweep_page(SweepResult(read_summary(run)), run), rounds=3)
    benchmark.extra_info.update(bytes=len(page), cases=len(read_summary(run).cases))
    assert len(page) < MOST_BYTES


def test_drawing_it(benchmark, run, tmp_path):
    """In a plain Chromium. The debugger that Playwright attaches slows plotly.js's start."""
    if not benchmark.enabled or find_chromium() is None:
        pytest.skip("only timed, in Chromium; tests/views/ draws the same page")
    path = run / "report.html"
    path.write_bytes(sweep_page(SweepResult(read_summary(run)), run))
    drawn_ms = []

    def open_a_browser():
        command = [
            *(find_chromium(), "--headless", *QUIET, "--window-size=1280,900"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            f"--user-data-dir={tmp_path / str(len(drawn_ms))}",
            *("--timeout=10000", "--dump-dom", path.as_uri()),
        ]
        page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        drawn_ms.append(int(re.search(r'<html[^>]* data-drawn="(\d+)"', page)[1]))
        return len(re.findall(r'<div class="chart[^"]* js-plotly-plot"', page))

    assert benchmark.pedantic(open_a_browser, rounds=5) == 6
    benchmark.extra_info["drawn_ms"] = drawn_ms
