import csv
import json

import pytest
from typer.testing import CliRunner

from bench.cli.app import app
from bench.errors import InputError
from tests.trace import stories
from tests.trace.files import write_nsys
from tests.trace.program import MS, US, Program

HOSTILE = "=\x1b[2J[red]<b>|*x*"


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def trace(tmp_path):
    return write_nsys(stories.profiling_sync().timeline(), tmp_path / "trace.sqlite")


def test_one_screen_holds_everything_with_the_verdict_first(trace):
    lines = explain(trace).splitlines()
    assert "The main cause is a synchronise that drains the queue" in lines[0]
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    text = " ".join(" ".join(lines).split())
    parts = (
        *("SIMULATED", "busy", "Remedy:", "by cause", "drained the queue: sync", "Largest gaps"),
        *("by range", "by pair", "host call", "queue wait", "GPU time", "cannot show"),
    )
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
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
