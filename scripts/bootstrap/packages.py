"""Turns parts into pip commands. Names and versions come from pyproject.toml alone."""

import importlib.metadata
import os
import platform
import re
import sys
from collections.abc import Set
from pathlib import Path

from scripts.bootstrap.console import SetupError, run_quietly, say
from scripts.bootstrap.needs import LIBRARY_WHEELS, Part

PYTHON_VERSION = "{}.{}".format(*sys.version_info)
EXTRAS = {
    Part.BINDINGS: "bindings-cu{}",
    Part.CUPY: "cu{}",
    Part.TEST: "test",
    Part.LINT: "lint",
    Part.CROSS: "cross",
    Part.ONNX: "onnx",
    Part.FLEET: "fleet",
}


def wheelhouse(checkout: Path, architecture: str, python_version: str) -> Path:
    """Returns the folder of wheels for offline installs.

    It is named for its target, so that a laptop never installs from the board's wheels.
    """
    return checkout / "wheelhouse" / f"{architecture}-python{python_version}"


def site_packages(venv: Path) -> Path:
    return venv / "lib" / f"python{PYTHON_VERSION}" / "site-packages"


class Pip:
    """Installs into one virtual environment; offline if the checkout has a wheelhouse."""

    def __init__(self, checkout: Path, venv: Path) -> None:
        self._checkout = checkout
        self._venv = venv
        self._python = venv / "bin" / "python"
        self._wheelhouse = wheelhouse(checkout, platform.machine(), PYTHON_VERSION)

    def install(self, parts: Set[Part], cuda_major: int | None) -> None:
        self._ensure_pip()
        if parts - LIBRARY_WHEELS:
            extras = sorted(EXTRAS[part].format(cuda_major) for part in parts if part in EXTRAS)
            self._install("--editable", f".[{','.join(extras)}]" if extras else ".")
        if not parts & LIBRARY_WHEELS:
            return
        wheels = self._library_wheels(cuda_major)
        # cuBLAS is as large as cuDNN and comes as its dependency, so it is left out where unused.
        without_cublas = [] if Part.CUBLAS in parts else ["--no-deps"]
        self._install(*without_cublas, *(name for name in wheels if _part_of(name) in parts))

    def _library_wheels(self, cuda_major: int | None) -> list[str]:
        """Read the libs extra without its x86_64 marker: `needs` has already ruled out a Jetson."""
        path = [str(site_packages(self._venv))]
        project = next(iter(importlib.metadata.distributions(name="bench", path=path)))
        extra = re.compile(f"""extra == ['"]libs-cu{cuda_major}['"]""")
        return [line.partition(";")[0] for line in project.requires or [] if extra.search(line)]

    def _ensure_pip(self) -> None:
        if (site_packages(self._venv) / "pip").is_dir():
            return
        # Ubuntu leaves ensurepip out of Python, and a board with no internet cannot fetch it.
        if offline := sorted(self._wheelhouse.glob("pip-*.whl")):
            pip = offline[-1]
            self._run(pip / "pip", "install", "--no-index", pip, next_step=self._advice())
            return
        try:
            self._run("-m", "ensurepip", "--default-pip", next_step="")
        except SetupError as error:
            raise SetupError(
                f"Python {PYTHON_VERSION} cannot put pip into a virtual environment.",
                f"Run: sudo apt install python{PYTHON_VERSION}-venv",
            ) from error

    def _install(self, *arguments: str) -> None:
        source: list[str | Path] = []
        if self._wheelhouse.is_dir():
            say(f"set-up: installing offline from {self._wheelhouse}")
            source = ["--no-index", "--find-links", self._wheelhouse]
        command = ["-m", "pip", "install", "--prefer-binary", *source, *arguments]
        self._run(*command, next_step=self._advice())

    def _advice(self) -> str:
        if self._wheelhouse.is_dir():
            return f"Fill {self._wheelhouse} again with scripts/wheelhouse, or delete it."
        return (
            "Check the network and the free disk space, then run this again. "
            "For a board with no internet, see docs/jetson.md."
        )

    def _run(self, *arguments: str | Path, next_step: str) -> None:
        env = os.environ | {
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_INPUT": "1",
            "PIP_USER": "0",
        }
        env.pop("PYTHONPATH", None)
        run_quietly([self._python, "-I", *arguments], next_step, env=env, cwd=self._checkout)


def _part_of(library_wheel: str) -> Part:
    if "cudnn" in library_wheel:
        return Part.CUDNN
    if "cublas" in library_wheel:
        return Part.CUBLAS
    if "cupti" in library_wheel or "nvtx" in library_wheel:
        return Part.CUPTI
    return Part.NVRTC if "nvrtc" in library_wheel else Part.HEADERS
