"""The virtual environment: what it holds, and when it is added to or made again."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import sys
import venv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import sudo
from scripts.bootstrap import packages
from scripts.bootstrap.console import SetupError, say
from scripts.bootstrap.needs import Needs, Part


@dataclass(frozen=True)
class Record:
    """What was installed. It is saved only afterwards, so an interrupted install is repeated."""

    parts: frozenset[Part] = frozenset()
    cuda_major: int | None = None
    checkout: str = ""
    pyproject_sha256: str = ""


class Environment:
    def __init__(self, checkout: Path, folder: Path) -> None:
        self.checkout = checkout
        self.folder = folder
        self.python = folder / "bin" / "python"
        self._record_file = folder / "bench-setup.json"

    def record(self) -> Record:
        try:
            saved = json.loads(self._record_file.read_text())
            return Record(**saved | {"parts": frozenset(map(Part, saved["parts"]))})
        except (OSError, ValueError, KeyError, TypeError):
            return Record()

    def provide(self, needs: Needs) -> None:
        """Make the environment meet the needs, doing nothing if it already does."""
        if self._reason_to_build(needs) is None and not self._missing(needs):
            return
        with _one_at_a_time(self.folder):
            try:
                self._update(needs)
            finally:
                sudo.hand_back_if_users(self.folder)

    def _update(self, needs: Needs) -> None:
        if reason := self._reason_to_build(needs):
            say(f"set-up: creating {self.folder} ({reason})")
            self._build()
        missing = self._missing(needs)
        if not missing:
            return
        before = self.record()
        major = needs.cuda_major or before.cuda_major
        names = ", ".join(part.value for part in Part if part in missing)
        for_cuda = f" for CUDA {major}" if needs.cuda_major else ""
        say(f"set-up: installing packages{for_cuda} ({names}); this can take a few minutes")
        packages.Pip(self.checkout, self.folder).install(missing, major)
        self._save(Record(before.parts | missing, major, str(self.checkout), self._pyproject()))

    def _reason_to_build(self, needs: Needs) -> str | None:
        if not (self.folder / "pyvenv.cfg").is_file():
            return "first use"
        same_python = self.python.resolve() == Path(sys.executable).resolve()
        if not (same_python and packages.site_packages(self.folder).is_dir()):
            return f"Python is now {sys.executable}"
        record = self.record()
        if record.checkout not in ("", str(self.checkout)):
            return "the checkout has moved"
        if needs.cuda_major and record.cuda_major not in (None, needs.cuda_major):
            return f"CUDA {record.cuda_major} has become CUDA {needs.cuda_major}"
        return None

    def _missing(self, needs: Needs) -> frozenset[Part]:
        record = self.record()
        if record.pyproject_sha256 != self._pyproject():
            return needs.parts | record.parts
        return needs.parts - record.parts

    def _build(self) -> None:
        self._empty()
        try:
            venv.create(self.folder, symlinks=True)
        except ValueError as error:
            raise SetupError(str(error), "Set BENCH_VENV to another folder.") from error

    def _empty(self) -> None:
        """Deletes the folder's contents.

        pyvenv.cfg goes last, since it is the proof that what is left may be deleted.
        """
        proof = self.folder / "pyvenv.cfg"
        entries = [entry for entry in self.folder.iterdir() if entry != proof]
        if not proof.is_file() and any(path.is_file() for path in self.folder.rglob("*")):
            raise SetupError(
                f"{self.folder} holds files but is not a virtual environment.",
                "Move it away, or set BENCH_VENV to another folder.",
            )
        self._record_file.unlink(missing_ok=True)
        # With bin/ gone first, an interrupted start is never taken for a working environment.
        for entry in sorted(entries, key=lambda path: path.name != "bin"):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)

    def _save(self, record: Record) -> None:
        saved = vars(record) | {"parts": sorted(part.value for part in record.parts)}
        draft = self._record_file.with_suffix(".tmp")
        draft.write_text(json.dumps(saved, indent=2) + "\n")
        draft.replace(self._record_file)

    def _pyproject(self) -> str:
        return hashlib.sha256((self.checkout / "pyproject.toml").read_bytes()).hexdigest()


@contextlib.contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which a rebuild empties but keeps. No lock file can go stale."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"set-up: waiting for another set-up of {folder}")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:
            say("set-up: this file system has no locks, so start no other script until it ends")
        yield
    finally:
        os.close(descriptor)
