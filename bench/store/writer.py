"""Chooses a run's folder, and writes it so that it is readable at every moment."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

import msgspec

from bench.errors import InputError, MachineError
from bench.files.writing import PARTIAL_SUFFIX, write_atomic
from bench.model.diagnosis import Diagnosis
from bench.model.fleet import FLEET
from bench.model.launches import LaunchColumns
from bench.model.summary import SUMMARY, CaseRecord, Repeat, Status, Summary, TraceRecord
from bench.model.timeline import Timeline
from bench.store.archive import LAUNCHES, encode_archive, encode_trace, launch_file, trace_file
from bench.store.claim import claimed, require_empty
from bench.store.reader import JOURNAL, read_summary
from bench.sudo import hand_back

# Rewriting the summary after every result would take quadratic time, so results go to a journal,
# and the summary is rewritten as often as this share of the run's time allows.
_SAVING_SHARE = 0.05
RESULTS = Path("results")


class RunWriter:
    """A context manager that owns one run folder. It removes one that it made and never used."""

    summary: Summary

    def __init__(
        self,
        path: Path,
        render: Callable[[Summary], Mapping[str, bytes]],
        *,
        resume: bool = False,
        resumable: bool = True,
    ) -> None:
        self.path = path
        self.earlier: Summary | None = None  # the run that is being resumed
        self._render = render
        self._resumable = resumable
        self._next_save = 0.0
        with ExitStack() as stack:
            self._lock = stack.enter_context(claimed(path))
            self._open(resume)
            stack.callback(hand_back, path)
            self._claim = stack.pop_all()

    def __enter__(self) -> "RunWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._claim.close()

    def begin(self, summary: Summary) -> None:
        """Saves the first summary, with every case as a row."""
        self.summary = summary
        with self._writing():
            self._save_summary()
            (self.path / LAUNCHES).mkdir(exist_ok=True)
            for leftover in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()

    def add_note(self, note: str) -> None:
        """Adds a note about the whole run, unless the run has it already."""
        if note not in self.summary.notes:
            self.summary.notes.append(note)

    def save_repeat(self, record: CaseRecord, repeat: Repeat, columns: LaunchColumns) -> None:
        """Saves one repeat. Its launches go first, so that no saved repeat ever lacks them."""
        path = launch_file(self.path, record.id, len(record.repeats))
        with self._writing():
            write_atomic(path, encode_archive(columns))
        record.status, record.repeats = Status.OK, [*record.repeats, repeat]
        self.save_case(record)

    def save_trace(self, record: CaseRecord, findings: TraceRecord, timeline: Timeline) -> None:
        """Saves a traced pass. Its timeline goes first, so that no saved findings lack it."""
        path = trace_file(self.path, record.id)
        with self._writing():
            path.parent.mkdir(exist_ok=True)
            write_atomic(path, encode_trace(timeline))
        record.trace = findings
        self.save_case(record)

    def save_case(self, record: CaseRecord) -> None:
        """Makes a row's present state durable."""
        with self._writing():
            with (self.path / JOURNAL).open("ab") as journal:
                journal.write(msgspec.json.encode(record) + b"\n")
                journal.flush()
                os.fsync(journal.fileno())
            if time.monotonic() >= self._next_save:
                self._save_summary()

    def finish(self, *, complete: bool) -> None:
        """Saves the summary, then the tables."""
        self.summary.complete = complete
        with self._writing():
            self._save_summary()
        self.save_files(self._render(self.summary))

    def save_files(self, files: Mapping[str, bytes]) -> None:
        """Writes files beside the summary, by name."""
        with self._writing():
            for name, data in files.items():
                write_atomic(self.path / name, data)

    def _open(self, resume: bool) -> None:
        if (self.path / FLEET).exists():
            raise InputError(
                f"{self.path} holds a sweep of several boards. To finish that, run its command "
                "again with --on and --resume; or choose another --out."
            )
        if (self.path / SUMMARY).exists():
            if not resume:
                raise InputError(
                    f"{self.path} already holds a run, and a run is never overwritten. "
                    "Choose another --out"
                    + (", or add --resume to finish it." if self._resumable else ".")
                )
            self.earlier = read_summary(self.path)
        else:
            require_empty(self.path)

    def _save_summary(self) -> None:
        began = time.monotonic()
        write_atomic(self.path / SUMMARY, encode_summary(self.summary))
        os.fsync(self._lock)  # The new name must be on the disk before the journal leaves it.
        (self.path / JOURNAL).unlink(missing_ok=True)
        self._next_save = began + (time.monotonic() - began) / _SAVING_SHARE

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MachineError(
                f"Cannot write to {self.path}: {error.strerror}. What was saved is safe. "
                "Make room or mend the permissions, then run the same command "
                + ("with --resume." if self._resumable else "into another folder.")
            ) from None


def encode_summary(summary: Summary) -> bytes:
    """Encodes a summary as JSON with one line for each case, which suits diff and grep."""
    head = msgspec.json.encode(
        msgspec.structs.replace(summary, format=summary.needed_format, cases=[])
    )
    opening = msgspec.json.format(head, indent=1).removesuffix(b"[]\n}")
    rows = b",\n  ".join(msgspec.json.encode(record) for record in summary.cases)
    return opening + b"[\n  " + rows + b"\n ]\n}\n"


def encode_diagnosis(diagnosis: Diagnosis) -> bytes:
    """Returns the bytes of `diagnosis.json`."""
    return msgspec.json.encode(diagnosis) + b"\n"


def new_run_folder(name: str) -> Path:
    """Returns `results/NAME-DATE-TIME` for a run whose user named no folder.

    It is numbered if it exists, since boards with no network repeat their dates.
    """
    stem = f"{_safe(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (RESULTS / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in candidates if not path.exists())


def unfinished_run(name: str) -> Path:
    """Returns the most recently written unfinished run of a config."""
    summaries = RESULTS.glob(f"{_safe(name)}-*/{SUMMARY}")
    for path in sorted(summaries, key=lambda each: each.stat().st_mtime_ns, reverse=True):
        summary = read_summary(path)
        if (not summary.complete or summary.killed_cases) and summary.config.get("name") == name:
            return path.parent
    raise InputError(
        f"{RESULTS}/ holds no unfinished run of this config. Name the run with --out RUN."
    )


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "run"
