"""Names the files of a run's folder, and reads its summary and diagnosis, finished or not."""

import os
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from bench.errors import InputError
from bench.files.decoding import as_utf8
from bench.files.kinds import FileKind, is_binary, wrong_kind
from bench.files.limits import RUN_FILE
from bench.files.opening import opened, read_whole
from bench.model.diagnosis import FORMAT as DIAGNOSIS_FORMAT
from bench.model.diagnosis import Diagnosis
from bench.model.fleet import FLEET
from bench.model.summary import FORMAT, SUMMARY, CaseRecord, Status, Summary
from bench.text import printable
from bench.units import format_bytes, format_needed_bytes

Contents = TypeVar("Contents")

JOURNAL = "journal.jsonl"
DIAGNOSIS = "diagnosis.json"
SUMMARY_MARKDOWN = "summary.md"
SUMMARY_CSV = "summary.csv"
DIAGNOSIS_MARKDOWN = "diagnosis.md"
_RUN_FILES = (SUMMARY, JOURNAL, DIAGNOSIS, SUMMARY_MARKDOWN, SUMMARY_CSV, DIAGNOSIS_MARKDOWN)

_LEADING_FORMAT = re.compile(rb'\s*\{\s*"format"\s*:\s*(\d{1,9})\s*,')


class _Version(msgspec.Struct):
    format: int


def run_folder(run: Path) -> Path:
    """Returns the folder of a run that was named by its folder or by its summary."""
    return run if run.is_dir() else run.parent


def is_run_file(path: Path) -> bool:
    """Tells whether a path is one of the records or tables in a run's folder."""
    return path.name in _RUN_FILES and path.with_name(SUMMARY).exists()


def read_summary(run: Path) -> Summary:
    """Reads the summary of a run folder, or a bare `summary.json`."""
    path = run / SUMMARY if run.is_dir() else run
    if os.path.exists(run / FLEET) and not os.path.exists(path):
        raise InputError(
            printable(
                f"{run} holds the runs of several boards. Give one board's, as {run / 'HOST'}."
            )
        )
    try:
        summary = decode_summary(_content(path), str(path))
        journal = path.with_name(JOURNAL)
        if not summary.complete and path.name == SUMMARY and journal.exists():
            _replay(read_whole(journal, RUN_FILE), summary)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give a sweep's run folder or its {SUMMARY}."
        ) from None
    for record in summary.cases:
        _round_need_up(record)
    return summary


def is_no_run(path: Path) -> bool:
    """Tells whether a file plainly holds something other than a run, whole or damaged.

    That is a file of another known kind, a plan, or sound JSON whose keys are not mostly those of
    a summary. A file that cannot be read or parsed may have been a run.
    """
    try:
        with opened(path) as file:
            if file.kind not in (None, FileKind.RUN):
                return True
            data = file.whole(RUN_FILE)
        content = msgspec.json.decode(as_utf8(data))
        keys = content.keys() if isinstance(content, dict) else set()
        if 2 * len(keys & set(Summary.__struct_fields__)) <= len(keys):
            return True
        return decode_summary(data, str(path)).is_plan
    except (OSError, InputError, msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def _round_need_up(record: CaseRecord) -> None:
    """Corrects the reason of an early run, which gave a needed size to the nearest figure."""
    if record.reason is None or record.status not in (Status.OVER_LIMIT, Status.OUT_OF_MEMORY):
        return
    needs = record.workspace_required_bytes, record.workspace_refused_bytes, record.tensor_bytes
    for need_bytes in filter(None, needs):
        nearest, enough = format_bytes(need_bytes), format_needed_bytes(need_bytes)
        for verb in ("needs", "refused", "takes", "take"):
            record.reason = record.reason.replace(f"{verb} {nearest}", f"{verb} {enough}")


def _content(path: Path) -> bytearray:
    """Returns the bytes of a run's file, unless its start shows it to be something else."""
    with opened(path) as file:
        # A run that bench wrote need not be sniffed.
        if _LEADING_FORMAT.match(file.head) and path.name != FLEET:
            return file.whole(RUN_FILE)
        if file.kind not in (None, FileKind.RUN) and not is_run_file(path):
            raise wrong_kind(path, file.kind, "a run")
        if is_binary(file.head):
            raise InputError(
                f"{file.name} is damaged or is not a run's summary: it is not text. "
                f"Give a sweep's run folder or its {SUMMARY}."
            )
        return file.whole(RUN_FILE)


def decode_summary(data: bytes | bytearray, source: str) -> Summary:
    """Parses the bytes of a summary; `source` names it in errors."""
    try:
        return decode_versioned(data, source, Summary, FORMAT)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{source} is damaged or is not a run's summary: {error}. "
            f"Copy the {SUMMARY} that the sweep wrote again."
        ) from None


def decode_versioned(
    data: bytes | bytearray, source: str, kind: type[Contents], newest: int
) -> Contents:
    """Parses a file that states its `format`, unless that is newer than `newest`."""
    text = as_utf8(data)
    # bench writes the format first, which saves a pass over the whole file.
    leading = _LEADING_FORMAT.match(text)
    version = int(leading[1]) if leading else msgspec.json.decode(text, type=_Version).format
    if version > newest:
        raise InputError(
            f"{source} has format {version}, and this bench reads up to {newest}. "
            "Upgrade bench to open it."
        )
    return msgspec.json.decode(text, type=kind)


def _replay(journal: bytearray, summary: Summary) -> None:
    """Applies the rows saved since the summary was. Each line is a whole row, and the last wins."""
    position = {record.id: index for index, record in enumerate(summary.cases)}
    for line in journal.splitlines():
        try:
            record = msgspec.json.decode(line, type=CaseRecord)
        except (msgspec.DecodeError, UnicodeError):
            continue  # torn by a kill or a full disk
        if record.id in position:
            summary.cases[position[record.id]] = record


def diagnosis_file(run: Path) -> Path | None:
    """Returns the diagnosis that `run` is or holds, or None for any other run."""
    path = run if run.name == DIAGNOSIS else run / DIAGNOSIS
    return path if path.is_file() else None


def read_diagnosis(path: Path) -> Diagnosis:
    """Reads a `diagnosis.json`, finished or not."""
    try:
        return decode_versioned(_content(path), str(path), Diagnosis, DIAGNOSIS_FORMAT)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its owner.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a diagnosis: {error}. "
            f"Copy the {DIAGNOSIS} that `bench diagnose` wrote again."
        ) from None
