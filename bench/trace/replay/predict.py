"""Predicts each remedy's result, once the unchanged replay has shown that it can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec.structs import replace as replace_fields

from bench.model.timeline import Ops, Spans
from bench.trace.analysis import Analysis
from bench.trace.explanation import (
    ALL,
    ASKED,
    FindingKind,
    GapCause,
    Place,
    Replay,
    WhatIf,
)
from bench.trace.findings.evidence import TraceEvidence
from bench.trace.replay.edits import Edit, edited
from bench.trace.replay.graph import ReplayGraph
from bench.trace.replay.measure import ReplayReading, Ruler
from bench.trace.replay.questions import Question, asked_remedy
from bench.trace.replay.recording import Recording
from bench.trace.replay.remedies import START_UP, ReplayRemedy, remedy_for
from bench.trace.replay.schedule import schedule
from bench.trace.replay.stretch import cut_stretch
from bench.trace.steps import Steps

MOST_ERROR = 0.03  # of the span
LEAST_SHARE_IN_STEPS = 0.6  # of the span, for a result to be given for each step


class Predictions(NamedTuple):
    """Each device's replay, and the ops as they would run with all remedies or the asked change."""

    replays: Mapping[int, Replay]
    ops: Ops | None = None


class _Outcome(NamedTuple):
    kind: str
    remedy: ReplayRemedy
    readings: Mapping[int, ReplayReading]


def predict(
    evidence: TraceEvidence,
    kinds: Sequence[FindingKind],
    steps: Mapping[int, Steps],
    questions: Sequence[Question] = (),
) -> Predictions:
    """Replays a trace as it is, with each finding's remedy, with them all, and as asked."""
    analysis = evidence.analysis
    asked = {ASKED: asked_remedy(analysis.linked, questions)} if questions else {}
    obstacle = _obstacle(evidence)
    stretch = None if obstacle else cut_stretch(analysis)
    refused = Replay(None, False, reason=obstacle or "The trace holds none of its launch calls.")
    replays = dict.fromkeys(analysis.windows, refused)
    if stretch is None:
        return Predictions(replays)

    recording = Recording(stretch, steps, FindingKind.LAUNCH_BLOCKING in kinds)
    launched = set(stretch.linked.ops.device[stretch.linked.has_launch].tolist())
    rulers = {device: Ruler(recording, device) for device in replays if device in launched}
    unchanged = _read(rulers, recording.graph, schedule(recording.graph))
    replays |= {each: _judged(recording, each, rulers[each], unchanged[each]) for each in rulers}
    rulers = {device: ruler for device, ruler in rulers.items() if replays[device].trusted}
    if not rulers:
        return Predictions(replays)

    outcomes, ops = _act_out(recording, rulers, _remedies(evidence, kinds, stretch.sampled), asked)
    for device in rulers:
        what_if = [_what_if(recording, device, unchanged[device], each) for each in outcomes]
        what_if.sort(key=lambda each: (each.kind in (ALL, ASKED), each.kind == ASKED, each.span_ns))
        replays[device] = replace_fields(replays[device], what_if=what_if)
    return Predictions(replays, ops)


def _obstacle(evidence: TraceEvidence) -> str | None:
    """Says why a trace cannot be replayed at all, if it cannot."""
    analysis, source = evidence.analysis, evidence.analysis.timeline.source
    if not analysis.windows:
        return "The trace holds no GPU work."
    if source.brackets:
        return "This case was timed with events, which do not show what each launch waited for."
    if not len(analysis.linked.calls):
        return "This format holds no host calls."
    unseen_ns = analysis.cause_ns(GapCause.UNKNOWN).sum() if source.launch_calls_only else 0
    if unseen_ns > MOST_ERROR * evidence.span_ns:
        return "This format holds no host calls but launches, so a wait would pass for work."
    return None


def _read(
    rulers: Mapping[int, Ruler], graph: ReplayGraph, times: Spans
) -> dict[int, ReplayReading]:
    return {device: ruler.read(graph, times) for device, ruler in rulers.items()}


