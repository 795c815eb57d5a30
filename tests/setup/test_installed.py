"""The package, installed away from any checkout, runs a ready sweep by name."""

import json
import shutil
import site
import sys
import tarfile
import venv

import pytest

from scripts.bootstrap import packages
from tests.setup.conftest import ROOT, run

pytestmark = pytest.mark.slow
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")
PACK_FOR_BOARDS = (
    "import pathlib, sys; from bench.runner.fleet.parcels import pack_program; "
    "pack_program(pathlib.Path(sys.argv[1]))"
)


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(checkout, tmp_path):
    succeed(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, checkout)
    return next(tmp_path.glob("bench-*.whl"))


def git_url(checkout, tmp_path):
    if shutil.which("git") is None:
        pytest.skip("git is not installed")
    repository = checkout.rename(tmp_path / "repository")
    settings = ("-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgsign=no")
    for command in (("init",), ("add", "."), ("commit", "--message=Sources")):
        succeed("git", *settings, *command, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_installed_package_finds_its_kernels_and_configs(source, checkout, tmp_path):
    pytest.importorskip("hatchling")
    requirement = source(checkout, tmp_path)
    target = tmp_path / "target"
    venv.create(target, symlinks=True)
    # Borrow the dependencies. Their folder's own .pth files, which lead here, are not read.
    borrowed = "\n".join(site.getsitepackages())
    (packages.site_packages(target) / "dependencies.pth").write_text(borrowed)
    python = target / "bin" / "python"
    succeed(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", requirement)
    shutil.rmtree(checkout, ignore_errors=True)
    assert succeed(python, "-c", "import bench; print(bench.__file__)").startswith(str(target))

    exports = succeed(sys.executable, ROOT / "tests" / "simulator" / "build.py")
    sweep = (target / "bin" / "bench", "sweep", "smoke", "--only", "twins", "--out", "run")
    cache = f"export XDG_CACHE_HOME='{tmp_path}'"  # Empty, so the kernels have to be compiled.
    succeed("/bin/sh", "-c", f'{exports}\n{cache}\nexec "$@"', "sh", *sweep, cwd=tmp_path)

    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["complete"]
    assert "ok" in {case["status"] for case in summary["cases"]}
    assert (tmp_path / "run" / "report.html").exists()  # so its templates and scripts were shipped

    # It sends a fleet's boards the very files that a checkout would.
    succeed(python, "-c", PACK_FOR_BOARDS, tmp_path, cwd=tmp_path)
    with tarfile.open(tmp_path / "program.tar") as program:
        sent = {entry.name: program.extractfile(entry).read() for entry in program}
    assert {"pyproject.toml", "scripts/bench", "bench/runner/fleet/job.sh"} <= set(sent)
    assert all((ROOT / name).read_bytes() == data for name, data in sent.items())
