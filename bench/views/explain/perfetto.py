"""The timeline as Chrome trace events, which Perfetto opens, with a track of labelled gaps."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, rows_where
from bench.model.timeline import HostSpans, Spans
from bench.trace.analysis import EVERYTHING, Analysis
from bench.trace.api import plain_name
from bench.trace.drains import DRAINS
from bench.trace.names import kernel_label

_Event = dict[str, Any]

# This is how an earlier output is recognised.
PERFETTO_START = b'{"displayTimeUnit":"ns","otherData":{"origin_ns":'
_CHUNK_ROWS = 10_000


def perfetto_json(analysis: Analysis) -> Iterator[bytes]:
    """The file in pieces. Times count from the timeline's origin, so that floats hold them."""
    timeline = analysis.timeline
    about = {"origin_ns": str(timeline.origin_ns), "simulated": timeline.source.simulated}
    yield b'{"displayTimeUnit":"ns","otherData":%b,"traceEvents":[' % msgspec.json.encode(about)
    events, separator = _Writer(analysis).events(), b"\n"
    while chunk := list(islice(events, _CHUNK_ROWS)):
        yield separator + msgspec.json.encode(chunk)[1:-1]
        separator = b",\n"
    yield b"]}\n"


class _Writer:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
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
        causes = {
            cause.value: int(each[row]) for cause, each in analysis.causes.items() if each[row]
        }
        args: _Event = {f"{cause}_ns": time_ns for cause, time_ns in causes.items()}
        if analysis.range[row] != NONE:
            args["range"] = self._timeline.names[analysis.range[row]]
        if analysis.credits.time_ns[row]:
            args["drained_by"] = DRAINS[analysis.credits.kind[row]].value
        return f"idle: {max(causes, key=causes.__getitem__)}", args
