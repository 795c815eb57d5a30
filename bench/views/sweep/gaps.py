"""The tables of idle time: what each algorithm loses, and where it stops being host-bound."""

from collections.abc import Mapping, Sequence

from bench.analysis.crossover import Crossover
from bench.analysis.figures import gpu_mhz
from bench.analysis.groups import Entry, Group
from bench.analysis.idle import LossKind, TimeLost, event_cost_ns, events_explain_device_gaps
from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass
from bench.render.document import Band, Cell, Column, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.text import listed
from bench.units import format_ns
from bench.views.sweep.times import ALGORITHM, name_cell, timed_entries

_IDLE_COLUMNS = (
    ALGORITHM,
    Column("lost"),
    Column("verdict", figures=False),
    *map(Column, ("device gaps", "gap p50", "gap p99", "gap max", "kernels")),
)


def idle_table(bands: Mapping[Group, str]) -> Table:
    """The groups' algorithms, each group under its band unless that is empty."""
    entries = {group: timed_entries(group, every_pick=False) for group in bands}
    records = [entry.record for timed in entries.values() for entry in timed]
    scale = time_scale(())  # gaps are microseconds however long the kernels are
    rows: list[Row] = []
    for group, band in bands.items():
        if band and entries[group]:
            rows.append(Band(band))
        rows += (_idle_row(entry, scale) for entry in entries[group])
    return Table(f"Idle time and gaps, {scale.unit}", _IDLE_COLUMNS, rows, _events(records, scale))


def crossover_table(crossovers: Sequence[Crossover], shapes: Mapping[Group, str]) -> Table:
    """One row for each algorithm."""
    remarks = [_exceptions(crossover, shapes) for crossover in crossovers]
    titles = ["host-bound up to", "GPU-bound from", *(["except"] if any(remarks) else [])]
    rows: list[Row] = []
    for crossover, remark in zip(crossovers, remarks, strict=True):
        ends = (crossover.host_bound_up_to, crossover.gpu_bound_from)
        cells = [Cell(shapes[end]) if end else Cell("none seen", Role.MUTED) for end in ends]
        row = [Cell(crossover.algorithm), *cells, Cell(remark, Role.WARNING)]
        rows.append(row[: 1 + len(titles)])
    columns = [ALGORITHM, *(Column(title, figures=False) for title in titles)]
    return Table("Crossover, with shapes in order of work", columns, rows)


def none_seen(lost: TimeLost) -> str:
    """`none seen in 400 ms`."""
    return f"none seen in {format_ns(lost.covered_ns)}" if lost.covered_ns else "none seen"


def clocks(record: CaseRecord) -> tuple[str, str]:
    """The GPU's MHz in the stream and the queued pass."""
    stream, queued = gpu_mhz(record, Pass.STREAM), gpu_mhz(record, Pass.QUEUED)
    return f"{stream:.0f}" if stream else "unknown", f"{queued:.0f}" if queued else "unknown"


def _idle_row(entry: Entry, scale: TimeScale) -> Row:
    record, lost = entry.record, entry.lost
    lost_ns = None if lost.kind is LossKind.NOT_MEASURED else lost.lost_ns
    if events_explain_device_gaps(record):
        device_gaps = Cell("none seen", Role.MUTED)
    else:
        device_gaps = Cell(scale.format(record.mean(Figure.DEVICE_GAP)))
    return [
        name_cell(entry, every_pick=False),
        Cell(scale.format(lost_ns), Role.MUTED if lost.kind is LossKind.NONE_SEEN else Role.PLAIN),
        _verdict(entry),
        device_gaps,
        Cell(scale.format(record.mean(Figure.GAP_P50))),
        Cell(scale.format(record.mean(Figure.GAP_P99))),
        Cell(scale.format(record.largest(Figure.GAP_MAX))),
        Cell(MISSING if record.kernels is None else str(len(record.kernels))),
    ]


def _verdict(entry: Entry) -> Cell:
    lost = entry.lost
    share = percent(lost.share)
    match lost.kind:
        case LossKind.NOT_MEASURED:
            cold = entry.record.cache is Cache.COLD
            return Cell("hidden by the flush" if cold else "not measured", Role.MUTED)
        case LossKind.NONE_SEEN:
            return Cell(none_seen(lost), Role.MUTED)
        case LossKind.NOISY:
            return Cell(f"{share} lost, noisy", Role.WARNING)
        case LossKind.CLOCKS_DIFFER | LossKind.CLOCKS_UNKNOWN:
            stream, queued = clocks(entry.record)
            both = "clocks unknown" if stream == queued else f"{stream} vs {queued} MHz"
            return Cell(f"{share} lost, {both}", Role.WARNING)
        case LossKind.HOST:
            return Cell(f"{share} idle, host late")
        case LossKind.HOST_BOUND:
            return Cell(f"{share} idle, host-bound", Role.WARNING)
        case LossKind.UNEXPLAINED:
            return Cell(f"{share} lost, unexplained", Role.WARNING)


def _events(records: Sequence[CaseRecord], scale: TimeScale) -> str:
    def span(times_ns: list[float | None]) -> str:
        known = sorted(time_ns for time_ns in times_ns if time_ns is not None)
        return " to ".join(dict.fromkeys(map(scale.format, known[:1] + known[-1:])))

    parts = []
    if added := span([event_cost_ns(record) for record in records]):
        parts.append(f"Events on every launch add {added} {scale.unit} to an iteration.")
    if pair := span([record.mean(Figure.EVENT_PAIR) for record in records]):
        parts.append(f"An empty pair reads {pair} {scale.unit}.")
    return " ".join(parts)


def _exceptions(crossover: Crossover, shapes: Mapping[Group, str]) -> str:
    kinds = (("unclear", crossover.unclear), ("GPU-bound", crossover.out_of_order))
    return "; ".join(
        f"{kind} at {listed(shapes[rung] for rung in rungs)}" for kind, rungs in kinds if rungs
    )
