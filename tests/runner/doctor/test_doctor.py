"""The whole command, on the simulator and on installs that the tests break."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulator import build

COMMAND = "import typer; from bench.cli.doctor import doctor; typer.run(doctor)"


def run(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIM_")}
    result = subprocess.run(
        [sys.executable, "-c", COMMAND, *arguments],
        env=inherited | build.environment() | variables,
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.stderr == ""
    return result


def checks(faults, **variables):
    """The checks by name, once the faults and the exit status are known to be as expected."""
    result = run("--json", **variables)
    document = json.loads(result.stdout)
    assert [each["name"] for each in document["checks"] if each["status"] == "fault"] == faults
    assert (result.returncode, document["ready"]) == ((3, False) if faults else (0, True))
    return {each["name"]: each for each in document["checks"]}


def before_simulator(folder):
    return f"{folder}:{build.environment()['LD_LIBRARY_PATH']}"


def compile_library(path, source):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.fixture
def without_bindings(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys; sys.modules['cuda.bindings.driver'] = None"
    )
    return {"PYTHONPATH": str(tmp_path)}


def test_a_working_chain_is_ready_and_names_no_home():
    found = checks([])
    chain = ("compiler", "driver", "bindings", "gpu", "cudnn", "nvrtc", "convolution")
    assert {found[name]["status"] for name in chain} == {"ok"}
    assert found["gpu"]["message"].startswith("SIMULATED")
    assert f"{Path.home()}/" not in json.dumps(found)


def test_the_table_fits_the_page_and_starts_with_the_verdict():
    result = run(SIM_SET="devices=0")
    lines = result.stdout.splitlines()
    assert result.returncode == 3
    assert lines[0] == "A sweep cannot run here. Fix: gpu."
    assert "CUDA_VISIBLE_DEVICES" in result.stdout
    assert len(lines) <= 50
    assert all(len(line) <= 100 for line in lines)


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="a driver is installed")
def test_with_no_driver_and_no_bindings_the_rest_is_still_checked(without_bindings):
    result = run("--json", LD_LIBRARY_PATH="", **without_bindings)
    found = {each["name"]: each["status"] for each in json.loads(result.stdout)["checks"]}
    assert result.returncode == 3
    statuses = [found[name] for name in ("compiler", "driver", "bindings", "gpu", "board")]
    assert statuses == ["ok", "fault", "skipped", "skipped", "ok"]


def test_missing_bindings_name_the_extra_for_this_driver(without_bindings):
    found = checks(["bindings"], SIM_SET="driver_version=13000", **without_bindings)
    assert "[cu13]" in found["bindings"]["message"]


def test_bindings_and_cudnn_that_are_newer_than_the_driver_are_faults():
    found = checks(["bindings", "cudnn"], SIM_SET="driver_version=10020")
    assert "supports CUDA 10" in found["bindings"]["message"]
    assert "built for CUDA 10" in found["cudnn"]["message"]


def test_a_missing_compiler_names_its_package(tmp_path):
    found = checks(["compiler"], CC="no-such-cc", XDG_CACHE_HOME=str(tmp_path))
    assert "apt install build-essential" in found["compiler"]["message"]
    assert found["convolution"]["status"] == "skipped"


def test_a_damaged_sub_library_is_named(tmp_path):
    copy = shutil.copytree(build.build(), tmp_path / "lib", symlinks=True)
    damaged = min(copy.glob("libcudnn_cnn*"))
    damaged.write_bytes(b"")
    message = checks(["cudnn"], LD_LIBRARY_PATH=str(copy))["cudnn"]["message"]
    assert damaged.name in message
    assert "--reinstall" in message


def test_a_cudnn_that_aborts_costs_only_its_own_check(tmp_path):
    source = "#include <stdlib.h>\n__attribute__((constructor)) void die(void) { abort(); }"
    compile_library(tmp_path / "libcudnn.so.9", source)
    found = checks(["cudnn"], LD_LIBRARY_PATH=before_simulator(tmp_path))
    assert "Aborted" in found["cudnn"]["message"]
    assert found["nvrtc"]["status"] == "ok"


def test_an_install_that_fails_only_when_it_convolves_is_found():
    found = checks(["convolution"], SIM_SET="broken_install=1")
    assert "--reinstall" in found["convolution"]["message"]


@pytest.mark.parametrize(
    ("mode", "status", "words"),
    [
        ("ok", "ok", "may trace"),
        ("denied", "warning", "sudo"),
        ("taken", "warning", "nsys"),
        ("segv", "warning", "Segmentation fault"),
    ],
)
def test_cupti_never_stops_a_sweep(mode, status, words):
    found = checks([], SIM_CUPTI=mode)["cupti"]
    assert found["status"] == status
    assert words in found["message"]
