"""Shows a history as a document. The page shares most of its tables."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import nan

from bench.analysis.comparison.result import Verdict
from bench.analysis.groups import partition
from bench.analysis.history.result import BoardHistory, CaseHistory, History, HistoryStep
from bench.model.figure import Figure
from bench.model.summary import Status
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
    text_columns,
)
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.views.compare.reasons import signed
from bench.views.history.wording import history_title, step_note, what_changed
from bench.views.names import SCOPE, SIMULATED, case_names, field_value, status_name
from bench.views.picture.text import sparkline

MOST_RUNS = 12  # past this, only the runs at which something changed are listed
MOST_STEPS_PER_RUN = 15
MOST_COLUMNS = 6
TREND_WIDTH = 12
LEAST_TREND = 0.2  # a sparkline spans at least this share of the time, so that noise stays flat

_MARKS = {Verdict.SLOWER: ("+", Role.BAD), Verdict.FASTER: ("−", Role.GOOD)}

Names = Mapping[str, str]


def history_document(history: History) -> Document:
    """Returns a section for each board, and then one that sets the boards side by side."""
    names = case_names(case.record for board in history.boards for case in board.cases)
    blocks: list[Block] = [
        Heading(history_title(history), level=1),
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
    yield _or_else(_over_time(board, names), "No case was timed.")


def board_tables(board: BoardHistory, names: Names) -> Iterator[Block]:
    """Yields the tables of a board's runs, steps and creep."""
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
    columns = text_columns("run", "date", "cuDNN", "what changed")
    caption = "" if len(rows) == count else "Runs at which nothing changed are left out."
    return Table("Runs, in the order given:", columns, rows, caption)


def _steps(board: BoardHistory, names: Names) -> Table:
    found = [(case, step) for case in board.cases for step in case.steps]
    rows: list[Row] = []
    by_runs = partition(found, lambda pair: (pair[1].run, pair[1].since))
    for (run, since), steps in sorted(by_runs.items()):
        changes = what_changed(board.changes_across(steps[0][1]))
        rows.append(Band(f"Run {since + 1} → {run + 1}: {changes or 'the same environment'}"))
        steps.sort(key=lambda pair: pair[1].importance, reverse=True)
        rows += (_step_row(case, step, names) for case, step in steps[:MOST_STEPS_PER_RUN])
        if (more := len(steps) - MOST_STEPS_PER_RUN) > 0:
            rows.append([Cell(f"and {more:,} more", Role.MUTED), *[Cell("")] * 4])
    columns = [
        *text_columns("case", "step", "figure"),
        Column("ratio"),
        Column("note", figures=False),
    ]
    return Table("Steps:", columns, rows, "For causes and remedies, compare the two runs.")


def _step_row(case: CaseHistory, step: HistoryStep, names: Names) -> Row:
    return [
        Cell(names[case.record.id]),
        Cell(step.verdict.value, Role.BAD if step.is_regression else Role.GOOD),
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
        *text_columns("case", "figure"),
        *map(Column, ("ratio", "95% interval")),
    ]
    return Table("Creep against the first run, beyond what steps explain:", columns, rows)


def _over_time(board: BoardHistory, names: Names) -> Table:
    """Returns a table of every case that was ever timed, with a column for each run shown."""
    cases = board.timed_cases
    runs, trends = _runs_to_show(board), len(board.runs) > 2
    scale = time_scale(case.main_times_ns[run] for case in cases for run in runs)
    rows: list[Row] = [
        [
            Cell(_name(case, names)),
            *(_time_cell(case, run, scale) for run in runs),
            Cell(signed(case.overall_ratio) if case.overall_ratio else MISSING),
            *([Cell(_trend(case))] if trends else []),
        ]
        for case in cases
    ]
    columns = [
        Column("case", figures=False),
        *(Column(f"#{run + 1} ") for run in runs),
        Column("since first"),
        *([Column("all runs", figures=False)] if trends else []),
    ]
    caption = "+ stepped up, − stepped down."
    if len(runs) < len(board.runs):
        caption += f" {len(runs)} of {len(board.runs):,} runs are shown; --json has them all."
    return Table(
        f"One free-running iteration (stream) in {scale.unit}, by run:", columns, rows, caption
    )


def side_by_side(history: History, names: Names) -> Table:
    """Returns a table of the cases that several boards timed, with each board's latest time."""
    shared = history.shared_cases()
    scale = time_scale(case.latest_ns for cases in shared for case in cases.values())

    def cell(case: CaseHistory | None, first: CaseHistory | None) -> Cell:
        if case is None:
            return Cell(MISSING)
        if case.latest_ns is None:
            return Cell(status_name(case.record.status), Role.MUTED)
        ratio = case.latest_ratio_to(first) if first and case is not first else None
        return Cell(scale.format(case.latest_ns) + (f" ({ratio:.2f}×)" if ratio else ""))

    rows: list[Row] = [
        [
            Cell(_name(next(iter(cases.values())), names)),
            *(cell(cases.get(number), cases.get(0)) for number in range(len(history.boards))),
        ]
        for cases in shared
    ]
    columns = [Column("case", figures=False), *(Column(board.name) for board in history.boards)]
    title = f"Each case's latest stream time in {scale.unit}, and its ratio to the first board's:"
    return Table(title, columns, rows)


def _name(case: CaseHistory, names: Names) -> str:
    figure = case.main_figure
    return names[case.record.id] + ("" if figure is Figure.STREAM else f" ({figure.label})")


def _runs_to_show(board: BoardHistory) -> list[int]:
    """Picks the first run, the last, those with the most steps, and then evenly spaced ones."""
    last = len(board.runs) - 1
    stepped = Counter(step.run for case in board.cases for step in case.steps)
    even = (round(last * part / (MOST_COLUMNS - 1)) for part in range(MOST_COLUMNS))
    wanted = dict.fromkeys((0, last, *(run for run, _ in stepped.most_common()), *even))
    return sorted(list(wanted)[:MOST_COLUMNS])


def _time_cell(case: CaseHistory, run: int, scale: TimeScale) -> Cell:
    figure, times = case.main_figure, case.main_times_ns
    record = case.records[run]
    if record is not None and record.status is not Status.OK:
        return Cell(f"{status_name(record.status)} ", Role.WARNING)
    steps = (step for step in case.steps if step.run == run and step.figure is figure)
    mark, role = next((_MARKS[step.verdict] for step in steps), (" ", Role.PLAIN))
    return Cell(scale.format(times[run]) + mark, role)


def _trend(case: CaseHistory) -> str:
    times = case.main_times_ns
    least = min(time for time in times if time is not None)
    series = [nan if time is None else time for time in times]
    return sparkline(series, TREND_WIDTH, low=least, high=least * (1 + LEAST_TREND))
