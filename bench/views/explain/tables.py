"""Builds the tables of one device's idle time, for the terminal, Markdown and the page."""

from collections.abc import Iterator

from bench.render.document import Cell, Column, Role, Table, text_columns
from bench.render.numbers import percent
from bench.text import elide, in_words
from bench.trace.explanation import (
    DeviceUsage,
    Explanation,
    Gap,
    GapCause,
    KernelKind,
    PairIdle,
    RangeIdle,
    Spread,
)
from bench.trace.names import kernel_label
from bench.trace.ranges import family
from bench.units import format_moment, format_ns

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
KIND_NAMES = {
    KernelKind.CONVOLUTION: "convolution",
    KernelKind.HELPER: "cuDNN's helpers",
    KernelKind.TRANSPOSE: "layout transposes",
    KernelKind.NORMALISATION: "normalisation",
    KernelKind.ELEMENTWISE: "elementwise",
    KernelKind.MATRIX_PRODUCT: "matrix products",
    KernelKind.COPY: "copies and memsets",
    KernelKind.GRAPH: "whole graphs",
    KernelKind.OTHER: "other",
}
_OP_WIDTH = 22
_WIDE_OP_WIDTH = 40
_PLACE_WIDTH = 23
_PAIR_WIDTH = 30
_RANGE_WIDTH = 60


def device_tables(explanation: Explanation, device: DeviceUsage, top: int) -> Iterator[Table]:
    """Yields a document's tables about one device, or none if it was never idle."""
    if not device.idle_ns:
        return
    yield _causes(explanation, device, top)
    yield gap_table(device, explanation.origin_ns, top)
    if device.ranges:
        yield range_table(device, top)
    yield pair_table(device, top)


def gap_table(
    device: DeviceUsage, origin_ns: int, top: int | None = None, *, wide: bool = False
) -> Table:
    """Returns the largest gaps. A `wide` table, for a page, has room to give each name a column."""
    titles = ("mostly", "host was in", "from", "to") if wide else ("mostly", "between")
    columns = [Column("at, ms" if wide else "at"), Column("length"), *text_columns(*titles)]
    rows = []
    for gap in device.gaps[:top]:
        at_ns = gap.start_ns - origin_ns
        at = Cell(f"{at_ns / 1e6:,.3f}" if wide else format_moment(at_ns), order=at_ns)
        length = Cell(format_ns(gap.duration_ns), order=gap.duration_ns)
        rows.append([at, length, *_gap_story(gap, wide)])
    return Table("Largest gaps", columns, rows)


def range_table(device: DeviceUsage, top: int | None = None, *, wide: bool = False) -> Table:
    """Returns the ranges with most idle time. A `wide` table, for a page, keeps longer names."""
    width = 2 * _RANGE_WIDTH if wide else _RANGE_WIDTH
    rows = [
        _idle_row(device, elide(each.range or "(outside any range)", width), each)
        for each in device.ranges[:top]
    ]
    return Table("Idle time by range or operator", _idle_columns("range"), rows)


def pair_table(device: DeviceUsage, top: int) -> Table:
    """Returns the pairs of operations that have most idle time between them."""
    rows = [
        _idle_row(device, f"{_cut(each.before)} → {_cut(each.after)}", each)
        for each in device.pairs[:top]
    ]
    return Table("Idle time by pair of operations", _idle_columns("between"), rows)


def kind_table(device: DeviceUsage, top: int | None = None) -> Table:
    """Returns the busy time by kind of kernel. Kinds after the first `top` share the last row."""
    ranked = list(device.busy_by_kind.items())
    shown = ranked if top is None or len(ranked) <= top + 1 else ranked[:top]
    rows = [[Cell(KIND_NAMES[kind]), *_busy_cells(device, time_ns)] for kind, time_ns in shown]
    if rest := dict(ranked[len(shown) :]):
        names = Cell(", ".join(map(KIND_NAMES.__getitem__, rest)), Role.MUTED)
        rows.append([names, *_busy_cells(device, sum(rest.values()))])
    return Table(
        "Busy time by kind", [Column("kind", False), Column("busy"), Column("share")], rows
    )


