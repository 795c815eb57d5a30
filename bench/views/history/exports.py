"""Writes a history for other programs, as its own JSON or as the files of pytest-benchmark."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from msgspec.structs import asdict

from bench.analysis.comparison.samples import JUDGED
from bench.analysis.history.result import BoardHistory, CaseHistory, History
from bench.analysis.history.run import CondensedRun, sample_statistics
from bench.views.compare.totals import total_data
from bench.views.history.modes import modes_data
from bench.views.history.wording import history_apis, warnings
from bench.views.names import api_name

EXPORT_START = b'{"machine_info":'  # how an earlier output is recognised
FORMAT_VERSION = "4.0.0"  # the oldest release whose fields are all written

_NO_COMMIT = {
    "id": "unversioned",
    "time": None,
    "author_time": None,
    "dirty": False,
    "project": "bench",
    "branch": "(unknown)",
}


def history_data(history: History) -> dict[str, Any]:
    """Returns what `history --json` prints, ready for `msgspec.json.encode`."""
    return {
        "warnings": warnings(history),
        "api": api_name(history_apis(history)),
        "simulated": history.simulated,
        "boards": [_board(board) for board in history.boards],
    }


def _board(board: BoardHistory) -> dict[str, Any]:
    runs = [
        {
            "name": run.name,
            "label": run.summary.label,
            "started": run.summary.started,
            "quick": run.summary.quick,
            "environment": run.summary.environment,
        }
        for run in board.runs
    ]
    return {
        "name": board.name,
        "runs": runs,
        "totals": [total_data(each) | {"since": board.totals_since} for each in board.totals],
        "power_modes": modes_data(board.modes),
        "cases": [_case(board, each) for each in board.cases],
    }


def _case(board: BoardHistory, case: CaseHistory) -> dict[str, Any]:
    return {
        "id": case.record.id,
        "layer": case.record.layer,
        "statuses": [record.status if record else None for record in case.records],
        "figures": case.times_ns,
        "steps": [
            asdict(step) | {"environment": board.changes_across(step)} for step in case.steps
        ],
        "creep": case.creep,
    }


def exported_files(history: History) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of a pytest-benchmark file for each run.

    The name is `BOARD/NNNN_RUN.json`, as in that tool's own storage. Each of its benchmarks is a
    case, and each of its rounds is a process.
    """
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
            "stats": sample_statistics(
                [time_ns / 1e9 for time_ns in run.samples.of(index, figure)]
            ),
        }
