"""Tables of cases against runs, and of cases against boards."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import nan

from bench.analysis.comparison.result import Verdict
from bench.analysis.groups import partition
from bench.analysis.history.result import BoardHistory, CaseHistory, History
from bench.model.figure import Figure
from bench.model.summary import Status
from bench.render.document import Cell, Column, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.views.compare.why import signed
from bench.views.names import status_name
from bench.views.picture.text import sparkline

MOST_COLUMNS = 6
TREND_WIDTH = 12
LEAST_TREND = 0.2  # a sparkline spans at least this share of the time, so that noise stays flat

_MARKS = {Verdict.SLOWER: ("+", Role.BAD), Verdict.FASTER: ("−", Role.GOOD)}


def over_time(board: BoardHistory, names: Mapping[str, str]) -> Table:
    """Every case that was ever timed, layer by layer."""
    cases = _by_layer(case for case in board.cases if case.times_ns)
    runs, trends = _runs_to_show(board), len(board.runs) > 2
    scale = time_scale(_main(case)[1][run] for case in cases for run in runs)
    rows: list[Row] = [
        [
            Cell(_name(case, names)),
            *(_time_cell(case, run, scale) for run in runs),
            Cell(_overall(case)),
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


def side_by_side(history: History, names: Mapping[str, str]) -> Table:
    """The cases that two or more boards have timed, each at its latest."""
    by_id: dict[tuple[str, Figure], dict[int, CaseHistory]] = {}
    for number, board in enumerate(history.boards):
        for case in _by_layer(case for case in board.cases if case.times_ns):
            by_id.setdefault((case.record.id, _main(case)[0]), {})[number] = case
    shared = [cases for cases in by_id.values() if len(cases) > 1]
    scale = time_scale(_latest(case) for cases in shared for case in cases.values())

    def cell(case: CaseHistory | None, first: CaseHistory | None) -> Cell:
        time, base = (_latest(each) if each else None for each in (case, first))
        if case and time is None:
            return Cell(status_name(case.record.status), Role.MUTED)
        ratio = f" ({time / base:.2f}×)" if time and base and case is not first else ""
        return Cell(scale.format(time) + ratio)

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


def _by_layer(cases: Iterable[CaseHistory]) -> list[CaseHistory]:
    layers = partition(cases, lambda case: case.record.layer)
    return [case for members in layers.values() for case in members]


def _main(case: CaseHistory) -> tuple[Figure, Sequence[float | None]]:
    return next(iter(case.times_ns.items()))


def _name(case: CaseHistory, names: Mapping[str, str]) -> str:
    figure = _main(case)[0]
    return names[case.record.id] + ("" if figure is Figure.STREAM else f" ({figure.label})")


def _latest(case: CaseHistory) -> float | None:
    if case.record.status not in (Status.OK, Status.PENDING):
        return None
    return next(time for time in reversed(_main(case)[1]) if time is not None)


def _runs_to_show(board: BoardHistory) -> list[int]:
    """The first, the last, those with the most steps, and then others evenly spaced."""
    last = len(board.runs) - 1
    stepped = Counter(step.run for case in board.cases for step in case.steps)
    even = (round(last * part / (MOST_COLUMNS - 1)) for part in range(MOST_COLUMNS))
    wanted = dict.fromkeys((0, last, *(run for run, _ in stepped.most_common()), *even))
    return sorted(list(wanted)[:MOST_COLUMNS])


def _time_cell(case: CaseHistory, run: int, scale: TimeScale) -> Cell:
    figure, times = _main(case)
    record = case.records[run]
    if record is not None and record.status is not Status.OK:
        return Cell(f"{status_name(record.status)} ", Role.WARNING)
    steps = (step for step in case.steps if step.run == run and step.figure is figure)
    mark, role = next((_MARKS[step.verdict] for step in steps), (" ", Role.PLAIN))
    return Cell(scale.format(times[run]) + mark, role)


def _overall(case: CaseHistory) -> str:
    times, latest = [time for time in _main(case)[1] if time is not None], _latest(case)
    return signed(latest / times[0]) if latest and len(times) > 1 else MISSING


def _trend(case: CaseHistory) -> str:
    times = _main(case)[1]
    least = min(time for time in times if time is not None)
    series = [nan if time is None else time for time in times]
    return sparkline(series, TREND_WIDTH, low=least, high=least * (1 + LEAST_TREND))
