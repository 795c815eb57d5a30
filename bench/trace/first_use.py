"""Calls that probably loaded something, although no record says so."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, groups, median, rows_where
from bench.trace.api import CallKind
from bench.trace.gaps import Gaps
from bench.trace.intervals import Union
from bench.trace.linked import Linked

SLOW_LAUNCH_NS = 1_000_000
SLOW_LAUNCH_FACTOR = 100
EARLY_CALLS = 3
SLOW_SET_UP_NS = 100_000_000


def inferred_loads(linked: Linked, gaps: Gaps) -> Mask:
    """For each call, whether it is a kernel's very slow first launch, or a slow early set-up."""
    found = np.zeros(len(linked.calls), bool)
    found[_slow_first_launches(linked)] = True
    found[_slow_set_up(linked, gaps)] = True
    return found


def _slow_first_launches(linked: Linked) -> Ints:
    took_ns = linked.submitted_ns - linked.called_ns
    usual_ns = median(took_ns[linked.is_kernel & linked.has_launch])
    firsts = linked.first_of_kernel
    slow = took_ns[firsts] > max(SLOW_LAUNCH_NS, SLOW_LAUNCH_FACTOR * usual_ns)
    launches = linked.launch[firsts[slow]]
    return launches[rows_where(launches != NONE)]


def _slow_set_up(linked: Linked, gaps: Gaps) -> Ints:
    calls = linked.calls
    rows = rows_where(linked.calls_of(CallKind.FREE, CallKind.SET_UP) & linked.outermost)
    rows = rows[np.argsort(calls.start_ns[rows], kind="stable")]
    early = [rows[same[:EARLY_CALLS]] for _, same in groups(calls.process[rows], calls.name[rows])]
    rows = np.concatenate([np.empty(0, np.int64), *early])
    long = gaps.duration_ns > SLOW_SET_UP_NS
    idle = Union(gaps.start_ns[long], gaps.end_ns[long])
    return rows[idle.covered_ns(calls.start_ns[rows], calls.end_ns[rows]) > SLOW_SET_UP_NS]
