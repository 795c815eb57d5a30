"""Finds the causes that the evidence supports, and the doubts that remain if it supports none.

Each cause needs a signature that noise does not leave.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from bench.analysis.diagnosis import patterns
from bench.analysis.diagnosis.evidence import SMALLEST_EFFECT, WORTH_REMOVING, CaseEvidence
from bench.model.diagnosis import LossCause, LossFinding
from bench.model.figure import clock_slowdown
from bench.model.trials import Reading, TrialVariant
from bench.trace.names import kernel_label
from bench.units import format_ns

# Every launch has a floor, and an empty kernel's own time is in the figure for it.
LARGE_FLOOR = 0.10
_FAITHFUL_TRACE = 0.10  # the most that tracing may change the pace, for its gaps to count
_CLEAN_BLOCK_ITERATIONS = 8
_LONGER = "Raise `duration` and `repeats`, and diagnose this case alone with --only."


def find_causes(evidence: CaseEvidence) -> list[LossFinding]:
    """Returns the causes of a case's lost time, largest first."""
    tests = (_blocking_call, _host_bound, _clock_ramp, _other_context, _device_gaps)
    found = [finding for test in tests if (finding := test(evidence))]
    return sorted(found, key=lambda each: -each.lost_ns if each.lost_ns else 0.0)


@dataclass(frozen=True)
class Caveat:
    """A loss that no cause explains, or a missing measurement, and what to try next."""

    reason: str
    next_step: str


def find_doubts(evidence: CaseEvidence) -> list[Caveat]:
    """Returns the reasons not to call a case GPU-bound, though no cause was found."""
    return [*_free_running(evidence), *_holes(evidence), *_unsteady(evidence)]


def floors_ns(evidence: CaseEvidence) -> list[float]:
    """Returns, for each process, the time that an iteration's launches would take if empty."""
    return [evidence.trials.launches * pace_ns for pace_ns in evidence.usual(TrialVariant.EMPTY)]


def graph_savings_ns(evidence: CaseEvidence) -> list[float]:
    """Returns, for each process, what a graph saves over queued calls at the same clock."""
    return evidence.paired(
        TrialVariant.QUEUED,
        TrialVariant.GRAPH,
        lambda queued, graph: (
            queued.usual_ns / clock_slowdown(queued.gpu_mhz, graph.gpu_mhz) - graph.usual_ns
        ),
    )


def clock_losses_ns(
    evidence: CaseEvidence, slower: TrialVariant, faster: TrialVariant
) -> list[float]:
    """Returns, for each process, how much of one variant's extra time its lower clock explains."""

    def loss_ns(slow: Reading, fast: Reading) -> float:
        slowdown = clock_slowdown(slow.gpu_mhz, fast.gpu_mhz)
        return min(slow.usual_ns - fast.usual_ns, fast.usual_ns * (slowdown - 1))

    return evidence.paired(slower, faster, loss_ns)


def host_losses_ns(
    evidence: CaseEvidence,
    free: TrialVariant = TrialVariant.STREAM,
    gated: TrialVariant = TrialVariant.QUEUED,
) -> list[float]:
    """Returns, for each process, the time that a free-running iteration loses to the host.

    Only as much counts as the usual cost of the host's calls predicts, and none that a lower clock
    explains.
    """

    def loss_ns(stream: Reading, queued: Reading) -> float:
        gpu_ns = queued.usual_ns * clock_slowdown(stream.gpu_mhz, queued.gpu_mhz)
        return min(stream.usual_ns, queued.host_ns or 0.0) - gpu_ns

    return evidence.paired(free, gated, loss_ns)


def _host_bound(evidence: CaseEvidence) -> LossFinding | None:
    losses = host_losses_ns(evidence)
    if not evidence.reaches(losses, WORTH_REMOVING):
        return None
    return LossFinding(
        LossCause.HOST_BOUND,
        median(losses),
        f"The host needs {format_ns(evidence.host_ns())} to submit an iteration that the GPU runs "
        f"in {format_ns(evidence.stated_ns(TrialVariant.QUEUED))} when it is queued "
        "beforehand.",
    )


