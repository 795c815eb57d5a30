import gzip
import os
from dataclasses import replace

import pytest

from bench.errors import InputError
from bench.files.limits import JSON_TRACE
from bench.readers import database, detect
from bench.readers.detect import read_trace
from tests.cases import CASES
from tests.trace import stories
from tests.trace.files import gpu_trace_rows, kineto_text, write_csv, write_nsys, write_tables

SQLITE = b"SQLite format 3\0"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"NVR\0\2\0\0\0", "Nsight Compute, the wrong tool for gaps"),
        (b"==PROF== Connected to process 1\n", "Nsight Compute, the wrong tool for gaps"),
        (b'<?xml version="1.0"?>\n<session version="2">', "Visual Profiler session"),
        (b"Time (%),Total Time (ns),Instances,Name\n", "no GPU timeline"),
        (b"Start (ns),Duration (ns),Name,CorrID,Pid,Tid\n", "no GPU timeline"),
        (b"Start (ns),Duration (ns),Device,Name\n", "no rows"),
        (b"Start (days),Duration (ns),Device,Name\n1,1,0,k\n", "unknown unit 'days'"),
        (b"Start (ns),Device,Name\n1,0,k\n", "has no duration column"),
        (b"PK\3\4", "workbook"),
        (bytes(range(256)), "not a trace in a known format"),
        (b'{"name": "package"}', "no PyTorch profiler events"),
        (b'{"traceEvents": 3}', "not a PyTorch profiler trace"),
        (b'[{"ph": "X", "cat": "kernel"}]', "ts, dur or args"),
        (b'[{"ph": "X", "cat": "kernel", "ts": 1e999999, "dur": 1}]', "ts, dur or args"),
        (b'{"a":' + b"[" * 100_000, "damaged|truncated"),
        (b"\x1f\x8b not gzip at all", "damaged gzip"),
        (SQLITE, "truncated SQLite"),
        (gzip.compress(SQLITE), "gunzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_for_what_it_is(data, message, tmp_path):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_trace(tmp_path / "file")


@pytest.mark.parametrize(
    "write",
    [
        write_nsys,
        lambda timeline, path: path.write_text(kineto_text(timeline)),
        lambda timeline, path: path.write_bytes(gzip.compress(kineto_text(timeline).encode())),
        lambda timeline, path: write_csv(path, gpu_trace_rows(timeline)),
    ],
)
@pytest.mark.parametrize("lost_bytes", [5, 50])
def test_a_truncated_file_is_called_truncated(write, lost_bytes, tmp_path):
    path = tmp_path / "trace"
    write(stories.every_record().timeline(), path)
    os.truncate(path, path.stat().st_size - lost_bytes)
    with pytest.raises(InputError, match="truncated"):
        read_trace(path)


def test_other_databases_missing_files_and_pipes_are_refused(tmp_path):
    write_tables(tmp_path / "shop", {"orders": [{"id": 1}]})
    os.mkfifo(tmp_path / "pipe")
    messages = {"shop": "not one that a profiler wrote", "absent": "No such file", "pipe": "a pipe"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read_trace(tmp_path / name)


@pytest.mark.parametrize(
    ("head", "limit"),
    [(b'{"traceEvents": [', JSON_TRACE.most_bytes), (SQLITE, database.MAX_BYTES)],
)
def test_a_file_over_the_limit_is_refused_unread(head, limit, tmp_path):
    (tmp_path / "sparse").write_bytes(head)
    os.truncate(tmp_path / "sparse", limit + 1)
    with pytest.raises(InputError, match=r"over the limit of \d GiB"):
        read_trace(tmp_path / "sparse")


def test_the_limit_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(detect, "JSON_TRACE", replace(JSON_TRACE, most_bytes=1 << 20))
    (tmp_path / "small").write_bytes(gzip.compress(b'{"traceEvents": [' + b" " * (2 << 20) + b"]}"))
    with pytest.raises(InputError, match="after decompression"):
        read_trace(tmp_path / "small")


def test_a_database_whose_row_ids_are_out_of_order_is_damaged(tmp_path):
    content = bytearray((CASES / "one_first_launch.sqlite").read_bytes())
    assert content[1481] == 3  # This is the row id of the last of three calls.
    content[1481] = 2
    (tmp_path / "trace").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged.*out of order"):
        read_trace(tmp_path / "trace")
