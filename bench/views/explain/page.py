"""Builds the page of `bench explain`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bench.model.timeline import Spans
from bench.render.document import Band, KeyedRow, Table, Tile
from bench.render.html import Frame, render_page
from bench.render.numbers import percent
from bench.text import counted
from bench.trace.analysis import Analysis
from bench.trace.explanation import DeviceUsage, Explanation, Place
from bench.trace.places import range_places
from bench.units import format_ns
from bench.views.explain.tables import MEANINGS, gap_table, launch_line, pair_table, range_table
from bench.views.picture.page_data import TIMELINE_SCRIPTS, SceneWriter
from bench.views.picture.scene import build_scene

MARKS = 130_000  # for all devices together
PAIRS = 10

_TEMPLATE = "views/explain/page.html"
_SCRIPTS = (*TIMELINE_SCRIPTS, "views/explain/page.js")


class _Buttons:
    """The places that a page's buttons lead to. A button's key is a position in `places`."""

    def __init__(self) -> None:
        self.places: list[Place] = []

    def key(self, place: Place | None) -> int | None:
        """Registers a place and returns the key of its button, or None if there is no place."""
        if place is None:
            return None
        self.places.append(place)
        return len(self.places) - 1

    def added_to(self, table: Table, table_id: str, places: Iterable[Place | None]) -> Table:
        """Returns the table with a button on each row, which leads to that row's place."""
        rows = [
            row if isinstance(row, Band) else KeyedRow(row, self.key(place))
            for row, place in zip(table.text_rows(), places, strict=True)
        ]
        return replace(table, rows=rows, id=table_id)


def trace_page(explanation: Explanation, analysis: Analysis | None, name: str) -> bytes:
    """Returns the page about a trace. `analysis` is None for a summary, which has no timeline."""
    devices = [each for each in explanation.idlest_first if each.span_ns] if analysis else []
    buttons = _Buttons()
    findings = [
        {
            "finding": finding,
            "cost": format_ns(finding.cost_ns) if finding.cost_ns else None,
            "key": buttons.key(finding.place),
        }
        for finding in explanation.findings
    ]
    sections = [_section(analysis, device, buttons) for device in devices if analysis]
    writer, origin_ns = SceneWriter(), explanation.origin_ns
    drawn = [
        _drawn(analysis, device, buttons, writer, MARKS // len(devices))
        for device in devices
        if analysis
    ]
    facts = [explanation.source + (f", case {explanation.case}" if explanation.case else "")]
    return render_page(
        Frame(_TEMPLATE, f"Trace {name}", facts, explanation.simulated, _SCRIPTS),
        {
            "devices": drawn,
            "spots": [
                (each.device, each.start_ns - origin_ns, each.end_ns - origin_ns)
                for each in buttons.places
            ],
            **writer.shared(),
        },
        explanation=explanation,
        findings=findings,
        sections=sections,
    )


def _section(analysis: Analysis, device: DeviceUsage, buttons: _Buttons) -> dict[str, Any]:
    span_ns, idle_ns = device.span_ns or 0, device.idle_ns or 0
    drains = [f"{format_ns(ns)} after a {drain.value}" for drain, ns in device.drained_by.items()]
    idle = (
        f"{format_ns(idle_ns)} of {format_ns(span_ns)}, in {counted(device.gap_count or 0, 'gap')}"
    )
    tiles = [
        Tile("Idle", f"{device.idle_share:.1%}", [idle]),
        Tile("Busy", format_ns(device.busy_ns or 0), [counted(device.operations, "operation")]),
    ]
    if device.gaps:
        gap = device.gaps[0]
        remark = f"{percent(device.share_of_idle(gap.duration_ns))} of the idle time"
        tiles.append(Tile("Largest gap", format_ns(gap.duration_ns), [remark]))
    number = int(device.id)
    gaps = gap_table(device, analysis.timeline.origin_ns, wide=True)
    at_gaps = [Place(number, gap.start_ns, gap.start_ns + gap.duration_ns) for gap in device.gaps]
    at_ranges = range_places(analysis, number, [each.range for each in device.ranges])
    return {
        "id": device.id,
        "tiles": tiles,
        "gaps": buttons.added_to(gaps, f"gaps-{number}", at_gaps),
        "ranges": buttons.added_to(range_table(device, wide=True), f"ranges-{number}", at_ranges),
        "pairs": pair_table(device, PAIRS),
        "launches": launch_line(device),
        "drains": ", ".join(drains).replace("_", " "),
    }


def _drawn(
    analysis: Analysis, device: DeviceUsage, buttons: _Buttons, writer: SceneWriter, marks: int
) -> dict[str, Any]:
    scene = build_scene(analysis, int(device.id))
    # Thinning spares the surroundings of the first gaps, so the places of buttons go among them.
    own = [(each.start_ns, each.end_ns) for each in buttons.places if each.device == device.id]
    starts_ns, ends_ns = np.array(own, np.int64).reshape(-1, 2).T
    largest = scene.gaps.take(np.arange(min(1, len(scene.gaps))))
    scene = replace(scene, gaps=Spans.joined([largest, Spans(starts_ns, ends_ns), scene.gaps]))
    return {
        "id": device.id,
        "title": f"GPU {device.id}" + (f": {device.name}" if device.name else ""),
        "scene": writer.write(scene, analysis.timeline.origin_ns, marks),
        "causes": [(cause.value, ns, MEANINGS[cause]) for cause, ns in device.causes.items()],
    }
