"""A whole trace in two lines of text."""

import numpy as np

from bench.model.columns import Ints, rows_where
from bench.render.document import Paragraph
from bench.trace.analysis import Analysis
from bench.trace.explanation import Explanation
from bench.trace.intervals import IntervalSet
from bench.units import format_ns
from bench.views.picture.text import sparkline

WIDTH = 45  # which leaves room for the key

_GLYPHS = np.array(list("█~_·"))
_KEY = "█ busy, ~ host late, _ other idle"


def trace_glance(explanation: Explanation, analysis: Analysis) -> list[Paragraph]:
    """The idlest GPU: what took most of each character's time, and how idle it was there."""
    idle = [each for each in explanation.devices if each.idle_ns and each.span_ns]
    if not idle:
        return []
    device = int(max(idle, key=lambda each: (each.idle_ns or 0) / (each.span_ns or 1)).id)
    window, rows = analysis.windows[device], rows_where(analysis.gaps.device == device)
    first_ns, last_ns = int(window.start_ns[0]), int(window.end_ns[-1])
    edges_ns = first_ns + np.linspace(0, last_ns - first_ns, WIDTH + 1).astype(np.int64)

    def covered_ns(times: IntervalSet) -> Ints:
        return times.covered_ns(edges_ns[:-1], edges_ns[1:])

    starts_ns = analysis.gaps.start_ns[rows]
    idle_ns = covered_ns(IntervalSet(starts_ns, analysis.gaps.end_ns[rows]))
    late_ns = covered_ns(IntervalSet(starts_ns, starts_ns + analysis.late_ns[rows]))
    counted_ns = covered_ns(window)
    line = _GLYPHS[
        np.argmax([counted_ns - idle_ns, late_ns, idle_ns - late_ns, counted_ns == 0], 0)
    ]
    span = " to ".join(format_ns(each - explanation.origin_ns) for each in (first_ns, last_ns))
    shares = sparkline(idle_ns / np.maximum(1, counted_ns), WIDTH, high=1.0)
    key = _KEY + ("" if counted_ns.all() else ", · left out")
    lines = (f"GPU  {''.join(line)} {key}", f"idle {shares} 0 to 100%, from {span}")
    return list(map(Paragraph, lines))
