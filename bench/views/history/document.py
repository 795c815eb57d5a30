"""Shows a whole history as a document. The screen and the page share its tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import nan

from bench.analysis.comparison.result import NetworkChange, Verdict
from bench.analysis.groups import partition
from bench.analysis.history.result import (
    BoardHistory,
    CaseHistory,
    History,
    HistoryStep,
    Transition,
)
from bench.model.figure import Figure
from bench.model.summary import Status
from bench.render.document import (
    Band,
    Block,
    Cell,
    Column,
    Document,
    Heading,
    Lines,
    Paragraph,
    Role,
    Row,
    Table,
    text_columns,
)
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.render.screen import Part, elastic_list, elastic_table, whole
from bench.views.compare.reasons import signed
from bench.views.compare.totals import (
    TOTALS_TITLE,
    total_cells,
    total_columns,
    total_remarks,
    total_sentences,
)
from bench.views.history.modes import mode_parts
from bench.views.history.wording import history_apis, history_title, step_note, what_changed
from bench.views.names import SIMULATED, case_names, field_value, scope, status_name, total_text
from bench.views.picture.text import sparkline
from bench.views.sweep.network import network_name

NO_STEP = "No clear change from one run to the next was found."
NO_SHARED_CASE = "No case was measured in two runs of one board, so nothing could be compared."
NO_CREEP = "No gradual slowdown was found."
MOST_COLUMNS = 6
TREND_WIDTH = 12
LEAST_TREND = 0.2  # a sparkline spans at least this share of the time, so that noise stays flat

_MARKS = {Verdict.SLOWER: ("+", Role.BAD), Verdict.FASTER: ("−", Role.GOOD)}

Names = Mapping[str, str]


def history_document(history: History) -> Document:
    """Returns the totals, a section for each board, and one that sets the boards side by side."""
    names = names_of_cases(history)
    blocks: list[Block] = [
        Heading(history_title(history), level=1),
        *whole([*mode_parts(history), *total_parts(history)]),
        Lines(history_facts(history)),
    ]
    for board in history.boards:
        blocks += _board(board, names)
    if len(history.boards) > 1:
        blocks.append(Heading("Boards side by side"))
        blocks.append(_or_else(side_by_side(history, names), "No two boards timed the same case."))
    return blocks


def names_of_cases(history: History) -> Names:
    """Returns a short name for each case of any board, by its id."""
    return case_names(case.record for board in history.boards for case in board.cases)


def history_facts(history: History) -> list[Paragraph]:
    """Returns the lines that say what a history covers, and whether it is simulated."""
    simulated = [Paragraph(f"Warning: {SIMULATED}", Role.WARNING)] if history.simulated else []
    return [*simulated, Paragraph(scope(history_apis(history)))]


def total_parts(history: History) -> list[Part]:
    """Returns each board's first and latest total: as sentences for one, or as a table."""
    boards = history.boards
    networks = [network for board in boards for network in board.totals]
    if not networks:
        return [Paragraph("There is no total: it needs layers timed at one shape and setting.")]
    remarks = list(total_remarks([n for b in boards if b.totals_span_runs for n in b.totals]))
    if len(networks) == len(boards) == 1 and boards[0].totals_span_runs:
        span = Paragraph(
            f"It compares runs {boards[0].totals_since + 1} and {len(boards[0].runs)}."
        )
        lines = Lines([*total_sentences(networks[0]), span, *remarks])
        return [elastic_list(lines, "remark", least=6)]
    table = elastic_table(_totals(boards), "total", least=5)
    return [table, elastic_list(Lines(remarks), "remark", least=0)]


def _totals(boards: Sequence[BoardHistory]) -> Table:
    """Returns a table of totals, in which every board's first network precedes any second one."""
    found = [(place, board, each) for board in boards for place, each in enumerate(board.totals)]
    rows: list[Row] = []
    ranked = sorted(found, key=lambda each: each[0])
    for name, members in partition(ranked, lambda each: network_name(each[2].latest)).items():
        rows.append(Band(name, Role.MUTED))
        rows += (_total_row(board, network) for _, board, network in members)
    columns = [*text_columns("board"), Column("runs"), *total_columns("first", "latest")]
    return Table(TOTALS_TITLE, columns, rows)


