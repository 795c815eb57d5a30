import json

import msgspec
import numpy as np
import pytest

import bench
from bench.errors import InputError
from bench.importers.load import load_plan
from bench.model import launches
from bench.model.records import new_record
from bench.model.summary import Repeat, Status, Summary
from bench.store import writer
from bench.store.reader import read_summary
from bench.store.writer import RunWriter

COLUMNS = {name: np.array([0, 1]) for name in launches.COLUMNS} | {"stall_ns": np.array([-1, 5])}


def no_tables(_):
    return {}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A run that was stopped with one repeat in its journal alone."""
    monkeypatch.setattr(writer, "_SAVING_SHARE", 1e-12)
    records = [new_record(case) for case in load_plan("smoke").cases[:2]]
    with RunWriter(tmp_path / "run", no_tables) as opened:
        opened.begin(Summary(label="é\n", cases=records))
        opened.save_repeat(records[1], Repeat(stream_ns=12.5), COLUMNS)
    return tmp_path / "run"


def test_the_journal_holds_what_the_summary_lacks_even_with_a_torn_line(run):
    assert json.loads((run / "summary.json").read_text())["cases"][1]["repeats"] == []
    with (run / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"id": "half a ro')
    first, second = read_summary(run).cases
    assert (first.status, second.status) == (Status.PENDING, Status.OK)
    assert second.repeats == [Repeat(stream_ns=12.5)]


def test_a_summary_survives_encoding(run):
    summary = read_summary(run)
    assert msgspec.json.decode(writer.encode_summary(summary), type=Summary) == summary


def test_an_unknown_stall_is_missing_and_not_a_number(run):
    frame = bench.load_launches(run / "summary.json")
    assert list(frame["stall_ns"].isna()) == [True, False]
    assert list(frame["step"]) == ["conv", "relu"]
    assert set(frame["case"]) == {read_summary(run).cases[1].id}


@pytest.mark.parametrize("keep", [None, 0, 200])
def test_a_missing_or_cut_launch_file_is_named(run, keep):
    (path,) = run.glob("launches/*")
    data = path.read_bytes()
    path.unlink()
    if keep is not None:
        path.write_bytes(data[:keep])
    with pytest.raises(bench.BenchError, match=path.name):
        bench.load_launches(run)


def test_a_run_is_never_overwritten_and_other_files_are_left_alone(run):
    with pytest.raises(InputError, match="--resume"):
        RunWriter(run, no_tables)
    with pytest.raises(InputError, match="holds other files"):
        RunWriter(run.parent, no_tables)
    with pytest.raises(InputError, match="Choose another --out"):
        RunWriter(run / "summary.json", no_tables)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_summary_that_passed_through_windows_reads_the_same(run, tmp_path, encoding):
    text = (run / "summary.json").read_text()
    (tmp_path / "copy.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_summary(tmp_path / "copy.json").label == "é\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"cases": 0, "format": 3}', "Upgrade bench"),
        ('{"format": 3, "cases": 0}', "Upgrade bench"),
        ('{"format": 1, "cases": [{"id"', "damaged"),
        ("", "damaged"),
        ('{"traceEvents": []}', "not a run's summary"),
    ],
)
def test_a_newer_damaged_or_foreign_summary_is_refused(tmp_path, text, words):
    (tmp_path / "summary.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_summary(tmp_path)
