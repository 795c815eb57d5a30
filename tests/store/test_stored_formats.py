"""Runs that earlier versions stored, on the simulator. Never edit or regenerate formats/."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

import bench
from bench.importers.load import load_plan
from bench.model.summary import FORMAT
from bench.store.archive import read_case_timeline
from bench.store.reader import DIAGNOSIS, read_diagnosis, read_summary

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, FORMAT + 1))
def run(request):
    return FORMATS / str(request.param)


def holds(read, stored):
    """Whether every stored value was read. Fields added since do not matter."""
    if isinstance(stored, dict):
        return all(name in read and holds(read[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_every_stored_field_is_still_read(run):
    read = json.loads(msgspec.json.encode(read_summary(run)))
    assert holds(read, json.loads((run / "summary.json").read_text()))


def test_format_2_holds_both_apis_in_every_direction_with_their_launches():
    run = FORMATS / "2"
    cases = read_summary(run).cases
    assert len({(record.api, record.direction) for record in cases}) == 2 * 3
    assert all((record.api == "graph") == bool(record.resolved.engine) for record in cases)
    assert set(bench.load_launches(run)["case"]) == {record.id for record in cases}


def test_the_launches_and_traces_of_format_1_open():
    run = FORMATS / "1"
    assert len(bench.load_launches(run)) == 3 * 3 * 2 * 4 * 3
    traced = [record for record in read_summary(run).cases if record.trace]
    assert len(traced) == 3
    assert all(len(read_case_timeline(run, record.id).ops) for record in traced)


def test_its_cases_keep_their_ids(run):
    stored = [case["id"] for case in json.loads((run / "summary.json").read_text())["cases"]]
    assert [case.id for case in load_plan(str(run)).cases] == stored


def test_it_can_be_reported_and_compared(run, product):
    shutil.copytree(run, product.out)
    assert product.run("report", product.out).status == 0
    assert "IMPLICIT_PRECOMP_GEMM" in (product.out / "summary.md").read_text()
    compared = json.loads(product.run("compare", run, product.out, "--json").stdout)
    assert {case["ratio"] for case in compared["cases"] if case["ratio"]} == {1}


def test_a_stored_diagnosis_is_read_whole_and_shown(product):
    folder = shutil.copytree(FORMATS / "1-diagnosis", product.out)
    read = json.loads(msgspec.json.encode(read_diagnosis(folder / DIAGNOSIS)))
    assert holds(read, json.loads((folder / DIAGNOSIS).read_text()))
    shown = product.run("report", folder)
    assert (shown.status, "waits for the host" in shown.stdout) == (0, True)
    assert (folder / "report.html").exists()
