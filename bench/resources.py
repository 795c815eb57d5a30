"""Finds the shipped kernels, configs and scripts, and the cache for built files."""

import atexit
import functools
import os
import shutil
import stat
import tempfile
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def kernel_source(name: str) -> Path:
    """Returns the file of that name, suffix included, in kernels/."""
    path = shipped_folder("kernels") / name
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Reinstall bench, or restore it from git.")
    return path


def ready_configs() -> dict[str, Path]:
    """Returns the shipped configs by name, such as "smoke"."""
    return {path.stem: path for path in sorted(shipped_folder("configs").glob("*.yaml"))}


def cache_dir() -> Path:
    """Returns a writable folder for built files: the user's cache, or else a private one."""
    preferred = preferred_cache_dir()
    if preferred is not None and _make_writable(preferred):
        return preferred
    return _private_temporary_dir(Path(tempfile.gettempdir()))


def preferred_cache_dir() -> Path | None:
    """Returns the folder in the user's cache, without creating it, or None with no home."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")
    return Path(base, "bench") if os.path.isabs(base) else None


def shipped_folder(name: str) -> Path:
    """Returns a data folder, which a wheel holds inside the package and a checkout beside it."""
    in_wheel = _PACKAGE / "_data" / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name


def _make_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK | os.X_OK)


@functools.cache
def _private_temporary_dir(parent: Path) -> Path:
    """Returns a folder that no one else can write to, since libraries are loaded from it."""
    folder = parent / f"bench-{os.geteuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.geteuid() and found.st_mode & 0o170777 == stat.S_IFDIR | 0o700:
            return folder
    except OSError:
        pass
    unique = tempfile.mkdtemp(prefix="bench-", dir=parent)
    atexit.register(shutil.rmtree, unique, ignore_errors=True)
    return Path(unique)
