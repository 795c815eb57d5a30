"""Builds the traced pass's tables: the kernels behind each call, and the true gaps between them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from bench.analysis.groups import Entry, Group, timed_entries
from bench.analysis.tracing import (
    idle_ns,
    kernel_shares,
    kernels_by_limit,
    main_causes,
    tracing_cost,
)
from bench.model.summary import TracedKernel, TraceRecord
from bench.render.document import Cell, Column, Paragraph, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.text import elide, in_words, listed
from bench.trace.names import kernel_label
from bench.views.names import algorithm_name
from bench.views.sweep.times import ALGORITHM, banded, name_cell

_MOST_KERNELS = 5
_MOST_CAUSES = 5
_NAME_WIDTH = 44
_KERNEL_COLUMNS = (
    ALGORITHM,
    Column("kernel", figures=False),
    Column("helper", figures=False),
    *map(Column, ("launches", "time", "share")),
)


def trace_tables(bands: Mapping[Group, str]) -> list[Table]:
    """Returns the table of kernels and the table of gaps, or nothing if no case was traced."""
    traced = {group: band for group, band in bands.items() if _traced(group)}
    scale = time_scale(())  # Gaps are shown in microseconds, as in the idle table.
    return [_kernel_table(traced, scale), _gap_table(traced, scale)] if traced else []


def kernel_changes(group: Group) -> list[Paragraph]:
    """Returns a sentence for each algorithm that launches other kernels at another limit."""
    changes = []
    for variants in kernels_by_limit(group):
        if len(variants) == 1:
            continue
        parts = [
            f"at {listed(entry.record.workspace for entry in entries)}, {_kernel_list(names)}"
            for names, entries in variants.items()
        ]
        name = algorithm_name(next(iter(variants.values()))[0])
        changes.append(Paragraph(f"{name} changes kernels with the limit: {'; '.join(parts)}."))
    return changes


def _traced(group: Group) -> list[tuple[Entry, TraceRecord]]:
    """Returns the traced cases among the idle table's rows, so that the tables line up."""
    entries = timed_entries(group, every_pick=False)
    return [(entry, entry.record.trace) for entry in entries if entry.record.trace]


def _kernel_table(bands: Mapping[Group, str], scale: TimeScale) -> Table:
    def rows_of(group: Group) -> Iterator[Row]:
        for entry, trace in _traced(group):
            yield from _kernel_rows(entry, trace.kernels, scale)

    compared = [variants for group in bands for variants in kernels_by_limit(group)]
    same = compared and all(len(variants) == 1 for variants in compared)
    caption = "No algorithm's kernels change with the workspace limit." if same else ""
    return Table(
        f"Kernels of one convolution, {scale.unit}",
        _KERNEL_COLUMNS,
        banded(bands, rows_of),
        caption,
    )


def _kernel_rows(entry: Entry, kernels: Sequence[TracedKernel], scale: TimeScale) -> list[Row]:
    return [
        [
            Cell("") if position else name_cell(entry, every_pick=False),
            Cell(elide(kernel.name, _NAME_WIDTH), Role.MUTED if kernel.helper else Role.PLAIN),
            Cell(kernel.helper or "", Role.MUTED),
            Cell(f"{kernel.launches:g}"),
            Cell(scale.format(kernel.time_ns)),
            Cell(percent(share)),
        ]
        for position, (kernel, share) in enumerate(kernel_shares(kernels, _MOST_KERNELS))
    ]


def _gap_table(bands: Mapping[Group, str], scale: TimeScale) -> Table:
    causes = main_causes(trace for group in bands for _, trace in _traced(group))[:_MOST_CAUSES]

    def rows_of(group: Group) -> Iterator[Row]:
        for entry, trace in _traced(group):
            yield from _gap_rows(entry, trace, causes, scale)

    titles = ("idle", *(in_words(cause) for cause in causes), "longest", "tracing adds")
    columns = [ALGORITHM, Column("where", figures=False), *map(Column, titles)]
    return Table(
        f"Gaps from kernel to kernel, by cause, {scale.unit}", columns, banded(bands, rows_of)
    )


def _gap_rows(
    entry: Entry, trace: TraceRecord, causes: Sequence[str], scale: TimeScale
) -> list[Row]:
    def figures(by_cause: Mapping[str, float] | None) -> list[Cell]:
        if by_cause is None:
            return [Cell(MISSING)] * (1 + len(causes))
        times_ns = (idle_ns(by_cause), *(by_cause.get(name, 0) for name in causes))
        return [Cell(scale.format(each), Role.PLAIN if each else Role.MUTED) for each in times_ns]

    name, blank = name_cell(entry, every_pick=False), Cell("")
    whole = (Cell(scale.format(trace.gap_max_ns)), _cost(entry, scale))
    rows: list[Row] = [[name, Cell("between"), *figures(trace.between_ns), *whole]]
    if trace.inside_ns:
        rows.append([blank, Cell("inside"), *figures(trace.inside_ns), blank, blank])
    return rows


def _cost(entry: Entry, scale: TimeScale) -> Cell:
    cost = tracing_cost(entry)
    if cost is None:
        return Cell(MISSING)
    if cost.clocks_differ:
        return Cell("clocks differ", Role.WARNING)
    role = Role.WARNING if cost.large else Role.PLAIN
    mark = "?" if cost.disturbed else ""
    return Cell(f"{scale.format(cost.added_ns)} ({percent(cost.share)}){mark}", role)


def _kernel_list(names: Sequence[str]) -> str:
    counts = Counter(kernel_label(name, _NAME_WIDTH) for name in names)
    parts = [name if count == 1 else f"{count} × {name}" for name, count in counts.items()]
    return " + ".join(parts) or "no kernel"