def _judged(recording: Recording, device: int, ruler: Ruler, reading: ReplayReading) -> Replay:
    """Holds the unchanged replay against the recording."""
    ratio = reading.span_ns / ruler.recorded_ns if ruler.recorded_ns else 1.0
    trusted = abs(ratio - 1) <= MOST_ERROR
    reason = (
        f"Replayed unchanged, the trace comes out {abs(ratio - 1):.1%} too "
        f"{'short' if ratio < 1 else 'long'}, so the GPU's pace depends on something that it does "
        "not record."
    )
    ops = recording.linked.ops
    sample = Place(device, int(ops.start_ns.min()), int(ops.end_ns.max()))
    return Replay(
        span_ns=_scaled_ns(recording, device, ratio),
        trusted=trusted,
        reason=None if trusted else reason,
        stretch=sample if recording.stretch.sampled else None,
    )


def _scaled_ns(recording: Recording, device: int, ratio: float) -> int:
    """Returns a device's span, with the part that the stretch stands for scaled by a ratio."""
    analysis: Analysis = recording.analysis
    window, warm_ns = analysis.windows[device], analysis.warm_up_end_ns
    fixed_ns = 0
    if recording.stretch.sampled and warm_ns is not None:
        fixed_ns = int((window.end_ns.clip(max=warm_ns) - window.start_ns).clip(0).sum())
    return fixed_ns + round((window.total_ns - fixed_ns) * ratio)


def _remedies(
    evidence: TraceEvidence, kinds: Sequence[FindingKind], sampled: bool
) -> dict[str, ReplayRemedy]:
    """Returns the remedies that can be acted out. A sample of a long trace holds no start-up."""
    found = {
        kind.value: remedy_for(kind, evidence)
        for kind in kinds
        if not (sampled and kind in START_UP)
    }
    return {kind: remedy for kind, remedy in found.items() if remedy}


def _act_out(
    recording: Recording,
    rulers: Mapping[int, Ruler],
    remedies: Mapping[str, ReplayRemedy],
    asked: Mapping[str, ReplayRemedy],
) -> tuple[list[_Outcome], Ops | None]:
    """Replays each change in turn. It also returns the ops of the last replay."""
    changes = {kind: (remedy, remedy.edit(recording)) for kind, remedy in remedies.items()}
    if changes:
        together = Edit.together([edit for _, edit in changes.values()])
        remedy = ReplayRemedy(
            "All fixes together", "all that each of them assumes", lambda _: together
        )
        changes[ALL] = (remedy, together)
    changes |= {kind: (remedy, remedy.edit(recording)) for kind, remedy in asked.items()}

    outcomes, ops = [], None
    for kind, (remedy, edit) in changes.items():
        graph = edited(recording, edit)
        times = schedule(graph)
        outcomes.append(_Outcome(kind, remedy, _read(rulers, graph, times)))
        if kind in (ALL, ASKED):
            origin_ns = recording.stretch.origin_ns
            moved = {"start_ns": times.start_ns + origin_ns, "end_ns": times.end_ns + origin_ns}
            shown = ~graph.ops.dropped & recording.analysis.counted[recording.stretch.op_rows]
            ops = replace(recording.linked.ops, **moved).take(shown)
    return outcomes, ops


def _what_if(
    recording: Recording, device: int, unchanged: ReplayReading, outcome: _Outcome
) -> WhatIf:
    """Applies the ratio of two replays to the recorded times, so their shared error cancels."""
    reading, steps = outcome.readings[device], recording.steps.get(device)
    step_ns = None
    if steps and unchanged.steps_ns and outcome.kind not in START_UP:
        in_steps_ns = steps.ends_ns[-1] - steps.ends_ns[0]
        if in_steps_ns >= LEAST_SHARE_IN_STEPS * recording.analysis.windows[device].total_ns:
            step_ns = round(steps.summary().mean_ns * reading.steps_ns / unchanged.steps_ns)
    ratio = reading.span_ns / unchanged.span_ns if unchanged.span_ns else 1.0
    return WhatIf(
        kind=outcome.kind,
        span_ns=_scaled_ns(recording, device, ratio),
        step_ns=step_ns,
        limit=reading.limit,
        change=outcome.remedy.change,
        assumes=outcome.remedy.assumes,
    )
