import sys
from importlib import metadata

import pytest

from bench.board.board import open_board
from bench.model.checkup import Health
from bench.runner.doctor.conditions import conditions
from tests.board import trees


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hides this Python's packages from the search for wheels, and adds made-up ones."""
    site = tmp_path / "site-packages"
    search = metadata.distributions
    monkeypatch.setattr(metadata, "distributions", lambda: search(path=[str(site)]))
    return lambda *names: trees.write(
        site, {f"{name.replace('-', '_')}-1.dist-info/METADATA": f"Name: {name}" for name in names}
    )


def findings(root, cudnn_path="/usr/lib/aarch64-linux-gnu/libcudnn.so.9", variables=()):
    with open_board(None, root) as board:
        environment = board.describe() | {"variables": list(variables)}
    return {finding.name: finding for finding in conditions(environment, cudnn_path, root)}


def test_a_prepared_board_passes_everything(tmp_path, install, monkeypatch):
    monkeypatch.setattr("bench.runner.doctor.conditions.busy_cores", lambda _: (0.3, 6))
    install("nvidia-ml-py", "nvidia-cudnn-frontend")
    found = findings(trees.orin_nano(tmp_path, locked=True, mode=2))
    assert {finding.status for finding in found.values()} == {Health.OK}
    assert "JetPack 6.2" in found["board"].message
    assert "GPU 918 MHz" in found["clocks"].message


def test_a_busy_cpu_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.runner.doctor.conditions.busy_cores", lambda _: (5.8, 6))
    found = findings(tmp_path)["cpu"]
    assert (found.status, "5.8 of 6 cores" in found.message) == (Health.WARNING, True)


def test_a_board_as_it_comes_gets_each_command(tmp_path):
    trees.process(trees.orin_nano(tmp_path, mode=0), 9_000_001, "Xorg")
    found = findings(tmp_path, variables=["CUDNN_LOGLEVEL_DBG=3"])
    commands = {
        "power_mode": "MAXN_SUPER: `sudo nvpmodel -m 2`",
        "clocks": "sudo jetson_clocks",
        "gpu_users": "sudo systemctl isolate multi-user.target",
        "variables": "unset CUDNN_LOGLEVEL_DBG",
    }
    for name, command in commands.items():
        assert found[name].status is Health.WARNING
        assert command in found[name].message


def test_what_cannot_be_read_is_skipped_not_passed(tmp_path):
    trees.write(tmp_path, {"etc/nv_tegra_release": "# R36 (release), REVISION: 4.3"})
    found = findings(tmp_path)
    assert {found[name].status for name in ("power_mode", "clocks", "gpu_users")} == {
        Health.SKIPPED
    }


def test_wheels_on_a_jetson_get_an_uninstall_command_for_this_python(
    tmp_path, install, monkeypatch
):
    install("nvidia_cudnn_cu12", "nvidia-cublas", "numpy")
    monkeypatch.setattr(sys, "executable", "/home/account/my env/bin/python")
    finding = findings(trees.orin_nano(tmp_path))["wheels"]
    assert finding.status is Health.WARNING
    command = "`~/'my env/bin/python' -m pip uninstall -y nvidia-cublas nvidia-cudnn-cu12`"
    assert command in finding.message


def test_another_pythons_wheel_on_the_library_path_is_named(tmp_path, install):
    folder = "/opt/other/site-packages/nvidia/cudnn/lib"
    finding = findings(trees.orin_nano(tmp_path), f"{folder}/libcudnn.so.9")["wheels"]
    assert finding.status is Health.WARNING
    assert f"Take {folder} out of LD_LIBRARY_PATH." in finding.message


def test_wheels_are_fine_on_a_pc(tmp_path, install):
    install("nvidia-cudnn-cu12")
    assert "wheels" not in findings(tmp_path)
