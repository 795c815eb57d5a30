"""Builds the overview: what to use, at one line for each group of the run."""

from collections.abc import Mapping

from bench.analysis.choice import Choice
from bench.analysis.groups import Group, partition
from bench.analysis.idle import Bound
from bench.analysis.sweep import SweepResult
from bench.render.document import Band, Cell, Column, KeyedRow, Role, Row, Table, text_columns
from bench.render.numbers import MISSING, TimeScale, bytes_rounded_up, percent, time_scale
from bench.views.names import algorithm_name, setting_name

_TITLE = "The fastest choice for each layer"
_BOUNDS = {
    Bound.GPU: Cell("GPU"),
    Bound.HOST: Cell("host", Role.WARNING),
    Bound.UNCLEAR: Cell("unclear", Role.WARNING),
}


def overview_table(
    result: SweepResult, shapes: Mapping[Group, str], *, on_page: bool = False
) -> Table:
    """Returns a row for each group, with what to use for it.

    A terminal is narrow, so there the settings are bands. A page sorts its rows, so there the
    setting is a column, and a row's key is its group's position in `result.choices`.
    """
    made = [choice for choice in result.choices.values() if choice]
    scale = time_scale(choice.best.stream.mean for choice in made if choice.best.stream)
    names = {group: _names(group, shapes, result) for group in result.choices}
    advice = {group: _advice(choice, scale, on_page) for group, choice in result.choices.items()}
    columns = [
        *text_columns("layer", "shape"),
        *([Column("setting", figures=False), Column("count")] if on_page else []),
        Column("use", figures=False),
        Column("workspace"),
        Column(f"iteration, {scale.unit}" if on_page else "stream "),
        Column("bound by" if on_page else "bound", figures=False),
        Column("heuristic costs"),
    ]
    rows: list[Row] = []
    if on_page:
        for key, group in enumerate(result.choices):
            count = group.entries[0].record.count
            details = Cell(setting_name(group.setting)), Cell(str(count), order=count)
            rows.append(KeyedRow([*names[group], *details, *advice[group]], key))
        return Table(_TITLE, columns, rows, id="advice")

    if not any(choice.heuristic_costs for choice in made):
        columns.pop()
    for setting, groups in partition(result.choices, lambda group: group.setting).items():
        rows.append(Band(setting_name(setting)))
        rows += ([*names[group], *advice[group]][: len(columns)] for group in groups)
    return Table(f"{_TITLE}, {scale.unit}", columns, rows)


def _names(group: Group, shapes: Mapping[Group, str], result: SweepResult) -> list[Cell]:
    mark = " (cliff)" if group in result.unavoidable_cliffs else ""
    return [Cell(group.layer), Cell(shapes[group] + mark)]


def _advice(choice: Choice | None, scale: TimeScale, on_page: bool) -> list[Cell]:
    if choice is None or choice.best.stream is None:
        return [Cell("no recommendation", Role.WARNING), *[Cell("")] * 4]
    stream = choice.best.stream
    # Only the terminal has a key that explains the question mark.
    usual, noisy = ("{}", "noisy: {}") if on_page else ("{} ", "{}?")
    time = (noisy if stream.noisy else usual).format(scale.format(stream.mean))
    return [
        Cell(algorithm_name(choice.best), Role.STRONG if on_page else Role.PLAIN),
        Cell(bytes_rounded_up(choice.best_bytes), order=choice.best_bytes),
        Cell(time, order=stream.mean),
        _BOUNDS[choice.best.lost.bound],
        _heuristic_cost(choice),
    ]


def _heuristic_cost(choice: Choice) -> Cell:
    """Returns what trusting cuDNN costs, at the limit where it costs most."""
    if choice.heuristic_excess is None:
        return Cell(MISSING, Role.MUTED)
    least, most = choice.heuristic_excess
    if not most:
        return Cell("nothing", Role.MUTED, order=most)
    worst = percent(most)
    return Cell(worst if percent(least) == worst else f"up to {worst}", order=most)
