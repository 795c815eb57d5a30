"""One device's idle time as tables."""

from collections.abc import Iterator

from bench.render.document import Cell, Column, Role, Row, Table
from bench.render.numbers import MISSING, percent
from bench.text import elide
from bench.trace.explanation import DeviceUsage, Explanation, Gap, GapCause, Spread
from bench.trace.names import kernel_label
from bench.trace.ranges import family
from bench.units import format_ns

MEANINGS = {
    GapCause.FIRST_USE: "loading a module, library or context",
    GapCause.PROFILER: "the overhead of measuring",
    GapCause.COPY: "inside a synchronous or pageable copy call",
    GapCause.LAUNCH: "inside a launch call",
    GapCause.ALLOCATION: "allocating or freeing memory",
    GapCause.SYNC: "a wait returning after the GPU had finished",
    GapCause.OTHER_CALL: "inside another CUDA call",
    GapCause.HOST_WORK: "the launching thread was outside CUDA",
    GapCause.TURNAROUND: "submitted; the GPU's usual time to start it",
    GapCause.IN_GRAPH: "submitted; before a node of a launched graph",
    GapCause.DEPENDENCY: "submitted; waiting for another stream",
    GapCause.OTHER_CONTEXT: "submitted; the GPU ran another context",
    GapCause.QUEUED_UNEXPLAINED: "submitted; the trace does not say why",
    GapCause.UNKNOWN: "the host's side was not recorded",
}
_OP_WIDTH = 22
_PLACE_WIDTH = 23
_PAIR_WIDTH = 30
_RANGE_WIDTH = 60


def device_tables(explanation: Explanation, device: DeviceUsage, top: int) -> Iterator[Table]:
    """Nothing for a device without gaps."""
    if not device.idle_ns:
        return
    yield _causes(explanation, device, top)
    yield _gaps(explanation, device, top)
    if device.ranges:
        rows = [
            _idle_row(
                device,
                elide(each.range or "(outside any range)", _RANGE_WIDTH),
                each.idle_ns,
                each.gap_count,
                each.cause,
            )
            for each in device.ranges[:top]
        ]
        yield Table("Idle time by range or operator", _idle_columns("range"), rows)
    yield pair_table(device, top)


def pair_table(device: DeviceUsage, top: int) -> Table:
    """The pairs of operations with most idle time between them."""
    rows: list[Row] = [
        _idle_row(
            device,
            f"{_cut(each.before)} → {_cut(each.after)}",
            each.idle_ns,
            each.gap_count,
            each.cause,
        )
        for each in device.pairs[:top]
    ]
    return Table("Idle time by pair of operations", _idle_columns("between"), rows)


def launch_line(device: DeviceUsage) -> str:
    """Host call time, queue wait and GPU time, which do not add up to anything."""
    times = device.launches
    if times is None or times.gpu is None:
        return ""
    figures = {"host call": times.host_call, "queue wait": times.queue_wait, "GPU time": times.gpu}
    parts = (f"{name} {_spread(spread)}" for name, spread in figures.items())
    return f"Kernel median (max): {', '.join(parts)}."


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return "not recorded"
    return f"{format_ns(spread.median_ns)} ({format_ns(spread.max_ns)})"


def _causes(explanation: Explanation, device: DeviceUsage, top: int) -> Table:
    ranked = list(device.causes.items())
    shown = ranked if len(ranked) <= top + 1 else ranked[:top]
    rows = []
    for cause, time_ns in shown:
        inferred = cause is GapCause.FIRST_USE and explanation.inferred_first_use_ns
        meaning = MEANINGS[cause] + (f"; {format_ns(inferred)} inferred" if inferred else "")
        rows.append([Cell(cause.value), *_idle_cells(device, time_ns), Cell(meaning, Role.MUTED)])
    if rest := dict(ranked[len(shown) :]):
        names = Cell(", ".join(cause.value for cause in rest), Role.MUTED)
        rows.append([Cell("others"), *_idle_cells(device, sum(rest.values())), names])
    drains = ", ".join(f"{drain.value} {format_ns(ns)}" for drain, ns in device.drained_by.items())
    caption = f"Of that, after a call had drained the queue: {drains}." if drains else ""
    columns = [Column("cause", False), Column("idle"), Column("share"), Column("meaning", False)]
    return Table("Idle time by cause", columns, rows, caption)


def _gaps(explanation: Explanation, device: DeviceUsage, top: int) -> Table:
    rows = [
        [
            Cell(_moment(gap.start_ns - explanation.origin_ns)),
            Cell(format_ns(gap.duration_ns)),
            Cell(_why(gap)),
            Cell(f"{kernel_label(gap.before, _OP_WIDTH)} → {kernel_label(gap.after, _OP_WIDTH)}"),
        ]
        for gap in device.gaps[:top]
    ]
    columns = [Column("at"), Column("length"), Column("mostly", False), Column("between", False)]
    return Table("Largest gaps", columns, rows)


def _moment(time_ns: int) -> str:
    """Finer than three figures, so that it can be found in a viewer."""
    return f"{time_ns / 1e9:.4f} s" if time_ns >= 1e9 else f"{time_ns / 1e6:.3f} ms"


def _why(gap: Gap) -> str:
    cause = next(iter(gap.causes))
    place = gap.during or (gap.range and family(gap.range))
    if cause is GapCause.HOST_WORK and gap.range:
        place = family(gap.range)
    if not place and gap.previous_thread:
        return f"{cause.value}, other thread: {_start_of(gap.previous_thread)}"
    return f"{cause.value}: {_start_of(place)}" if place else cause.value


def _start_of(name: str) -> str:
    return name if len(name) <= _PLACE_WIDTH else f"{name[: _PLACE_WIDTH - 2]}.."


def _cut(label: str) -> str:
    name, mark, role = label.partition(" [helper")
    return elide(name, _PAIR_WIDTH) + mark + role


def _idle_columns(title: str) -> list[Column]:
    figures = map(Column, ("idle", "share", "gaps"))
    return [Column(title, False), *figures, Column("mostly", False)]


def _idle_row(
    device: DeviceUsage, name: str, idle_ns: int, count: int, cause: GapCause
) -> list[Cell]:
    return [Cell(name), *_idle_cells(device, idle_ns), Cell(f"{count:,}"), Cell(cause.value)]


def _idle_cells(device: DeviceUsage, time_ns: int) -> list[Cell]:
    share = percent(time_ns / device.idle_ns) if device.idle_ns else MISSING
    return [Cell(format_ns(time_ns)), Cell(share)]