def _clock_ramp(evidence: CaseEvidence) -> LossFinding | None:
    for slower, faster, slow_words, fast_words in (
        (TrialVariant.STREAM, TrialVariant.QUEUED, "running free", "when work is queued"),
        (TrialVariant.PACED, TrialVariant.STREAM, "after a pause", "without pauses"),
    ):
        losses = clock_losses_ns(evidence, slower, faster)
        if evidence.reaches(losses, WORTH_REMOVING):
            return LossFinding(
                LossCause.CLOCK_RAMP,
                median(losses),
                f"The GPU's clock is {evidence.gpu_mhz(slower):.0f} MHz {slow_words} and "
                f"{evidence.gpu_mhz(faster):.0f} MHz {fast_words}: it is slower, not idle.",
            )
    return None


def _other_context(evidence: CaseEvidence) -> LossFinding | None:
    holes = patterns.competitor_holes(evidence.rounds)
    queued = evidence.usual(TrialVariant.QUEUED)
    if holes is None or holes.share < SMALLEST_EFFECT or not queued:
        return None
    watched = patterns.watched_holes(evidence.rounds)
    return LossFinding(
        LossCause.OTHER_CONTEXT,
        median(queued) * holes.share / (1 - holes.share),
        f"A kernel running alone lost {watched.share:.0%} of its time in pauses of "
        f"{format_ns(watched.length_ns)}, and queued work lost {holes.share:.0%} in holes of "
        f"{format_ns(holes.length_ns)}.",
    )


def _blocking_call(evidence: CaseEvidence) -> LossFinding | None:
    record, trials = evidence.record, evidence.trials
    if trials.launch_blocking:
        words = "CUDA_LAUNCH_BLOCKING makes every launch wait for its kernel."
        return LossFinding(LossCause.BLOCKING_CALL, None, words)
    if period := patterns.blocking_period(evidence.rounds, evidence.steps):
        iterations = period.steps / evidence.steps
        if period.gap_ns / iterations >= SMALLEST_EFFECT * evidence.iteration_ns:
            return LossFinding(
                LossCause.BLOCKING_CALL,
                period.gap_ns / iterations,
                f"Every {iterations * trials.launches:.0f} launches, however fast the loop runs, "
                f"the {record.sequence[period.step]} call blocks the host, and the GPU idles for "
                f"{format_ns(period.gap_ns)}.",
            )
    if record.blocking_call and not evidence.readings(TrialVariant.QUEUED):
        waits = evidence.change(TrialVariant.EMPTY_SYNCED, TrialVariant.EMPTY)
        return LossFinding(
            LossCause.BLOCKING_CALL,
            median(waits) * record.sequence.count(record.blocking_call) if waits else None,
            f"The {record.blocking_call} call waits for the GPU, so it empties the queue each "
            "time. Its cost is estimated from a wait after an empty kernel.",
        )
    return None


def _device_gaps(evidence: CaseEvidence) -> LossFinding | None:
    tests: tuple[Callable[[CaseEvidence], LossFinding | None], ...] = (
        _traced,
        _graph_saves,
        _floors,
    )
    found = [finding for test in tests if (finding := test(evidence))]
    return max(found, key=lambda each: each.lost_ns or 0.0, default=None)


def _traced(evidence: CaseEvidence) -> LossFinding | None:
    traces = [each.pairs for each in evidence.trials.rounds if each.pairs]
    totals = [sum(pair.queued_ns for pair in pairs) for pairs in traces]
    costs = evidence.change(TrialVariant.TRACED)
    if not costs or abs(median(costs)) > _FAITHFUL_TRACE * evidence.iteration_ns:
        return None
    if not evidence.reaches(totals, LARGE_FLOOR):
        return None
    widest = max(traces[0], key=lambda pair: pair.queued_ns)
    return LossFinding(
        LossCause.DEVICE_GAPS,
        median(totals),
        f"The trace shows gaps before kernels that were already queued, most of all between "
        f"{kernel_label(widest.before)} and {kernel_label(widest.after)}.",
    )