def _total_row(board: BoardHistory, network: NetworkChange) -> Row:
    last = len(board.runs)
    if board.totals_span_runs:
        return [Cell(board.name), Cell(f"{board.totals_since + 1}–{last}"), *total_cells(network)]
    texts = (board.name, str(last), MISSING, total_text(network.best.new), MISSING, MISSING)
    return [Cell(text) for text in texts]


def _or_else(table: Table, text: str) -> Block:
    return table if table.rows else Paragraph(text)


def _board(board: BoardHistory, names: Names) -> Iterator[Block]:
    yield Heading(f"Board {board.name}")
    yield from board_tables(board, names)
    yield _or_else(times_by_run(board, names), "No case was timed.")


def board_tables(board: BoardHistory, names: Names) -> Iterator[Block]:
    """Yields the tables of a board's runs, steps and creep."""
    yield runs_table(board, range(len(board.runs)))
    if len(board.runs) > 1 and not board.repeats_a_case:
        yield Paragraph(NO_SHARED_CASE)
        return
    if len(board.runs) > 1:
        rows = [row for each in board.transitions for row in step_rows(board, each, names)]
        yield _or_else(steps_table(rows), NO_STEP)
    if len(board.runs) > 2:
        yield _or_else(creep_table([board], names), NO_CREEP)


def runs_table(board: BoardHistory, numbers: Sequence[int]) -> Table:
    """Returns a table of the runs with these numbers, and what changed in the machine at each."""
    rows: list[Row] = []
    for number in numbers:
        run = board.runs[number]
        summary = run.summary
        marks = ", ".join(filter(None, (summary.label, "--quick" if summary.quick else "")))
        texts = (
            f"{number + 1}. {run.name}" + (f" ({marks})" if marks else ""),
            summary.started[:10],
            field_value(summary.environment.get("cudnn")),
            what_changed(board.changes[number]),
        )
        rows.append([Cell(text) for text in texts])
    columns = text_columns("run", "date", "cuDNN", "what changed")
    total = len(board.runs)
    cut = "" if len(rows) == total else f" ({len(rows)} of {total:,}; see --full)"
    return Table(f"Runs, in the order given{cut}:", columns, rows)


def steps_table(rows: Sequence[Row], title: str = "Steps") -> Table:
    """Returns a table of the rows that `step_rows` gave."""
    columns = [
        *text_columns("case", "step", "figure"),
        Column("ratio"),
        Column("note", figures=False),
    ]
    return Table(f"{title}:", columns, rows)


def step_rows(
    board: BoardHistory,
    transition: Transition,
    names: Names,
    most: int | None = None,
    *,
    name_board: bool = False,
) -> list[Row]:
    """Returns a band that says what changed between two runs, and the first of their steps."""
    steps = transition.steps
    changes = what_changed(board.changes_across(steps[0][1])) or "the same environment"
    runs = f"{transition.since + 1} → {transition.run + 1}"
    band = f"{board.name}, run {runs}: {changes}" if name_board else f"Run {runs}: {changes}"
    if most is not None and most < len(steps):
        band += f" ({most} of {len(steps):,} steps)"
    return [Band(band), *(_step_row(case, step, names) for case, step in steps[:most])]


def _step_row(case: CaseHistory, step: HistoryStep, names: Names) -> Row:
    return [
        Cell(names[case.record.id]),
        Cell(step.verdict.value, Role.BAD if step.is_regression else Role.GOOD),
        Cell(step.figure.label if step.figure else ""),
        Cell(f"{step.ratio:.2f}×" if step.ratio else ""),
        Cell(step_note(case, step)),
    ]


def creep_table(boards: Sequence[BoardHistory], names: Names) -> Table:
    """Returns a table of the cases that slowed down gradually, the worst first."""
    creeping = [(board, case, case.creep) for board in boards for case in board.cases if case.creep]
    rows: list[Row] = [
        [
            Cell((f"{board.name}: " if len(boards) > 1 else "") + names[case.record.id]),
            Cell(creep.figure.label),
            Cell(f"{creep.ratio:.2f}×", Role.BAD),
            Cell("{:.2f}–{:.2f}".format(*creep.interval)),
        ]
        for board, case, creep in sorted(creeping, key=lambda each: -each[2].ratio)
    ]
    columns = [*text_columns("case", "figure"), *map(Column, ("ratio", "95% interval"))]
    return Table(
        "Creep, which is a slowdown since the first run that no step explains:", columns, rows
    )


def times_by_run(board: BoardHistory, names: Names) -> Table:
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
    caption = "+ marks a step to a longer time, and − a step to a shorter one."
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
