"""Takes the folder that `--out` names, so that only one sweep writes to it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.errors import InputError
from bench.files.writing import PARTIAL_SUFFIX


@contextmanager
def claimed(path: Path) -> Iterator[int]:
    """Makes and locks a folder, and yields its descriptor. One made and never used is removed."""
    made = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]
    try:
        path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(
            f"Cannot use {path} as a run folder: {error.strerror}. Choose another --out."
        ) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(f"Another sweep is writing to {path}. Choose another --out.") from None
    except OSError:
        pass  # Some network file systems cannot lock a folder.
    try:
        yield descriptor
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        os.close(descriptor)


def require_empty(path: Path) -> None:
    """Refuses a folder that holds anything but what a killed write has left."""
    if any(entry.suffix != PARTIAL_SUFFIX for entry in path.iterdir()):
        raise InputError(
            f"{path} holds other files. --out names the run's own folder, so give one "
            f"that is new or empty, such as {path / 'run1'}."
        )
