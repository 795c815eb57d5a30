"""Draws timelines and sparklines with characters, for a terminal."""

from math import isnan

import numpy as np
from numpy.typing import ArrayLike

from bench.model.columns import Ints, groups
from bench.render.document import Cell, Role
from bench.trace.explanation import GapCause
from bench.trace.intervals import IntervalSet
from bench.views.picture.scene import KINDS, LaneKind, Marks, Scene

WIDTH = 60

_BARS = "▁▂▃▄▅▆▇█"
_EMPTY = "·"
_WAITING = ("~", "waiting for the host")
_HOST_CAUSES = tuple(GapCause)[: tuple(GapCause).index(GapCause.TURNAROUND)]
_GLYPHS = {
    "kernel": ("█", "kernel"),
    "main": ("█", "main kernel"),
    "conv": ("█", "convolution call"),
    "graph": ("▓", "whole graph"),
    "helper": ("▓", "helper kernel"),
    "step": ("▒", "other step"),
    "transfer": ("░", "copy or memset"),
    **{cause.value: ("?", "other idle time") for cause in GapCause},
    **{cause.value: _WAITING for cause in _HOST_CAUSES},
    GapCause.TURNAROUND.value: ("_", "turnaround"),
}
_IN_A_CALL = ("▄", "host in a call")


def sparkline(series: ArrayLike, width: int = WIDTH, low: float = 0.0, high: float = 0.0) -> str:
    """Draws a series as a line of bars, with a dot for each NaN.

    The scale runs from `low` to `high`, or to the largest value if that is more. Where values share
    a character, it shows their largest.
    """
    values = np.asarray(series, np.float64)
    if not len(values):
        return ""
    firsts = np.linspace(0, len(values), min(width, len(values)), endpoint=False).astype(np.int64)
    peaks = np.fmax.reduceat(values, firsts)
    heights = np.clip((peaks - low) / ((np.fmax.reduce(peaks, initial=high) - low) or 1.0), 0, 1)
    levels = (heights * (len(_BARS) - 1)).tolist()
    return "".join(_EMPTY if isnan(level) else _BARS[round(level)] for level in levels)


class TextTimeline:
    """Draws scenes on one scale, and keeps the key to the characters that it used."""

    def __init__(self, length_ns: int, width: int = WIDTH) -> None:
        self._offsets_ns = np.linspace(0, max(length_ns, width), width + 1).astype(np.int64)
        self._used: dict[str, str] = {}

    def rows(self, scene: Scene, start_ns: int) -> list[tuple[str, Cell]]:
        """Draws a scene as titled lines. A character shows what took most of its time."""
        edges_ns = start_ns + self._offsets_ns
        rows = []
        if len(calls := scene.marks(LaneKind.CALLS)):
            busy = 2 * _covered_ns(calls, edges_ns) >= np.diff(edges_ns)
            line = "".join(self._use(_IN_A_CALL) if each else _EMPTY for each in busy)
            rows.append(("host", Cell(line, Role.MUTED)))
        return [*rows, ("GPU", Cell(self._device(scene, edges_ns)))]

    def key(self) -> str:
        """Returns a sentence that explains each character drawn so far."""
        return ", ".join(f"{glyph} {meaning}" for meaning, glyph in self._used.items()) + "."

    def _device(self, scene: Scene, edges_ns: Ints) -> str:
        marks = Marks.joined([scene.marks(LaneKind.WORK), scene.marks(LaneKind.GAPS)])
        shares_ns: dict[tuple[str, str], Ints] = {}
        for (kind,), rows in groups(marks.kind):
            glyph = _GLYPHS[KINDS[kind]]
            shares_ns[glyph] = shares_ns.get(glyph, 0) + _covered_ns(marks.take(rows), edges_ns)
        glyphs, table_ns = list(shares_ns), np.array(list(shares_ns.values()))
        return "".join(
            self._use(glyphs[column.argmax()]) if column.any() else _EMPTY for column in table_ns.T
        )

    def _use(self, glyph: tuple[str, str]) -> str:
        self._used[glyph[1]] = glyph[0]
        return glyph[0]


def _covered_ns(marks: Marks, edges_ns: Ints) -> Ints:
    return IntervalSet(marks.start_ns, marks.end_ns).covered_ns(edges_ns[:-1], edges_ns[1:])
