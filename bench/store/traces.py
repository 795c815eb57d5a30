"""The traced passes: one NumPy archive for each case, holding its timeline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bench.model.columns import Columns
from bench.model.timeline import (
    Calls,
    Ops,
    Overheads,
    Ranges,
    Source,
    Spans,
    Switches,
    Timeline,
    Waits,
)
from bench.store.archive import archive_stem, encode_archive, read_archive, reading
from bench.store.reader import run_folder

FOLDER = "traces"
_TABLES: dict[str, type[Columns]] = {
    "ops": Ops,
    "calls": Calls,
    "ranges": Ranges,
    "overheads": Overheads,
    "waits": Waits,
    "switches": Switches,
    "recorded": Spans,
}


@dataclass
class _Header:
    source: Source
    names: list[str]
    device_names: dict[int, str]


def trace_file(folder: Path, case_id: str) -> Path:
    """The file of one case."""
    return folder / FOLDER / f"{archive_stem(case_id)}.npz"


def encode_trace(timeline: Timeline) -> bytes:
    """The contents of one `.npz` file: every column, and the text as the bytes of some JSON."""
    header = _Header(timeline.source, list(timeline.names), dict(timeline.device_names))
    columns = {"header": np.frombuffer(msgspec.json.encode(header), np.uint8).astype(np.int64)}
    for name, table in _TABLES.items():
        if len(rows := getattr(timeline, name)):
            columns |= {f"{name}.{each}": getattr(rows, each) for each in table.column_names()}
    return encode_archive(columns)


def read_case_timeline(run: Path, case_id: str) -> Timeline:
    """The timeline of a case whose row has a `trace`. Each call of a step is one of its ranges."""
    path = trace_file(run_folder(run), case_id)
    with reading(path, f"the trace of {case_id}", "traces"):
        archive = read_archive(path)
        header = msgspec.json.decode(archive["header"].astype(np.uint8).tobytes(), type=_Header)
        tables = {name: _table(archive, name) for name in _TABLES}
        for rows in tables.values():
            codes = getattr(rows, "name", np.empty(0))
            if len(codes) and not 0 <= codes.min() <= codes.max() < len(header.names):
                raise ValueError("a name is missing")
    return Timeline(header.source, header.names, header.device_names, **tables)


def _table(archive: Any, name: str) -> Any:
    """An empty table is not stored."""
    table = _TABLES[name]
    if not any(member.startswith(f"{name}.") for member in archive):
        return table.joined([])
    return table.of(**{each: archive[f"{name}.{each}"] for each in table.column_names()})
