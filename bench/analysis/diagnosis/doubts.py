"""What stands between finding no cause and calling a case GPU-bound."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench.analysis.diagnosis import patterns
from bench.analysis.diagnosis.causes import LARGE_FLOOR, floors_ns, graph_savings_ns
from bench.analysis.diagnosis.evidence import SMALLEST_EFFECT, WORTH_REMOVING, Evidence
from bench.model.trials import TrialVariant
from bench.units import format_ns

_LONGER = "Raise `duration` and `repeats`, and diagnose this case alone with --only."


@dataclass(frozen=True)
class Doubt:
    """Something that no cause explains, and what to try."""

    reason: str
    next_step: str


def find_doubts(evidence: Evidence) -> list[Doubt]:
    """Empty if the GPU was seen to be busy."""
    return [*_free_running(evidence), *_holes(evidence), *_unsteady(evidence)]


def _free_running(evidence: Evidence) -> Iterator[Doubt]:
    queued = evidence.change(TrialVariant.SUSTAINED, TrialVariant.QUEUED)
    losses = queued or evidence.change(TrialVariant.SUSTAINED, TrialVariant.GRAPH)
    if losses and median(losses) < WORTH_REMOVING * evidence.iteration_ns:
        return
    if not queued:
        yield Doubt(
            f"The GPU's own pace is unknown: {evidence.why_skipped(TrialVariant.QUEUED)}.",
            "Diagnose a smaller shape of this layer, which takes fewer launches.",
        )
        return
    gaps = [gap for each in evidence.rounds if each.free for gap in each.free.gaps]
    held_ns = sum(gap.excess_ns for gap in gaps if patterns.in_slow_call(gap))
    loss = f"{format_ns(median(losses))} ({evidence.percent(losses)})"
    lost = f"A long free-running loop loses {loss} per iteration"
    if 2 * held_ns > sum(gap.excess_ns for gap in gaps):
        yield Doubt(
            f"{lost}. The host is usually fast enough, but was held up at irregular times.",
            "Close other programs, or give bench a core of its own with `taskset`, and run again. "
            "If the holes stay, the operating system or the driver is holding the thread.",
        )
    else:
        yield Doubt(f"{lost}, and no experiment explains it.", _LONGER)


def _holes(evidence: Evidence) -> Iterator[Doubt]:
    watched = patterns.watched_holes(evidence.rounds)
    queued = patterns.holes_in([each.queued for each in evidence.rounds])
    if watched.share >= SMALLEST_EFFECT:
        yield Doubt(
            f"Another context took {watched.share:.0%} of the watcher's time, but queued work "
            "showed no holes to match.",
            "Stop the desktop and other GPU programs, and see whether the time changes.",
        )
    elif queued.share >= WORTH_REMOVING:
        yield Doubt(
            f"Queued work lost {queued.share:.0%} in holes of {format_ns(queued.length_ns)}, and "
            "the watcher saw no other context to match.",
            f"Lock the clocks. {_LONGER}",
        )


def _unsteady(evidence: Evidence) -> Iterator[Doubt]:
    for samples, share in (
        (graph_savings_ns(evidence), WORTH_REMOVING),
        (floors_ns(evidence), LARGE_FLOOR),
    ):
        if samples and median(samples) >= share * evidence.iteration_ns:
            yield Doubt("Processes disagree about the gaps between queued kernels.", _LONGER)
            return
