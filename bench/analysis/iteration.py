"""Splits the time of one free-running iteration into kernels, other steps and idle time."""

from dataclasses import dataclass
from enum import Enum

from bench.analysis.figures import gpu_mhz, step_times_ns
from bench.analysis.groups import Entry
from bench.model.case import CONVOLUTIONS
from bench.model.figure import clocks_differ
from bench.model.summary import CaseRecord, Pass


class IterationPart(str, Enum):
    """Something that an iteration spends time on."""

    MAIN = "main"
    HELPER = "helper"
    CONV = "conv"  # main kernel and helpers together, where only events saw the call
    STEP = "step"
    TURNAROUND = "turnaround"
    HOST = "host"
    UNCLEAR = "unclear"  # lost against the queued pass, but not shown to be the host's doing


@dataclass(frozen=True)
class IterationSplit:
    """The parts of one iteration, which add up to the case's `stream` time."""

    parts_ns: dict[IterationPart, float]
    scaled: bool  # the GPU's work was measured longer than the iteration, and shrunk to fit


def split_iteration(entry: Entry) -> IterationSplit | None:
    """Splits a case's iteration, or returns None if its stream or queued pass is missing."""
    work_ns = _traced_ns(entry.record) or _bracketed_ns(entry.record)
    if entry.stream is None or entry.queued is None or not any(work_ns.values()):
        return None
    own_pace_ns = min(entry.queued.mean, entry.stream.mean)
    scale = min(1.0, own_pace_ns / sum(work_ns.values()))
    parts_ns = {part: scale * time_ns for part, time_ns in work_ns.items()}
    parts_ns[IterationPart.TURNAROUND] = max(0.0, own_pace_ns - sum(work_ns.values()))
    parts_ns[IterationPart.HOST if entry.lost.idle_ns else IterationPart.UNCLEAR] = (
        entry.stream.mean - own_pace_ns
    )
    return IterationSplit(
        {part: time for part, time in parts_ns.items() if time > 0}, scaled=scale < 1
    )


def _traced_ns(record: CaseRecord) -> dict[IterationPart, float] | None:
    """Returns the GPU's work by part, if a whole trace was taken at the queued pass's clock."""
    trace, queued_mhz = record.trace, gpu_mhz(record, Pass.QUEUED)
    if trace is None or trace.traced_ns is None:
        return None
    if clocks_differ(trace.gpu_mhz, queued_mhz):
        return None
    calls = sum(label in CONVOLUTIONS for label in record.sequence)
    work_ns = {IterationPart.MAIN: 0.0, IterationPart.HELPER: 0.0}
    for kernel in trace.kernels:
        work_ns[IterationPart.HELPER if kernel.helper else IterationPart.MAIN] += (
            calls * kernel.time_ns
        )
    idle_ns = sum(sum((each or {}).values()) for each in (trace.inside_ns, trace.between_ns))
    others_ns = trace.traced_ns - idle_ns - sum(work_ns.values())
    return work_ns | {
        IterationPart.STEP: max(0.0, others_ns) if len(record.sequence) > calls else 0.0
    }


def _bracketed_ns(record: CaseRecord) -> dict[IterationPart, float]:
    times_ns = step_times_ns(record)
    work_ns = {IterationPart.CONV: 0.0, IterationPart.STEP: 0.0}
    for label in record.sequence:
        work_ns[IterationPart.CONV if label in CONVOLUTIONS else IterationPart.STEP] += (
            times_ns.get(label, 0.0)
        )
    return work_ns
