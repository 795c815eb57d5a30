"""The tables that set a variant beside its usual twin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.analysis.choice import fastest
from bench.analysis.contrasts import Contrast, Variant, contrasts
from bench.analysis.estimate import Estimate
from bench.analysis.figures import pace
from bench.analysis.groups import Entry, Group, partition
from bench.model.figure import Figure
from bench.model.summary import FAULTS
from bench.render.document import Band, Block, Cell, Column, Heading, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.views.names import setting_name, status_name
from bench.views.sweep.times import ALGORITHM


@dataclass(frozen=True)
class _Wording:
    title: str
    usual: str
    varied: str
    figures: tuple[Figure, ...]


_PACES = (Figure.STREAM, Figure.QUEUED)
_WORDINGS = {
    Variant.FUSED: _Wording("The fused call against separate steps", "separate", "fused", _PACES),
    Variant.COLUMN: _Wording("Both embeddings of a 1-D layer", "1xL", "Lx1", _PACES),
    # Only one launch is bracketed alike on both sides.
    Variant.COLD: _Wording("A cold cache against a warm one", "warm", "cold", (Figure.CONV,)),
}
_BEST = "best of each"


def contrast_section(groups: Sequence[Group], shapes: Mapping[Group, str]) -> list[Block]:
    """A table for each kind of variant, or nothing if no pair was timed."""
    found = (contrast for contrast in contrasts(groups) if contrast.by_algorithm())
    by_variant = partition(found, lambda contrast: contrast.variant)
    tables = [_table(_WORDINGS[variant], some, shapes) for variant, some in by_variant.items()]
    return [Heading("Side by side"), *tables] if tables else []


def _table(wording: _Wording, found: Sequence[Contrast], shapes: Mapping[Group, str]) -> Table:
    entries = (entry for contrast in found for pair in contrast.by_algorithm() for entry in pair)
    times = (_time(entry, figure) for entry in entries for figure in wording.figures)
    scale = time_scale(time.mean for time in times if time)
    columns = [ALGORITHM]
    for figure in wording.figures:
        columns += [Column(f"{figure.label} {wording.usual}"), Column(wording.varied)]
        columns.append(Column(f"{wording.varied} is", figures=False))
    rows: list[Row] = []
    for contrast in found:
        usual = contrast.usual
        rows.append(Band(f"{usual.layer}: {shapes[usual]}; {setting_name(usual.setting)}"))
        pairs = {str(pair[0].record.algorithm): pair for pair in contrast.by_algorithm()}
        if len(pairs) > 1:
            pairs[_BEST] = (_best(usual, wording), _best(contrast.varied, wording))
        for name, pair in pairs.items():
            cells = [cell for figure in wording.figures for cell in _cells(pair, figure, scale)]
            rows.append([Cell(name, Role.STRONG if name == _BEST else Role.PLAIN), *cells])
    return Table(f"{wording.title}, {scale.unit}", columns, rows)


def _best(group: Group, wording: _Wording) -> Entry:
    times = {entry: time for entry in group.entries if (time := _time(entry, wording.figures[0]))}
    return min(times, key=lambda entry: times[entry].mean, default=fastest(group.entries))


def _time(entry: Entry, figure: Figure) -> Estimate | None:
    return pace(entry.record, figure) if entry.ok else None


def _cells(pair: tuple[Entry, Entry], figure: Figure, scale: TimeScale) -> list[Cell]:
    cells = [
        Cell(scale.format(time.mean)) if (time := _time(entry, figure)) else _absence(entry)
        for entry in pair
    ]
    return [*cells, _difference(*(_time(entry, figure) for entry in pair))]


def _absence(entry: Entry) -> Cell:
    status = entry.record.status
    if entry.ok:
        return Cell(MISSING)
    return Cell(status_name(status), Role.BAD if status in FAULTS else Role.MUTED)


def _difference(usual: Estimate | None, varied: Estimate | None) -> Cell:
    if usual is None or varied is None:
        return Cell("")
    if usual.surely_above(varied):
        return Cell(f"{usual.mean / varied.mean:.2f}× faster", Role.GOOD)
    if varied.surely_above(usual):
        return Cell(f"{varied.mean / usual.mean:.2f}× slower", Role.WARNING)
    if usual.noisy or varied.noisy:
        return Cell("unclear: noisy", Role.WARNING)
    return Cell("tied", Role.MUTED)
