import csv
import json
import re
import shlex
import subprocess
import sys

import pytest
from pytest_benchmark.stats import Stats

from bench.errors import InputError
from tests.analysis.comparison.runs import case, on_machine, quiet_cases, save
from tests.cli.in_process import bench
from tests.cli.test_compare import save_copies
from tests.views.summaries import PRECOMP, record, refused, summary


@pytest.fixture
def folder(tmp_path):
    """A run folder and a bare summary, with dates against their order."""
    old = summary(case(), refused(PRECOMP), *quiet_cases(), board="agx", started="2025-06-01")
    new = on_machine(summary(case(time=150), *quiet_cases(), board="agx"), cudnn="9.5.0")
    save(tmp_path / "runs/run9/summary.json", old)
    save(tmp_path / "runs/run10.json", new)
    return tmp_path / "runs"


def boards(*arguments):
    return json.loads(bench("history", *arguments, "--json").stdout)["boards"]


def test_a_folder_is_read_by_name_and_wrong_dates_only_warn(folder):
    (folder / "notes.json").write_text("[")
    result = bench("history", folder)
    assert result.exit_code == 0
    assert "Run 1 → 2: cuDNN 9.3.0 → 9.5.0" in result.stdout
    assert "the date goes backwards at run 2" in result.output
    assert "notes.json" in result.output
    assert "notes.json" in bench("history", folder, "--json").stderr


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        '{"exit_status": 0, "started": "2026", "device": "H200", "checks": [{"environment": 1}]}',
        '{"format": 1, "layers": [], "network": "resnet"}',
        '{"traceEvents": [{"ph": "X", "na',
    ],
)
def test_another_kind_of_file_is_passed_over_unless_it_is_named(folder, text):
    (folder / "other.json").write_text(text)
    assert "other.json" not in bench("history", folder).output
    with pytest.raises(InputError, match=r"other\.json"):
        boards(folder / "other.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-20],
        lambda text: text.replace('"format"', '"fromat"'),
        lambda text: text.replace('"cases"', '"rows"'),
        lambda text: text.replace('"ok"', '"fine"'),
    ],
)
def test_a_damaged_summary_in_a_folder_is_named(folder, damage):
    (folder / "copy.json").write_text(damage((folder / "run10.json").read_text()))
    assert "copy.json is damaged" in bench("history", folder, "--json").stderr


def test_nested_folders_are_read_in_the_order_of_their_paths_and_no_run_twice(tmp_path):
    for name in ("agx/2025/run10/summary.json", "agx/2025/run9.json", "agx/2026/a/b/run1.json"):
        save(tmp_path / name, summary(case(), board="agx"))
    save(tmp_path / "agx/2025/run10/copy.json", summary(case(), board="agx"))
    save(tmp_path / ".trash/run.json", summary(case(), board="agx"))
    save(tmp_path / "nano/run/summary.json", summary(case(), board="nano"))
    (tmp_path / "agx/loop").symlink_to(tmp_path)
    (tmp_path / "nano/latest").symlink_to("run")
    assert [[run["name"] for run in board["runs"]] for board in boards(tmp_path)] == [
        ["agx/2025/run9.json", "agx/2025/run10", "agx/2026/a/b/run1.json"],
        ["nano/run"],
    ]


def test_the_total_comes_first_and_the_next_command_runs_as_pasted(folder):
    shown = bench("history", folder).stdout
    assert re.match(r"Total with .*: 700 µs ± 0.2% → 750 µs ± 0.2%, \+7.1%", shown.splitlines()[2])
    assert boards(folder)[0]["totals"][0]["ratio"] == pytest.approx(750 / 700)
    words = shlex.split(shown.replace("\\\n", "").partition("Causes")[2])
    assert bench(*words[words.index("compare") :]).stdout.startswith("FAIL: 1 slower, 1 missing")


def test_arguments_keep_their_order(folder):
    (board,) = boards(folder / "run10.json", folder / "run9", "--only", "block/*/IMPLICIT_GEMM")
    (only,) = board["cases"]
    (step,) = only["steps"]
    assert only["figures"]["stream_ns"] == pytest.approx([150e3, 100e3], rel=0.001)
    assert (step["verdict"], step["environment"]) == ("faster", {"cudnn": ["9.5.0", "9.3.0"]})


def test_one_board_can_be_picked(folder):
    save(folder / "other.json", summary(case(), board="nano"))
    assert [board["name"] for board in boards(folder, "--board", "nano")] == ["nano"]
    with pytest.raises(InputError, match="Did you mean nano"):
        boards(folder, "--board", "nanno")


def test_several_cudnns_are_several_runs_unless_one_is_chosen(tmp_path):
    run = save_copies(tmp_path / "both.json", a=100, b=150)
    (board,) = boards(run, f"{run}@a")
    assert [each["environment"]["cudnn"] for each in board["runs"]] == ["a", "b", "a"]


def test_a_folder_with_no_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        boards(tmp_path)


def test_pytest_benchmark_compares_the_export(folder, tmp_path):
    bench("history", folder, "--export", tmp_path / "export")
    command = [sys.executable, "-m", "pytest_benchmark", "--storage", "export", "compare"]
    subprocess.run([*command, "--csv", "table"], cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "table.csv").open() as file:
        means = [float(row["mean"]) for row in csv.DictReader(file) if row["name"] == case().id]
    assert sorted(means) == pytest.approx([100e-6, 150e-6])


def test_exported_statistics_are_those_of_pytest_benchmark(tmp_path):
    run = summary(case(jitter=[1, 1.02, 0.99, 1.5, 1.01]), board="../up", label="a/b")
    bench("history", save(tmp_path / "run.json", run), "--export", tmp_path / "export")
    (benchmark,) = json.loads((tmp_path / "export/up/0001_a-b.json").read_text())["benchmarks"]
    theirs = Stats()
    for seconds in benchmark["stats"]["data"]:
        theirs.update(seconds)
    expected = theirs.as_dict()
    assert {name: benchmark["stats"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("flags", [(), ("--full",)])
def test_runs_with_no_case_in_common_are_not_called_unchanged(tmp_path, flags):
    runs = [
        save(tmp_path / f"{size}.json", summary(record(PRECOMP, 50, layer=f"at{size}", size=size)))
        for size in (7, 14)
    ]
    text = bench("history", *runs, *flags).stdout
    assert "nothing could be compared" in text
    assert "No clear change" not in text
