"""Installs a version of cuDNN, and the cuBLAS that it needs, into bench's cache through pip."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from bench import resources, sudo
from bench.errors import BenchError, InputError, MachineError
from bench.runner.progress import say, stage
from bench.text import listed, printable
from bench.units import format_bytes

Release = tuple[int, ...]

_VERSION = re.compile(r"[0-9]{1,2}(\.[0-9]{1,3}){1,3}")
_OFFERED = re.compile(r"\(from versions: ([^)]*)\)")
_NO_NETWORK = re.compile(r"Retrying \(|Connection(Error| broken)|Read timed out|ProxyError")
# This is `-m pip` without the working folder on the path. pip has to run in that folder, since its
# settings may hold relative paths.
_PIP = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)
_POLL_S = 0.25
_MIB = 1 << 20
_NEAREST_VERSIONS = 6
_USE_A_PATH = "give --cudnn the folder of a copy that is on this machine"


@dataclass(frozen=True)
class _Wheel:
    """A wheel to ask pip for. Its sizes are typical ones, since they vary with the version."""

    title: str
    requirement: str
    download_bytes: int
    unpacked_bytes: int


def release_of(text: str) -> Release | None:
    """Returns the numbers of a version such as `9.24` or `9.24.0.43`, or None for other text."""
    return tuple(map(int, text.split("."))) if _VERSION.fullmatch(text) else None


def spell_release(release: Release) -> str:
    """Returns a version as text."""
    return ".".join(map(str, release))


def cached_cudnn(release: Release, cuda_major: int) -> Path:
    """Returns the folder of the newest cuDNN whose version starts with these numbers.

    One that is in the cache is used without asking pip, so that the answer is the same offline.
    """
    cache = resources.cache_dir() / "wheels"
    try:
        cache.mkdir(exist_ok=True)
        with _only_installer(cache):
            folder = _newest(cache, release, cuda_major) or _add_cudnn(cache, release, cuda_major)
            _link_cublas(cache, folder, cuda_major)
    except OSError as error:
        raise MachineError(
            f"Cannot install cuDNN into {cache}: {error.strerror}. "
            "Free some space there, or set XDG_CACHE_HOME to another folder."
        ) from None
    finally:
        sudo.hand_back_if_users(cache)
    return folder


@contextmanager
def _only_installer(cache: Path) -> Iterator[None]:
    """Waits for any other bench that is installing, and removes what a killed one left."""
    descriptor = os.open(cache, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another bench that is using {cache}.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        for abandoned in cache.glob("partial-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield
    finally:
        os.close(descriptor)


def _newest(cache: Path, release: Release, cuda_major: int) -> Path | None:
    prefix = f"cudnn-cu{cuda_major}-"
    matching = {
        found: folder
        for folder in cache.glob(f"{prefix}*")
        if (found := release_of(folder.name.removeprefix(prefix)))
        and found[: len(release)] == release
    }
    return matching[max(matching)] if matching else None


def _add_cudnn(cache: Path, release: Release, cuda_major: int) -> Path:
    # The version is spelt again from its numbers, so none of the user's text reaches pip.
    version = spell_release(release)
    wheel = _Wheel(
        f"cuDNN {version} for CUDA {cuda_major}",
        f"nvidia-cudnn-cu{cuda_major}=={version}.*",
        *((500 * _MIB, 750 * _MIB) if cuda_major >= 13 else (700 * _MIB, 1100 * _MIB)),
    )
    with _installed(wheel, cache, release) as unpacked:
        record = next(unpacked.glob("nvidia_cudnn_*.dist-info"))
        return unpacked.rename(cache / f"cudnn-cu{cuda_major}-{record.stem.partition('-')[2]}")


def _link_cublas(cache: Path, cudnn: Path, cuda_major: int) -> None:
    """Links cuBLAS to where cuDNN's wheel looks for it. Every cached cuDNN shares one copy."""
    place = Path("nvidia", f"cu{cuda_major}" if cuda_major >= 13 else "cublas")
    library = place / "lib" / f"libcublasLt.so.{cuda_major}"
    if (cudnn / library).is_file():
        return
    own = cache / f"cublas-cu{cuda_major}"
    roots = [own, *(Path(entry).absolute() for entry in sys.path)]
    root = next((each for each in roots if (each / library).is_file()), None)
    if root is None:
        with _installed(_cublas_wheel(cuda_major), cache) as unpacked:
            shutil.rmtree(own, ignore_errors=True)
            root = unpacked.rename(own)
    (cudnn / place).unlink(missing_ok=True)
    (cudnn / place).symlink_to(root / place)


