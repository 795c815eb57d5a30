import importlib.metadata
import shlex
import sys
from pathlib import Path

import pytest

from bench import invocation
from bench.invocation import command, install_extra, record_start
from tests.product import ROOT


@pytest.fixture
def started(monkeypatch, tmp_path):
    """Returns the hint of a process that was started in some way, with bin/ as its PATH."""
    for name in ("bin/bench", "bin/python", "other env/bench"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("_BENCH_PROGRAM", "")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin/python"))

    def start(argv0, script=""):
        monkeypatch.setattr(sys, "argv", [argv0])
        monkeypatch.setenv(invocation.SCRIPT_VARIABLE, script)
        record_start()
        return command("doctor")

    return start


def test_a_hint_starts_as_bench_was_started(started, tmp_path):
    assert started(str(tmp_path / "bin/bench")) == "bench doctor"
    assert started("other env/bench") == "'other env/bench' doctor"
    assert started("/somewhere/bench/__main__.py") == "python -m bench doctor"
    assert started("bin/bench", script="scripts/simulate") == "scripts/simulate doctor"
    assert started("-c", script="../scripts/bench") == "../scripts/bench doctor"


def test_arguments_stay_arguments():
    words = shlex.split(command("report", Path("-run"), "--only", "it's $HOME"))
    assert words[-4:] == ["report", "./-run", "--only", "it's $HOME"]


def test_a_checkout_installs_an_extra_from_its_own_folder():
    assert shlex.split(install_extra("onnx"))[-3:] == ["install", "-e", f"{ROOT}[onnx]"]


def test_a_wheel_names_the_packages_of_an_extra_and_never_itself(monkeypatch, tmp_path):
    listed = [
        "numpy>=1.24",
        "bench[bindings-cu12]; extra == 'cu12'",
        "cupy; (platform_machine == 'x86_64') and extra == 'cu12'",
        "cuda-bindings<13; extra == 'bindings-cu12'",
    ]
    monkeypatch.setattr(invocation, "_CHECKOUT", tmp_path)
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: listed)
    packages = shlex.split(install_extra("cu12"))[4:]
    assert packages == ["cuda-bindings<13", "cupy; (platform_machine == 'x86_64')"]
