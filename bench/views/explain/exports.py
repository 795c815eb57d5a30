"""Writes a trace's gaps for other programs: as rows of CSV, or on a timeline for Perfetto."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, rows_where
from bench.model.timeline import HostSpans, Spans
from bench.render.spreadsheet import render_csv
from bench.trace.analysis import EVERYTHING, Analysis
from bench.trace.api import plain_name
from bench.trace.drains import DRAINS
from bench.trace.explanation import GapCause
from bench.trace.names import kernel_label

_Event = dict[str, Any]

# An earlier output, which may be replaced, is recognised by how it starts.
GAPS_CSV_START = b"simulated,device,start_ns,"
PERFETTO_START = b'{"displayTimeUnit":"ns","otherData":{"origin_ns":'
_CHUNK_ROWS = 10_000


def gaps_csv(analysis: Analysis) -> Iterator[bytes]:
    """Yields a CSV file with a row for each gap, in pieces since there may be millions."""
    titles = list(_columns(analysis, slice(0)))
    yield (",".join(titles) + "\n").encode()
    for first in range(0, len(analysis.gaps), _CHUNK_ROWS):
        columns = _columns(analysis, slice(first, first + _CHUNK_ROWS)).values()
        rows = [dict(zip(titles, row, strict=True)) for row in zip(*columns, strict=True)]
        yield render_csv(rows).partition("\n")[2].encode()


def _columns(analysis: Analysis, rows: slice) -> dict[str, list[object]]:
    gaps, names, ops = analysis.gaps, analysis.timeline.names, analysis.linked.ops
    start_ns, credited = gaps.start_ns[rows], analysis.credits
    causes = {cause: each[rows].tolist() for cause, each in analysis.causes.items()}
    drains = zip(credited.kind[rows], credited.time_ns[rows], strict=True)
    return {
        "simulated": [analysis.timeline.source.simulated] * len(start_ns),
        "device": gaps.device[rows].tolist(),
        "start_ns": start_ns.tolist(),
        "duration_ns": (gaps.end_ns[rows] - start_ns).tolist(),
        "before": [kernel_label(names[code]) for code in ops.name[gaps.before[rows]].tolist()],
        "after": [kernel_label(names[code]) for code in ops.name[gaps.after[rows]].tolist()],
        "range": [None if code == NONE else names[code] for code in analysis.range[rows].tolist()],
        "drained_by": [DRAINS[kind].value if time_ns else None for kind, time_ns in drains],
        "drained_ns": credited.time_ns[rows].tolist(),
        **{f"{cause.value}_ns": causes.get(cause, [0] * len(start_ns)) for cause in GapCause},
    }


def perfetto_json(analysis: Analysis) -> Iterator[bytes]:
    """Yields the timeline in pieces, as Chrome trace events with a track of labelled gaps.

    Times count from the timeline's origin, so that floats can hold them exactly.
    """
    timeline = analysis.timeline
    about = {"origin_ns": str(timeline.origin_ns), "simulated": timeline.source.simulated}
    yield b'{"displayTimeUnit":"ns","otherData":%b,"traceEvents":[' % msgspec.json.encode(about)
    events, separator = _PerfettoEvents(analysis).events(), b"\n"
    while chunk := list(islice(events, _CHUNK_ROWS)):
        yield separator + msgspec.json.encode(chunk)[1:-1]
        separator = b",\n"
    yield b"]}\n"


class _PerfettoEvents:
    """A source of trace events, which numbers the processes and tracks as it meets them."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._causes = dict(analysis.causes)
        self._timeline = analysis.timeline
        self._groups: dict[str, int] = {}
        self._tracks = 0

    def events(self) -> Iterator[_Event]:
        analysis, timeline = self._analysis, self._timeline
        gaps, ops = analysis.gaps, timeline.ops
        for (device,), rows in groups(gaps.device):
            yield from self._track(self._gpu(device), "idle", "gap", gaps, rows, self._gap)
        counted = rows_where(analysis.counted)
        keys = (ops.device[counted], ops.process[counted], ops.stream[counted])
        for (device, _, stream), group in groups(*keys):
            title = "operations" if stream == NONE else f"stream {stream}"
            yield from self._track(self._gpu(device), title, "gpu", ops, counted[group], self._op)
        yield from self._host("ranges", timeline.ranges, np.ones(len(timeline.ranges), bool))
        yield from self._host("CUDA calls", timeline.calls, analysis.linked.outermost)
        yield from self._host(
            "overhead", timeline.overheads, np.ones(len(timeline.overheads), bool)
        )

    def _gpu(self, device: int) -> str:
        return f"GPU {device} {self._timeline.device_names.get(device, '')}".strip()

    def _host(self, title: str, table: HostSpans, chosen: Mask) -> Iterator[_Event]:
        if self._analysis.scope != EVERYTHING:
            near = np.zeros(len(table), bool)
            for window in self._analysis.windows.values():
                near |= window.overlaps(table.start_ns, table.end_ns)
            chosen = chosen & near

        def describe(row: int) -> tuple[str, _Event]:
            return plain_name(self._timeline.names[table.name[row]]), {}

        rows = rows_where(chosen)
        for (process, thread), group in groups(table.process[rows], table.thread[rows]):
            track = title if thread == NONE else f"thread {thread}: {title}"
            owner = f"Host process {process & 0xFFFFFF}" if process > 0 else "Host"
            yield from self._track(owner, track, "host", table, rows[group], describe)

    def _track(
        self,
        group: str,
        title: str,
        category: str,
        table: Spans,
        rows: Ints,
        describe: Callable[[int], tuple[str, _Event]],
    ) -> Iterator[_Event]:
        if self._timeline.source.simulated and "SIMULATED" not in group:
            group += " (SIMULATED)"
        if group not in self._groups:
            pid = self._groups[group] = len(self._groups) + 1
            yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": group}}
        self._tracks += 1
        place = {"pid": self._groups[group], "tid": self._tracks}
        yield {"ph": "M", "name": "thread_name", **place, "args": {"name": title}}
        rows = rows[np.lexsort((-table.end_ns[rows], table.start_ns[rows]))]  # parents first
        origin_ns = self._timeline.origin_ns
        for row in map(int, rows):
            start_ns, end_ns = int(table.start_ns[row]), int(table.end_ns[row])
            name, args = describe(row)
            times = {"ts": (start_ns - origin_ns) / 1000, "dur": (end_ns - start_ns) / 1000}
            yield {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}

    def _op(self, row: int) -> tuple[str, _Event]:
        ops = self._timeline.ops
        figures = {"correlation": int(ops.correlation[row]), "bytes": int(ops.size_bytes[row])}
        args = {key: value for key, value in figures.items() if value != NONE}
        return kernel_label(self._timeline.names[ops.name[row]]), args

    def _gap(self, row: int) -> tuple[str, _Event]:
        analysis = self._analysis
        causes = {cause.value: int(each[row]) for cause, each in self._causes.items() if each[row]}
        args: _Event = {f"{cause}_ns": time_ns for cause, time_ns in causes.items()}
        if analysis.range[row] != NONE:
            args["range"] = self._timeline.names[analysis.range[row]]
        if analysis.credits.time_ns[row]:
            args["drained_by"] = DRAINS[analysis.credits.kind[row]].value
        return f"idle: {max(causes, key=causes.__getitem__)}", args
