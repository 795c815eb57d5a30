"""Shows every case on a sweep's page, as a row of a table and as the details behind that row."""

import shlex
from collections.abc import Mapping
from typing import Any

from bench.analysis.choice import Choice
from bench.analysis.figures import pass_reasons
from bench.analysis.groups import Entry, Group
from bench.analysis.idle import LossKind
from bench.analysis.sweep import SweepResult
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, TracedKernel
from bench.render.document import Cell, Column, KeyedRow, Role, Table, text_columns, time_cell
from bench.render.numbers import MISSING, TimeScale, bytes_rounded_up, percent, time_scale
from bench.units import format_ns
from bench.views.engines import engine_lines
from bench.views.names import (
    algorithm_name,
    kernel_lines,
    row_name,
    setting_name,
    status_name,
    status_role,
)
from bench.views.sweep.times import error_figure

_TIMES = (Figure.STREAM, Figure.QUEUED, Figure.GRAPH, Figure.CONV, Figure.HOST)


def case_table(result: SweepResult, shapes: Mapping[Group, str]) -> Table:
    """Returns a row for every case. One that did not run has its reason in place of figures.

    The rows' keys count the cases group by group, in the order of `result.choices`.
    """
    choices = result.choices
    cases = [(group, entry) for group in choices for entry in group.entries]
    scale = time_scale(entry.stream.mean for _, entry in cases if entry.stream)
    columns = [
        *text_columns("algorithm", "layer"),
        *map(Column, ("limit", "needs")),
        *text_columns("status"),
        *(Column(f"{figure.label}, {scale.unit}") for figure in _TIMES),
        *map(Column, ("lost", f"gap max, {scale.unit}")),
    ]
    layers = _layer_names(shapes)
    rows = [
        KeyedRow(_cells(entry, layers[group], choices[group], scale), key)
        for key, (group, entry) in enumerate(cases)
    ]
    return Table("Every case", columns, rows, id="cases", facets=("status",))


def case_details(entry: Entry) -> dict[str, Any]:
    """Returns what the page shows of a case that has been picked."""
    record = entry.record
    traced = record.trace.kernels if record.trace else []
    return {
        "id": record.id,
        "name": row_name(entry),
        "ran": algorithm_name(entry),
        "limit": record.workspace,
        "status": status_name(record.status),
        "reason": record.reason,
        "stream": round(entry.stream.mean) if entry.stream else None,
        "noisy": bool(entry.stream and entry.stream.noisy),
        "call": f"{record.api.value} API, {record.direction.value}",
        "engine": engine_lines(record),
        "kernels": record.kernels and kernel_lines(record.kernels),
        "kernelTimes": [_kernel_time(kernel) for kernel in traced],
        "error": _error(record),
        "notes": [*record.notes, *pass_reasons(record)],
        "repeats": _repeats(record),
        "quotedId": shlex.quote(record.id),
    }


def _layer_names(shapes: Mapping[Group, str]) -> dict[Group, str]:
    """Names each group, with only as much of its shape and setting as tells it from the rest."""
    settings = {group: setting_name(group.setting).split(", ") for group in shapes}
    shared = set.intersection(*map(set, settings.values())) if settings else set()
    shaped = {(group.layer, shapes[group]) for group in shapes}
    layers = [layer for layer, _ in shaped]
    return {
        group: ", ".join(
            (
                f"{group.layer} {shapes[group]}" if layers.count(group.layer) > 1 else group.layer,
                *(part for part in settings[group] if part not in shared),
            )
        )
        for group in shapes
    }


def _cells(entry: Entry, layer: str, choice: Choice | None, scale: TimeScale) -> list[Cell]:
    record = entry.record
    need_bytes = record.workspace_required_bytes
    figures = _figures(entry, scale)
    if not entry.ok:
        reason = " ".join((record.reason or "").split())
        figures = [Cell(reason, Role.MUTED, span=len(figures))]
    return [
        Cell(row_name(entry)),
        Cell(layer),
        Cell(record.workspace, order=record.workspace_limit_bytes),
        Cell(bytes_rounded_up(need_bytes), order=need_bytes),
        _status(entry, choice),
        *figures,
    ]


def _figures(entry: Entry, scale: TimeScale) -> list[Cell]:
    record, lost = entry.record, entry.lost
    measured = lost.kind is not LossKind.NOT_MEASURED
    share = "none" if lost.kind is LossKind.NONE_SEEN else percent(lost.share)
    return [
        *(time_cell(record.mean(figure), scale) for figure in _TIMES),
        Cell(share, order=round(lost.share, 4)) if measured else Cell(MISSING, Role.MUTED),
        time_cell(record.largest(Figure.GAP_MAX), scale),
    ]


def _status(entry: Entry, choice: Choice | None) -> Cell:
    """Returns the status and any marks, as in `ok, best`. The page's filter finds each of them."""
    status = entry.record.status
    words, role = [status_name(status)], status_role(status)
    if choice and entry is choice.best:
        words += ["best"] if choice.certain else ["best", "uncertain"]
        role = Role.BEST if choice.certain else Role.WARNING
    elif choice and entry in choice.ties:
        words.append("tied")
        role = Role.GOOD
    if entry.record.disturbed_repeats:
        words.append("disturbed")
    return Cell(", ".join(words), role)


def _repeats(record: CaseRecord) -> list[str]:
    """Returns a line with each repeat's free-running time, and another if any was disturbed."""
    times = [
        format_ns(each.stream_ns) + (" (disturbed)" if each.disturbed else "")
        for each in record.repeats
        if each.stream_ns is not None
    ]
    lines = [", ".join(times)] if times else []
    if record.always_disturbed:
        lines.append("Other programs took the CPU in every repeat, so the figures may be too high.")
    elif record.disturbed_repeats:
        lines.append("Other programs took the CPU in a disturbed repeat. The figures leave it out.")
    return lines


def _kernel_time(kernel: TracedKernel) -> str:
    launches = "" if kernel.launches == 1 else f", in {kernel.launches:g} launches"
    return f"{format_ns(kernel.time_ns)}: {kernel.name}{launches}"


def _error(record: CaseRecord) -> str | None:
    error = record.error
    if error is None:
        return None
    worst = "not finite" if error.max is None else f"{error.max:.1e}"
    return (
        f"RMS {error_figure(error)} (bound {error.rms_bound:.1e}), "
        f"max {worst} (bound {error.max_bound:.1e}), over {error.elements:,} elements"
    )
