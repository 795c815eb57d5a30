"""Builds the table of the engines that a group's cases ran, with the host's time to plan each."""

from collections.abc import Iterator, Mapping

from bench.analysis.groups import Group, fastest, partition
from bench.model.candidate import candidate_order
from bench.model.figure import PLANNING
from bench.render.document import Cell, Column, Row, Table, text_columns, time_cell
from bench.render.numbers import time_scale
from bench.views.engines import engine_kind, knobs_text, without_knobs
from bench.views.sweep.times import banded

_CAPTION = (
    "heuristic, plan: the host's time to query cuDNN's ranking, and to build this engine's plan. "
    "A program pays them once for each shape."
)


def engine_tables(bands: Mapping[Group, str]) -> list[Table]:
    """Returns one table, or none if no engine ran. `bands` holds the groups, each with its text."""
    ran = {group: [each for each in group.entries if each.ran.engine] for group in bands}
    records = [entry.record for entries in ran.values() for entry in entries]
    if not records:
        return []
    scale = time_scale(record.mean(figure) for record in records for figure in PLANNING)

    def rows_of(group: Group) -> Iterator[Row]:
        in_order = sorted(ran[group], key=lambda entry: candidate_order(entry.record.algorithm))
        for engine, entries in partition(in_order, lambda entry: entry.ran).items():
            roles = dict.fromkeys(without_knobs(entry.record.algorithm) for entry in entries)
            yield [
                Cell(without_knobs(engine.algorithm)),
                Cell(knobs_text(engine)),
                Cell(engine_kind(engine.notes)),
                Cell(", ".join(roles)),
                *(time_cell(fastest(entries).record.mean(each), scale) for each in PLANNING),
            ]

    columns = text_columns("engine", "knobs", "kind", "ran as")
    columns = [*columns, *(Column(figure.label) for figure in PLANNING)]
    return [Table(f"Engines, {scale.unit}", columns, banded(bands, rows_of), _CAPTION)]
