"""A history as a document."""

from collections.abc import Iterator, Mapping
from math import inf, log

from bench.analysis.comparison.result import REGRESSIONS
from bench.analysis.groups import partition
from bench.analysis.history.result import BoardHistory, CaseHistory, History, HistoryStep
from bench.render.document import (
    Band,
    Block,
    Cell,
    Column,
    Document,
    Heading,
    Paragraph,
    Role,
    Row,
    Table,
)
from bench.text import counted
from bench.views.compare.headline import SCOPE, SIMULATED
from bench.views.compare.names import case_names
from bench.views.history.grids import over_time, side_by_side
from bench.views.history.wording import step_differences, step_note, what_changed
from bench.views.names import field_value

MOST_RUNS = 12  # past this, only the runs at which something changed are listed
MOST_STEPS_PER_RUN = 15

Names = Mapping[str, str]


def history_document(history: History) -> Document:
    """Each board, then the boards side by side."""
    names = case_names(case.record for board in history.boards for case in board.cases)
    runs = counted(sum(len(board.runs) for board in history.boards), "run")
    blocks: list[Block] = [
        Heading(f"History of {runs} on {counted(len(history.boards), 'board')}", level=1),
        Paragraph(SCOPE),
    ]
    if history.simulated:
        blocks.append(Paragraph(f"Warning: {SIMULATED}", Role.WARNING))
    for board in history.boards:
        blocks += _board(board, names)
    if len(history.boards) > 1:
        blocks.append(Heading("Boards side by side"))
        blocks.append(_or_else(side_by_side(history, names), "No two boards timed the same case."))
    return blocks


def _or_else(table: Table, text: str) -> Block:
    return table if table.rows else Paragraph(text)


def _board(board: BoardHistory, names: Names) -> Iterator[Block]:
    yield Heading(f"Board {board.name}")
    yield from board_tables(board, names)
    yield _or_else(over_time(board, names), "No case was timed.")


def board_tables(board: BoardHistory, names: Names) -> Iterator[Block]:
    """Its runs, steps and creep."""
    yield _runs(board)
    if len(board.runs) > 1:
        yield _or_else(_steps(board, names), "No step was found.")
    if len(board.runs) > 2:
        yield _or_else(_creep(board, names), "No creep was found.")


def _runs(board: BoardHistory) -> Table:
    count = len(board.runs)
    notable = {0, count - 1, *(step.run for case in board.cases for step in case.steps)}
    rows: list[Row] = []
    for number, (run, changed) in enumerate(zip(board.runs, board.changes, strict=True)):
        changes = what_changed(changed)
        if count <= MOST_RUNS or number in notable or changes:
            summary = run.summary
            texts = (
                f"{number + 1}. {run.name}" + (f" ({summary.label})" if summary.label else ""),
                summary.started[:10],
                field_value(summary.environment.get("cudnn")),
                changes,
            )
            rows.append([Cell(text) for text in texts])
    columns = [Column(title, figures=False) for title in ("run", "date", "cuDNN", "what changed")]
    caption = "" if len(rows) == count else "Runs at which nothing changed are left out."
    return Table("Runs, in the order given:", columns, rows, caption)


def _steps(board: BoardHistory, names: Names) -> Table:
    found = [(case, step) for case in board.cases for step in case.steps]
    rows: list[Row] = []
    by_runs = partition(found, lambda pair: (pair[1].run, pair[1].since))
    for (run, since), steps in sorted(by_runs.items()):
        changes = what_changed(step_differences(board, steps[0][1]))
        rows.append(Band(f"Run {since + 1} → {run + 1}: {changes or 'the same environment'}"))
        steps.sort(key=lambda pair: _importance(pair[1]), reverse=True)
        rows += (_step_row(case, step, names) for case, step in steps[:MOST_STEPS_PER_RUN])
        if (more := len(steps) - MOST_STEPS_PER_RUN) > 0:
            rows.append([Cell(f"and {more:,} more", Role.MUTED), *[Cell("")] * 4])
    columns = [
        *(Column(title, figures=False) for title in ("case", "step", "figure")),
        Column("ratio"),
        Column("note", figures=False),
    ]
    return Table("Steps:", columns, rows, "For causes and remedies, compare the two runs.")


def _importance(step: HistoryStep) -> tuple[bool, float]:
    return step.verdict in REGRESSIONS, abs(log(step.ratio)) if step.ratio else inf


def _step_row(case: CaseHistory, step: HistoryStep, names: Names) -> Row:
    return [
        Cell(names[case.record.id]),
        Cell(step.verdict.value, Role.BAD if step.verdict in REGRESSIONS else Role.GOOD),
        Cell(step.figure.label if step.figure else ""),
        Cell(f"{step.ratio:.2f}×" if step.ratio else ""),
        Cell(step_note(case, step)),
    ]


def _creep(board: BoardHistory, names: Names) -> Table:
    creeping = [(case.record.id, case.creep) for case in board.cases if case.creep]
    rows: list[Row] = [
        [
            Cell(names[case_id]),
            Cell(creep.figure.label),
            Cell(f"{creep.ratio:.2f}×", Role.BAD),
            Cell("{:.2f}–{:.2f}".format(*creep.interval)),
        ]
        for case_id, creep in sorted(creeping, key=lambda pair: -pair[1].ratio)
    ]
    columns = [
        *(Column(title, figures=False) for title in ("case", "figure")),
        *map(Column, ("ratio", "95% interval")),
    ]
    return Table("Creep against the first run, beyond what steps explain:", columns, rows)
