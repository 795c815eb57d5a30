"""Keeps a graph together with the records that it was made from, and measures its replays."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bench.model.columns import NONE, Ints, Mask, rows_where
from bench.model.timeline import HostSpans, Spans
from bench.trace.findings.evidence import MANY
from bench.trace.replay.build import build_graph
from bench.trace.replay.stretch import ReplayedStretch
from bench.trace.replay.threads import host_order
from bench.trace.replay.waits import blocking_ops
from bench.trace.steps import Steps


class Recording:
    """A stretch of a trace with its graph. Remedies choose what to change from its records."""

    def __init__(
        self, stretch: ReplayedStretch, steps: Mapping[int, Steps], launches_block: bool
    ) -> None:
        self.stretch, self.linked, self.analysis = stretch, stretch.linked, stretch.analysis
        self.steps = steps
        self.order = host_order(stretch.linked.calls)
        self.blocking = blocking_ops(stretch, launches_block)
        self.graph = build_graph(stretch, self.order, self.blocking)

    def on_team(self, table: HostSpans, team: int) -> Mask:
        """Tells for each row whether it is on one of a team's threads, or names no thread."""
        found = np.zeros(len(table), bool)
        for number in np.unique(self.order.thread[self.order.team == team]).tolist():
            process, thread = self.order.threads[number]
            found |= np.isin(table.process, (process, NONE)) & np.isin(table.thread, (thread, NONE))
        return found

    def host_spans(self, calls: Ints, spans: Spans) -> HostSpans:
        """Puts the spans of some calls on the threads of those calls."""
        own = self.linked.calls.take(calls)
        return HostSpans(
            spans.start_ns[calls], spans.end_ns[calls], own.name, own.process, own.thread
        )

    def step_ends(self, steps: Steps) -> Ints:
        """Returns the ops of the stretch that end a step, in order."""
        return rows_where(np.isin(self.stretch.op_rows, steps.last_ops))

    @cached_property
    def last_calls_of_steps(self) -> Ints:
        """Returns the calls that end a step, leaving out steps too short to be worth a graph."""
        ops = [self.step_ends(steps) for steps in self.steps.values() if steps.kernels >= MANY]
        return np.sort(self.stretch.submitter[np.concatenate([np.empty(0, np.int64), *ops])])
