"""Builds the tables that compare a layer's shapes: its cliffs and its crossovers."""

from collections.abc import Mapping

from bench.analysis.groups import Group
from bench.analysis.ladders import Crossover, Ladder
from bench.render.document import (
    Block,
    Cell,
    Column,
    Heading,
    Role,
    Row,
    Table,
    text_columns,
)
from bench.render.numbers import time_scale
from bench.text import listed
from bench.views.names import setting_name
from bench.views.sweep.times import ALGORITHM

_COLUMNS = (
    ALGORITHM,
    Column("cliff at", figures=False),
    Column("conv"),
    Column("against", figures=False),
    *map(Column, ("conv", "time", "work")),
)


def cliff_tables(ladder: Ladder, shapes: Mapping[Group, str]) -> list[Block]:
    """Returns the table of a ladder's cliffs, or nothing if it has none."""
    if not ladder.cliffs:
        return []
    scale = time_scale(cliff.fast_ns for cliff in ladder.cliffs)
    rows: list[Row] = [
        [
            Cell(cliff.algorithm) if cliff.algorithm else Cell("best of each", Role.STRONG),
            Cell(shapes[cliff.slow]),
            Cell(scale.format(cliff.slow_ns)),
            Cell(shapes[cliff.fast]),
            Cell(scale.format(cliff.fast_ns)),
            Cell(f"{cliff.time_ratio:.1f}×", Role.WARNING),
            Cell(f"{cliff.work_ratio:.2f}×"),
        ]
        for cliff in ladder.cliffs
    ]
    return [Table(f"Cliffs: far slower than a similar shape, {scale.unit}", _COLUMNS, rows)]


def crossover_tables(ladder: Ladder, shapes: Mapping[Group, str]) -> list[Block]:
    """Returns the table of a ladder's crossovers, or nothing if it has none."""
    crossovers = ladder.crossovers
    if not crossovers:
        return []
    remarks = [_exceptions(crossover, shapes) for crossover in crossovers]
    titles = ["host-bound up to", "GPU-bound from", *(["except"] if any(remarks) else [])]
    rows: list[Row] = []
    for crossover, remark in zip(crossovers, remarks, strict=True):
        ends = (crossover.host_bound_up_to, crossover.gpu_bound_from)
        cells = [Cell(shapes[end]) if end else Cell("no shape", Role.MUTED) for end in ends]
        row = [Cell(crossover.algorithm), *cells, Cell(remark, Role.WARNING)]
        rows.append(row[: 1 + len(titles)])
    columns = [ALGORITHM, *text_columns(*titles)]
    return [Table("Crossover, with shapes in order of work", columns, rows)]


def _exceptions(crossover: Crossover, shapes: Mapping[Group, str]) -> str:
    kinds = (("unclear", crossover.unclear), ("GPU-bound", crossover.out_of_order))
    return "; ".join(
        f"{kind} at {listed(shapes[rung] for rung in rungs)}" for kind, rungs in kinds if rungs
    )


def ladder_heading(ladder: Ladder) -> Heading:
    """Names a layer that has several shapes, and its setting."""
    first = ladder.rungs[0]
    return Heading(f"{first.layer}: {len(ladder.rungs)} shapes; {setting_name(first.setting)}")
