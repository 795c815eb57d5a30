import json

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from bench.cli.report import report
from bench.errors import InputError
from tests.views.runs import page_data, write_run
from tests.views.summaries import GEMM, PRECOMP, record, summary

app = typer.Typer()
app.command()(report)


@pytest.fixture
def run(tmp_path):
    cases = [record(GEMM, 100), record(PRECOMP, 50)]
    (tmp_path / "summary.json").write_bytes(msgspec.json.encode(summary(*cases)))
    return tmp_path


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_folder_gets_its_tables_printed_and_its_files_rebuilt(run):
    (run / "summary.md").write_text("stale")
    assert f"Use {PRECOMP}" in invoke(run).stdout
    assert f"Use {PRECOMP}" in (run / "summary.md").read_text(encoding="utf-8")
    assert len((run / "summary.csv").read_bytes().splitlines()) == 3


def test_a_bare_summary_is_only_read(run):
    assert f"Use {PRECOMP}" in invoke(run / "summary.json").stdout
    assert names(run) == ["summary.json"]


def test_only_ranks_the_chosen_cases_says_so_and_leaves_the_files(run):
    text = invoke(run, "--only", GEMM).stdout
    assert f"Use {GEMM}" in text
    assert "picked 1 of 2 cases" in text
    assert names(run) == ["summary.json"]


def test_json_is_the_summary_and_nothing_else(run):
    stored = json.loads((run / "summary.json").read_bytes())
    assert json.loads(invoke(run, "--json").stdout) == stored
    narrowed = json.loads(invoke(run, "--json", "--only", PRECOMP).stdout)
    assert narrowed == stored | {"cases": stored["cases"][1:]}


def test_a_file_that_cannot_be_written_is_only_a_warning(run):
    (run / "summary.md").mkdir()  # unlike a permission, this stops root too
    result = invoke(run)
    assert result.exit_code == 0
    assert "warning: summary.md was not rewritten" in result.output
    assert f"Use {PRECOMP}" in result.stdout
    assert (run / "summary.csv").exists()


def test_a_pattern_that_matches_nothing_is_bad_input(run):
    with pytest.raises(InputError, match="nowhere"):
        invoke(run, "--only", "nowhere")


def test_a_missing_run_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        invoke(tmp_path / "absent")


def test_a_folder_gets_its_page_rebuilt(run):
    invoke(run)
    assert len(page_data((run / "report.html").read_bytes())["cases"]) == 2


def test_a_bare_summary_gives_a_page_of_the_chosen_cases_when_asked(run):
    invoke(run / "summary.json", "--only", PRECOMP, "--html", run / "new" / "page.html")
    assert len(page_data((run / "new" / "page.html").read_bytes())["cases"]) == 1


def test_a_renamed_summary_is_not_drawn_with_the_launches_beside_it(tmp_path):
    write_run(tmp_path, summary(record(GEMM, 100)))
    assert "Idle profile" in invoke(tmp_path / "summary.json").stdout
    renamed = (tmp_path / "summary.json").rename(tmp_path / "older.json")
    assert "Idle profile" not in invoke(renamed).stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [("summary.json", "is not a page"), (".", "is a folder"), ("summary.json/x", "not a writable")],
)
def test_a_page_never_replaces_anything_else(run, name, cause):
    with pytest.raises(InputError, match=cause):
        invoke(run, "--html", run / name)
    assert names(run) == ["summary.json"]
