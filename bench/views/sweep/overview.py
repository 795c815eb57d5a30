"""The whole run at one line for each group."""

from collections.abc import Mapping

from bench.analysis.choice import Choice
from bench.analysis.groups import Group, partition
from bench.analysis.idle import Bound
from bench.render.document import Band, Cell, Column, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, bytes_rounded_up, percent, time_scale
from bench.views.names import algorithm_name, setting_name
from bench.views.sweep.times import Choices

BOUNDS = {
    Bound.GPU: Cell("GPU"),
    Bound.HOST: Cell("host", Role.WARNING),
    Bound.UNCLEAR: Cell("unclear", Role.WARNING),
}


def overview_table(choices: Choices, shapes: Mapping[Group, str]) -> Table:
    """Groups under their settings, with what to use for each."""
    made = [choice for choice in choices.values() if choice]
    scale = time_scale(choice.best.stream.mean for choice in made if choice.best.stream)
    columns = [
        *(Column(title, figures=False) for title in ("layer", "shape", "use")),
        Column("workspace"),
        Column("stream "),
        Column("bound", figures=False),
    ]
    if any(choice.heuristic_costs for choice in made):
        columns.append(Column("heuristic costs"))
    rows: list[Row] = []
    for setting, groups in partition(choices, lambda group: group.setting).items():
        rows.append(Band(setting_name(setting)))
        for group in groups:
            cells = [Cell(group.layer), Cell(shapes[group]), *_advice(choices[group], scale)]
            rows.append(cells[: len(columns)])
    return Table(f"The fastest choice for each layer, {scale.unit}", columns, rows)


def _advice(choice: Choice | None, scale: TimeScale) -> list[Cell]:
    if choice is None or choice.best.stream is None:
        return [Cell("no recommendation", Role.WARNING), *[Cell("")] * 4]
    stream = choice.best.stream
    return [
        Cell(algorithm_name(choice.best)),
        Cell(bytes_rounded_up(choice.best_bytes)),
        Cell(scale.format(stream.mean) + ("?" if stream.noisy else " ")),
        BOUNDS[choice.best.lost.bound],
        heuristic_cost(choice),
    ]


def heuristic_cost(choice: Choice) -> Cell:
    """What trusting cuDNN costs, at the limit where it costs most."""
    excesses = [cost.excess for cost in choice.heuristic_costs]
    if not any(excesses):
        return Cell("nothing" if excesses else MISSING, Role.MUTED)
    worst = percent(max(excesses))
    return Cell(worst if percent(min(excesses)) == worst else f"up to {worst}")
