import gzip
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from bench.errors import InputError
from bench.files import limits, memory
from bench.files.opening import read_whole
from bench.importers import cudnn_log, log_records
from bench.readers import database
from bench.readers.detect import read_trace
from bench.units import format_bytes
from tests.cases import CASES

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
TRACE_HEADER = b"Start (ns),Duration (ns),Device,Name\n"


def filler(start, unit, size_mib):
    """Gzip members may follow each other, so one serves for every MiB."""
    member = gzip.compress(unit * (MIB // len(unit)))
    return gzip.compress(start) + member * size_mib


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


@pytest.mark.parametrize(
    ("command", "content", "says"),
    [
        ("import", lambda: filler(b"\x08\x08", b"\0", 5000), "mostly filler"),
        ("explain", lambda: filler(b'{"traceEvents": [', b"{},", 400), "mostly filler|memory"),
        ("explain", lambda: TRACE_HEADER + b"1" * (8 * MIB), "has a line that passes"),
        ("import", CASES / "nested.onnx", "passes the limit of 200,000 nodes"),
        ("import", lambda: b"\x08\x08\x3a\x80\x80\x80\x10" + b"\x0a\0" * (16 * MIB), "600,000"),
        ("report", Path("/dev/zero"), "it is not text"),
        ("sweep", Path("/dev/zero"), "it is not an ONNX model"),
    ],
    ids=["zeros", "empty events", "endless line", "functions", "empty nodes", "report", "sweep"],
)
def test_a_runaway_file_is_refused_in_little_time_and_memory(command, content, says, tmp_path):
    if command == "import":
        pytest.importorskip("onnx")
    path = content if isinstance(content, Path) else tmp_path / "file"
    if callable(content):
        path.write_bytes(content())
    # The peak of a forked child starts at its parent's size, so a small parent is put between.
    measure = (
        "import resource, subprocess, sys; status = subprocess.run(sys.argv[1:]).returncode;"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(status, used.ru_maxrss << 10, used.ru_utime)"
    )
    done = subprocess.run(
        [sys.executable, "-c", measure, sys.executable, "-m", "bench", command, str(path)],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap_memory,
    )
    status, peak_bytes, cpu_s = map(float, done.stdout.split())
    assert re.search(says, done.stderr)
    assert (status, peak_bytes < 500e6, cpu_s < 5) == (2, True, True)


@pytest.mark.parametrize("name", ["ort_cuda_profile.json", "one_first_launch.sqlite"])
def test_a_trace_that_will_not_fit_in_memory_is_refused_beforehand(name, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 500)
    with pytest.raises(InputError, match=r"needs at least .* of memory.*500 B is available"):
        read_trace(CASES / name)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_that_is_measured_first_is_then_read_whole(pack, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.files.opening.SMALL_BYTES", MIB)
    content = os.urandom(6 * MIB)
    (tmp_path / "file").write_bytes(pack(b"x" + content))
    assert read_whole(tmp_path / "file", limits.MODEL) == b"x" + content


def test_a_container_can_leave_less_memory_than_the_machine(tmp_path):
    files = {"proc/meminfo": "MemAvailable:  1000 kB\nSwapFree: 24 kB\n"}
    files |= {"sys/fs/cgroup/memory.max": "max\n", "sys/fs/cgroup/memory.stat": "anon 100\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available_bytes(tmp_path) == MIB
    (tmp_path / "sys/fs/cgroup/memory.max").write_text("5000\n")
    assert memory.available_bytes(tmp_path) == 4900


def test_the_manual_states_each_limit():
    rows = (ROOT / "docs/limits.md").read_text().splitlines()
    allowances = [each for each in vars(limits).values() if isinstance(each, limits.Allowance)]
    sizes = {each.noun: each.most_bytes for each in allowances} | {
        "a line": limits.MAX_LINE_BYTES,
        "a SQLite trace": database.MAX_BYTES,
        "before a log's first record": cudnn_log.MAX_PREAMBLE_LENGTH,
        "one record of a log": log_records.MAX_RECORD_LENGTH,
    }
    for what, size_bytes in sizes.items():
        assert any(what in row and format_bytes(size_bytes) in row for row in rows), what
