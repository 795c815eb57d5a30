"""Reads one case of a bench run as a timeline, from its traced pass or its timed launches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.invocation import command
from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass, Status, Summary
from bench.model.timeline import Timeline, TraceSource
from bench.selection import select
from bench.store.archive import read_case_timeline, read_launches
from bench.store.reader import read_summary
from bench.trace.builder import TimelineBuilder, add_launches
from bench.units import format_ns

_COLUMNS = (
    *("repeat", "block", "position", "start_ns", "end_ns", "stall_ns"),
    *("host_start_ns", "host_end_ns", "clock_error_ns"),
)
_LIMITS = (
    "the kernels inside a cuDNN call or the gaps between them",
    "other programs' use of the GPU",
)


def read_run(run: Path, only: Sequence[str] = ()) -> Timeline:
    """Reads the case that loses most of its time to the host, among those that `only` picks."""
    summary = read_summary(run)
    if summary.quick:
        raise InputError(
            f"{run} was made with --quick, which records no launches to explain. "
            f"Measure it in full with: {command('sweep', run)}"
        )
    timed = [record for record in summary.cases if record.repeats and record.cache is Cache.WARM]
    picked = [summary.cases[index] for index in select([each.id for each in summary.cases], only)]
    candidates = [record for record in picked if record.repeats]
    if not candidates:
        why = f"{picked[0].id} is {picked[0].status.value}" if picked else "it has no cases"
        raise InputError(
            f"No such case of {run} was timed: {why}. For the rest, run: {command('report', run)}"
        )
    candidates = [record for record in candidates if record.cache is Cache.WARM]
    if not candidates:
        raise InputError(
            f"Every such case of {run} has a cold cache, whose flush hides the gaps of a real "
            "loop. Sweep the layer with cache: warm, and explain that case."
        )
    record = max(candidates, key=lambda each: (each.status is Status.OK, each.lost_share))

    traced = record.trace is not None and not record.trace.dropped_records
    timeline = _traced(run, record) if traced else _bracketed(run, summary, record)
    others = sorted(timed, key=lambda each: each.lost_share, reverse=True)
    source = replace(
        timeline.source, alternatives=tuple(each.id for each in others if each is not record)
    )
    if len(candidates) > 1:
        chosen = f"Of {len(candidates):,} cases, this one loses most to the host."
        source = replace(source, cautions=(chosen, *source.cautions))
    return replace(timeline, source=source)


def _traced(run: Path, record: CaseRecord) -> Timeline:
    timeline = read_case_timeline(run, record.id)
    text = "This is a short pass under CUPTI, which slows every launch."
    figures = (record.trace and record.trace.traced_ns, record.mean(Figure.STREAM))
    if all(figures):
        traced, plain = (format_ns(time_ns or 0) for time_ns in figures)
        text += f" An iteration takes {traced} here, and {plain} untraced."
    source = replace(timeline.source, format="bench run", limits=_LIMITS[1:], cautions=(text,))
    return replace(timeline, source=source)


def _bracketed(run: Path, summary: Summary, record: CaseRecord) -> Timeline:
    table = read_launches(run)
    table = table[(table["case"] == record.id) & (table["pass"] == Pass.STREAM_LAUNCHES.value)]
    if table.empty:
        raise InputError(f"{record.id} has no free-running launches. Choose another with --only.")
    columns = {name: table[name].fillna(0).to_numpy(np.int64) for name in _COLUMNS}
    builder = TimelineBuilder()
    builder.device_names[0] = str(summary.environment.get("device", ""))
    add_launches(builder, record, columns)
    cautions = _cautions(record)
    if record.trace is not None:
        cautions += ("CUPTI dropped records of this case, so its trace is not used.",)
    source = TraceSource(
        "bench run",
        subject=record.id,
        limits=_LIMITS,
        cautions=cautions,
        brackets=True,
        warmed=True,
        clock_error_ns=int(columns["clock_error_ns"].max()),
    )
    return builder.build(source)


def _cautions(record: CaseRecord) -> tuple[str, ...]:
    text = "Events bracket each launch: time inside a bracket counts as busy, but for a stall."
    figures = [record.mean(each) for each in (Figure.STREAM_LAUNCHES, Figure.STREAM, Figure.QUEUED)]
    if all(figures):
        bracketed, plain, queued = (format_ns(time_ns or 0) for time_ns in figures)
        text += (
            f" An iteration takes {bracketed} with those events, {plain} without them, and "
            f"{queued} when queued in advance."
        )
    if record.status is Status.OK:
        return (text,)
    return (f"This case's status is {record.status.value}.", text)
