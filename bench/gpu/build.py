"""Compiles the C files of kernels/, and keeps all built files under the hash of their inputs."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from bench.errors import MachineError
from bench.resources import cache_dir, kernel_source

_FLAGS = ("-O2", "-std=gnu11", "-shared", "-fPIC")


def cached(name: str, inputs: Iterable[str], build: Callable[[Path], None]) -> Path:
    """Returns the file that `build` writes for these inputs, building it only if it is missing.

    Concurrent builders never see half a file.
    """
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:20]
    path = cache_dir() / f"{digest}-{name}"
    if path.is_file():
        return path
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, name)
            build(partial)
            with partial.open("rb") as built:
                os.fsync(built.fileno())  # Boards lose power, and an empty entry would stay.
            partial.replace(path)
    except OSError as error:
        raise MachineError(
            f"Cannot build {name} in {path.parent}: {error.strerror}. "
            "Free some space there, or set XDG_CACHE_HOME to another folder."
        ) from None
    return path


def compiler() -> list[str]:
    """Returns the command that compiles C: $CC, or the first of cc, gcc and clang."""
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CC names {chosen[0]}, which was not found" if chosen else "No C compiler was found"
    raise MachineError(
        f"{missing}, and the launch loop is C. Install one: sudo apt install build-essential"
    )


def load_c_library(name: str) -> ctypes.CDLL:
    """Loads the library made from `kernels/NAME.c`, compiling it on first use."""
    source = kernel_source(f"{name}.c")
    inputs = (source.read_text(), platform.machine(), *platform.libc_ver(), *_FLAGS)
    path = cached(f"{name}.so", inputs, functools.partial(_compile, source))
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise MachineError(
            f"Cannot load the {_spoken(source)}: {error}. Delete that file, or, if its disk is "
            "mounted noexec, set XDG_CACHE_HOME to a folder on another."
        ) from None


def _spoken(source: Path) -> str:
    return source.stem.replace("_", " ")


def _compile(source: Path, target: Path) -> None:
    command = [*compiler(), *_FLAGS, str(source), "-o", str(target)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise MachineError(
            f"{command[0]} could not build the {_spoken(source)}:\n"
            f"{result.stderr.strip()[-600:]}\n"
            "Install the compiler and the C headers: sudo apt install build-essential"
        )
