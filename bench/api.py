"""The public Python API. Importing it loads no third-party package and works on any Python 3."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from pandas import DataFrame


def load_launches(run: "str | PathLike[str]") -> "DataFrame":
    """Returns one row for every launch that a run bracketed with events."""
    from pathlib import Path

    from bench.store.archive import read_launches

    return read_launches(Path(run))


def load_cases(run: "str | PathLike[str]") -> "DataFrame":
    """Returns one row for every case of a run, with the columns of its `summary.csv`."""
    from pathlib import Path

    from pandas import DataFrame

    from bench.analysis.sweep import SweepResult
    from bench.store.reader import read_summary
    from bench.views.sweep.rows import case_rows

    return DataFrame(case_rows(SweepResult(read_summary(Path(run)))))
