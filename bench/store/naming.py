"""Where a run goes when the user names no folder."""

import re
from datetime import datetime
from itertools import count
from pathlib import Path

from bench.errors import InputError
from bench.model.summary import SUMMARY
from bench.store.reader import read_summary

RESULTS = Path("results")


def new_run_folder(name: str) -> Path:
    """`results/NAME-DATE-TIME`, numbered if that exists: offline boards repeat their dates."""
    stem = f"{_safe(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (RESULTS / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in candidates if not path.exists())


def unfinished_run(name: str) -> Path:
    """The most recently written unfinished run of a config."""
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
