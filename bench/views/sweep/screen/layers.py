"""Builds the screen's tables: what to use for each layer, and its algorithms by workspace."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress, islice

from bench.analysis.choice import Choice
from bench.analysis.groups import Group, partition
from bench.analysis.sweep import SweepResult
from bench.render.document import Band, Cell, Column, Document, Role, Row, Table, text_columns
from bench.render.numbers import TimeScale, bytes_rounded_up, percent, time_scale
from bench.render.screen import SCREEN_LINES, Elastic, Part, elastic_table
from bench.text import counted
from bench.views.engines import without_knobs
from bench.views.names import choice_name, shape_names
from bench.views.sweep.idle import idle_cell
from bench.views.sweep.screen.answer import short
from bench.views.sweep.times import limits_table

_TITLE = "What to use, with the time of one iteration and how much of it the GPU idles"
_MOST_ALGORITHM_TABLES = SCREEN_LINES // 4


def layers_table(result: SweepResult) -> list[Part]:
    """Returns a row for each layer, heaviest first. A run of one layer has only its verdict."""
    network, count = result.main_network, len(result.heaviest_first)
    if count < 2:
        return []
    choices = dict(islice(result.heaviest_first.items(), SCREEN_LINES))
    scale = time_scale(each.best.stream.mean for each in choices.values() if each.best.stream)
    names = group_names(result)
    rows: list[list[Cell]] = [
        [Cell(names[group]), *_advice(choice, scale)] for group, choice in choices.items()
    ]
    columns = [*text_columns("layer"), Column("count"), *text_columns("use")]
    columns += map(Column, ("workspace", scale.unit, "idle"))
    if network:
        columns.append(Column("share"))
        for row, layer in zip(rows, network.layers, strict=False):
            row.append(Cell(percent(network.share([layer]))))

    def show(shown: int) -> Document:
        rest: list[Row] = []
        if shown < count:
            text = counted(count - shown, "more layer" if network else "more row")
            if network:
                text += f", with {percent(network.share(network.layers[shown:]))} of the time"
            rest.append(Band(f"{text} (see --full)", Role.MUTED))
        return [Table(_TITLE, columns, [*rows[:shown], *rest])] if shown else []

    return [Elastic(show, count, least=5)]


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


def group_names(result: SweepResult) -> Mapping[Group, str]:
    """Names each group by its layer, and by whatever tells it from the others that are shown."""
    shapes = shape_names(result)
    names = {}
    for layer, groups in partition(result.heaviest_first, lambda group: group.layer).items():
        parts = {group: (shapes[group], *group.setting.spelt().values()) for group in groups}
        varies = [len(set(values)) > 1 for values in zip(*parts.values(), strict=True)]
        for group in groups:
            telling = " ".join(filter(None, compress(parts[group], varies)))
            names[group] = f"{short(layer, 30)} {short(telling, 60)}".rstrip()
    return names
