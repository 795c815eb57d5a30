"""The top of a sweep's page: what to use for each layer, and the totals."""

from collections.abc import Mapping

from bench.analysis.choice import Choice
from bench.analysis.groups import Group
from bench.analysis.network.totals import Network, networks
from bench.render.document import Cell, Column, KeyedRow, Role, Table, Tile, text_columns
from bench.render.numbers import TimeScale, bytes_rounded_up, percent, time_scale
from bench.text import counted
from bench.units import format_ns
from bench.views.names import algorithm_name, setting_name
from bench.views.sweep.network import network_name, omissions
from bench.views.sweep.overview import BOUNDS, heuristic_cost
from bench.views.sweep.times import Choices


def advice_table(choices: Choices, shapes: Mapping[Group, str]) -> Table:
    """One row for each group, whose key is the group's position."""
    made = [choice for choice in choices.values() if choice]
    scale = time_scale(choice.best.stream.mean for choice in made if choice.best.stream)
    columns = [
        *text_columns("layer", "shape", "setting"),
        Column("count"),
        *text_columns("use"),
        Column("workspace"),
        Column(f"iteration, {scale.unit}"),
        *text_columns("bound by"),
        Column("heuristic costs"),
    ]
    rows = []
    for key, (group, choice) in enumerate(choices.items()):
        count = group.entries[0].record.count
        names = map(Cell, (group.layer, shapes[group], setting_name(group.setting)))
        rows.append(KeyedRow([*names, Cell(str(count), order=count), *_advice(choice, scale)], key))
    return Table("The fastest choice for each layer", columns, rows, id="advice")


def total_tiles(choices: Choices) -> list[Tile]:
    """One for each setting and batch size."""
    return [_tile(network) for network in networks(choices)]


def _advice(choice: Choice | None, scale: TimeScale) -> list[Cell]:
    if choice is None or choice.best.stream is None:
        return [Cell("no recommendation", Role.WARNING), *[Cell("")] * 4]
    stream, bound, cost = choice.best.stream, BOUNDS[choice.best.lost.bound], heuristic_cost(choice)
    excess = max((each.excess for each in choice.heuristic_costs), default=None)
    return [
        Cell(algorithm_name(choice.best), Role.STRONG),
        Cell(bytes_rounded_up(choice.best_bytes), order=choice.best_bytes),
        Cell(("noisy: " if stream.noisy else "") + scale.format(stream.mean), order=stream.mean),
        Cell(bound.text, bound.role),
        Cell(cost.text, cost.role, order=excess),
    ]


def _tile(network: Network) -> Tile:
    best_ns = network.best.mean
    size = bytes_rounded_up(network.workspace_bytes) if network.workspace_bytes else "no"
    remarks = [f"{counted(len(network.layers), 'layer')} × count, with {size} workspace"]
    if network.heuristic is not None:
        excess = percent(network.heuristic.mean / best_ns - 1)
        remarks.append(f"cuDNN's heuristic: {format_ns(network.heuristic.mean)} (+{excess})")
    return Tile(f"Total: {network_name(network)}", format_ns(best_ns), remarks + omissions(network))
