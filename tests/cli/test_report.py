import json

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from bench.cli.report import report
from bench.errors import InputError
from bench.model.summary import Status
from tests.views.runs import page_data, write_run
from tests.views.summaries import GEMM, PRECOMP, full_group, record, refused, summary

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
    assert "Idle profile" in invoke(tmp_path / "summary.json", "--full").stdout
    renamed = (tmp_path / "summary.json").rename(tmp_path / "older.json")
    assert "Idle profile" not in invoke(renamed, "--full").stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [("summary.json", "is not a page"), (".", "is a folder"), ("summary.json/x", "not a writable")],
)
def test_a_page_never_replaces_anything_else(run, name, cause):
    with pytest.raises(InputError, match=cause):
        invoke(run, "--html", run / name)
    assert names(run) == ["summary.json"]


@pytest.fixture
def network(tmp_path):
    cases = *full_group(layer="once", scale=2), *full_group(layer="often", count=5)
    (tmp_path / "summary.json").write_bytes(msgspec.json.encode(summary(*cases)))
    return tmp_path / "summary.json"


def test_every_table_is_shown_only_with_full_or_for_one_layer(network):
    def tables(*arguments):
        return invoke(network, *arguments).stdout.count("Idle time and gaps")

    assert (tables(), tables("--only", "ws=0")) == (0, 0)
    assert (tables("--full"), tables("--only", "often")) == (2, 1)


def test_a_smaller_workspace_changes_the_answer_and_the_choices_but_not_the_run(network):
    folder = network.parent
    text = invoke(folder, "--workspace", "18.4KiB").stdout
    assert "take 1.65 ms ± 0.7% with 18.4 KiB of workspace" in text
    assert "--workspace 18.4KiB --choices" in " ".join(text.replace("\\\n", "").split())
    assert names(folder) == ["summary.json"]
    for size, expected in (("18816B", (PRECOMP, 18_816)), ("18815B", (GEMM, 0)), ("0", (GEMM, 0))):
        invoke(folder, "--workspace", size, "--choices", folder / "c.json")
        layers = json.loads((folder / "c.json").read_text())["layers"]
        assert [(each["algorithm"], each["workspace_bytes"]) for each in layers] == [expected] * 2


@pytest.mark.parametrize("size", ["", "lots", "-1MiB", "4"])
def test_a_workspace_that_is_no_size_is_bad_input(network, size):
    with pytest.raises(InputError, match="--workspace: "):
        invoke(network, "--workspace", size)


def test_markdown_holds_the_answer_and_every_table(network):
    target = network.with_name("notes.md")
    for _ in range(2):  # The second replaces the first.
        assert "Ship it" in invoke(network, "--markdown", target).stdout
    text = target.read_text(encoding="utf-8")
    assert text.index("6 convolutions take") < text.index("Idle time and gaps")
    assert invoke(network, "--markdown", "-").stdout == text
    with pytest.raises(InputError, match="not overwritten"):
        invoke(network, "--markdown", network)


def test_a_need_that_an_early_run_rounded_down_is_read_rounded_up(tmp_path):
    case = refused(GEMM, Status.OVER_LIMIT, "needs 11.5 KiB of workspace", need=11_800)
    (tmp_path / "summary.json").write_bytes(msgspec.json.encode(summary(case)))
    invoke(tmp_path)
    assert "needs 11.6 KiB of workspace" in (tmp_path / "summary.csv").read_text(encoding="utf-8")
