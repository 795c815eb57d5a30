"""The table of cliffs."""

from collections.abc import Iterable, Mapping, Sequence

from bench.analysis.cliffs import Cliff
from bench.analysis.groups import Group
from bench.render.document import Block, Cell, Column, Role, Row, Table
from bench.render.numbers import time_scale
from bench.views.sweep.times import ALGORITHM

_COLUMNS = (
    ALGORITHM,
    Column("cliff at", figures=False),
    Column("conv"),
    Column("against", figures=False),
    *map(Column, ("conv", "time", "work")),
)


def marked_shapes(found: Iterable[Cliff], shapes: Mapping[Group, str]) -> dict[Group, str]:
    """The names of the shapes, with a mark on each cliff that no algorithm avoids."""
    unavoidable = {cliff.slow for cliff in found if cliff.algorithm is None}
    return {
        each: f"{name} (cliff)" if each in unavoidable else name for each, name in shapes.items()
    }


def cliff_tables(found: Sequence[Cliff], shapes: Mapping[Group, str]) -> list[Block]:
    """One table, or none if there is no cliff."""
    if not found:
        return []
    scale = time_scale(cliff.fast_ns for cliff in found)
    rows: list[Row] = [
        [
            Cell(cliff.algorithm) if cliff.algorithm else Cell("best of each", Role.STRONG),
            Cell(shapes[cliff.slow]),
            Cell(scale.format(cliff.slow_ns)),
            Cell(shapes[cliff.fast]),
            Cell(scale.format(cliff.fast_ns)),
            Cell(f"{cliff.slow_ns / cliff.fast_ns:.1f}×", Role.WARNING),
            Cell(f"{cliff.work_ratio:.2f}×"),
        ]
        for cliff in found
    ]
    return [Table(f"Cliffs: far slower than a similar shape, {scale.unit}", _COLUMNS, rows)]
