"""Stores a run's raw data in NumPy archives of integer columns.

A run has thousands of small ones: the launches of each case and repeat, and the timeline of each
traced case.
"""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bench.errors import InputError
from bench.model.columns import Columns
from bench.model.launches import COLUMNS, PASSES, UNKNOWN, LaunchColumns
from bench.model.summary import CaseRecord
from bench.model.timeline import (
    Calls,
    Ops,
    Overheads,
    Ranges,
    Spans,
    Switches,
    Timeline,
    TraceSource,
    Waits,
)
from bench.store.reader import read_summary, run_folder

if TYPE_CHECKING:
    from pandas import DataFrame

_LENGTH_AT = slice(8, 10)  # of a version 1 header, which is what NumPy writes for any column
LAUNCHES = "launches"
TRACES = "traces"
_TABLES: dict[str, type[Columns]] = {
    "ops": Ops,
    "calls": Calls,
    "ranges": Ranges,
    "overheads": Overheads,
    "waits": Waits,
    "switches": Switches,
    "recorded": Spans,
}


def archive_stem(case_id: str) -> str:
    """Returns the stem of a case's files. It is a hash, since an id holds the user's text."""
    return hashlib.sha256(case_id.encode()).hexdigest()[:16]


def encode_archive(columns: Mapping[str, NDArray[np.int64]]) -> bytes:
    """Returns the bytes of an `.npz` file. NumPy's own writer has no fast setting."""
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in columns.items():
            narrowest = np.min_scalar_type(-1 - int(np.abs(values).max(initial=0)))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values.astype(narrowest))
    return contents.getvalue()


@contextmanager
def reading(path: Path, holds: str, kind: str) -> Iterator[None]:
    """Turns whatever a missing or damaged archive raises into one clear error."""
    try:
        yield
    except (
        *(OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError),
        *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    ) as error:
        cause = "is missing" if isinstance(error, FileNotFoundError) else f"is damaged ({error})"
        raise InputError(
            f"{path}, which holds {holds}, {cause}. Copy the whole run folder: "
            f"summary.json holds no {kind}."
        ) from None


def read_archive(path: Path, names: Sequence[str] | None = None) -> dict[str, NDArray[np.int64]]:
    """Reads the named columns of an archive, or all of them.

    `np.load` would spend most of its time parsing the same headers again.
    """
    with zipfile.ZipFile(path) as archive:
        wanted = names or [member.removesuffix(".npy") for member in archive.namelist()]
        return {name: _column(archive.read(f"{name}.npy")) for name in wanted}


def _column(member: bytes) -> NDArray[np.int64]:
    start = _LENGTH_AT.stop + int.from_bytes(member[_LENGTH_AT], "little")
    length, dtype = _header(member[:start])
    return np.frombuffer(member, dtype, length, start).astype(np.int64)


@lru_cache(maxsize=256)
def _header(header: bytes) -> tuple[int, "np.dtype[Any]"]:
    file = io.BytesIO(header)
    npy: Any = np.lib.format  # typed only from NumPy 2.3
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    if len(shape) != 1 or dtype.kind not in "iu":
        raise ValueError("a member is not a column of integers")
    return shape[0], dtype


def launch_file(folder: Path, case_id: str, repeat: int) -> Path:
    """Returns the path of the launches of one repeat."""
    return folder / LAUNCHES / f"{archive_stem(case_id)}-{repeat}.npz"


def read_launches(run: Path) -> "DataFrame":
    """Returns a table of every launch of every saved repeat."""
    import pandas as pd

    cases = list({record.id: record for record in read_summary(run).cases}.values())
    labels = list(dict.fromkeys(label for record in cases for label in record.sequence))
    parts = [
        _read_repeat(run_folder(run), record, repeat, index, labels)
        for index, record in enumerate(cases)
        for repeat in range(len(record.repeats))
    ]
    names = ("case", "repeat", *COLUMNS[:3], "position", *COLUMNS[3:])
    none = np.empty(0, np.int64)
    table: dict[str, Any] = {
        name: np.concatenate([none, *(part.pop(name) for part in parts)]) for name in names
    }
    categories = {
        "case": [record.id for record in cases],
        "pass": [name.value for name in PASSES],
        "step": labels,
    }
    for name, values in categories.items():
        table[name] = pd.Categorical.from_codes(table[name], pd.Index(values))
    for name in ("stall_ns", "unattributed_ns"):
        table[name] = pd.arrays.IntegerArray(table[name], table[name] == UNKNOWN)
    return pd.DataFrame(table, copy=False)


def read_columns(
    folder: Path, record: CaseRecord, repeat: int, names: Sequence[str]
) -> LaunchColumns:
    """Reads some columns of one repeat. They must include `step`, a position in the sequence."""
    path = launch_file(folder, record.id, repeat)
    with reading(path, f"launches of {record.id}", "launches"):
        columns = read_archive(path, names)
        steps = columns["step"]
        if any(len(values) != len(steps) for values in columns.values()):
            raise ValueError("its columns differ in length")
        if ((steps < 0) | (steps >= len(record.sequence))).any():
            raise ValueError("it has steps that the sequence lacks")
    return columns


def _read_repeat(
    folder: Path, record: CaseRecord, repeat: int, case_index: int, labels: list[str]
) -> LaunchColumns:
    columns = read_columns(folder, record, repeat, COLUMNS)
    position = columns["step"]
    return columns | {
        "case": np.full(len(position), case_index),
        "repeat": np.full(len(position), repeat),
        "position": position,
        "step": np.array([labels.index(label) for label in record.sequence])[position],
    }


@dataclass
class _TraceText:
    source: TraceSource
    names: list[str]
    device_names: dict[int, str]


def trace_file(folder: Path, case_id: str) -> Path:
    """Returns the path of one case's timeline."""
    return folder / TRACES / f"{archive_stem(case_id)}.npz"


def encode_trace(timeline: Timeline) -> bytes:
    """Returns a timeline as the bytes of an `.npz` file. Its text is one column of JSON bytes."""
    header = _TraceText(timeline.source, list(timeline.names), dict(timeline.device_names))
    columns = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8).astype(np.int64)}
    for name, table in _TABLES.items():
        if len(rows := getattr(timeline, name)):
            columns |= {f"{name}.{each}": getattr(rows, each) for each in table.column_names()}
    return encode_archive(columns)


def read_case_timeline(run: Path, case_id: str) -> Timeline:
    """Reads the timeline of a case that was traced. Each call of a step is one of its ranges."""
    path = trace_file(run_folder(run), case_id)
    with reading(path, f"the trace of {case_id}", "traces"):
        archive = read_archive(path)
        header = msgspec.json.decode(archive["header"].astype(np.uint8).tobytes(), type=_TraceText)
        tables = {name: _table(archive, name) for name in _TABLES}
        for rows in tables.values():
            codes = getattr(rows, "name", np.empty(0))
            if len(codes) and not 0 <= codes.min() <= codes.max() < len(header.names):
                raise ValueError("a name is missing")
    source = replace(header.source, warmed=True)  # A worker traces a case only after its warm-up.
    return Timeline(source, header.names, header.device_names, **tables)


def _table(archive: Any, name: str) -> Any:
    """Rebuilds one table of a timeline. A table that was empty is not in the archive."""
    table = _TABLES[name]
    if not any(member.startswith(f"{name}.") for member in archive):
        return table.joined([])
    return table.of(**{each: archive[f"{name}.{each}"] for each in table.column_names()})
