"""Collects a timeline from whole columns, or a row at a time where there are few."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from bench.model.columns import Columns, Ints, groups
from bench.model.summary import CaseRecord
from bench.model.timeline import (
    Calls,
    Layers,
    OpKind,
    Ops,
    Overheads,
    Ranges,
    Spans,
    Switches,
    Timeline,
    TraceSource,
    Waits,
)

SIMULATED = "SIMULATED"  # how the name of a device that is not real begins

T = TypeVar("T", bound=Columns)
S = TypeVar("S", bound=Spans)


class TimelineBuilder:
    """Gathers rows and the names that they refer to.

    builder.add(Ops.of(start_ns=starts, end_ns=ends, name=builder.names(texts), stream=7))
    builder.call("cudaLaunchKernel", 1000, 6000, correlation=1)
    builder.op("gemm", 8000, 50000, correlation=1)
    """

    def __init__(self) -> None:
        self.device_names: dict[int, str] = {}
        self._codes: dict[str, int] = {}
        self._tables: dict[type[Columns], list[Columns]] = defaultdict(list)
        self._rows: dict[type[Columns], list[dict[str, int]]] = defaultdict(list)

    def name(self, text: str) -> int:
        """Returns the code that stands for this text in a `name` column."""
        return self._codes.setdefault(text, len(self._codes))

    def names(self, texts: Iterable[str]) -> Ints:
        """Returns the `name` column for these texts."""
        codes = self._codes
        return np.array([codes.setdefault(text, len(codes)) for text in texts], np.int64)

    def add(self, table: Columns) -> None:
        """Adds one of a timeline's tables. Plain Spans are the stretches that were recorded."""
        self._tables[type(table)].append(table)

    def op(self, name: str, start_ns: int, end_ns: int, **columns: int) -> None:
        """Adds one row of Ops."""
        self._row(Ops, name, start_ns, end_ns, columns)

    def call(self, name: str, start_ns: int, end_ns: int, **columns: int) -> None:
        """Adds one row of Calls."""
        self._row(Calls, name, start_ns, end_ns, columns)

    def range(self, name: str, start_ns: int, end_ns: int, **columns: int) -> None:
        """Adds one row of Ranges."""
        self._row(Ranges, name, start_ns, end_ns, columns)

    def overhead(self, name: str, start_ns: int, end_ns: int, **columns: int) -> None:
        """Adds one row of Overheads."""
        self._row(Overheads, name, start_ns, end_ns, columns)

    def build(self, source: TraceSource) -> Timeline:
        """Returns the timeline, without unfinished records, and empties the builder."""
        ops = self._joined(Ops)
        finished = _finished(ops)
        if lost := len(ops) - len(finished):
            caution = (
                f"Left out: {lost:,} of {len(ops):,} GPU operations, which have no valid time."
            )
            source = replace(source, cautions=(*source.cautions, caution))
        if any(name.startswith(SIMULATED) for name in self.device_names.values()):
            source = replace(source, simulated=True)
        return Timeline(
            source=source,
            names=list(self._codes),
            device_names=self.device_names,
            ops=finished,
            calls=_finished(self._joined(Calls)),
            ranges=_finished(self._joined(Ranges)),
            overheads=_finished(self._joined(Overheads)),
            waits=self._joined(Waits),
            switches=self._joined(Switches),
            recorded=self._joined(Spans),
            layers=_finished(self._joined(Layers)),
        )

    def _row(
        self, table: type[Columns], name: str, start_ns: int, end_ns: int, columns: dict[str, int]
    ) -> None:
        if unknown := columns.keys() - table.DEFAULTS.keys():
            raise TypeError(f"{table.__name__} has no column {min(unknown)}")
        fixed = {"name": self.name(name), "start_ns": start_ns, "end_ns": end_ns}
        self._rows[table].append({**table.DEFAULTS, **columns, **fixed})

    def _joined(self, table: type[T]) -> T:
        rows = self._rows.pop(table, [])
        typed = table.of(**{name: [row[name] for row in rows] for name in table.column_names()})
        return table.joined([*cast(list[T], self._tables.pop(table, [])), typed])


def _finished(table: S) -> S:
    """Drops the rows with no valid time. CUPTI writes zero for a time that it could not collect."""
    valid = table.end_ns >= table.start_ns
    if len(table) and table.start_ns.max() > 10**14:  # since boot or 1970: zero is no real time
        valid &= table.start_ns != 0
    return table if valid.all() else table.take(valid)


def add_launches(builder: TimelineBuilder, record: CaseRecord, columns: dict[str, Ints]) -> None:
    """Adds the launches that a run timed with events, as operations and their calls.

    Blocks are laid end to end, since other passes ran between them and each repeat has its own
    clock.
    """
    steps = builder.names(record.sequence)
    kinds = np.array(
        [OpKind.MEMSET if step.startswith("memset") else OpKind.KERNEL for step in record.sequence]
    )
    free_ns = 0
    for _, rows in groups(columns["repeat"], columns["block"]):
        shift_ns = free_ns - min(
            columns[name][rows].min() for name in ("start_ns", "host_start_ns")
        )
        start_ns, end_ns, called_ns, returned_ns = (
            columns[name][rows] + shift_ns
            for name in ("start_ns", "end_ns", "host_start_ns", "host_end_ns")
        )
        # The GPU waited inside the bracket for the call, so the stall comes first and is idle.
        start_ns = start_ns + columns["stall_ns"][rows]
        position = columns["position"][rows]
        shared = {"name": steps[position], "correlation": rows}
        builder.add(Ops.of(start_ns=start_ns, end_ns=end_ns, kind=kinds[position], **shared))
        builder.add(Calls.of(start_ns=called_ns, end_ns=returned_ns, **shared))
        # Between two launches the loop does nothing but record their events.
        events = builder.name("cuEventRecord")
        builder.add(Overheads.of(start_ns=returned_ns[:-1], end_ns=called_ns[1:], name=events))
        builder.add(Spans.of(start_ns=start_ns.min(), end_ns=end_ns.max()))
        free_ns = max(end_ns.max(), returned_ns.max()) + 1
