"""Builds the screen's tables: what to use for each layer, and its algorithms by workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice

from bench.analysis.choice import Choice
from bench.analysis.groups import Group, partition
from bench.analysis.sweep import SweepResult
from bench.render.document import (
    Band,
    Cell,
    Column,
    Document,
    Paragraph,
    Role,
    Row,
    Table,
    text_columns,
)
from bench.render.numbers import TimeScale, bytes_rounded_up, percent, time_scale
from bench.render.screen import SCREEN_LINES, Elastic, Part, elastic_table, optional
from bench.render.terminal import PAGE_WIDTH
from bench.text import counted
from bench.views.engines import without_knobs
from bench.views.names import choice_name, shape_names
from bench.views.sweep.idle import idle_cell
from bench.views.sweep.roofline import SHARE_COLUMNS, doubt_line, peak_line, share_cells
from bench.views.sweep.screen.answer import short
from bench.views.sweep.times import limits_table

_TITLE = "What to use, with the time of one iteration and how much of it the GPU idles"
_SHORTEST_LAYER, _LONGEST_LAYER = 16, 30
_MOST_ALGORITHM_TABLES = SCREEN_LINES // 4


def layers_table(result: SweepResult) -> list[Part]:
    """Returns a row for each layer, heaviest first. A run of one layer gets a line at most."""
    network, count = result.main_network, len(result.heaviest_first)
    line = peak_line(result) or ""
    if count < 2:
        return [optional(Paragraph(line))] if line else []
    choices = dict(islice(result.heaviest_first.items(), SCREEN_LINES))
    scale = time_scale(each.best.stream.mean for each in choices.values() if each.best.stream)
    rows = [_advice(choice, scale) for choice in choices.values()]
    columns = [Column("count"), *text_columns("use")]
    columns += map(Column, ("workspace", scale.unit, "idle"))
    if network:
        columns.append(Column("share"))
        for row, layer in zip(rows, network.layers, strict=False):
            row.append(Cell(percent(network.share([layer]))))
    longest_layer = _LONGEST_LAYER
    if any(group in result.peak_shares for group in choices):
        columns += SHARE_COLUMNS
        for row, group in zip(rows, choices, strict=True):
            row.extend(share_cells(result.peak_shares.get(group)))
        longest_layer = _room_for_layer(columns, rows)
    names = group_names(result, longest_layer)
    columns = [*text_columns("layer"), *columns]
    rows = [[Cell(names[group]), *row] for group, row in zip(choices, rows, strict=True)]

    def show(shown: int) -> Document:
        rest: list[Row] = []
        if shown < count:
            text = counted(count - shown, "more layer" if network else "more row")
            if network:
                text += f", with {percent(network.share(network.layers[shown:]))} of the time"
            rest.append(Band(f"{text} (see --full)", Role.MUTED))
        doubt = doubt_line(map(result.peak_shares.get, islice(choices, shown)))
        caption = " ".join(filter(None, (line, doubt)))
        return [Table(_TITLE, columns, [*rows[:shown], *rest], caption)] if shown else []

    return [Elastic(show, count, least=5)]


def _room_for_layer(columns: Sequence[Column], rows: Sequence[Sequence[Cell]]) -> int:
    """Returns the length of a layer's name at which the table still fits across the screen."""
    widths = (
        max(len(column.title), *(len(row[index].text) for row in rows))
        for index, column in enumerate(columns)
    )
    return max(_SHORTEST_LAYER, min(_LONGEST_LAYER, PAGE_WIDTH - sum(each + 1 for each in widths)))


def algorithm_tables(result: SweepResult) -> list[Part]:
    """Returns the table of algorithms by workspace for the heaviest layer, and for all that fit."""
    names = group_names(result)
    heaviest = islice(result.heaviest_first.items(), _MOST_ALGORITHM_TABLES)
    tables = [_algorithm_table(group, choice, names[group]) for group, choice in heaviest]
    if not tables:
        return []
    first, *others = tables
    return [
        elastic_table(first, "row", least=4),
        Elastic(lambda shown: others[:shown], len(others), least=0, spare=True),
    ]


def _algorithm_table(group: Group, choice: Choice, name: str) -> Table:
    table = limits_table(group, choice, fastest_first=True)
    return replace(table, title=f"{name}. {table.title} (* best, = tied, ? noisy)")


def _advice(choice: Choice, scale: TimeScale) -> list[Cell]:
    best = choice.best
    return [
        Cell(f"{best.record.count:,}"),
        Cell(_use(choice), Role.PLAIN if choice.certain else Role.WARNING),
        Cell(bytes_rounded_up(choice.sufficient_bytes)),
        Cell(scale.format(best.stream.mean if best.stream else None)),
        idle_cell(best),
    ]


def _use(choice: Choice) -> str:
    """Names what to use. An engine's knobs would fill the line, so they are left to --full."""
    engine = choice.best.ran.engine
    name = choice_name(choice)
    return name.replace(engine, without_knobs(engine)) if engine else name


def group_names(result: SweepResult, longest_layer: int = _LONGEST_LAYER) -> Mapping[Group, str]:
    """Names each group by its layer, and by whatever tells it from the others that are shown."""
    shapes = shape_names(result)
    names = {}
    for layer, groups in partition(result.heaviest_first, lambda group: group.layer).items():
        parts = {group: (shapes[group], *group.setting.spelt().values()) for group in groups}
        varies = [len(set(values)) > 1 for values in zip(*parts.values(), strict=True)]
        for group in groups:
            telling = " ".join(filter(None, compress(parts[group], varies)))
            names[group] = f"{short(layer, longest_layer)} {short(telling, 60)}".rstrip()
    return names