def _graph_saves(evidence: CaseEvidence) -> LossFinding | None:
    savings, watched = graph_savings_ns(evidence), patterns.watched_holes(evidence.rounds)
    # Where another context comes into nearly every block, chance alone can favour the graph.
    crowded = watched.count * _CLEAN_BLOCK_ITERATIONS * evidence.iteration_ns > watched.covered_ns
    if not evidence.reaches(savings, WORTH_REMOVING + (watched.share if crowded else 0)):
        return None
    return LossFinding(
        LossCause.DEVICE_GAPS,
        median(savings),
        f"With every call queued beforehand, a graph still saves {format_ns(median(savings))} "
        f"between an iteration's {evidence.trials.launches} launches.",
    )


def _floors(evidence: CaseEvidence) -> LossFinding | None:
    floors = floors_ns(evidence)
    if not evidence.reaches(floors, LARGE_FLOOR):
        return None
    launches = evidence.trials.launches
    return LossFinding(
        LossCause.DEVICE_GAPS,
        median(floors),
        f"Even an empty launch takes this GPU {format_ns(median(floors) / launches)}, and an "
        f"iteration has {launches}.",
    )


def _free_running(evidence: CaseEvidence) -> Iterator[Caveat]:
    queued = evidence.change(TrialVariant.SUSTAINED, TrialVariant.QUEUED)
    losses = queued or evidence.change(TrialVariant.SUSTAINED, TrialVariant.GRAPH)
    if losses and median(losses) < WORTH_REMOVING * evidence.iteration_ns:
        return
    if not queued:
        yield Caveat(
            f"The GPU's own pace is unknown: {evidence.why_skipped(TrialVariant.QUEUED)}.",
            "Diagnose a smaller shape of this layer, which takes fewer launches.",
        )
        return
    gaps = [gap for each in evidence.rounds if each.free for gap in each.free.gaps]
    held_ns = sum(gap.excess_ns for gap in gaps if patterns.in_slow_call(gap))
    loss = f"{format_ns(median(losses))} ({evidence.percent(losses)})"
    lost = f"A long free-running loop loses {loss} per iteration"
    if 2 * held_ns > sum(gap.excess_ns for gap in gaps):
        yield Caveat(
            f"{lost}. The host is usually fast enough, but was held up at irregular times.",
            "Close other programs, or give bench a core of its own with `taskset`, and run again. "
            "If the holes stay, the operating system or the driver is holding the thread.",
        )
    else:
        yield Caveat(f"{lost}, and no experiment explains it.", _LONGER)


def _holes(evidence: CaseEvidence) -> Iterator[Caveat]:
    watched = patterns.watched_holes(evidence.rounds)
    queued = patterns.holes_in([each.queued for each in evidence.rounds])
    if watched.share >= SMALLEST_EFFECT:
        yield Caveat(
            f"Another context took {watched.share:.0%} of the time of a kernel running alone, but "
            "queued work showed no holes to match.",
            "Stop the desktop and other GPU programs, and see whether the time changes.",
        )
    elif queued.share >= WORTH_REMOVING:
        yield Caveat(
            f"Queued work lost {queued.share:.0%} in holes of {format_ns(queued.length_ns)}, and "
            "no other context was seen that would explain them.",
            f"Lock the clocks. {_LONGER}",
        )


def _unsteady(evidence: CaseEvidence) -> Iterator[Caveat]:
    for samples, share in (
        (graph_savings_ns(evidence), WORTH_REMOVING),
        (floors_ns(evidence), LARGE_FLOOR),
    ):
        if samples and median(samples) >= share * evidence.iteration_ns:
            yield Caveat("Processes disagree about the gaps between queued kernels.", _LONGER)
            return
