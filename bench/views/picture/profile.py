"""Reads what a run's raw data shows of one case: a timeline, and every free-running launch."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.model.axes import Cache
from bench.model.case import CONVOLUTIONS
from bench.model.columns import Ints, median
from bench.model.launches import PASSES, LaunchColumns
from bench.model.summary import CaseRecord, Pass
from bench.model.timeline import Spans, Timeline, TraceSource
from bench.store.archive import read_case_timeline, read_columns
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder, add_launches
from bench.views.picture.scene import Scene, build_scene

_FREE_RUNNING = PASSES.index(Pass.STREAM_LAUNCHES)
_SERIES = ("pass", "step", "start_ns", "end_ns", "gap_ns", "stall_ns")
_TIMELINE = (*_SERIES, "block", "host_start_ns", "host_end_ns")


class DamagedRawDataError(InputError):
    """A file of launches or a trace that a page is drawn from cannot be read."""


@dataclass(frozen=True, eq=False)
class Profile:
    """A case's timeline, and its series of launches through all repeats in order."""

    scene: Scene
    brackets: bool  # the scene is made of event brackets, not of traced kernels
    iteration_ns: int  # the usual length of an iteration in the scene
    conv_ns: Ints  # each convolution's time between its events
    wait_ns: Ints  # each launch's gap plus stall
    repeat_lengths: list[int]  # launches in each repeat
    disturbed: list[int]  # the positions of the repeats in which other programs took the CPU


def has_profile(record: CaseRecord) -> bool:
    """Returns whether a case was timed with a warm cache.

    A cold cache's flushes would be drawn as gaps, and they hide the real ones.
    """
    return bool(record.repeats) and record.cache is Cache.WARM


def read_profile(folder: Path, record: CaseRecord, *, strict: bool = False) -> Profile | None:
    """Reads a case's profile, or returns None if it has none.

    A case whose launches cannot be read has none, and one whose trace cannot be read is drawn from
    its events. With `strict`, both raise DamagedRawDataError instead.
    """
    try:
        return _read(folder, record, strict) if has_profile(record) else None
    except InputError as error:
        if strict:
            raise DamagedRawDataError(str(error)) from None
        return None


def _read(folder: Path, record: CaseRecord, strict: bool) -> Profile | None:
    repeats = [
        _free_running(read_columns(folder, record, repeat, _SERIES))
        for repeat in range(len(record.repeats))
    ]
    waits_ns = [each["gap_ns"] + np.maximum(0, each["stall_ns"]) for each in repeats]
    is_conv = np.array([label in CONVOLUTIONS for label in record.sequence])
    convs_ns = [(each["end_ns"] - each["start_ns"])[is_conv[each["step"]]] for each in repeats]
    if not all(map(len, convs_ns)):
        return None  # Some repeat has no free-running launches.
    timeline = _traced(folder, record, strict) or _bracketed(folder, record, waits_ns)
    scene = build_scene(analyse(timeline), int(timeline.ops.device[0]), of_case=True)
    return Profile(
        scene=scene,
        brackets=timeline.source.brackets,
        iteration_ns=_iteration_ns(timeline, len(record.sequence)),
        conv_ns=np.concatenate(convs_ns),
        wait_ns=np.concatenate(waits_ns),
        repeat_lengths=list(map(len, waits_ns)),
        disturbed=[number for number, each in enumerate(record.repeats) if each.disturbed],
    )


def _free_running(columns: LaunchColumns) -> LaunchColumns:
    rows = columns["pass"] == _FREE_RUNNING
    return {name: values[rows] for name, values in columns.items()}


def _traced(folder: Path, record: CaseRecord, strict: bool) -> Timeline | None:
    """Reads a case's trace, or returns None if it has no whole one.

    A dropped record would look like a gap.
    """
    if record.trace is None or record.trace.dropped_records:
        return None
    try:
        timeline = read_case_timeline(folder, record.id)
    except InputError:
        if strict:
            raise
        return None
    return timeline if len(timeline.ops) else None


def _bracketed(folder: Path, record: CaseRecord, waits_ns: list[Ints]) -> Timeline:
    """Builds a timeline from the events of the block that holds the longest wait.

    A disturbed repeat's waits say nothing about the case, so any other repeat is preferred.
    """
    worst = max(
        range(len(waits_ns)),
        key=lambda repeat: (not record.repeats[repeat].disturbed, int(waits_ns[repeat].max())),
    )
    launches = _free_running(read_columns(folder, record, worst, _TIMELINE))
    in_block = launches["block"] == launches["block"][waits_ns[worst].argmax()]
    block = {name: values[in_block] for name, values in launches.items()}
    block["stall_ns"] = np.maximum(0, block["stall_ns"])
    builder = TimelineBuilder()
    add_launches(builder, record, block | {"repeat": block["block"], "position": block["step"]})
    # One block has no pauses, and the analysis is quicker for knowing that.
    return replace(
        builder.build(TraceSource("bench run", brackets=True, warmed=True)),
        recorded=Spans.joined([]),
    )


def _iteration_ns(timeline: Timeline, steps: int) -> int:
    """Returns the median length of an iteration, so that one long hole does not set the scale."""
    ops = timeline.ops
    calls = len(ops) if timeline.source.brackets else len(timeline.ranges)
    ops_in_each = max(1, len(ops) * steps // max(1, calls))
    return median(np.diff(np.append(np.sort(ops.start_ns)[::ops_in_each], ops.end_ns.max())))
