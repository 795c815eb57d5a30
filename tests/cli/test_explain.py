import csv
import json
import shlex

import pytest
from typer.testing import CliRunner

from bench.cli.app import app
from bench.errors import InputError
from bench.model.timeline import RangeKind
from bench.units import format_ns
from tests.cli.in_process import bench
from tests.product import ROOT
from tests.trace import stories
from tests.trace.files import kineto_text, write_nsys
from tests.trace.program import MS, US, Program

HOSTILE = "=\x1b[2J[red]<b>|*x*"


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def trace(tmp_path):
    return write_nsys(stories.profiling_sync().timeline(), tmp_path / "trace.sqlite")


def test_one_screen_holds_the_answer_with_the_verdict_first(trace):
    lines = explain(trace).splitlines()
    assert "The main cause is a synchronise that drains the queue" in lines[0]
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    text = " ".join(" ".join(lines).split())
    parts = (
        *("SIMULATED", "busy", "Remedy:", "by cause", "drained the queue: sync", "by kind"),
        *("Largest gaps", "by range", "by pair", "host call", "queue wait", "GPU time"),
        "cannot show",
    )
    everything = " ".join(explain(trace, "--full").split())
    positions = [everything.index(part) for part in parts]
    assert positions == sorted(positions)
    assert {part for part in parts if part not in text} <= {"Largest gaps", "by range", "by pair"}
    assert "computeOffsetsKernel [helper: offsets]" in " ".join(explain(trace, "--top", 9).split())


def test_json_has_the_promised_fields(trace):
    document = json.loads(explain(trace, "--json", "--range", "head", "--from", "0", "--to", "1s"))
    (device,) = document["devices"]
    assert {"id", "kernels", "memcpys", "memsets", "span_ns", "busy_ns", "gap_count"} < set(device)
    assert sum(device["causes"].values()) == device["idle_ns"] >= device["drained_by"]["sync"]
    assert {"start_ns", "duration_ns", "causes", "range"} < set(device["gaps"][0])
    assert {"kind", "message", "remedy"} < set(document["findings"][0])
    assert (device["kernels"], document["simulated"]) == (186, True)


def test_perfetto_and_csv_hold_every_gap(trace, tmp_path):
    files = ("--perfetto", tmp_path / "timeline.json", "--csv", tmp_path / "gaps.csv")
    (device,) = json.loads(explain(trace, "--json", *files))["devices"]
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    gaps = [event for event in events if event.get("cat") == "gap"]
    assert sum(round(gap["dur"] * 1000) for gap in gaps) == device["idle_ns"]
    assert {gap["name"] for gap in gaps} >= {"idle: host_work", "idle: turnaround"}
    assert sum(event.get("cat") == "gpu" for event in events) == device["kernels"]
    assert {"head", "cudaDeviceSynchronize"} < {event["name"] for event in events}
    assert all(
        "SIMULATED" in each["args"]["name"] for each in events if each["name"] == "process_name"
    )

    rows = list(csv.DictReader((tmp_path / "gaps.csv").read_text().splitlines()))
    assert len(rows) == len(gaps) == device["gap_count"]
    for cause, time_ns in device["causes"].items():
        assert sum(int(row[f"{cause}_ns"]) for row in rows) == time_ns


def test_names_stay_text(tmp_path):
    program = Program()
    with program.range(HOSTILE):
        for _ in range(2):
            program.launch("=1+1", 5 * US)
            program.work(3 * MS)
    trace = write_nsys(program.timeline(), tmp_path / "trace")
    terminal = explain(trace, "--markdown", tmp_path / "out.md", "--csv", tmp_path / "out.csv")
    assert "\x1b" not in terminal
    assert r"=\x1b[2J[red]<b>|*x*" in terminal
    assert r"\[red\]\<b\>\|\*x\*" in (tmp_path / "out.md").read_text()
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["before"], row["range"][:3]) == ("'=1+1", "'=\\")


def test_every_gpu_is_summed_up_and_the_idlest_is_detailed(tmp_path):
    program = stories.healthy(5)
    for start_ns in (0, MS):
        program.builder.op("other", start_ns, start_ns + US, device=3)
    text = explain(write_nsys(program.timeline(), tmp_path / "trace"))
    assert "GPU 0 (SIMULATED GPU): busy 1 ms" in text
    assert text.count("Idle time by cause") == text.count("Idle time by cause (GPU 3") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "5"], "has no unit"),
        (["--from", "2s", "--to", "1s"], "is not before"),
        (["--faster", "head"], "PATTERN=FACTOR"),
        (["--without", "nothing"], "No range, kernel or CUDA call"),
        (["--only", "x"], "picks a case of a run"),
        (["--perfetto", "trace.sqlite"], "is the input"),
        (["--csv", "no/such/folder"], "Cannot write"),
    ],
)
def test_bad_options_are_explained(trace, options, message, monkeypatch):
    monkeypatch.chdir(trace.parent)
    with pytest.raises(InputError, match=message):
        explain(trace, *options)


