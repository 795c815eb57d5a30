"""Builds the overview: what to use, at one line for each group of the run."""

from collections.abc import Mapping

from bench.analysis.groups import Group, partition
from bench.analysis.idle import Bound
from bench.analysis.sweep import SweepResult
from bench.render.document import Band, Cell, Column, KeyedRow, Role, Row, Table, text_columns
from bench.render.numbers import MISSING, TimeScale, bytes_rounded_up, percent, time_scale
from bench.views.names import choice_name, chosen_algorithm, setting_name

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
    advice = {group: _advice(group, result, scale, on_page) for group in result.choices}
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

    if all(result.heuristic_excess(group) is None for group in result.choices):
        columns.pop()
    for setting, groups in partition(result.choices, lambda group: group.setting).items():
        rows.append(Band(setting_name(setting)))
        rows += ([*names[group], *advice[group]][: len(columns)] for group in groups)
    return Table(f"{_TITLE}, {scale.unit}", columns, rows)


def _names(group: Group, shapes: Mapping[Group, str], result: SweepResult) -> list[Cell]:
    mark = " (cliff)" if group in result.unavoidable_cliffs else ""
    return [Cell(group.layer), Cell(shapes[group] + mark)]


def _advice(group: Group, result: SweepResult, scale: TimeScale, on_page: bool) -> list[Cell]:
    choice = result.choices[group]
    if choice is None or choice.best.stream is None:
        return [Cell("no recommendation", Role.WARNING), *[Cell("")] * 4]
    stream = choice.best.stream
    # Only the terminal has a key that explains the question mark.
    usual, noisy = ("{}", "noisy: {}") if on_page else ("{} ", "{}?")
    time = (noisy if stream.noisy else usual).format(scale.format(stream.mean))
    use = choice_name(choice)
    if on_page and not choice.certain:
        use = f"{chosen_algorithm(choice)} (uncertain)"
    return [
        Cell(use, Role.STRONG if on_page else Role.PLAIN),
        Cell(bytes_rounded_up(choice.best_bytes), order=choice.best_bytes),
        Cell(time, order=stream.mean),
        _BOUNDS[choice.best.lost.bound],
        _heuristic_cost(result.heuristic_excess(group)),
    ]


def _heuristic_cost(excess: float | None) -> Cell:
    if excess is None:
        return Cell(MISSING, Role.MUTED)
    return Cell(percent(excess), order=excess) if excess else Cell("nothing", Role.MUTED, order=0)
