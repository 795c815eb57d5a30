"""The tables of the traced pass: the kernels behind each call, and the true gaps between them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bench.analysis.groups import Entry, Group
from bench.analysis.tracing import kernels_by_limit, tracing_cost
from bench.model.summary import TracedKernel, TraceRecord
from bench.render.document import Band, Cell, Column, Paragraph, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.text import counted, elide, listed
from bench.trace.names import kernel_label
from bench.views.names import algorithm_name
from bench.views.sweep.times import ALGORITHM, name_cell, timed_entries

_MOST_KERNELS = 5
_MOST_CAUSES = 5
_LEAST_SHARE = 0.02
_NAME_WIDTH = 44
_KERNEL_COLUMNS = (
    ALGORITHM,
    Column("kernel", figures=False),
    Column("helper", figures=False),
    *map(Column, ("launches", "time", "share")),
)

Traces = Mapping[Group, Sequence[tuple[Entry, TraceRecord]]]


def trace_tables(bands: Mapping[Group, str]) -> list[Table]:
    """Both tables, each group under its band unless that is empty; none if nothing was traced."""
    traced = {group: found for group in bands if (found := _traced(group))}
    if not traced:
        return []
    scale = time_scale(())  # as in the idle table
    return [_kernel_table(traced, bands, scale), _gap_table(traced, bands, scale)]


def kernel_changes(group: Group) -> list[Paragraph]:
    """A sentence for each algorithm that launches other kernels at another limit."""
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
    """The rows of the idle table, so that the tables can be read side by side."""
    entries = timed_entries(group, every_pick=False)
    return [(entry, entry.record.trace) for entry in entries if entry.record.trace]


def _kernel_table(traced: Traces, bands: Mapping[Group, str], scale: TimeScale) -> Table:
    rows: list[Row] = []
    for group, cases in traced.items():
        rows += [Band(bands[group])] if bands[group] else []
        for entry, trace in cases:
            rows += _kernel_rows(entry, trace.kernels, scale)
    compared = [variants for group in traced for variants in kernels_by_limit(group)]
    same = compared and all(len(variants) == 1 for variants in compared)
    caption = "No algorithm's kernels change with the workspace limit." if same else ""
    return Table(f"Kernels of one convolution, {scale.unit}", _KERNEL_COLUMNS, rows, caption)


def _kernel_rows(entry: Entry, kernels: Sequence[TracedKernel], scale: TimeScale) -> list[Row]:
    total_ns = sum(kernel.time_ns for kernel in kernels)
    return [
        [
            Cell("") if position else name_cell(entry, every_pick=False),
            Cell(elide(kernel.name, _NAME_WIDTH), Role.MUTED if kernel.helper else Role.PLAIN),
            Cell(kernel.helper or "", Role.MUTED),
            Cell(f"{kernel.launches:g}"),
            Cell(scale.format(kernel.time_ns)),
            Cell(percent(kernel.time_ns / total_ns) if total_ns else MISSING),
        ]
        for position, kernel in enumerate(_longest(kernels))
    ]


def _longest(kernels: Sequence[TracedKernel]) -> Sequence[TracedKernel]:
    """In the order of launch, with the shortest of a long list as one last row."""
    if len(kernels) <= _MOST_KERNELS:
        return kernels
    ranked = sorted(range(len(kernels)), key=lambda index: -kernels[index].time_ns)
    rest = [kernels[index] for index in ranked[_MOST_KERNELS - 1 :]]
    others = TracedKernel(
        name=counted(len(rest), "other"),
        launches=sum(kernel.launches for kernel in rest),
        time_ns=sum(kernel.time_ns for kernel in rest),
    )
    return [*(kernels[index] for index in sorted(ranked[: _MOST_KERNELS - 1])), others]


def _gap_table(traced: Traces, bands: Mapping[Group, str], scale: TimeScale) -> Table:
    causes = _main_causes([trace for cases in traced.values() for _, trace in cases])
    rows: list[Row] = []
    for group, cases in traced.items():
        rows += [Band(bands[group])] if bands[group] else []
        for entry, trace in cases:
            rows += _gap_rows(entry, trace, causes, scale)
    titles = ("idle", *(cause.replace("_", " ") for cause in causes), "longest", "tracing adds")
    columns = [ALGORITHM, Column("where", figures=False), *map(Column, titles)]
    return Table(f"Gaps from kernel to kernel, by cause, {scale.unit}", columns, rows)


def _main_causes(traces: Sequence[TraceRecord]) -> list[str]:
    """Those that matter in some row, largest first."""
    shares: dict[str, float] = {}
    for causes in (each for trace in traces for each in (trace.inside_ns, trace.between_ns)):
        if causes and (total_ns := sum(causes.values())):
            for name, time_ns in causes.items():
                shares[name] = max(shares.get(name, 0), time_ns / total_ns)
    ranked = sorted(shares, key=lambda name: -shares[name])
    return [name for name in ranked if shares[name] >= _LEAST_SHARE][:_MOST_CAUSES]


def _gap_rows(
    entry: Entry, trace: TraceRecord, causes: Sequence[str], scale: TimeScale
) -> list[Row]:
    def figures(by_cause: Mapping[str, float] | None) -> list[Cell]:
        if by_cause is None:
            return [Cell(MISSING)] * (1 + len(causes))
        times_ns = (sum(by_cause.values()), *(by_cause.get(name, 0) for name in causes))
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
    role = Role.WARNING if abs(cost.share) > 0.1 else Role.PLAIN
    mark = "?" if cost.disturbed else ""
    return Cell(f"{scale.format(cost.added_ns)} ({percent(cost.share)}){mark}", role)


def _kernel_list(names: Sequence[str]) -> str:
    counts = Counter(kernel_label(name, _NAME_WIDTH) for name in names)
    parts = [name if count == 1 else f"{count} × {name}" for name, count in counts.items()]
    return " + ".join(parts) or "no kernel"
