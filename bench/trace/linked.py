"""Joins each GPU operation to the host call that launched it, and checks their clocks agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bench.model.columns import (
    NONE,
    Ints,
    Mask,
    at,
    distinct_values,
    groups,
    in_parts,
    narrowed,
    pick,
    rows_where,
)
from bench.model.timeline import CopyDirection, HostSpans, OpKind, Timeline
from bench.trace.api import CallKind, call_kind

SMALL_COPY_BYTES = 64 << 10

Thread = tuple[int, ...]  # process, thread
_STRETCHES = 10
_LEAST_STRETCHES = 3


class Linked:
    """A timeline whose operations are joined to their launch calls."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.ops, self.calls = timeline.ops, timeline.calls
        #: For each op, the row of its launch call, or NONE.
        self.launch: Ints = np.full(len(self.ops), NONE)
        #: For each call, whether no other with its correlation id encloses it.
        self.outermost = np.ones(len(self.calls), bool)
        self._join()
        self.launch = narrowed(self.launch)
        self.has_launch: Mask = self.launch != NONE
        self.call_kind = classify(timeline.names, self.calls.name, call_kind)
        unnamed = self.launches(self.has_launch) & (self.call_kind == CallKind.OTHER)
        self.call_kind[unnamed] = CallKind.LAUNCH

    @property
    def called_ns(self) -> Ints:
        """Returns when each op's launch call began, or NONE. It is not kept, to save memory."""
        return pick(self.calls.start_ns, self.launch)

    @property
    def submitted_ns(self) -> Ints:
        """Returns when each op's launch call returned, or NONE. It is not kept either."""
        return pick(self.calls.end_ns, self.launch)

    def queued_ns(self) -> Ints:
        """Returns for each op the time from its launch's return to its start, or else 0."""
        waited_ns = self.submitted_ns
        np.subtract(self.ops.start_ns, waited_ns, out=waited_ns)
        waited_ns[~self.has_launch | (waited_ns < 0)] = 0
        return waited_ns

    def in_start_order(self, ops: Mask) -> Ints:
        """Returns the rows of these ops, in the order in which they started."""
        ordered: Ints = self._by_start[ops[self._by_start]]
        return ordered

    @cached_property
    def _by_start(self) -> Ints:
        return narrowed(np.argsort(self.ops.start_ns, kind="stable"))

    def streams(self, ops: Mask) -> dict[tuple[int, ...], Ints]:
        """Returns these ops by process, device and stream, in the order in which they started."""
        rows = self.in_start_order(ops)
        keys = (at(each, rows) for each in (self.ops.process, self.ops.device, self.ops.stream))
        return {key: rows[group] for key, group in groups(*keys)}

    def launches(self, ops: Mask) -> Mask:
        """Tells for each call whether it launched one of these ops."""
        found = np.zeros(len(self.calls), bool)
        found[self.launch[ops & self.has_launch]] = True
        return found

    def calls_of(self, *kinds: CallKind) -> Mask:
        """Tells for each call whether it is of one of these kinds."""
        found: Mask = np.logical_or.reduce([self.call_kind == int(kind) for kind in kinds])
        return found

    @cached_property
    def is_kernel(self) -> Mask:
        """Tells for each op whether it is a kernel."""
        found: Mask = self.ops.kind == OpKind.KERNEL
        return found

    @cached_property
    def is_small_copy(self) -> Mask:
        """Tells for each op whether it moves at most 64 KiB between host and device."""
        size_bytes = self.ops.size_bytes
        small = (size_bytes != NONE) & (size_bytes <= SMALL_COPY_BYTES)
        found: Mask = small & (self.ops.direction != CopyDirection.OTHER)
        return found

    @cached_property
    def copies_pageable(self) -> Mask:
        """Tells for each call whether it copies from or to pageable memory."""
        return self.launches(self.ops.pageable == 1) & ~self.calls_of(CallKind.GRAPH_LAUNCH)

    @cached_property
    def first_of_kernel(self) -> Ints:
        """Returns the first op of each kernel in each process, on each device."""
        ops, kernels = self.ops, self.in_start_order(self.is_kernel)
        firsts = [np.empty(0, np.int64)]
        for _, group in groups(at(ops.process, kernels), at(ops.device, kernels)):
            first = np.full(len(self.timeline.names), len(kernels))
            for part in in_parts(group):
                np.minimum.at(first, ops.name[kernels[part]], part.astype(np.int64))
            firsts.append(kernels[first[first < len(kernels)]])
        return np.concatenate(firsts)

    def threads(self, calls: Ints) -> dict[Thread, Ints]:
        """Groups the positions in `calls` by the thread that made them, leaving out NONE."""
        known = narrowed(rows_where(calls != NONE))
        rows = calls if len(known) == len(calls) else calls[known]
        keys = (at(self.calls.process, rows), at(self.calls.thread, rows))
        return {thread: known[group] for thread, group in groups(*keys)}

    def _join(self) -> None:
        ops, calls = self.ops, self.calls
        has_id = calls.correlation != NONE
        for process in distinct_values(calls.process):
            numbered = narrowed(rows_where(has_id & (calls.process == process)))
            if not len(numbered):
                continue
            outer, ids = self._outermost_by_id(numbered)
            if len(outer) < len(numbered):
                self.outermost[numbered] = False
                self.outermost[outer] = True
            for own in in_parts(rows_where(ops.process == process)):
                wanted = ops.correlation[own]
                near = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
                self.launch[own] = np.where(ids[near] == wanted, outer[near], NONE)

    def _outermost_by_id(self, rows: Ints) -> tuple[Ints, Ints]:
        """Returns the outermost call of each correlation id, and those ids, sorted by id."""
        calls = self.calls
        ids = calls.correlation[rows]
        if (ids[1:] > ids[:-1]).all():
            return rows, ids
        order = np.argsort(ids, kind="stable")
        first = np.append(True, np.diff(ids[order]) != 0)
        if not first.all():
            order = np.lexsort((-calls.end_ns[rows], calls.start_ns[rows], ids))
        return rows[order[first]], ids[order[first]]


