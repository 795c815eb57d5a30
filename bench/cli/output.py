"""Writes the files that a user asks for, without costing them another.

A command passes their names to `check_outputs` with those of its inputs, and then writes each
through `write_output`.
"""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import sudo
from bench.errors import InputError, MachineError
from bench.store.atomic import write_atomic
from bench.text import printable

_HEAD_BYTES = 1 << 16
_MACHINE_AT_FAULT = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def check_outputs(paths: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuses, before any work is done, outputs that would replace each other or an input."""
    files = [path for path in paths if path is not None and not _is_stream(path)]
    if len({os.path.realpath(path) for path in files}) < len(files):
        raise InputError("Two outputs have the same file name. Give each its own.")
    read = list(inputs)
    for path in files:
        with _explained(path):
            _refuse_input(path, read)
            _refuse_replacing(path, None)


def write_output(
    path: Path,
    content: bytes | Iterable[bytes],
    *,
    replaces: Callable[[bytes], bool] | None = None,
    make_folder: bool = False,
    of_run: bool = False,
) -> None:
    """Writes a file whole or not at all, and hands it back under sudo.

    It replaces any file but a run, trace, config or model. Where `replaces` is given, that decides
    instead, from the old file's bytes. An empty file, a pipe and a device can always be written.

    `of_run` marks a file that bench derives from a run, in the run's folder. It is always replaced,
    and a link in its place is not followed, since the folder may have come from anywhere.
    """
    pieces = [content] if isinstance(content, bytes) else content
    with _explained(path):
        if of_run:
            write_atomic(path, pieces)
            sudo.hand_back(path)
        elif _is_stream(path):
            _write_stream(path, pieces)
        else:
            _refuse_replacing(path, replaces)
            _write_file(Path(os.path.realpath(path)), pieces, make_folder)


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, none of which can be replaced."""
    if os.path.abspath(path).startswith(("/dev/fd/", "/dev/std", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    if os.path.isfile(path) and any(
        os.path.exists(each) and path.samefile(each) for each in inputs
    ):
        raise InputError(
            printable(f"{path} is the input, and is not overwritten. Name another file.")
        )


def _refuse_replacing(path: Path, replaces: Callable[[bytes], bool] | None) -> None:
    if not os.path.exists(path):
        return
    with path.open("rb") as file:  # This refuses a folder too.
        old = file.read(_HEAD_BYTES if replaces is None else -1)
    if not old.strip():
        return
    if replaces is not None:
        if replaces(old):
            return
        raise InputError(printable(f"{path} exists, and was left as it is. Remove or rename it."))
    from bench.cli.recognise import valuable_content  # This loads the config readers.

    if what := valuable_content(Path(os.path.realpath(path)), old):
        raise InputError(printable(f"{path} is {what}, and is not overwritten. Name another file."))


def _write_stream(path: Path, pieces: Iterable[bytes]) -> None:
    if os.path.abspath(path) in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"):
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        return
    try:
        with path.open("ab") as file:
            file.writelines(pieces)
    except BrokenPipeError:
        return  # Its reader has all that it wanted.


def _write_file(path: Path, pieces: Iterable[bytes], make_folder: bool) -> None:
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
    """CI systems hand out files that can be written but not replaced."""
    with path.open("r+b") as file:
        # The space is claimed first, so that a full disk leaves the old content.
        os.posix_fallocate(file.fileno(), 0, max(1, len(data)))
        file.write(data)
        file.truncate()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot write {str(path)!r}: {error.strerror}."
        if error.errno in _MACHINE_AT_FAULT:
            raise MachineError(f"{cause} Make room, or name a file on another disk.") from None
        raise InputError(f"{cause} Name a file in a folder that exists and is yours.") from None
