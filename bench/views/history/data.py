"""A history as JSON."""

from typing import Any

from msgspec.structs import asdict

from bench.analysis.history.result import BoardHistory, CaseHistory, History
from bench.views.history.wording import step_differences, warnings


def history_data(history: History) -> dict[str, Any]:
    """For `msgspec.json.encode`."""
    return {
        "warnings": warnings(history),
        "api": "legacy",
        "simulated": history.simulated,
        "boards": [_board(board) for board in history.boards],
    }


def _board(board: BoardHistory) -> dict[str, Any]:
    runs = [
        {
            "name": run.name,
            "label": run.summary.label,
            "started": run.summary.started,
            "environment": run.summary.environment,
        }
        for run in board.runs
    ]
    return {
        "name": board.name,
        "runs": runs,
        "cases": [_case(board, each) for each in board.cases],
    }


def _case(board: BoardHistory, case: CaseHistory) -> dict[str, Any]:
    return {
        "id": case.record.id,
        "layer": case.record.layer,
        "statuses": [record.status if record else None for record in case.records],
        "figures": case.times_ns,
        "steps": [
            asdict(step) | {"environment": step_differences(board, step)} for step in case.steps
        ],
        "creep": case.creep,
    }
