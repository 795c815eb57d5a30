import multiprocessing
import os
import signal
import tempfile
import time

import pytest

from bench.errors import MachineError
from bench.runner.doctor.isolation import CheckError, isolated


def chatter():
    os.write(1, b"library noise")
    return os.getpid()


def abort():
    os.write(2, b"Unable to load\nsomething")
    signal.signal(signal.SIGABRT, signal.SIG_DFL)
    os.abort()


def refuse():
    raise MachineError("Broken. Mend it.")


def test_a_check_runs_elsewhere_and_its_noise_stays_there(capfd):
    assert isolated(chatter) != os.getpid()
    assert capfd.readouterr().out == ""


def test_an_abort_is_reported_with_its_last_words():
    with pytest.raises(CheckError, match=r"Aborted\): Unable to load something"):
        isolated(abort)


def test_a_hang_is_cut_short_and_leaves_no_process():
    with pytest.raises(CheckError, match="no answer"):
        isolated(time.sleep, 600, timeout_s=0.5)
    assert multiprocessing.active_children() == []


def test_an_error_that_names_its_fix_is_kept_apart_from_a_surprise():
    with pytest.raises(MachineError, match="Mend it"):
        isolated(refuse)
    with pytest.raises(CheckError, match="invalid literal"):
        isolated(int, "x")


def test_an_unusable_temporary_folder_names_its_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(MachineError, match="TMPDIR"):
        isolated(os.getpid)
