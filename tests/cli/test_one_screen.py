"""`compare`, `history`, `diagnose`, `explain` and `doctor` fit one screen at any size."""

import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from bench.model.checkup import CheckResult, Checkup, Health
from bench.model.diagnosis import Diagnosis
from bench.model.summary import Status
from bench.store.writer import encode_diagnosis
from bench.views.doctor import checkup_document, checkup_screen
from tests.analysis.comparison.runs import case, on_machine, save
from tests.analysis.diagnosis.measured import concluded, one_round, subject
from tests.cli.in_process import bench
from tests.trace import stories
from tests.trace.files import write_nsys
from tests.trace.program import MS, US
from tests.views.summaries import GEMM, MIB, PRECOMP, refused, shown, summary

NAMES = pytest.mark.parametrize(
    "name",
    ["layer", "encoder.block." * 15, "a name with spaces " * 12, "層" * 70],
    ids=["short", "long", "spaces", "wide"],
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def screen(output):
    """Returns the words of some output, which must fit."""
    lines = output.splitlines()
    assert len(lines) <= 50
    assert max(map(cell_len, lines)) <= 100
    return " ".join(output.split())


def copies(record, name, count):
    """Returns one case on many layers."""
    layers = (f"{name}{number}" for number in range(count))
    return [replace(record, layer=each, id=record.id.replace("block", each)) for each in layers]


def upgrade(name, layers):
    """Returns two runs that differ in every way. Each layer has ten cases in the two together."""
    pairs = [
        (case(GEMM), case(GEMM, 150)),
        (case(PRECOMP, 300), case(PRECOMP, 200)),
        (case("FFT", 900), refused("FFT", Status.CRASHED, name)),
        (case("GEMM", 900), case("GEMM", 900, status=Status.WRONG)),
        (refused("DIRECT"), case("DIRECT", 900)),
        (case("WINOGRAD", 900), case("WINOGRAD", 900, jitter=[1])),
        (case("heuristic", 300), case("heuristic", 300, need=MIB, figures={"gap_p99_ns": 9e4})),
        (case(precision="fp16"), case(time=120, precision="fp16")),
        (case("find", 900), case("FFT_TILING", 900)),
    ]
    return [
        on_machine(
            summary(
                *(each for record in side for each in copies(record, name, layers)),
                label=name,
                quick=True,
                warnings=[f"Taint {number} of {name}." for number in range(20)],
            ),
            **{f"field{number}": f"{name}{place}" for number in range(30)},
        )
        for place, side in enumerate(zip(*pairs, strict=True))
    ]


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("layer", 1000),
        ("encoder.block." * 15, 15),
        ("a name with spaces " * 12, 15),
        ("層" * 70, 15),
    ],
    ids=["10000 cases", "long", "spaces", "wide"],
)
def test_compare(tmp_path, name, layers):
    old, new = upgrade(name, layers)
    runs = save(tmp_path / "old.json", old).name, save(tmp_path / "new.json", new).name
    text = screen(bench("compare", *runs).output)
    assert text.startswith(f"FAIL: {layers:,} wrong, {layers:,} lost, {2 * layers:,} slower")
    assert text.index("Total of the convolutions") < text.index("+50% (slower)") < 500
    assert "SIMULATED" in text or "simulated" in text
    if name == "layer":
        assert all(part in text for part in ("Wrong (first", "Slower (first", "One layer"))
    else:
        assert f"{2 * layers}. " in bench("compare", *runs, "--full").stdout


@pytest.mark.parametrize(
    ("name", "boards", "runs"),
    [("layer", 5, 200), ("layer", 1, 40), ("a name with spaces " * 12, 1, 9), ("層" * 70, 30, 3)],
    ids=["five boards", "one board", "spaces", "wide"],
)
def test_history(tmp_path, name, boards, runs):
    for number in range(runs):
        cases = copies(case(time=100 + 20 * (number // 2 % 3)), name, 4)
        for board in range(boards):
            run = summary(*cases, board=f"{name}{board}", label=name, quick=number % 7 == 3)
            save(tmp_path / f"runs/{board}/{number}.json", on_machine(run, cudnn=f"9.{number}"))
    for number in range(60):
        (tmp_path / f"runs/notes{number}.json").write_text("{}")
    text = screen(bench("history", "runs").output)
    assert text.startswith(f"History of {boards * runs:,} runs")
    assert "(simulated) Total " in text
    assert "Causes bench compare runs/" in text
    assert name != "layer" or "Steps, the worst first" in text


@NAMES
def test_diagnose(tmp_path, name):
    subjects = [
        subject(one_round(host=host), algorithm, layer=f"{name}{number}")
        for number in range(12)
        for algorithm, host in ((GEMM, 20), (PRECOMP, 400 if number == 7 else 150))
    ]
    cases, contrasts = concluded(*subjects)
    notes = [f"Note {number} on {name}." for number in range(20)]
    diagnosis = Diagnosis(name=name, cases=cases, contrasts=contrasts, notes=notes, warnings=notes)
    (tmp_path / "diagnosis.json").write_bytes(encode_diagnosis(diagnosis))

    text = screen(bench("report", "diagnosis.json").output)
    full = bench("report", "diagnosis.json", "--full").stdout
    assert re.search(r"largest cause of lost time is a slow host.*?costs 300 µs", text)
    assert "Experiments bench report . --full" in text
    assert "host delay" in full
    assert "host delay" not in text
    assert not re.search("host_bound|gpu_bound|other_context|clock_ramp", text + full)
    if name == "layer":
        assert f"slow host, in layer7 1x64x56x56 {PRECOMP}." in text
        parts = ("costs 300 µs", "CUDA graph 301", "on layer7", "Which is faster regardless?")
        positions = [text.index(part) for part in parts]
        assert positions == sorted(positions)


@NAMES
def test_explain(tmp_path, name):
    program = stories.profiling_sync()
    for number in range(8):
        with program.range(f"{number}{name}"):
            program.launch(f"{number}{name}", 5 * US)
            program.work(30 * MS)
    for device in range(1, 40):
        for start_ns in (0, 10 * US):
            program.builder.op(name, start_ns, start_ns + 9 * US, device=device)
    trace = write_nsys(program.timeline(), tmp_path / "trace.sqlite")
    text = screen(bench("explain", trace, "--markdown", "out.md").output)
    assert text.startswith("The idlest GPU (0) is idle")
    assert all(part in text for part in ("Remedy:", "by cause", "more GPUs (see --full)"))
    for everything in (bench("explain", trace, "--full").stdout, (tmp_path / "out.md").read_text()):
        assert everything.count("Idle time by cause") == 40


@NAMES
def test_doctor(name):
    message = f"It failed: {name * 30}. Install it."
    checks = [CheckResult(f"check_{number}", Health.FAULT, message) for number in range(15)]
    checkup = Checkup(False, checks)
    text = screen(shown(checkup_screen(checkup)))
    assert text.startswith("A sweep cannot run here. Fix: check 0")
    assert text.count("Install it.") == 15
    assert " ".join(message.split()) in " ".join(shown(checkup_document(checkup)).split())
