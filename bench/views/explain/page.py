"""Builds the page of `bench explain`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bench.model.columns import Ints
from bench.model.timeline import Ops, Spans
from bench.render.document import Band, Cell, KeyedRow, Table, Tile
from bench.render.html import Frame, render_page
from bench.render.numbers import percent
from bench.text import counted, elide, in_words
from bench.trace.analysis import Analysis
from bench.trace.explanation import ALL, ASKED, DeviceUsage, Explanation, Place, TraceFinding
from bench.trace.places import Filler, gap_fillers, gap_place, gap_row, range_places
from bench.units import format_ns
from bench.views.explain import predictions
from bench.views.explain.document import answer_lines
from bench.views.explain.tables import (
    MEANINGS,
    gap_table,
    kind_table,
    launch_line,
    layer_table,
    pair_table,
    range_table,
)
from bench.views.picture.page_data import TIMELINE_SCRIPTS, SceneWriter
from bench.views.picture.scene import build_scene, picked_lane, predicted_scene

MARKS = 130_000  # for all devices together
PREDICTED_MARKS = 20_000
PAIRS = 10

_TEMPLATE = "views/explain/page.html"
_SCRIPTS = (*TIMELINE_SCRIPTS, "views/explain/page.js")
_MOST_PICKED = 400  # ranges that one button draws in a lane of their own
_NAME_WIDTH = 60
_RANGE_CAPTION = (
    "Pick a row to see the instance with the largest gap. A gap counts for a range only if one "
    "instance covers half of it, so gaps that many short ranges fill count as outside any."
)


class _Spot(NamedTuple):
    """What a button leads to: a place, its label on the timeline, and the ranges to draw there."""

    place: Place
    label: str
    ranges: Ints = np.empty(0, np.int64)


class _Buttons:
    """The spots that a page's buttons lead to. A button's key is a position in `spots`."""

    def __init__(self) -> None:
        self.spots: list[_Spot] = []

    def key(self, spot: _Spot | None) -> int | None:
        """Registers a spot and returns the key of its button, or None if there is no spot."""
        if spot is None:
            return None
        self.spots.append(spot)
        return len(self.spots) - 1

    def added_to(self, table: Table, table_id: str, spots: Iterable[_Spot | None]) -> Table:
        """Returns the table with a button on each row, which leads to that row's spot."""
        rows = [
            row if isinstance(row, Band) else KeyedRow(row, self.key(spot))
            for row, spot in zip(table.text_rows(), spots, strict=True)
        ]
        return replace(table, rows=rows, id=table_id)


