import os
import shlex
import sqlite3
from contextlib import closing

import pytest

from bench.errors import InputError
from bench.readers import database
from bench.readers.detect import read_trace
from tests.trace import stories
from tests.trace.files import ACTIVITY, GLOBAL_PID, write_nsys, write_nvprof, write_tables
from tests.trace.program import MS, US, Program, explained


def essentials(timeline):
    """What must not depend on the format."""
    (device,) = explained(timeline).devices
    gaps = [(gap.duration_ns, gap.causes, gap.range, gap.drained_by) for gap in device.gaps]
    return device.name, device.kernels, device.memcpys, device.busy_ns, device.drained_by, gaps


@pytest.mark.parametrize("write", [write_nsys, write_nvprof])
def test_a_database_gives_back_what_was_recorded(write, tmp_path):
    timeline = stories.every_record().timeline()
    read = read_trace(write(timeline, tmp_path / "no suffix?#%"))
    assert essentials(read) == essentials(timeline)
    assert read.source.simulated


def test_a_database_is_left_untouched_even_in_wal_mode(tmp_path):
    path = write_nsys(stories.healthy(3).timeline(), tmp_path / "trace.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    with database.open_database(path) as opened:
        assert len(opened.spans(f"{ACTIVITY}KERNEL")["end_ns"]) == 3
        assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_columns_survive_chunks_sparse_row_ids_and_constants_that_change_late(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(database, "_CHUNK_ROWS", 500)
    records = [{"a": row, "b": int(row == 1450), "c": None} for row in range(1700)]
    path = write_tables(tmp_path / "db", {"t": records})
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE t SET rowid = rowid + (1 << 60) WHERE a > 1600")
    with database.open_database(path) as opened:
        for where, wanted in (("1", range(1700)), ("a % 2 = 0", range(0, 1700, 2))):
            columns = opened.integers("t", where, a="a", b="b", c="c")
            assert columns["a"].tolist() == list(wanted)
            assert columns["b"].tolist() == [row == 1450 for row in wanted]
            assert set(columns["c"].tolist()) == {-1}


def nsys_with(tmp_path, **tables):
    """The GPU idles for 2 ms, with the second kernel queued all along."""
    program = Program()
    program.launch("first", MS)
    program.correlation += 5
    program.gpu_ns += 2 * MS
    program.launch("second", MS)
    return read_trace(write_tables(write_nsys(program.timeline(), tmp_path / "db"), tables))


def on_gpu(start_ns, end_ns, correlation, device=0, stream=7):
    place = {"deviceId": device, "streamId": stream, "globalPid": GLOBAL_PID}
    return {"start": start_ns, "end": end_ns, "correlationId": correlation, **place}


def test_a_whole_graph_launch_is_busy_time(tmp_path):
    timeline = nsys_with(tmp_path, **{f"{ACTIVITY}GRAPH_TRACE": [on_gpu(2 * MS, 4 * MS, 3)]})
    (device,) = explained(timeline).devices
    assert (device.graph_launches, device.idle_ns) == (1, 9500)
    assert any("inside a graph" in limit for limit in timeline.source.limits)


def test_a_wait_is_paired_with_the_latest_record_of_its_event(tmp_path):
    event = {"globalPid": GLOBAL_PID, "eventId": 1}
    tables = {
        "MEMSET": [on_gpu(MS, 4 * MS, 3, device=1, stream=9)],
        "CUDA_EVENT": [event | {"streamId": 9, "correlationId": number} for number in (2, 4, 8)],
        "SYNCHRONIZATION": [event | {"streamId": 7, "correlationId": 5, "syncType": 2}],
    }
    timeline = nsys_with(tmp_path, **{ACTIVITY + name: rows for name, rows in tables.items()})
    assert timeline.waits.on_correlation.tolist() == [4]
    assert explained(timeline).devices[0].causes["dependency"] == 2 * MS - 500


def test_a_context_switch_is_read(tmp_path):
    timeline = nsys_with(tmp_path, GPU_CONTEXT_SWITCH_EVENTS=[{"timestamp": 3 * MS, "gpuId": 0}])
    assert explained(timeline).findings[0].kind == "other_context"


def test_nvtx_names_may_be_registered_and_marks_are_no_ranges(tmp_path):
    event = {"start": 0, "globalTid": GLOBAL_PID + 1}
    timeline = nsys_with(
        tmp_path,
        StringIds=[{"id": 99, "value": "registered"}],
        NVTX_EVENTS=[
            event | {"end": 9 * MS, "eventType": 59, "text": None, "textId": 99},
            event | {"end": None, "eventType": 75, "text": "a domain", "textId": None},
        ],
    )
    assert [timeline.names[code] for code in timeline.ranges.name] == ["registered"]


def test_an_unfinished_record_is_left_out_and_counted(tmp_path):
    timeline = nsys_with(tmp_path, **{f"{ACTIVITY}MEMSET": [on_gpu(5 * US, 0, 3)]})
    assert len(timeline.ops) == 2
    assert "1 of 3" in timeline.source.cautions[0]


def test_diagnostics_are_warnings_only_and_hold_no_paths(tmp_path):
    events = [
        {"severity": 1, "text": "Profiling has started."},
        {"severity": 2, "text": "No NVTX events collected."},
        {"severity": 3, "text": "CUPTI failed to load from /home/someone/lib/libcupti.so"},
    ]
    assert nsys_with(tmp_path, DIAGNOSTIC_EVENT=events).source.diagnostics == (
        "CUPTI failed to load from <path>",
        "No NVTX events collected.",
    )


@pytest.fixture
def report(tmp_path, monkeypatch):
    """A report, and a PATH that holds only what the test puts in its folder `bin`."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    path = tmp_path / "my trace.qdrep"
    path.write_bytes(b"NVIDIA Tegra Profiler Report" + b" 2021@5")
    return path


def install_nsys(folder, script):
    path = folder / "bin" / "nsys"
    path.write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
    path.chmod(0o755)


def test_a_report_is_exported_by_nsys(report, tmp_path):
    exported = write_nsys(stories.healthy(3).timeline(), tmp_path / "exported")
    copy = f'cp {shlex.quote(str(exported))} "$5"'
    install_nsys(tmp_path, f'[ "$1 $2 $3 $4" = "export -t sqlite -o" ] && [ -s "$6" ] && {copy}')
    assert len(read_trace(report).ops) == 3


def test_a_report_that_nsys_refuses_gives_its_reason(report, tmp_path):
    install_nsys(tmp_path, "echo version is too new >&2; exit 1")
    with pytest.raises(InputError, match="version is too new"):
        read_trace(report)


def test_without_nsys_the_command_is_printed(report):
    with pytest.raises(InputError) as raised:
        read_trace(report)
    assert f"nsys export -t sqlite -o '{report.with_suffix('.sqlite')}' '{report}'" in str(
        raised.value
    )
