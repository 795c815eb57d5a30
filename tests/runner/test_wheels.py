"""`--cudnn VERSION`, with the real pip and tiny wheels in a local folder."""

import os
import sys
import zipfile
from collections import namedtuple

import pytest

from bench.errors import InputError, MachineError
from bench.importers.load import load_plan
from bench.runner import cudnns, wheels
from bench.runner.wheels import cached_cudnn, release_of

CUDNN = "nvidia/cudnn/lib/libcudnn.so.9"
CUBLAS = "nvidia/cu13/lib/libcublasLt.so.13"


def add_wheel(index, name, version, library):
    record = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(library, version)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{record}/METADATA", metadata)
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty folder that is all that pip can see."""
    folder = tmp_path / "index"
    folder.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    plain = [each for each in sys.path if not os.path.exists(os.path.join(each, CUBLAS))]
    import pip  # noqa: F401  It has to be found when its folder is off the path.

    monkeypatch.setattr(sys, "path", plain)
    monkeypatch.setattr(wheels.shutil, "disk_usage", lambda _: namedtuple("Use", "free")(1 << 40))
    return folder


def test_a_version_is_installed_once_with_cublas_and_its_size_is_said_first(index, capsys):
    for version in ("9.24.0.43", "9.24.1.1", "9.25.0.1"):
        add_wheel(index, "nvidia_cudnn_cu13", version, CUDNN)
    add_wheel(index, "nvidia_cublas", "13.1.0", CUBLAS)
    folder = cached_cudnn((9, 24), 13)
    assert (folder / CUDNN).read_text() == "9.24.1.1"
    assert (folder / CUBLAS).read_text() == "13.1.0"
    said = capsys.readouterr().err.splitlines()
    assert "MiB to download" in said[0]
    assert said[1] == "Installing cuDNN 9.24 for CUDA 13"

    with pytest.raises(InputError, match=r"no wheel of cuDNN 9\.2 .* 9\.24\.1 or 9\.25\.0\."):
        cached_cudnn((9, 2), 13)
    capsys.readouterr()
    for wheel in index.iterdir():
        wheel.unlink()
    assert cached_cudnn((9, 24, 1), 13) == folder
    assert capsys.readouterr().err == ""


def test_with_no_index_it_says_what_to_do_and_leaves_nothing(index):
    with pytest.raises(MachineError, match=r"offline.*PIP_FIND_LINKS"):
        cached_cudnn((9, 24), 13)
    assert list((index.parent / "bench" / "wheels").iterdir()) == []


def test_pip_finds_a_relative_folder_and_imports_nothing_from_the_working_one(index, monkeypatch):
    add_wheel(index, "nvidia_cudnn_cu13", "9.24.0.43", CUDNN)
    add_wheel(index, "nvidia_cublas", "13.1.0", CUBLAS)
    (index.parent / "pip.py").write_text("raise SystemExit('This is not pip.')")
    monkeypatch.chdir(index.parent)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_FIND_LINKS", index.name)
    assert (cached_cudnn((9, 24), 13) / CUDNN).is_file()


def test_a_failure_under_sudo_leaves_the_cache_to_the_user(index, monkeypatch):
    handed_back = []
    monkeypatch.setattr(wheels.sudo, "hand_back_if_users", handed_back.append)
    with pytest.raises(MachineError):
        cached_cudnn((9, 24), 13)
    assert index.parent / "bench" / "wheels" in handed_back


def test_a_full_disk_is_found_before_the_download(index, monkeypatch):
    monkeypatch.setattr(wheels.shutil, "disk_usage", lambda _: namedtuple("Use", "free")(1 << 20))
    with pytest.raises(MachineError, match="has 1 MiB free"):
        cached_cudnn((9, 24), 13)


@pytest.mark.parametrize("text", ["9", "9.", "--pre", "9.24 --pre", "9.24\n", "9.*", "٩.٢٤", ""])
def test_only_numbers_are_a_version(text):
    assert release_of(text) is None


def test_a_sweep_installs_for_its_bindings_and_refuses_on_a_jetson(index, monkeypatch):
    add_wheel(index, "nvidia_cudnn_cu13", "9.24.0.43", CUDNN)
    add_wheel(index, "nvidia_cublas", "13.1.0", CUBLAS)
    monkeypatch.setattr(cudnns.metadata, "version", lambda _: "13.0.1")
    monkeypatch.setattr(cudnns, "_version", lambda path: path.read_text() if path else "9.3.0")
    plan = load_plan("smoke")
    monkeypatch.setattr(cudnns, "is_jetson", lambda: False)
    assert [each.label for each in cudnns.find_installs(plan, ["9.24"])] == ["9.3.0", "9.24.0.43"]
    monkeypatch.setattr(cudnns, "is_jetson", lambda: True)
    with pytest.raises(InputError, match="not for a Jetson"):
        cudnns.find_installs(plan, ["9.24"])
