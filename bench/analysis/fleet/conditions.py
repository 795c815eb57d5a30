"""Finds why a board may be slower than its twin, from what the two runs recorded."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from statistics import fmean

from bench.analysis.figures import gpu_mhz
from bench.analysis.fleet.boards import FleetBoard
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.fleet.twins import THRESHOLD, TwinGap
from bench.model.figure import clock_slowdown
from bench.model.summary import Pass

_HOTTER_C = 10.0
_MORE_DISTURBED = 0.2  # of all repeats
_PICKS_THE_GPU = ("CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=")


class SlowReason(str, Enum):
    """Something that a slow board's run shows, and its twin's does not."""

    GPU_CLOCK = "gpu_clock"
    MEMORY_CLOCK = "memory_clock"
    THROTTLING = "throttling"
    OVERCURRENT = "overcurrent"
    HEAT = "heat"
    BUSY_HOST = "busy_host"
    SHARED_GPU = "shared_gpu"
    CPU_CLOCK = "cpu_clock"
    VARIABLES = "variables"
    LOST_ALGORITHM = "lost_algorithm"  # What its twin chose did not run here.
    HOST = "host"  # The GPU's own pace is that of its twin.


@dataclass(frozen=True)
class Conditions:
    """The state of a board while it timed the cases of a total. None means not recorded."""

    gpu_mhz: float | None
    memory_mhz: float | None
    cpu_mhz: float | None
    temperature_c: float | None
    throttling: frozenset[str]
    overcurrent_events: int
    disturbed_share: float  # of the repeats
    gpu_users: frozenset[str]
    variables: frozenset[str]
    queued_ns: float | None  # the total at the GPU's own pace


@dataclass(frozen=True)
class SlowBoard:
    """A board that is slower than its twins, with the likely reasons, the most telling first."""

    gap: TwinGap
    own: Conditions
    twin: Conditions
    reasons: tuple[SlowReason, ...]


def explain_gap(gap: TwinGap) -> SlowBoard:
    """Sets a slow board's conditions against those of its typical twin."""
    own, twin = _conditions(gap.board, gap.total), _conditions(gap.typical, gap.total)
    return SlowBoard(gap, own, twin, tuple(_reasons(gap, own, twin)))


def _conditions(board: FleetBoard, total: SharedTotal) -> Conditions:
    bests = total.bests(board)
    repeats = [repeat for entry in bests for repeat in entry.record.repeats]
    readings = [repeat.board for repeat in repeats if repeat.board]
    paces_ns = [entry.record.count * entry.queued.mean for entry in bests if entry.queued]
    environment = board.result.summary.environment
    variables = _strings(environment.get("variables"))
    return Conditions(
        gpu_mhz=_mean(gpu_mhz(entry.record, Pass.QUEUED) for entry in bests),
        memory_mhz=_mean(reading.memory_mhz for reading in readings),
        cpu_mhz=_mean(reading.cpu_mhz for reading in readings),
        temperature_c=_mean(reading.temperature_c for reading in readings),
        throttling=frozenset(cause for each in readings for cause in each.throttling or ()),
        overcurrent_events=sum(reading.overcurrent_events or 0 for reading in readings),
        disturbed_share=fmean(repeat.disturbed for repeat in repeats),
        gpu_users=frozenset(_strings(environment.get("other_gpu_users"))),
        variables=frozenset(each for each in variables if not each.startswith(_PICKS_THE_GPU)),
        queued_ns=sum(paces_ns) if len(paces_ns) == len(bests) else None,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _strings(value: object) -> Sequence[str]:
    return list(map(str, value)) if isinstance(value, list) else []


def _reasons(gap: TwinGap, own: Conditions, twin: Conditions) -> Iterator[SlowReason]:
    hotter = (
        own.temperature_c is not None
        and twin.temperature_c is not None
        and own.temperature_c >= twin.temperature_c + _HOTTER_C
    )
    same_pace = (
        own.queued_ns is not None
        and twin.queued_ns is not None
        and own.queued_ns / twin.queued_ns < min(1 + THRESHOLD, gap.ratio**0.5)
    )
    shown = {
        SlowReason.GPU_CLOCK: clock_slowdown(own.gpu_mhz, twin.gpu_mhz) > 1,
        SlowReason.MEMORY_CLOCK: clock_slowdown(own.memory_mhz, twin.memory_mhz) > 1,
        SlowReason.THROTTLING: bool(own.throttling - twin.throttling),
        SlowReason.OVERCURRENT: own.overcurrent_events > 2 * twin.overcurrent_events,
        SlowReason.HEAT: hotter,
        SlowReason.BUSY_HOST: own.disturbed_share >= twin.disturbed_share + _MORE_DISTURBED,
        SlowReason.SHARED_GPU: bool(own.gpu_users - twin.gpu_users),
        SlowReason.CPU_CLOCK: same_pace and clock_slowdown(own.cpu_mhz, twin.cpu_mhz) > 1,
        SlowReason.VARIABLES: own.variables != twin.variables,
        SlowReason.LOST_ALGORITHM: bool(layers_without_twins_choice(gap)),
        SlowReason.HOST: same_pace,
    }
    return (reason for reason, applies in shown.items() if applies)


def layers_without_twins_choice(gap: TwinGap) -> list[str]:
    """Returns the layers at which the typical twin's algorithm has no sound time on this board."""
    return [
        part.work.layer
        for part in gap.total.parts
        if gap.typical.choices[part].best.ran.algorithm
        not in {entry.ran.algorithm for entry in gap.board.choices[part].group.times}
    ]
