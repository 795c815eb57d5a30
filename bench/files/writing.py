"""Writes a file whole or not at all, wherever a user may point: pipes and mounts included."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench import sudo
from bench.errors import InputError, MachineError

PARTIAL_SUFFIX = ".partial"
_MOST_NAME_CHARACTERS = 50  # of up to four bytes each, which leaves room for the rest of a name
_MACHINE_AT_FAULT = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def write_atomic(
    path: Path,
    content: bytes | Iterable[bytes],
    move: Callable[[Path, Path], None] = os.replace,
) -> None:
    """Writes a file so that readers see the old one or the new, even after a kill or power cut.

    The content goes to a hidden file beside `path`, and `move` then puts it in place.
    """
    partial = path.with_name(f".{path.name[:_MOST_NAME_CHARACTERS]}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            _keep_permissions(path, file.fileno())
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        move(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _keep_permissions(old: Path, descriptor: int) -> None:
    """Gives the new file the old one's mode and owner, where there is one and that is allowed."""
    with suppress(OSError):
        found = old.lstat()
        if stat.S_ISREG(found.st_mode):
            os.fchmod(descriptor, found.st_mode & 0o777)
            os.fchown(descriptor, found.st_uid, found.st_gid)


def is_stream(path: Path) -> bool:
    """Tells whether a path is a pipe, a device or an open descriptor, which cannot be replaced."""
    if os.path.abspath(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def write_stream(path: Path, pieces: Iterable[bytes]) -> None:
    """Appends to a pipe or a device. A reader that leaves early is no error."""
    if os.path.abspath(path) in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"):
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        return
    try:
        with path.open("ab") as file:
            file.writelines(pieces)
    except BrokenPipeError:
        return  # Its reader has all that it wanted.


def write_file(path: Path, pieces: Iterable[bytes], make_folder: bool) -> None:
    """Writes a user's file, through any link, and hands it back to them under sudo."""
    path = Path(os.path.realpath(path))
    made = [folder for folder in path.parents if make_folder and not folder.exists()]
    for folder in reversed(made):
        folder.mkdir(exist_ok=True)
    if path.exists() and not os.access(path, os.W_OK):  # A rename would get round that.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if path.exists() and not os.access(path.parent, os.W_OK):
        _write_in_place(path, b"".join(pieces))
    else:
        write_atomic(path, pieces, _move)
    sudo.hand_back(made[-1] if made else path)


def _move(partial: Path, path: Path) -> None:
    try:
        partial.replace(path)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EPERM):  # a mount; another's file in /tmp
            raise
        _write_in_place(path, partial.read_bytes())


def _write_in_place(path: Path, data: bytes) -> None:
    """Overwrites a file that can be written but not replaced, as CI systems hand out."""
    with path.open("r+b") as file:
        # The space is claimed first, so that a full disk leaves the old content.
        os.posix_fallocate(file.fileno(), 0, max(1, len(data)))
        file.write(data)
        file.truncate()


@contextmanager
def explained_failure(path: Path) -> Iterator[None]:
    """Turns a failure to write this path into an error that says what to do."""
    try:
        yield
    except OSError as error:
        cause = f"Cannot write {str(path)!r}: {error.strerror}."
        if error.errno in _MACHINE_AT_FAULT:
            raise MachineError(f"{cause} Make room, or name a file on another disk.") from None
        raise InputError(f"{cause} Name a file in a folder that exists and is yours.") from None
