"""The public Python API. Importing it loads no third-party package and works on any Python 3."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from pandas import DataFrame


def load_launches(run: "str | PathLike[str]") -> "DataFrame":
    """Returns one row for every launch that a run bracketed with events."""
    from pathlib import Path

    from bench.store.archive import read_launches

    return read_launches(Path(run))


def load_cases(
    run: "str | PathLike[str] | Iterable[str | PathLike[str]]", *more: "str | PathLike[str]"
) -> "DataFrame":
    """Returns one row for every case of one or more runs, which may also come as a list.

    The columns are those of `summary.csv`, and `run`, which holds the path as it was given. A
    fleet's folder stands for the runs of its boards.
    """
    from os import PathLike, fspath
    from pathlib import Path

    from pandas import DataFrame

    from bench.analysis.sweep import SweepResult
    from bench.errors import InputError
    from bench.store.fleet import board_folders, has_separate_runs
    from bench.store.reader import read_summary
    from bench.views.sweep.rows import case_rows

    runs = [run, *more] if isinstance(run, (str, PathLike)) else [*run, *more]
    if not runs:
        raise InputError("load_cases was given no run. Name at least one run folder.")
    runs = [
        each
        for given in runs
        for each in (board_folders(Path(given)) if has_separate_runs(Path(given)) else [given])
    ]
    return DataFrame(
        {**row, "run": fspath(each)}
        for each in runs
        for row in case_rows(SweepResult(read_summary(Path(each))))
    )
