"""One sweep at a time on a GPU."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def gpu_lock(gpu_uuid: str, say: Callable[[str], None]) -> Iterator[None]:
    """Waits for any other sweep on this GPU, whoever runs it. The lock dies with its process."""
    path = Path(tempfile.gettempdir(), f"bench-{gpu_uuid}.lock")
    try:
        descriptor = _open_shared(path)
    except OSError as error:
        say(f"Cannot open {path} ({error.strerror}), so another sweep would go unnoticed.")
        yield
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Another sweep is using this GPU. Waiting for it to finish; Ctrl-C gives up.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _open_shared(path: Path) -> int:
    # In a shared folder, O_CREAT on another user's file is refused, so creating is a step apart.
    with suppress(FileExistsError):
        created = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        return created
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
