"""Says how the user's own program compares with the best of a sweep, where a trace showed it."""

from collections.abc import Mapping

from bench.analysis.groups import Group
from bench.analysis.observed import best_of_each_layer
from bench.analysis.sweep import SweepResult
from bench.render.document import Block, Cell, Column, Lines, Paragraph, Role, Table, text_columns
from bench.render.numbers import time_scale
from bench.text import counted, elide, printable
from bench.units import format_ns
from bench.views.names import setting_name

_CAVEAT = "Both leave out idle time, and compare only if the trace is from this GPU and clocks."


def observed_section(result: SweepResult) -> list[Block]:
    """Returns lines such as `Your program spends 410 µs here, and the best is 260 µs.`"""
    layers = best_of_each_layer(result.observations.values())
    if not layers:
        return []
    observed_ns = sum(each.count * each.observed_ns for each in layers)
    best_ns = sum(each.count * each.best_ns for each in layers)
    place = f"in {counted(len(layers), 'layer')} here" if len(layers) > 1 else "here"
    best = "the best at any setting" if len(result.observations) > len(layers) else "the best"
    text = (
        f"Your program spends {format_ns(observed_ns)} {place}, and {best} is {format_ns(best_ns)}."
    )
    lines = [Paragraph(text, Role.STRONG)]
    if len(layers) > 1 and layers[0].gain_ns > 0:
        name = elide(printable(layers[0].group.layer), 50)
        lines.append(Paragraph(f"{name} has most to gain: {format_ns(layers[0].gain_ns)}."))
    return [Lines([*lines, Paragraph(_CAVEAT, Role.MUTED)])]


def observed_tables(result: SweepResult, shapes: Mapping[Group, str]) -> list[Block]:
    """Returns a table of each layer's time in the program and in the sweep, largest gain first."""
    found = sorted(result.observations.values(), key=lambda each: -each.gain_ns)
    if not found:
        return []
    scale = time_scale(each.best_ns for each in found)
    rows = [
        [
            Cell(each.group.layer),
            Cell(shapes[each.group]),
            Cell(setting_name(each.group.setting)),
            Cell(f"{each.count:,}", order=each.count),
            *(
                Cell(scale.format(ns), order=ns)
                for ns in (each.observed_ns, each.best_ns, each.gain_ns)
            ),
        ]
        for each in found
    ]
    figures = map(Column, ("count", "your program", "best", "gain × count"))
    columns = [*text_columns("layer", "shape", "setting"), *figures]
    return [Table(f"Your program against the best, {scale.unit} of GPU time", columns, rows)]
