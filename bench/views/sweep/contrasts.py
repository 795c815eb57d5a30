"""Builds the tables that set a fused, cold or re-embedded layer beside its usual twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.analysis.contrasts import Departure, GroupContrast, Lead, Pairing
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, partition
from bench.model.figure import Figure
from bench.render.document import Band, Block, Cell, Column, Heading, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.views.names import setting_name, status_name, status_role
from bench.views.sweep.times import ALGORITHM


@dataclass(frozen=True)
class _Wording:
    title: str
    usual: str
    varied: str


_WORDINGS = {
    Departure.FUSED: _Wording("The fused call against separate steps", "separate", "fused"),
    Departure.COLUMN: _Wording("Both embeddings of a 1-D layer", "1xL", "Lx1"),
    Departure.COLD: _Wording("A cold cache against a warm one", "warm", "cold"),
}
_LEADS = {
    Lead.VARIED: ("{:.2f}× faster", Role.GOOD),
    Lead.USUAL: ("{:.2f}× slower", Role.WARNING),
    Lead.UNCLEAR: ("unclear: noisy", Role.WARNING),
    Lead.NEITHER: ("tied", Role.MUTED),
}


def contrast_section(found: Sequence[GroupContrast], shapes: Mapping[Group, str]) -> list[Block]:
    """Returns a table for each kind of departure, or nothing if there is no contrast."""
    by_departure = partition(found, lambda contrast: contrast.departure)
    tables = [_table(_WORDINGS[each], some, shapes) for each, some in by_departure.items()]
    return [Heading("Side by side"), *tables] if tables else []


def _table(wording: _Wording, found: Sequence[GroupContrast], shapes: Mapping[Group, str]) -> Table:
    figures = found[0].figures
    pairs = (pair for contrast in found for pair in contrast.by_algorithm.values())
    times = (time for pair in pairs for figure in figures for time in pair.times(figure))
    scale = time_scale(time.mean for time in times if time)
    columns = [ALGORITHM]
    for figure in figures:
        columns += [Column(f"{figure.label} {wording.usual}"), Column(wording.varied)]
        columns.append(Column(f"{wording.varied} is", figures=False))

    def row(name: Cell, pair: Pairing) -> Row:
        return [name, *(cell for figure in figures for cell in _cells(pair, figure, scale))]

    rows: list[Row] = []
    for contrast in found:
        usual = contrast.usual
        rows.append(Band(f"{usual.layer}: {shapes[usual]}; {setting_name(usual.setting)}"))
        rows += (row(Cell(name), pair) for name, pair in contrast.by_algorithm.items())
        if len(contrast.by_algorithm) > 1:
            rows.append(row(Cell("best of each", Role.STRONG), contrast.best_of_each))
    return Table(f"{wording.title}, {scale.unit}", columns, rows)


def _cells(pair: Pairing, figure: Figure, scale: TimeScale) -> list[Cell]:
    usual, varied = pair.times(figure)
    cells = [_time_cell(pair.usual, usual, scale), _time_cell(pair.varied, varied, scale)]
    if (found := pair.lead(figure)) is None:
        return [*cells, Cell("")]
    lead, factor = found
    form, role = _LEADS[lead]
    return [*cells, Cell(form.format(factor), role)]


def _time_cell(entry: Entry, time: Estimate | None, scale: TimeScale) -> Cell:
    if time:
        return Cell(scale.format(time.mean))
    status = entry.record.status
    return Cell(MISSING if entry.ok else status_name(status), status_role(status))