def classify(names: Sequence[str], column: Ints, kind_of: Callable[[str], int]) -> NDArray[np.int8]:
    """Returns a kind for each row, asking `kind_of` once for each name that occurs."""
    kinds = np.zeros(len(names), np.int8)
    for code in distinct_codes(column):
        kinds[code] = kind_of(names[code])
    return kinds[column]


def distinct_codes(column: Ints) -> list[int]:
    """Returns the codes that occur in a `name` column, in order."""
    seen = np.zeros(int(column.max(initial=0)) + 1, bool)
    seen[column] = True
    return [int(code) for code in np.flatnonzero(seen)]


def by_thread(table: HostSpans, chosen: Mask) -> dict[Thread, Ints]:
    """Groups the chosen rows of a table by their thread."""
    rows = rows_where(chosen)
    return {
        key: rows[group] for key, group in groups(at(table.process, rows), at(table.thread, rows))
    }


@dataclass(frozen=True)
class Skew:
    """A lower bound on how far the GPU's clock is behind, since a launch takes time to arrive."""

    size_ns: int
    drift_ns_per_s: float | None  # of the size; None with too few early operations
    early_ops: int
    launched_ops: int


def find_skew(linked: Linked) -> Skew | None:
    """Measures clock skew from the ops that start before their launch call begins, if any do.

    Starting before the call *returns* is normal, and does not count.
    """
    lead_ns = linked.called_ns - linked.ops.start_ns
    early = rows_where(linked.has_launch & (lead_ns > linked.timeline.source.clock_error_ns))
    if not len(early):
        return None
    drift = _drift_ns_per_s(linked.called_ns[early], lead_ns[early])
    return Skew(int(lead_ns[early].max()), drift, len(early), int(linked.has_launch.sum()))


def _drift_ns_per_s(time_ns: Ints, lead_ns: Ints) -> float | None:
    """Returns the median slope between the worst leads of each stretch of the trace.

    The other leads include time in the queue.
    """
    elapsed_ns = time_ns - time_ns.min()
    stretch = elapsed_ns // (int(elapsed_ns.max()) // _STRETCHES + 1)
    worst = np.array([rows[lead_ns[rows].argmax()] for _, rows in groups(stretch)])
    if len(worst) < _LEAST_STRETCHES:
        return None
    first, second = (worst[index] for index in np.triu_indices(len(worst), 1))
    slopes = (lead_ns[second] - lead_ns[first]) / (elapsed_ns[second] - elapsed_ns[first])
    return float(np.median(slopes) * 1e9)
