"""Copes with sudo, which CUPTI needs on a Jetson: it drops variables, and root owns new files."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench import resources

WARNING = (
    "warning: sudo drops CUDA_*, CUDNN_* and LD_LIBRARY_PATH, so your shell's values do not apply. "
    "To keep one, name it after sudo: sudo CUDA_MODULE_LOADING=EAGER ..."
)


class Owner(NamedTuple):
    uid: int
    gid: int


def invoking_user() -> Owner | None:
    """Returns the user who called sudo, or None unless this process is root on their behalf."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() != 0 or not uid.isdecimal() or int(uid) == 0:
        return None
    return Owner(int(uid), int(gid) if gid.isdecimal() else -1)


@contextlib.contextmanager
def on_behalf_of_user() -> Iterator[None]:
    """Under sudo, warns of the dropped variables and leaves no cache that root owns."""
    if invoking_user() is None:
        yield
        return
    print(WARNING, file=sys.stderr)
    # Bytecode written by root would stop the user from updating their .venv or checkout.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    try:
        yield
    finally:
        hand_back_if_users(resources.preferred_cache_dir())
        hand_back_if_users(Path(__file__).parent / "__pycache__")


def hand_back_if_users(path: Path | None) -> None:
    """Hands back a path only if it lies in the user's folders: root's own cache stays root's."""
    owner = invoking_user()
    if owner is None or path is None or not path.exists():
        return
    if any(folder.stat().st_uid == owner.uid for folder in (path, *path.resolve().parents)):
        hand_back(path)


def hand_back(path: Path) -> None:
    """Gives what root owns in a file or tree to the user who called sudo, if anyone did.

    Folders that root made to hold it inside a folder of that user go too, such as results/.
    Links are never followed. A file system with no owners is left as it is.
    """
    owner = invoking_user()
    if owner is None or not os.path.lexists(path):
        return
    if path.is_dir() and not path.is_symlink():
        # Bottom-up and by descriptor, so that a folder swapped for a link leads nowhere else.
        for _, folders, files, descriptor in os.fwalk(path, topdown=False):
            for name in folders + files:
                _give(name, owner, descriptor)
    _give(path, owner)
    for parent in _parents_made_for(path, owner):
        _give(parent, owner)


def _parents_made_for(path: Path, owner: Owner) -> list[Path]:
    """Returns root's folders that hold nothing but this path and lie in a folder of the user's."""
    made: list[Path] = []
    for parent in (path.absolute().parent.resolve() / path.name).parents:
        uid = parent.stat().st_uid
        if uid != 0:
            return made if uid == owner.uid else []
        if len(os.listdir(parent)) > 1 or parent.is_mount():
            break
        made.append(parent)
    return []


def _give(path: Path | str, owner: Owner, dir_fd: int | None = None) -> None:
    with contextlib.suppress(OSError):
        found = os.stat(path, dir_fd=dir_fd, follow_symlinks=False)
        # A file with a second name may be a system file linked into the tree.
        shared = found.st_nlink > 1 and not stat.S_ISDIR(found.st_mode)
        if found.st_uid == 0 and not shared:
            os.chown(path, owner.uid, owner.gid, dir_fd=dir_fd, follow_symlinks=False)
