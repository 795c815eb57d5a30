"""`bench diagnose` on the simulator, and `bench report` on what it saves."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench.model.diagnosis import Diagnosis
from bench.store.reader import read_diagnosis
from bench.store.writer import encode_diagnosis
from tests.analysis.diagnosis.measured import concluded, one_round, subject
from tests.product import LAYER, ROOT
from tests.runner.sweep.test_interruption import wait_for
from tests.views.runs import page_data

GEMM, PRECOMP = "IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM"
EXPERIMENTS = {
    *("queued", "graph", "graph_of_one", "delay_half", "delay_once", "delay_twice", "headroom"),
    *("sync_each", "sync_some", "larger", "smaller", "other_clear"),
    *("without:conv", "without:relu", "without:memset"),
    *("connections_1", "connections_32", "eager", "traced"),
    *("empty", "watcher", "paced", "long_gaps", "kernel_pairs"),
}


def report(*arguments):
    """With no simulator, and so with no GPU."""
    command = [sys.executable, "-m", "bench", "report", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_the_worst_cases_of_a_config_go_through_every_experiment_and_are_saved(product):
    config = product.config(algorithms=[GEMM, PRECOMP, "DIRECT"], workspace=[0, "16MiB"])
    variables = {"SIM_SCENARIO": "host-bound", "SIM_CUPTI": "ok"}
    options = ("--out", product.out, "--json", "--html", "copy.html")
    outcome = product.run("diagnose", config, *options, variables=variables)
    assert outcome.status == 0, outcome.stderr
    page = (product.out / "report.html").read_bytes()
    assert page == (product.folder / "copy.html").read_bytes()
    assert [profile["brackets"] for profile in page_data(page)["profiles"]] == [False, False]
    assert product.log("violation") == []

    printed = json.loads(outcome.stdout)
    assert printed == json.loads((product.out / "diagnosis.json").read_text())
    assert printed["complete"]
    assert {case["id"].split("/")[-2] for case in printed["cases"]} == {GEMM, PRECOMP}
    for case in printed["cases"]:
        assert case["causes"][0] == "host_bound"
        assert {each["name"] for each in case["experiments"] if each["effect"]} == EXPERIMENTS
        assert all(each["effect"]["interval_ns"] for each in case["experiments"])
    index_step = printed["contrasts"][0]["answers"][1]["answer"]
    assert index_step.startswith("On the GPU, on every call: the trace shows")

    assert [(len(row.repeats), bool(row.trace)) for row in outcome.summary.cases] == [(3, True)] * 2
    assert len({span["pid"] for span in product.log("span")}) >= 3 * 5
    for name in ("diagnosis.json", "diagnosis.md"):
        assert str(Path.home()) + "/" not in (product.out / name).read_text()
    shown = " ".join(report(product.out, "--full").stdout.split())
    assert "Causes and remedies (simulated)" in shown
    assert "Which is faster regardless?" in shown

    again = product.run("diagnose", config, "--out", product.out)
    assert (again.status, "never overwritten" in again.stderr) == (2, True)
    assert "--resume" not in again.stderr


@pytest.mark.slow
def test_a_run_is_diagnosed_without_a_survey_and_an_interrupt_keeps_its_rounds(product, tmp_path):
    layers = [LAYER | {"name": f"layer{number}"} for number in range(5)]
    sweep = product.sweep(layers=layers, sequence=["conv"])
    summary = json.loads((sweep.folder / "summary.json").read_text())
    summary["cases"][3]["repeats"][0]["stream_ns"] *= 1e6
    (tmp_path / "edited.json").write_text(json.dumps(summary))

    saved = tmp_path / "diagnosis" / "diagnosis.json"
    process = product.start("diagnose", "edited.json", "--out", saved.parent)
    wait_for(lambda: saved.exists() and read_diagnosis(saved).cases[0].trials)
    process.send_signal(signal.SIGINT)
    outcome = product.finish(process)
    assert outcome.status == 130
    assert "Looking for the worst" not in outcome.stderr
    assert "bench report" in outcome.stderr

    diagnosis = read_diagnosis(saved)
    assert diagnosis.cases[0].id.startswith("layer3/")
    assert not diagnosis.complete
    assert all(case.trials.rounds for case in diagnosis.cases)
    assert any("no kernel trace" in note for note in diagnosis.notes)
    assert "unfinished" in (saved.parent / "diagnosis.md").read_text()


def test_a_case_that_cannot_run_is_inconclusive_and_fails_the_command(product):
    outcome = product.run("diagnose", product.config(algorithms=["DIRECT"], cache=["warm", "cold"]))
    assert outcome.status == 1
    assert (
        " ".join(outcome.stdout.split()).count("is inconclusive. The case ended as unsupported")
        == 1
    )
    assert "are diagnosed warm" in outcome.stdout
    assert len(list(product.folder.glob("results/diagnosis-*/diagnosis.json"))) == 1


@pytest.fixture
def saved(tmp_path):
    folder = tmp_path / "my run"
    folder.mkdir()
    cases, contrasts = concluded(subject(one_round()), subject(one_round(host=150), PRECOMP))
    diagnosis = Diagnosis(complete=True, cases=cases, contrasts=contrasts)
    (folder / "diagnosis.json").write_bytes(encode_diagnosis(diagnosis))
    return folder


def test_the_nsys_line_is_one_line_that_names_the_run_and_the_case(saved):
    shown = report(saved, "--only", GEMM, "--full").stdout
    (line,) = (line for line in shown.splitlines() if "nsys profile" in line)
    assert f"bench sweep '{saved}/summary.json' --only block/" in line
    assert line.endswith("--nvtx")
    assert PRECOMP not in shown
    screen = report(saved, "--only", GEMM).stdout.replace("\\\n", "")
    assert shlex.split(screen.partition("Under nsys")[2]) == shlex.split(line)


@pytest.mark.parametrize(
    ("contents", "words"),
    [('{"format": 99}', "Upgrade bench"), ('{"format": 1, "cases": [{', "is damaged")],
)
def test_a_diagnosis_that_cannot_be_read_says_why(saved, contents, words):
    (saved / "diagnosis.json").write_text(contents)
    done = report(saved)
    assert (done.returncode, words in done.stderr) == (2, True)
