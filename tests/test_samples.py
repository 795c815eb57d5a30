import json
import re

import pytest
from typer.testing import CliRunner

from bench.cli.app import app
from bench.readers.detect import read_trace
from samples import generate
from tests.trace.program import explained

SUMMARIES = [generate.FOLDER / f"simulated-{label}.json" for label in generate.SWEEPS]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("simulated-sync.sqlite", "sync_drains_queue"),
        ("simulated-readbacks.json.gz", "frequent_small_copies"),
    ],
)
def test_a_sample_trace_is_what_the_generator_makes_and_tells_its_story(name, kind, tmp_path):
    generate.write_traces(tmp_path)
    explanation = explained(read_trace(generate.FOLDER / name))
    assert explanation == explained(read_trace(tmp_path / name))
    assert explanation.simulated
    assert explanation.findings[0].kind == kind


def test_the_sample_summaries_show_a_regression():
    result = CliRunner().invoke(app, ["compare", *map(str, SUMMARIES), "--json"])
    assert {case["verdict"] for case in json.loads(result.stdout)["cases"]} == {"slower"}


@pytest.mark.parametrize("path", SUMMARIES, ids=lambda path: path.name)
def test_a_sample_summary_is_marked_simulated_and_holds_no_path(path):
    text = path.read_text(encoding="utf-8")
    assert json.loads(text)["environment"]["device"].startswith("SIMULATED")
    assert not re.search(r'[" ]~?/\w', text)
