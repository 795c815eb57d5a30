"""The raw launches: one NumPy archive for each case and repeat."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.model.launches import COLUMNS, PASSES, UNKNOWN, Columns
from bench.model.summary import CaseRecord
from bench.store.archive import archive_stem, read_archive, reading
from bench.store.reader import read_summary, run_folder

if TYPE_CHECKING:
    from pandas import DataFrame


FOLDER = "launches"


def launch_file(folder: Path, case_id: str, repeat: int) -> Path:
    """The file of one repeat."""
    return folder / FOLDER / f"{archive_stem(case_id)}-{repeat}.npz"


def read_launches(run: Path) -> "DataFrame":
    """Every launch of every saved repeat."""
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


def read_columns(folder: Path, record: CaseRecord, repeat: int, names: Sequence[str]) -> Columns:
    """Some columns of one repeat. `step` must be among them, and is a position in the sequence."""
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
) -> Columns:
    columns = read_columns(folder, record, repeat, COLUMNS)
    position = columns["step"]
    return columns | {
        "case": np.full(len(position), case_index),
        "repeat": np.full(len(position), repeat),
        "position": position,
        "step": np.array([labels.index(label) for label in record.sequence])[position],
    }
