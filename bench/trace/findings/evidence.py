"""Gives the rules what they share: which gaps are reliable, what matters, and where it was."""

from functools import cached_property

import numpy as np

from bench.model.columns import NONE, Ints, Mask, rows_where, sums
from bench.model.timeline import RangeKind
from bench.text import elide
from bench.trace.analysis import EVERYTHING, Analysis
from bench.trace.api import plain_name
from bench.trace.devices import relabelled, top
from bench.trace.explanation import FindingKind, TraceFinding
from bench.trace.intervals import IntervalSet
from bench.trace.kinds import busy_shares_ns
from bench.trace.places import costliest_gap, typical_gaps
from bench.trace.ranges import WHOLE_STEP, family, ranges_of_calls
from bench.units import format_moment

LEAST_SHARE_OF_SPAN = 0.02
LEAST_SHARE_OF_IDLE = 0.05
SHORT_GAP_NS = 1_000_000  # longer than this is a pause in launching, not a slow pace
MANY = 10
FREQUENT = 50

_NAME_WIDTH = 70
_NOTABLE_SHARE = 0.15
_PLACES = 2


class TraceEvidence:
    """An analysis, with the questions that rules ask of it.

    Many take a cost, which is a column that holds some part of each gap's time.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.linked = analysis.linked
        self.duration_ns = analysis.gaps.duration_ns.astype(analysis.late_ns.dtype)
        #: For each gap, whether it is long enough for clock skew not to decide its cause.
        self.trusted: Mask = self.duration_ns >= (analysis.skew.size_ns if analysis.skew else 0)
        self.idle_ns = int(self.duration_ns.sum())
        self.span_ns = sum(window.total_ns for window in analysis.windows.values())

    @cached_property
    def busy_ns(self) -> Ints:
        """Returns each op's part of the busy time."""
        return busy_shares_ns(self.analysis)

    @cached_property
    def calls_in_scope(self) -> Mask:
        """Tells for each call whether it, or an op that it launched, lies in the scope."""
        calls, analysis = self.linked.calls, self.analysis
        if analysis.scope == EVERYTHING:
            return self.linked.outermost
        found = self.linked.launches(analysis.counted)
        for window in analysis.windows.values():
            found |= window.overlaps(calls.start_ns, calls.end_ns)
        found &= self.linked.outermost
        return found

    def finding(
        self,
        kind: FindingKind,
        message: str,
        remedy: str,
        cost_ns: Ints,
        *,
        recurring: bool = False,
    ) -> TraceFinding:
        """Returns a finding with the total of a cost, and the place where the cost is best seen.

        That is its costliest gap or, for a cost that recurs at a steady pace, some typical gaps.
        """
        locate = typical_gaps if recurring else costliest_gap
        place = locate(self.analysis.gaps, cost_ns * self.trusted)
        return TraceFinding(kind, message, remedy, self.total_ns(cost_ns), place)

    def total_ns(self, cost_ns: Ints) -> int:
        """Adds up a cost over the trusted gaps."""
        return int(cost_ns.sum(where=self.trusted))

    def matters(self, cost_ns: Ints, share_of_span: float = LEAST_SHARE_OF_SPAN) -> bool:
        """Tells whether a cost is worth a reader's attention on any one device."""
        for device, window in self.analysis.windows.items():
            rows = slice(*np.searchsorted(self.analysis.gaps.device, [device, device + 1]).tolist())
            least_ns = max(
                1,
                share_of_span * window.total_ns,
                LEAST_SHARE_OF_IDLE * self.duration_ns[rows].sum(),
            )
            if cost_ns[rows].sum(where=self.trusted[rows]) >= least_ns:
                return True
        return False

    def count(self, cost_ns: Ints) -> int:
        """Counts the trusted gaps in which a cost occurs."""
        return int(np.count_nonzero((cost_ns > 0) & self.trusted))

    def where(self, cost_ns: Ints) -> str:
        """Returns a space and a sentence on the ranges that hold a cost, or else nothing."""
        places = self.shares(self.analysis.range, cost_ns * self.trusted)
        if not places:
            return ""
        if places[0][1] > 0.995:
            return f" All of it is in {quoted(places[0][0])}."
        return " " + ", ".join(f"{share:.0%} is in {quoted(name)}" for name, share in places) + "."

    def made_in(self, calls: Ints) -> str:
        """Says where most of these calls were made, as in ` by 'aten::item' in 'decode'`."""
        text = ""
        for word, kind in (("by", RangeKind.OPERATOR), ("in", RangeKind.ANNOTATION)):
            codes = ranges_of_calls(self.linked, calls, (kind,))
            for name, share in self.shares(codes, np.ones(len(calls), np.int64))[:1]:
                if not (text and name == WHOLE_STEP):  # It says nothing beside an operator.
                    part = "" if share > 0.995 else f" ({share:.0%} of them)"
                    text += f" {word} {quoted(name)}{part}"
        return text

    def call_name(self, calls: Ints) -> str:
        """Returns the name of the function that took the most time among these calls."""
        table, names = self.linked.calls, self.analysis.timeline.names
        totals_ns = sums(
            table.name[calls], table.end_ns[calls] - table.start_ns[calls] + 1, len(names)
        )
        return elide(plain_name(names[int(totals_ns.argmax())]), _NAME_WIDTH)

    def draining_calls(self, cost_ns: Ints) -> Ints:
        """Returns the calls that emptied the queue before the gaps with this cost."""
        calls = np.unique(self.analysis.credits.call[(cost_ns > 0) & self.trusted])
        return calls[rows_where(calls != NONE)]

    def calls_during(self, cost_ns: Ints, chosen: Mask) -> Ints:
        """Returns the chosen calls that ran in the gaps with this cost, or led to them."""
        calls, gaps = self.linked.calls, self.analysis.gaps
        rows = (cost_ns > 0) & self.trusted
        waiting = IntervalSet(gaps.start_ns[rows], (gaps.start_ns + self.analysis.late_ns)[rows])
        chosen = chosen & self.linked.outermost
        found = chosen & waiting.overlaps(calls.start_ns, calls.end_ns)
        draining = self.draining_calls(cost_ns)
        found[draining] = chosen[draining]
        return rows_where(found)

    def moment(self, time_ns: int) -> str:
        """Formats a moment as --from and --to take it."""
        return format_moment(time_ns - self.analysis.timeline.origin_ns)

    def shares(self, names: Ints, weights: Ints) -> list[tuple[str, float]]:
        """Returns the few names that hold a notable share of the weight, with their shares."""
        keys, labels = relabelled(self.analysis.timeline.names, names, family)
        if not labels:
            return []
        totals = sums(keys + 1, weights, len(labels) + 1)
        whole = max(1, int(totals.sum()))
        found = ((labels[key], int(totals[key + 1]) / whole) for key in top(totals[1:], _PLACES))
        return [(name, share) for name, share in found if share >= _NOTABLE_SHARE]


def quoted(name: str) -> str:
    """Quotes a name from the trace for use in a sentence."""
    return f"'{elide(name, _NAME_WIDTH)}'"