def trace_page(
    explanation: Explanation, analysis: Analysis | None, name: str, predicted: Ops | None = None
) -> bytes:
    """Returns the page about a trace, with the `predicted` ops of a replay under the recorded ones.

    `analysis` is None for a summary, which has no timeline.
    """
    devices = [each for each in explanation.idlest_first if each.span_ns] if analysis else []
    buttons = _Buttons()
    findings = [_card(explanation, finding, buttons) for finding in explanation.findings]
    sections = [_section(analysis, device, buttons) for device in devices if analysis]
    writer = SceneWriter()
    drawn = [
        _drawn(analysis, device, buttons, writer, MARKS // len(devices))
        | {"predicted": _predicted(analysis, device, predicted, writer, len(devices))}
        for device in devices
        if analysis
    ]
    facts = [explanation.source + (f", case {explanation.case}" if explanation.case else "")]
    return render_page(
        Frame(_TEMPLATE, f"Trace {name}", facts, explanation.simulated, _SCRIPTS),
        {"devices": drawn, **writer.shared()},
        explanation=explanation,
        answers=[line.text for line in answer_lines(explanation, asked=False)],
        replay=_replay_note(explanation),
        findings=findings,
        sections=sections,
    )


def _replay_note(explanation: Explanation) -> str:
    device = predictions.subject_of(explanation)
    if device is None:
        return ""
    sentences = (
        predictions.step_sentence(device),
        predictions.replay_sentence(explanation, device),
    )
    return " ".join(filter(None, sentences))


def _predicted(
    analysis: Analysis, device: DeviceUsage, ops: Ops | None, writer: SceneWriter, devices: int
) -> dict[str, Any] | None:
    """Returns the scene of a device's replay with the asked change, or else with every remedy."""
    what_if = device.replay.of(ASKED) or device.replay.of(ALL)
    own = ops.take(ops.device == device.id) if ops is not None else None
    if what_if is None or own is None or not len(own):
        return None
    stretch = device.replay.stretch
    begin_ns = stretch.start_ns if stretch else device.first_start_ns or 0
    scene = predicted_scene(analysis.timeline, own, begin_ns)
    change = "with every remedy" if what_if.kind == ALL else what_if.change
    return {
        "title": f"Predicted, {change[0].lower()}{change[1:]}: {predictions.gain(device, what_if)}",
        "scene": writer.write(scene, analysis.timeline.origin_ns, PREDICTED_MARKS // devices),
    }


def _card(explanation: Explanation, finding: TraceFinding, buttons: _Buttons) -> dict[str, Any]:
    title = predictions.finding_title(finding.kind)
    device = predictions.subject_of(explanation)
    what_if = predictions.prediction_of(explanation, finding)
    place, spot = finding.place, None
    if place is not None:
        spot = _Spot(
            place, f"{title}: this stretch lasts {format_ns(place.end_ns - place.start_ns)}"
        )
    return {
        "finding": finding,
        "title": title,
        "gain": device and what_if and predictions.gain(device, what_if),
        "result": device and what_if and predictions.result_sentence(device, what_if),
        "assumes": what_if and what_if.assumes,
        "key": buttons.key(spot),
    }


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
    return {
        "id": device.id,
        "tiles": tiles,
        "gaps": _gaps(analysis, device, buttons),
        "ranges": _ranges(analysis, device, buttons),
        "pairs": pair_table(device, PAIRS),
        "kinds": kind_table(device),
        "layers": layer_table(device, PAIRS),
        "launches": launch_line(device),
        "drains": in_words(", ".join(drains)),
    }


def _gaps(analysis: Analysis, device: DeviceUsage, buttons: _Buttons) -> Table:
    """Returns the table of the largest gaps. It names the short ranges that fill a gap together."""
    described, spots = [], []
    for gap in device.gaps:
        row = gap_row(analysis, int(device.id), gap.start_ns)
        place, own = gap_place(analysis, row)
        fillers = gap_fillers(analysis, row)
        ranges = np.concatenate([own, *(each.ranges for each in fillers)])
        spots.append(_Spot(place, f"Gap of {format_ns(gap.duration_ns)}", ranges))
        described.append(", ".join(map(_filler_name, fillers)))
    table = gap_table(device, analysis.timeline.origin_ns, wide=True)
    table = _reworded(
        table, "host was in", lambda row, text: ", ".join(filter(None, (described[row], text)))
    )
    table = replace(table, caption="Pick a row to see it on the timeline.")
    return buttons.added_to(table, f"gaps-{device.id}", spots)


def _reworded(table: Table, title: str, reword: Callable[[int, str], str]) -> Table:
    """Returns a table with new texts in one column. `reword` gets a row's position and its text."""
    column = [each.title for each in table.columns].index(title)
    rows = [list(cells) for cells in table.text_rows() if not isinstance(cells, Band)]
    for row, cells in enumerate(rows):
        cells[column] = Cell(reword(row, cells[column].text))
    return replace(table, rows=rows)


def _filler_name(filler: Filler) -> str:
    """Names ranges with their share of a gap, as in `141 × load (67%)`."""
    times = f"{len(filler.ranges):,} × " if len(filler.ranges) > 1 else ""
    return f"{times}{elide(filler.name, _NAME_WIDTH)} ({percent(filler.share)})"


def _ranges(analysis: Analysis, device: DeviceUsage, buttons: _Buttons) -> Table:
    names = [each.range for each in device.ranges]
    spots = [
        _Spot(found.place, _range_label(name), found.ranges) if found else None
        for name, found in zip(names, range_places(analysis, int(device.id), names), strict=True)
    ]
    table = replace(range_table(device, wide=True), caption=_RANGE_CAPTION)
    return buttons.added_to(table, f"ranges-{device.id}", spots)


def _range_label(name: str | None) -> str:
    if name is None:
        return "The largest gap outside any range"
    return elide(name, _NAME_WIDTH)


def _drawn(
    analysis: Analysis, device: DeviceUsage, buttons: _Buttons, writer: SceneWriter, marks: int
) -> dict[str, Any]:
    scene, origin_ns = build_scene(analysis, int(device.id)), analysis.timeline.origin_ns
    spots = {key: spot for key, spot in enumerate(buttons.spots) if spot.place.device == device.id}
    spans_ns = [(spot.place.start_ns, spot.place.end_ns) for spot in spots.values()]
    spared = Spans(*np.array(spans_ns, np.int64).reshape(-1, 2).T)

    def written(key: int, spot: _Spot) -> dict[str, Any]:
        lengths_ns = analysis.timeline.ranges.take(spot.ranges).duration_ns
        longest = spot.ranges[np.argsort(-lengths_ns, kind="stable")[:_MOST_PICKED]]
        lane = picked_lane(analysis, longest)
        return {
            "key": key,
            "label": spot.label,
            "span": (spot.place.start_ns - origin_ns, spot.place.end_ns - origin_ns),
            "lane": writer.lane(lane, scene, origin_ns) if len(longest) else None,
        }

    return {
        "id": device.id,
        "title": f"GPU {device.id}" + (f": {device.name}" if device.name else ""),
        "scene": writer.write(scene, origin_ns, marks, spared),
        "places": [written(key, spot) for key, spot in spots.items()],
        "causes": [(cause.value, ns, MEANINGS[cause]) for cause, ns in device.causes.items()],
    }
