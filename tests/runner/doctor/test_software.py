"""How the doctor reports an inspection that goes wrong in its worker."""

import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

from bench.board.sysfs import read_text
from bench.errors import MachineError
from bench.runner.doctor.software import CheckError, inspect
from bench.runner.messages import SoftwarePart
from tests.product import ROOT


def chatter():
    os.write(1, b"library noise")
    return os.getpid()


def abort():
    os.write(2, b"Unable to load any of\nsome\nlibraries")
    signal.signal(signal.SIGABRT, signal.SIG_DFL)
    os.abort()


def hang():
    time.sleep(600)


def refuse():
    raise MachineError("Broken. Mend it.")


def surprise():
    int("x")


@pytest.fixture
def inspect_with(tmp_path, monkeypatch):
    """Inspects the driver in a worker that runs one of the functions above in its place."""
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")

    def run(function, **options):
        (tmp_path / "sitecustomize.py").write_text(
            "from bench.worker.inspection import INSPECTIONS, SoftwarePart\n"
            f"from {__name__} import {function.__name__}\n"
            f"INSPECTIONS[SoftwarePart.DRIVER] = {function.__name__}\n"
        )
        return inspect(SoftwarePart.DRIVER, **options)

    return run


def children():
    stats = {path: read_text(path) or "" for path in Path("/proc").glob("[0-9]*/stat")}
    return {
        path
        for path, stat in stats.items()
        if stat.rpartition(")")[2].split()[1:2] == [str(os.getpid())]
    }


def test_a_check_runs_elsewhere_and_its_noise_stays_there(inspect_with, capfd):
    assert inspect_with(chatter) != os.getpid()
    assert capfd.readouterr().out == ""


def test_an_abort_is_reported_with_its_last_words(inspect_with):
    with pytest.raises(CheckError, match=r"Aborted\): Unable to load any of some libraries"):
        inspect_with(abort)


def test_a_hang_is_cut_short_and_leaves_no_process(inspect_with):
    before = children()
    with pytest.raises(CheckError, match=r"no answer in 0\.5 s"):
        inspect_with(hang, timeout_ns=500_000_000)
    assert children() <= before


def test_an_error_that_names_its_fix_is_kept_apart_from_a_surprise(inspect_with):
    with pytest.raises(MachineError, match="Mend it"):
        inspect_with(refuse)
    with pytest.raises(CheckError, match=r"^invalid literal"):
        inspect_with(surprise)


def test_an_unusable_temporary_folder_names_its_fix_where_one_is_needed(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(MachineError, match="TMPDIR"):
        inspect(SoftwarePart.DRIVER)
