"""Replays a graph: works out when each operation starts and ends."""

# ruff: noqa: FURB136 (a call of `max` is slow in the inner loop)

import numpy as np

from bench.model.columns import NONE
from bench.model.timeline import Spans
from bench.trace.replay.graph import ReplayGraph


def schedule(graph: ReplayGraph) -> Spans:
    """Returns the start and the end of every op.

    Everything depends only on earlier calls and ops, so one pass in order is enough. The pass reads
    lists, whose single items Python reaches much faster than those of arrays.
    """
    calls, ops = graph.calls, graph.ops
    latency_ns, depth = graph.constants.latency_ns, graph.constants.queue_depth
    streams, durations_ns = ops.stream.tolist(), ops.duration_ns.tolist()
    floors_ns, dropped = ops.floor_ns.tolist(), ops.dropped.tolist()
    threads_ns, streams_ns = list(graph.threads_begin_ns), list(graph.streams_free_ns)
    queues_ns: list[list[int]] = [[] for _ in streams_ns]  # when each launch leaves its queue
    ends_ns: list[int] = []
    returns_ns: list[int] = []

    def run_ops(until: int, arrival_ns: int) -> None:
        for op in range(len(ends_ns), until):
            time_ns = streams_ns[streams[op]]
            if op in ops.awaits:
                time_ns = max(time_ns, *(ends_ns[other] for other in ops.awaits[op]))
            if not dropped[op]:
                time_ns += floors_ns[op]
                time_ns = (time_ns if time_ns > arrival_ns else arrival_ns) + durations_ns[op]
            streams_ns[streams[op]] = time_ns
            ends_ns.append(time_ns)

    queued, *submitted = np.searchsorted(ops.call, np.arange(len(calls.thread) + 1)).tolist()
    run_ops(queued, min(streams_ns))
    columns = (calls.thread, calls.follows, calls.work_ns, calls.lead_ns, calls.tail_ns)
    rows = zip(*(each.tolist() for each in (*columns, calls.takes_slot)), submitted, strict=True)
    for call, (thread, follows, work_ns, lead_ns, tail_ns, takes_slot, until) in enumerate(rows):
        free_ns = threads_ns[thread]
        began_ns = (free_ns if follows == NONE else returns_ns[follows]) + work_ns
        now_ns = (began_ns if began_ns > free_ns else free_ns) + lead_ns
        # An op may start before its call returns, but not before the call begins.
        delay_ns = latency_ns if latency_ns > -lead_ns else -lead_ns
        if takes_slot:
            queue_ns = queues_ns[streams[len(ends_ns)]]
            if len(queue_ns) >= depth and queue_ns[-depth] > now_ns:
                now_ns = queue_ns[-depth]
        run_ops(until, now_ns + delay_ns)
        if takes_slot:
            queue_ns.append(ends_ns[-1])
        if call in calls.awaits:
            now_ns = max(now_ns, *(ends_ns[op] for op in calls.awaits[call]))
        threads_ns[thread] = now_ns + tail_ns
        returns_ns.append(now_ns + tail_ns)

    end_ns = np.array(ends_ns, np.int64)
    return Spans(end_ns - np.where(ops.dropped, 0, ops.duration_ns), end_ns)
