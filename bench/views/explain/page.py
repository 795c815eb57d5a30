"""The page of `bench explain`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.model.timeline import Spans
from bench.render.document import Tile
from bench.render.html import Frame, render_page
from bench.render.numbers import percent
from bench.text import counted
from bench.trace.analysis import Analysis
from bench.trace.explanation import DeviceUsage, Explanation
from bench.units import format_ns
from bench.views.explain.page_tables import Spots, gap_table, range_table
from bench.views.explain.spots import finding_spot
from bench.views.explain.tables import MEANINGS, launch_line, pair_table
from bench.views.picture.scene import build_scene
from bench.views.picture.scenes import TIMELINE_SCRIPTS, SceneWriter

MARKS = 130_000  # for all devices together
PAIRS = 10

_TEMPLATE = "views/explain/page.html"
_SCRIPTS = (*TIMELINE_SCRIPTS, "views/explain/page.js")


def trace_page(explanation: Explanation, analysis: Analysis | None, name: str) -> bytes:
    """`analysis` is None for a summary, which has findings and no timeline."""
    devices = [each for each in explanation.devices if each.span_ns] if analysis else []
    devices.sort(key=lambda device: -_idle_share(device))
    spots = Spots()
    findings = [
        {
            "finding": finding,
            "cost": format_ns(finding.cost_ns) if finding.cost_ns else None,
            "key": spots.key(finding_spot(analysis, finding.kind)) if analysis else None,
        }
        for finding in explanation.findings
    ]
    sections = [_section(analysis, device, spots) for device in devices if analysis]
    writer, origin_ns = SceneWriter(), explanation.origin_ns
    drawn = [
        _drawn(analysis, device, spots, writer, MARKS // len(devices))
        for device in devices
        if analysis
    ]
    facts = [explanation.source + (f", case {explanation.case}" if explanation.case else "")]
    return render_page(
        Frame(_TEMPLATE, f"Trace {name}", facts, explanation.simulated, _SCRIPTS),
        {
            "devices": drawn,
            "spots": [(at, start - origin_ns, end - origin_ns) for at, start, end in spots.all],
            **writer.shared(),
        },
        explanation=explanation,
        findings=findings,
        sections=sections,
    )


def _idle_share(device: DeviceUsage) -> float:
    return (device.idle_ns or 0) / (device.span_ns or 1)


def _section(analysis: Analysis, device: DeviceUsage, spots: Spots) -> dict[str, Any]:
    span_ns, idle_ns = device.span_ns or 0, device.idle_ns or 0
    operations = device.kernels + device.memcpys + device.memsets + device.graph_launches
    drains = [f"{format_ns(ns)} after a {drain.value}" for drain, ns in device.drained_by.items()]
    idle = (
        f"{format_ns(idle_ns)} of {format_ns(span_ns)}, in {counted(device.gap_count or 0, 'gap')}"
    )
    tiles = [
        Tile("Idle", f"{_idle_share(device):.1%}", [idle]),
        Tile("Busy", format_ns(device.busy_ns or 0), [counted(operations, "operation")]),
    ]
    if device.gaps:
        gap = device.gaps[0]
        remark = f"{percent(gap.duration_ns / idle_ns)} of the idle time"
        tiles.append(Tile("Largest gap", format_ns(gap.duration_ns), [remark]))
    return {
        "id": device.id,
        "tiles": tiles,
        "gaps": gap_table(device, analysis.timeline.origin_ns, spots),
        "ranges": range_table(analysis, device, spots),
        "pairs": pair_table(device, PAIRS),
        "launches": launch_line(device),
        "drains": ", ".join(drains).replace("_", " "),
    }


def _drawn(
    analysis: Analysis, device: DeviceUsage, spots: Spots, writer: SceneWriter, marks: int
) -> dict[str, Any]:
    scene = build_scene(analysis, int(device.id))
    # Thinning spares the surroundings of the first gaps, so the places of buttons go among them.
    own = [(start, end) for at, start, end in spots.all if at == device.id]
    starts_ns, ends_ns = np.array(own, np.int64).reshape(-1, 2).T
    largest = scene.gaps.take(np.arange(min(1, len(scene.gaps))))
    scene = replace(scene, gaps=Spans.joined([largest, Spans(starts_ns, ends_ns), scene.gaps]))
    return {
        "id": device.id,
        "title": f"GPU {device.id}" + (f": {device.name}" if device.name else ""),
        "scene": writer.write(scene, analysis.timeline.origin_ns, marks),
        "causes": [(cause.value, ns, MEANINGS[cause]) for cause, ns in device.causes.items()],
    }
