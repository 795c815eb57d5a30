"""Finds the order of the host's calls: within each thread, and where one hands over to another."""

from dataclasses import dataclass

import numpy as np

from bench.model.columns import NONE, Ints, groups, pick, rows_where
from bench.model.timeline import Calls, Spans
from bench.trace.findings.evidence import SHORT_GAP_NS
from bench.trace.linked import Thread

LEAST_TURN = 3  # calls in a row by one thread, for the next thread to count as waiting for it
_AT_ONCE = 10  # A delay counts as none where the silence was this many times as long.


@dataclass(frozen=True, eq=False)
class HostOrder:
    """The recorded order of calls that are sorted by their starts. Columns have a row for each."""

    threads: list[Thread]
    thread: Ints  # a position in `threads`
    team: Ints  # Threads that hand over to each other in both directions share this number.
    follows: Ints  # the call whose return began this one's work, or NONE
    work: Spans  # between that return and this call
    inside: Spans  # the call itself, less any part that an enclosing call has covered


def host_order(calls: Calls) -> HostOrder:
    """Gives each call the one that it follows, and the host's work since that one returned."""
    by_thread = dict(groups(calls.process, calls.thread))
    thread, previous = np.zeros(len(calls), np.int64), np.full(len(calls), NONE)
    end_ns = np.zeros(len(calls), np.int64)
    for number, rows in enumerate(by_thread.values()):
        thread[rows] = number
        previous[rows[1:]] = rows[:-1]
        end_ns[rows] = np.maximum.accumulate(calls.end_ns[rows])
    start_ns = np.where(
        previous == NONE, calls.start_ns, np.maximum(calls.start_ns, end_ns[previous])
    )
    inside = Spans(start_ns, end_ns)

    follows = previous.copy()
    for _, rows in groups(calls.process):
        takers, givers = _hand_overs(rows, thread, previous, inside)
        follows[takers] = givers
    work = Spans(np.where(follows == NONE, start_ns, end_ns[follows]), start_ns)
    return HostOrder(list(by_thread), thread, _teams(thread, follows), follows, work, inside)


def _hand_overs(rows: Ints, thread: Ints, previous: Ints, calls: Spans) -> tuple[Ints, Ints]:
    """Returns the calls of a process that took over from another thread, and the calls before them.

    A thread is taken to have waited if it is silent while another makes several calls, as during
    PyTorch's backward pass, or if it ends a long silence just after another's call. A new thread
    waited for the call before its first.
    """
    changes = rows_where(np.diff(thread[rows]) != 0) + 1
    takers, givers = rows[changes], rows[changes - 1]
    silent_ns = calls.start_ns[takers] - calls.end_ns[previous[takers]]
    at_once = _AT_ONCE * (calls.start_ns[takers] - calls.end_ns[givers]) <= silent_ns
    resumes = (np.diff(changes, prepend=0) >= LEAST_TURN) | (at_once & (silent_ns >= SHORT_GAP_NS))
    resumes &= calls.end_ns[previous[takers]] <= calls.end_ns[givers]
    waited = resumes | (previous[takers] == NONE)
    waited &= calls.end_ns[givers] <= calls.start_ns[takers]
    return takers[waited], givers[waited]


def _teams(thread: Ints, follows: Ints) -> Ints:
    giver = pick(thread, follows)
    crossing = (follows != NONE) & (giver != thread)
    pairs = set(zip(giver[crossing].tolist(), thread[crossing].tolist(), strict=True))
    team = np.arange(int(thread.max()) + 1)
    for one, other in pairs:
        if (other, one) in pairs:
            team[team == team[other]] = team[one]
    return team[thread]
