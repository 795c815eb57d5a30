"""Runs bench on a machine's own Python, with the few packages that it lacks carried in.

A GPU server often has PyTorch and its CUDA packages, and no network to fill a .venv from.
`scripts/wheelhouse pytorch` packs the rest of what bench needs, which is called the supplement.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from bench import resources
from scripts.bootstrap import packages
from scripts.bootstrap.console import SetupError, say

# Package -> module. These are too large to carry, or have to match the machine's CUDA.
MACHINES_OWN = {
    "numpy": "numpy",
    "pandas": "pandas",
    "scipy": "scipy",
    "cuda-bindings": "cuda.bindings",
}
_PRINT_MISSING = """
import importlib.util, sys
for module in sys.argv[1:]:
    try:
        importlib.util.find_spec(module).name
    except (AttributeError, ImportError):
        print(module)
"""


def folder(checkout: Path, architecture: str, python_version: str) -> Path:
    """Returns where the supplement for that kind of machine is kept."""
    whole = packages.wheelhouse(checkout, architecture, python_version)
    return whole.with_name(f"{whole.name}-pytorch")


def wheels(checkout: Path) -> list[Path]:
    """Returns the supplement for this machine and this Python, which is empty if there is none."""
    return sorted(folder(checkout, platform.machine(), packages.PYTHON_VERSION).glob("*.whl"))


def lacking(python: str) -> list[str]:
    """Returns the packages that this interpreter would have to bring itself, and does not."""
    command = [python, "-c", _PRINT_MISSING, *MACHINES_OWN.values()]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd="/"
    )
    missing = done.stdout.split() if done.returncode == 0 else MACHINES_OWN.values()
    return [package for package, module in MACHINES_OWN.items() if module in missing]


def activate(checkout: Path) -> Path:
    """Unpacks the supplement, and puts it on the path of every Python started from here on."""
    site = _unpacked(wheels(checkout))
    entries = (str(checkout), str(site), os.environ.get("PYTHONPATH"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, entries))
    return site


def _unpacked(files: list[Path]) -> Path:
    """Returns the folder of unpacked wheels.

    It appears whole or not at all, so two first starts cannot see half of it.
    """
    names = "\0".join(f"{file.name} {file.stat().st_size}" for file in files)
    site = resources.cache_dir() / f"supplement-{hashlib.sha256(names.encode()).hexdigest()[:20]}"
    if site.is_dir():
        return site
    say(f"set-up: unpacking {len(files)} wheels from {files[0].parent}, for this machine's Python")
    with tempfile.TemporaryDirectory(dir=site.parent) as scratch:
        staged = Path(scratch, "site")
        for file in files:
            try:
                shutil.unpack_archive(file, staged, "zip")
            except (shutil.ReadError, zipfile.BadZipFile, zlib.error, EOFError) as error:
                raise SetupError(f"{file} is damaged.", "Copy wheelhouse/ again.") from error
        try:
            staged.rename(site)
        except OSError:
            if not site.is_dir():
                raise
    return site
