"""Runs in the JSON of pytest-benchmark: a benchmark is a case, and a round is a process."""

import re
from collections.abc import Collection, Iterator, Sequence
from math import fsum, sqrt
from typing import Any

import msgspec
import numpy as np

from bench.analysis.comparison.samples import JUDGED
from bench.analysis.history.result import History
from bench.analysis.history.run import CondensedRun

EXPORT_START = b'{"machine_info":'  # how an earlier output is recognised
FORMAT_VERSION = "4.0.0"  # the oldest release whose fields are all written
OUTLIER_RANGES = 1.5

_NO_COMMIT = {
    "id": "unversioned",
    "time": None,
    "author_time": None,
    "dirty": False,
    "project": "bench",
    "branch": "(unknown)",
}


def exported_files(history: History) -> Iterator[tuple[str, bytes]]:
    """Contents by `BOARD/NNNN_RUN.json`, which is how the tool lays out its own storage."""
    folders: set[str] = set()
    for board in history.boards:
        folder = _safe(board.name)
        while folder.lower() in folders:
            folder += "-"
        folders.add(folder.lower())
        for number, run in enumerate(board.runs):
            records = (case.records[number] for case in board.cases)
            document = _document(run, {record.id for record in records if record})
            name = _safe(run.summary.label or run.name.removesuffix(".json"))
            yield f"{folder}/{number + 1:04}_{name}.json", msgspec.json.encode(document) + b"\n"


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", name)[-60:].strip("-.") or "run"


def _document(run: CondensedRun, ids: Collection[str]) -> dict[str, Any]:
    environment = run.summary.environment
    return {
        "machine_info": {
            "node": run.board,
            "processor": environment.get("device"),
            "machine": environment.get("machine"),
            "python_version": environment.get("python"),
            "system": "Linux",
            "cpu": {"brand_raw": environment.get("device")},
            "bench": environment,
        },
        "commit_info": _NO_COMMIT,
        "benchmarks": list(_benchmarks(run, ids)),
        "datetime": run.summary.started,
        "version": FORMAT_VERSION,
    }


def _benchmarks(run: CondensedRun, ids: Collection[str]) -> Iterator[dict[str, Any]]:
    for index, record in enumerate(run.summary.cases):
        figure = next((each for each in JUDGED if run.samples.of(index, each)), None)
        if figure is None or record.id not in ids:
            continue
        yield {
            "group": record.layer,
            "name": record.id,
            "fullname": record.id,
            "params": {"algorithm": record.algorithm, "workspace": record.workspace},
            "param": f"{record.algorithm}-{record.workspace}",
            "extra_info": {"figure": figure, "simulated": run.summary.simulated},
            "options": {"timer": "CUDA events"},
            "stats": _statistics([time_ns / 1e9 for time_ns in run.samples.of(index, figure)]),
        }


def _statistics(seconds: Sequence[float]) -> dict[str, Any]:
    rounds, total = len(seconds), fsum(seconds)
    mean = total / rounds
    deviation = sqrt(fsum((each - mean) ** 2 for each in seconds) / max(1, rounds - 1))
    q1, median, q3 = np.quantile(seconds, [0.25, 0.5, 0.75], method="hazen").tolist()
    reach = OUTLIER_RANGES * (q3 - q1)
    usual = [each for each in seconds if q1 - reach <= each <= q3 + reach] or seconds
    far = sum(abs(each - mean) > deviation > 0 for each in seconds)
    return {
        "min": min(seconds),
        "max": max(seconds),
        "mean": mean,
        "stddev": deviation,
        "rounds": rounds,
        "median": median,
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": rounds - len(usual),
        "stddev_outliers": far,
        "outliers": f"{far};{rounds - len(usual)}",
        "ld15iqr": min(usual),
        "hd15iqr": max(usual),
        "ops": 1 / mean,
        "total": total,
        "data": seconds,
        "iterations": 1,
    }
