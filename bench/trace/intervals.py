"""Provides sets of time intervals that are queried a whole column at a time."""

import numpy as np

from bench.model.columns import NONE, PART_ROWS, Ints, Mask, pick, rows_where


class IntervalSet:
    """The time that any of some intervals covers, as sorted intervals that do not touch."""

    def __init__(self, start_ns: Ints, end_ns: Ints) -> None:
        order = np.argsort(start_ns, kind="stable")
        starts, reach = start_ns[order], np.maximum.accumulate(end_ns[order])
        opens = np.ones(len(starts), bool)
        opens[1:] = starts[1:] > reach[:-1]
        self.start_ns = starts[opens]
        self.end_ns = reach[np.roll(opens, -1)]
        self._before_ns = np.concatenate([[0], np.cumsum(self.end_ns - self.start_ns)])

    @property
    def total_ns(self) -> int:
        """Returns the length of all the time that is covered."""
        return int(self._before_ns[-1])

    def covered_ns(self, start_ns: Ints, end_ns: Ints) -> Ints:
        """Returns how much of each given interval is covered."""
        if not len(self.start_ns):
            return np.zeros(len(start_ns), np.int64)
        return self._until_ns(end_ns) - self._until_ns(start_ns)

    def overlaps(self, start_ns: Ints, end_ns: Ints) -> Mask:
        """Tells for each given interval whether any of it is covered."""
        found = np.zeros(len(start_ns), bool)
        for first in range(0, len(start_ns) if len(self.start_ns) else 0, PART_ROWS):
            part = slice(first, first + PART_ROWS)
            following = np.searchsorted(self.end_ns, start_ns[part], "right")
            begins = self.start_ns.take(following, mode="clip") < end_ns[part]
            found[part] = begins & (following < len(self.start_ns))
        return found

    def pieces(self, start_ns: Ints, end_ns: Ints) -> tuple[Ints, Ints, Ints]:
        """Returns the covered pieces of the given intervals, as their rows, starts and ends."""
        first = np.searchsorted(self.end_ns, start_ns, "right")
        counts = np.maximum(0, np.searchsorted(self.start_ns, end_ns, "left") - first)
        rows = np.repeat(np.arange(len(start_ns)), counts)
        own = np.arange(len(rows)) + (first - np.cumsum(counts) + counts)[rows]
        starts = np.maximum(start_ns[rows], self.start_ns[own])
        ends = np.minimum(end_ns[rows], self.end_ns[own])
        kept = ends > starts
        return rows[kept], starts[kept], ends[kept]

    def _until_ns(self, time_ns: Ints) -> Ints:
        count = np.searchsorted(self.start_ns, time_ns, "right")
        ahead_ns = np.where(count > 0, np.maximum(0, self.end_ns[count - 1] - time_ns), 0)
        covered_ns: Ints = self._before_ns[count] - ahead_ns
        return covered_ns


class Nest:
    """A set of intervals that lie inside one another, as one thread's ranges do."""

    def __init__(self, start_ns: Ints, end_ns: Ints) -> None:
        self._order = np.lexsort((-end_ns, start_ns))
        self._start_ns, self._end_ns = start_ns[self._order], end_ns[self._order]
        self._parent = _previous_not_smaller(self._end_ns)

    def innermost(self, start_ns: Ints, end_ns: Ints) -> Ints:
        """Returns the innermost interval that covers at least half of each given one, or NONE."""
        middle_ns = start_ns + (end_ns - start_ns) // 2
        found = np.searchsorted(self._start_ns, middle_ns, "right") - 1
        pending = rows_where(found != NONE)
        while len(pending):
            at, starts, ends = found[pending], start_ns[pending], end_ns[pending]
            shared_ns = np.minimum(self._end_ns[at], ends) - np.maximum(self._start_ns[at], starts)
            pending = pending[2 * shared_ns < ends - starts]
            found[pending] = self._parent[found[pending]]
            pending = pending[found[pending] != NONE]
        return pick(self._order, found)


def _previous_not_smaller(values: Ints) -> Ints:
    """Returns the position of the nearest earlier value that is not smaller, or NONE.

    It jumps pointers, so that a million siblings take twenty rounds.
    """
    previous = np.arange(len(values)) - 1
    pending = rows_where(previous != NONE)
    while len(pending):
        pending = pending[values[previous[pending]] < values[pending]]
        previous[pending] = previous[previous[pending]]
        pending = pending[previous[pending] != NONE]
    return previous
