"""Builds the page of `bench history`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bench.analysis.groups import partition
from bench.analysis.history.result import BoardHistory, CaseHistory, History
from bench.render.document import Cell, Column, KeyedRow, Role, Table, text_columns
from bench.render.html import Frame, render_page
from bench.render.screen import whole
from bench.units import format_shape
from bench.views.history.document import board_tables, side_by_side, total_parts
from bench.views.history.modes import mode_parts, modes_data
from bench.views.history.wording import (
    history_apis,
    history_title,
    step_note,
    warnings,
    what_changed,
)
from bench.views.names import case_names, scope

_TEMPLATE = "views/history/page.html"
_SCRIPTS = ("views/history/modes.js", "views/history/page.js")

_Layer = tuple[int, str, Sequence[CaseHistory]]  # its board's position, its name, its cases


def history_page(history: History) -> bytes:
    """Returns a page with a plot for each layer of each board, and tables of steps and creep."""
    boards = history.boards
    names = case_names(case.record for board in boards for case in board.cases)
    layers = sorted(_layers(boards), key=lambda layer: -_regressions(layer[2]))
    return render_page(
        Frame(
            _TEMPLATE,
            history_title(history),
            [scope(history_apis(history))],
            history.simulated,
            _SCRIPTS,
        ),
        {
            "boards": [
                {"name": board.name, "runs": _runs(board), "powerModes": modes_data(board.modes)}
                for board in boards
            ],
            "layers": [
                {"board": board, "name": name, "lines": _lines(cases)}
                for board, name, cases in layers
            ],
        },
        modes=[
            (position, whole(parts), board.modes is not None)
            for position, board in enumerate(boards)
            if (parts := mode_parts(history, [board]))
        ],
        totals=whole(total_parts(history)),
        warnings=warnings(history),
        layers=_table(boards, layers),
        boards=[(board.name, list(board_tables(board, names))) for board in boards],
        side_by_side=side_by_side(history, names),
    )


def _layers(boards: Sequence[BoardHistory]) -> Iterator[_Layer]:
    def name(case: CaseHistory) -> str:
        return f"{case.record.layer} {format_shape(case.record.input)}"

    for position, board in enumerate(boards):
        timed = (case for case in board.cases if case.times_ns)
        yield from ((position, *layer) for layer in partition(timed, name).items())


def _regressions(cases: Sequence[CaseHistory]) -> int:
    return sum(step.is_regression for case in cases for step in case.steps)


def _runs(board: BoardHistory) -> list[dict[str, str]]:
    return [
        {"name": run.name, "date": run.summary.started[:10], "upgrade": what_changed(changed)}
        for run, changed in zip(board.runs, board.changes, strict=True)
    ]


def _lines(cases: Sequence[CaseHistory]) -> list[dict[str, Any]]:
    """Returns the lines of a layer's plot: first the cases that stepped, then the fastest."""
    names = case_names(case.record for case in cases)
    lines = [_line(case, names) for case in cases]
    return sorted(lines, key=lambda line: (not line["steps"], min(filter(None, line["times"]))))


def _line(case: CaseHistory, names: Mapping[str, str]) -> dict[str, Any]:
    return {
        "name": names[case.record.id].removeprefix(case.record.layer).strip(),
        "figure": case.main_figure.label,
        "times": [time_ns and max(1, round(time_ns)) for time_ns in case.main_times_ns],
        "steps": [
            {
                "run": step.run,
                "since": step.since,
                "verdict": step.verdict.value,
                "figure": step.figure and step.figure.label,
                "ratio": step.ratio and round(step.ratio, 3),
                "note": step_note(case, step),
            }
            for step in case.steps
        ],
    }


def _table(boards: Sequence[BoardHistory], layers: Sequence[_Layer]) -> Table:
    def count(number: int, role: Role) -> Cell:
        return Cell(str(number), role if number else Role.MUTED, order=number)

    rows = []
    for key, (board, name, cases) in enumerate(layers):
        worse = _regressions(cases)
        counts = (
            count(len(cases), Role.PLAIN),
            count(worse, Role.BAD),
            count(sum(len(case.steps) for case in cases) - worse, Role.GOOD),
            count(sum(case.creep is not None for case in cases), Role.WARNING),
        )
        rows.append(KeyedRow([Cell(name), Cell(boards[board].name), *counts], key))
    titles = ("cases", "steps for the worse", "steps for the better", "cases that creep")
    return Table(
        "Layers", [*text_columns("layer", "board"), *map(Column, titles)], rows, id="layers"
    )
