"""Builds the tables of time: algorithms by workspace limit, and each algorithm's figures."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from bench.analysis.choice import Choice
from bench.analysis.figures import step_times_ns, tflops
from bench.analysis.groups import Entry, Group, partition, timed_entries
from bench.analysis.sweep import SweepResult
from bench.model.candidate import candidate_order
from bench.model.case import CONVOLUTIONS
from bench.model.figure import Figure
from bench.model.summary import OutputError, Status
from bench.render.document import Band, Cell, Column, Role, Row, Table
from bench.render.numbers import (
    MISSING,
    TimeScale,
    bytes_rounded_up,
    percent,
    three_figures,
    time_scale,
)
from bench.units import format_bytes
from bench.views.names import algorithm_name, row_name, status_name, status_role

ALGORITHM = Column("algorithm", figures=False)
_TIMES = (Figure.CONV, Figure.HOST, Figure.STREAM, Figure.QUEUED, Figure.GRAPH)
_NO_MARK = "  "


def name_cell(entry: Entry, *, every_pick: bool) -> Cell:
    """Returns a row's algorithm, with its status if its figures are not to be relied on."""
    name = row_name(entry) if every_pick else algorithm_name(entry)
    if entry.ok:
        return Cell(name)
    status = entry.record.status
    return Cell(f"{name} ({status_name(status)})", status_role(status))


def banded(bands: Mapping[Group, str], rows_of: Callable[[Group], Iterable[Row]]) -> list[Row]:
    """Returns the rows of each group in turn, under its band if it has a band and any rows."""
    rows: list[Row] = []
    for group, band in bands.items():
        own = list(rows_of(group))
        rows += [Band(band), *own] if band and own else own
    return rows


def limits_table(group: Group, choice: Choice | None, *, fastest_first: bool = False) -> Table:
    """Returns the time of each algorithm at each limit, except those that cuDNN always refuses."""
    scale = time_scale(entry.stream.mean for entry in group.entries if entry.stream)
    in_order = sorted(group.entries, key=lambda entry: candidate_order(entry.record.algorithm))
    if fastest_first:
        in_order.sort(key=lambda entry: _place(entry, group, choice))
    rows: list[Row] = []
    for name, entries in partition(in_order, row_name).items():
        if any(entry.record.status is not Status.UNSUPPORTED for entry in entries):
            cells = {entry.record.workspace: _limit_cell(entry, choice, scale) for entry in entries}
            rows.append([Cell(name), *(cells.get(limit, Cell("")) for limit in group.limits)])
    sizes = {entry.record.workspace: entry.record.workspace_limit_bytes for entry in group.entries}
    max_bytes = sizes.get("max")
    return Table(
        f"Stream time by workspace limit, {scale.unit}",
        [ALGORITHM, *(Column(limit + _NO_MARK) for limit in group.limits)],
        rows,
        caption="" if max_bytes is None else f"max is {format_bytes(max_bytes)}.",
    )


def _place(entry: Entry, group: Group, choice: Choice | None) -> tuple[bool, bool, bool, float]:
    """Orders the best case first, then named algorithms, cuDNN's picks, and what has no time."""
    time = group.times.get(entry)
    is_best = choice is not None and entry is choice.best
    return not is_best, time is None, entry.delegated, time.mean if time else 0.0


def time_table(bands: Mapping[Group, str], result: SweepResult) -> Table:
    """Returns each algorithm's figures. `bands` holds the groups, each with its band's text."""
    # With several limits, the table of limits has already shown every pick.
    one_limit = all(len(group.limits) == 1 for group in bands)
    entries = {group: timed_entries(group, every_pick=one_limit) for group in bands}
    records = [entry.record for timed in entries.values() for entry in timed]
    scale = time_scale(record.mean(figure) for record in records for figure in _TIMES)
    cold = any(record.mean(Figure.COLD) is not None for record in records)

    def rows_of(group: Group) -> Iterator[Row]:
        for entry in entries[group]:
            figures = _time_cells(entry, result.choices[group], scale, cold)
            yield [name_cell(entry, every_pick=one_limit), *figures]

    titles = ["needs", "conv", "TFLOP/s", "host", "stream" + _NO_MARK, "±", "queued", "graph"]
    titles += ["error", "cold start"] if cold else ["error"]
    return Table(
        f"Time{'' if one_limit else ' at the fastest limit'}, {scale.unit}",
        [ALGORITHM, *map(Column, titles)],
        banded(bands, rows_of),
        caption=_other_steps(result.choices[next(iter(bands))], scale) if len(bands) == 1 else "",
    )


def error_figure(error: OutputError | None) -> str:
    """Returns the relative RMS error as a table shows it."""
    if error is None:
        return MISSING
    if error.acceptable and not error.max_bound:
        return "exact"
    return "not finite" if error.rms is None else f"{error.rms:.1e}"


def _time_cells(entry: Entry, choice: Choice | None, scale: TimeScale, cold: bool) -> list[Cell]:
    record, stream = entry.record, entry.stream

    def time(figure: Figure) -> Cell:
        return Cell(scale.format(record.mean(figure)))

    noise = percent(stream.relative_noise if stream else None)
    return [
        Cell(bytes_rounded_up(record.workspace_required_bytes)),
        time(Figure.CONV),
        Cell(three_figures(tflops(record))),
        time(Figure.HOST),
        _stream_cell(entry, choice, scale),
        Cell(noise, Role.WARNING if stream and stream.noisy else Role.MUTED),
        time(Figure.QUEUED),
        time(Figure.GRAPH),
        Cell(error_figure(record.error), Role.BAD if record.status is Status.WRONG else Role.PLAIN),
        *([time(Figure.COLD)] if cold else []),
    ]


def _limit_cell(entry: Entry, choice: Choice | None, scale: TimeScale) -> Cell:
    if entry.ok:
        return _stream_cell(entry, choice, scale)
    status = entry.record.status
    return Cell(status_name(status) + _NO_MARK, status_role(status))


def _stream_cell(entry: Entry, choice: Choice | None, scale: TimeScale) -> Cell:
    if entry.stream is None:
        return Cell(MISSING + _NO_MARK)
    mark, role = "", Role.PLAIN
    if choice and entry in choice.ties:
        mark, role = ("*", Role.BEST) if entry is choice.best else ("=", Role.GOOD)
    if entry.stream.noisy:
        mark += "?"
    return Cell(f"{scale.format(entry.stream.mean)}{mark:<2}", role)


def _other_steps(choice: Choice | None, scale: TimeScale) -> str:
    times_ns = step_times_ns(choice.best.record) if choice else {}
    steps = [
        f"{step} {scale.format(time)}"
        for step, time in times_ns.items()
        if step not in CONVOLUTIONS
    ]
    return f"Other steps of the best case: {', '.join(steps)} {scale.unit}." if steps else ""