def layer_table(device: DeviceUsage, top: int) -> Table:
    """Returns the convolution layers that take the most time."""
    rows = [
        [Cell(each.layer), *_busy_cells(device, each.busy_ns), Cell(f"{each.calls:,}")]
        for each in device.layers[:top]
    ]
    columns = [Column("input/filters-kernel", False), *map(Column, ("busy", "share", "calls"))]
    caption = (
        ""
        if any(each.sweepable for each in device.layers)
        else "To sweep them, record with PyTorch 2.1 or newer, which adds strides and padding."
    )
    return Table("Costliest convolution layers", columns, rows, caption)


def _busy_cells(device: DeviceUsage, time_ns: int) -> list[Cell]:
    texts = (format_ns(time_ns), percent(time_ns / (device.busy_ns or 1)))
    return [Cell(text, order=time_ns) for text in texts]


def launch_line(device: DeviceUsage) -> str:
    """Returns a sentence on the kernels' host call, queue wait and GPU time, if known."""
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
        rows.append(
            [Cell(in_words(cause.value)), *_idle_cells(device, time_ns), Cell(meaning, Role.MUTED)]
        )
    if rest := dict(ranked[len(shown) :]):
        names = Cell(", ".join(in_words(cause.value) for cause in rest), Role.MUTED)
        rows.append([Cell("others"), *_idle_cells(device, sum(rest.values())), names])
    drains = ", ".join(
        f"{in_words(drain.value)} {format_ns(ns)}" for drain, ns in device.drained_by.items()
    )
    caption = f"Of that, after a call had drained the queue: {drains}." if drains else ""
    columns = [Column("cause", False), Column("idle"), Column("share"), Column("meaning", False)]
    return Table("Idle time by cause", columns, rows, caption)


def _gap_story(gap: Gap, wide: bool) -> list[Cell]:
    """Returns the cells that say what filled a gap, and which operations it lay between."""
    ops = (gap.before, gap.after)
    if not wide:
        return [Cell(_why(gap)), Cell(" → ".join(kernel_label(op, _OP_WIDTH) for op in ops))]
    places = dict.fromkeys(filter(None, (gap.range and family(gap.range), gap.during)))
    return [
        Cell(in_words(next(iter(gap.causes)).value)),
        Cell(", ".join(elide(place, _RANGE_WIDTH) for place in places)),
        *(Cell(kernel_label(op, _WIDE_OP_WIDTH), Role.MUTED) for op in ops),
    ]


def _why(gap: Gap) -> str:
    cause = next(iter(gap.causes))
    place = gap.during or (gap.range and family(gap.range))
    if cause is GapCause.HOST_WORK and gap.range:
        place = family(gap.range)
    if not place and gap.previous_thread:
        return f"{in_words(cause.value)}, other thread: {_start_of(gap.previous_thread)}"
    return f"{in_words(cause.value)}: {_start_of(place)}" if place else in_words(cause.value)


def _start_of(name: str) -> str:
    return name if len(name) <= _PLACE_WIDTH else f"{name[: _PLACE_WIDTH - 2]}.."


def _cut(label: str) -> str:
    name, mark, role = label.partition(" [helper")
    return elide(name, _PAIR_WIDTH) + mark + role


def _idle_columns(title: str) -> list[Column]:
    figures = map(Column, ("idle", "share", "gaps"))
    return [Column(title, False), *figures, Column("mostly", False)]


def _idle_row(device: DeviceUsage, name: str, idle: RangeIdle | PairIdle) -> list[Cell]:
    gaps = Cell(f"{idle.gap_count:,}", order=idle.gap_count)
    return [Cell(name), *_idle_cells(device, idle.idle_ns), gaps, Cell(in_words(idle.cause.value))]


def _idle_cells(device: DeviceUsage, time_ns: int) -> list[Cell]:
    texts = (format_ns(time_ns), percent(device.share_of_idle(time_ns)))
    return [Cell(text, order=time_ns) for text in texts]