def _cublas_wheel(cuda_major: int) -> _Wheel:
    title = f"cuBLAS for CUDA {cuda_major}"
    if cuda_major >= 13:
        return _Wheel(title, f"nvidia-cublas=={cuda_major}.*", 420 * _MIB, 600 * _MIB)
    return _Wheel(title, f"nvidia-cublas-cu{cuda_major}", 560 * _MIB, 820 * _MIB)


@contextmanager
def _installed(wheel: _Wheel, cache: Path, release: Release = ()) -> Iterator[Path]:
    """Yields a temporary folder that holds the unpacked wheel, for the caller to rename."""
    peak_bytes = wheel.download_bytes + wheel.unpacked_bytes
    if find_spec("pip") is None:
        raise MachineError(
            f"Installing {wheel.title} takes pip, which this Python lacks. "
            f"Run `{sys.executable} -m ensurepip`, or {_USE_A_PATH}."
        )
    if (free_bytes := shutil.disk_usage(cache).free) < peak_bytes:
        raise MachineError(
            f"Installing {wheel.title} takes about {format_bytes(peak_bytes)}, and {cache} has "
            f"{format_bytes(free_bytes)} free. Free some, or set XDG_CACHE_HOME to another folder."
        )
    say(
        f"{wheel.title} is about {format_bytes(wheel.download_bytes)} to download, once, and "
        f"takes about {format_bytes(wheel.unpacked_bytes)} in {cache}."
    )
    with tempfile.TemporaryDirectory(prefix="partial-", dir=cache) as name:
        staging = Path(name)
        with stage(f"Installing {wheel.title}", peak_bytes) as advance:
            status = _run_pip(wheel.requirement, staging, advance)
        if status:
            raise _failure(wheel, release, (staging / "log").read_text(errors="replace"))
        yield staging / "unpacked"


def _run_pip(requirement: str, staging: Path, advance: Callable[[float], None]) -> int:
    """Runs pip, and returns its exit status.

    Its temporary files go under `staging`, whose growth is the progress in any version of pip.
    """
    options = ["--no-deps", "--only-binary=:all:", "--no-compile", "--no-cache-dir", "--no-input"]
    options.append("--disable-pip-version-check")  # Its notice would hide the cause of a failure.
    target = f"--target={staging / 'unpacked'}"
    with (staging / "log").open("wb") as log:
        pip = subprocess.Popen(
            [sys.executable, "-c", _PIP, "install", *options, target, "--", requirement],
            env={**os.environ, "TMPDIR": str(staging), "PIP_USER": "0"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        shown_bytes = 0
        while True:
            with suppress(subprocess.TimeoutExpired):
                return pip.wait(_POLL_S)
            if (grown_bytes := _size_bytes(staging) - shown_bytes) >= _MIB:
                shown_bytes += grown_bytes
                advance(grown_bytes)
    finally:
        pip.kill()
        pip.wait()


def _size_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # pip has moved it.
                total += os.path.getsize(os.path.join(parent, name))
    return total


def _failure(wheel: _Wheel, release: Release, log: str) -> BenchError:
    """Returns the error that tells an unknown version from a missing network, and from the rest."""
    offer = _OFFERED.search(log)
    if _NO_NETWORK.search(log) or (offer and offer[1] == "none"):
        return MachineError(
            f"pip finds no index that offers {wheel.title}. If this machine is offline, connect "
            f"it, or set PIP_FIND_LINKS to a folder with the wheel of {wheel.requirement}, "
            f"or {_USE_A_PATH}."
        )
    offered = [each for each in map(release_of, offer[1].split(", ")) if each] if offer else []
    if offered and release:
        known = sorted({each[:3] for each in offered})
        start = sum(each < release for each in known) - _NEAREST_VERSIONS // 2
        start = max(0, min(start, len(known) - _NEAREST_VERSIONS))
        nearest = map(spell_release, known[start : start + _NEAREST_VERSIONS])
        return InputError(
            f"There is no wheel of {wheel.title}. Give --cudnn one that exists, "
            f"such as {listed(nearest, 'or')}."
        )
    last_words = printable(log.strip().rpartition("\n")[2][-300:])
    return MachineError(
        f"pip could not install {wheel.title}: {last_words}\nTry again, or {_USE_A_PATH}."
    )