def test_bad_input_exits_with_status_2(product):
    (product.folder / "empty").touch()
    outcome = product.run("explain", "empty")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "empty is empty" in outcome.stderr


def test_each_fix_has_its_gain_and_a_question_is_answered_first(trace):
    lines = explain(trace, "--without", "head", "--faster", "scudnn=2").splitlines()
    assert len(lines) <= 50
    text = " ".join(" ".join(lines).split())
    assert text.startswith("Without 'head' (6 ranges) and with 'scudnn' (54 GPU operations) 2× as")
    assert "Drop the waits: a step would go from 5.93 ms to about 4.91 ms (1.2× faster)." in text
    assert all(part in text for part in ("All fixes together", "the GPU is the limit", "Assumes:"))

    (device,) = json.loads(explain(trace, "--json", "--without", "head"))["devices"]
    assert device["replay"]["trusted"]
    assert device["replay"]["span_ns"] == pytest.approx(device["span_ns"], rel=0.01)
    kinds = [each["kind"] for each in device["replay"]["what_if"]]
    assert kinds == ["sync_drains_queue", "launch_bound", "all", "asked"]


def test_a_question_about_an_untrusted_trace_gets_the_reason(tmp_path):
    program = stories.healthy(5)
    program.gpu_ns += 10 * MS
    program.launch("held up", MS)
    text = explain(write_nsys(program.timeline(), tmp_path / "trace"), "--without", "held up")
    assert text.startswith("Your question cannot be answered. Replayed unchanged")
    assert "would go" not in text


def test_one_figure_has_one_value(tmp_path):
    """The host's work is part of one long gap and all of many short ones, late in a long trace."""
    program = Program(start_ns=43_300 * MS)
    for number in range(40):
        program.launch("kernel", 5 * US)
        program.work(4 * MS if number == 20 else 50 * US)
        if number == 20:
            program.call("cudaMalloc", MS)
    trace = write_nsys(program.timeline(), tmp_path / "trace")
    text = " ".join(explain(trace).split())
    findings, causes = text.partition("Idle time by cause")[::2]
    assert "from 43.3000 s to 43.3071 s" in findings
    assert "outside CUDA in 1 pause" in findings
    assert not any(figure in findings for figure in (" 4 ms", " 5 ms", "of idle time"))
    (device,) = json.loads(explain(trace, "--json"))["devices"]
    assert f"host work {format_ns(device['causes']['host_work'])}" in causes


def test_the_costliest_layers_come_with_the_sweep_that_tests_them(tmp_path):
    program = Program()
    for channels in (8, 32, 16, 4):
        with program.range("aten::convolution", RangeKind.OPERATOR):
            program.launch(stories.CONVOLUTION, channels * 10 * US)
    document = json.loads(kineto_text(program.timeline()).replace('"ts": 17', '"ts": '))
    operators = [each for each in document["traceEvents"] if each.get("cat") == "cpu_op"]
    for event, channels in zip(operators, (8, 32, 16, 4), strict=True):
        event["args"] = {
            "Input Dims": [[1, channels, 9, 9], [6, channels, 3, 3], *[[]] * 7],
            "Input type": ["float", "float", *[""] * 7],
            "Concrete Inputs": ["", "", "", "[2, 2]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1"],
        }
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(document))
    line = explain(trace).partition("Test the layers")[2].replace("\\\n", "")
    words = shlex.split(line)
    plan = bench(*words[words.index("sweep") :], "--dry-run", "--json").stdout
    assert {case["id"].split("/")[1] for case in json.loads(plan)["cases"]} == {
        f"1x{channels}x9x9" for channels in (32, 16, 8)
    }


@pytest.mark.parametrize("flags", [(), ("--full",)])
def test_the_cases_that_are_printed_can_be_pasted(flags):
    run = ROOT / "results/h200/diagnosis"
    text = bench("explain", run, *flags).stdout.replace("\\\n", "")
    whole = json.loads(bench("explain", run, "--json").stdout)

    own = text.partition("bench run, case")[2].split()[0]
    assert (
        json.loads(bench("explain", run, "--only", own, "--json").stdout)["case"] == whole["case"]
    )
    words = shlex.split(text.partition("Other case 1 of 1")[2])
    other = json.loads(bench(*words[words.index("explain") :], "--json").stdout)
    assert [other["case"]] == whole["other_cases"]
