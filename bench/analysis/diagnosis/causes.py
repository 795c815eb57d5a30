"""The causes that the evidence supports. Each needs a signature that noise does not leave."""

from collections.abc import Callable
from statistics import median

from bench.analysis.diagnosis import patterns
from bench.analysis.diagnosis.evidence import SMALLEST_EFFECT, WORTH_REMOVING, Evidence, slowdown
from bench.model.diagnosis import Cause, Finding
from bench.model.trials import Reading, TrialVariant
from bench.trace.names import kernel_label
from bench.units import format_ns

# Every launch has a floor, and an empty kernel's own time is in the figure for it.
LARGE_FLOOR = 0.10
_FAITHFUL_TRACE = 0.10  # the most that tracing may change the pace, for its gaps to count
_CLEAN_BLOCK_ITERATIONS = 8


def find_causes(evidence: Evidence) -> list[Finding]:
    """Largest first."""
    tests = (_blocking_call, _host_bound, _clock_ramp, _other_context, _device_gaps)
    found = [finding for test in tests if (finding := test(evidence))]
    return sorted(found, key=lambda each: -each.lost_ns if each.lost_ns else 0.0)


def floors_ns(evidence: Evidence) -> list[float]:
    """What an iteration's launches would take if they were empty."""
    return [evidence.trials.launches * pace_ns for pace_ns in evidence.usual(TrialVariant.EMPTY)]


def graph_savings_ns(evidence: Evidence) -> list[float]:
    """What a graph saves even against calls that were all queued, at equal clocks."""
    return evidence.paired(
        TrialVariant.QUEUED,
        TrialVariant.GRAPH,
        lambda queued, graph: queued.usual_ns / slowdown(queued, graph) - graph.usual_ns,
    )


def clock_losses_ns(evidence: Evidence, slower: TrialVariant, faster: TrialVariant) -> list[float]:
    """The part of one variant's excess over another that its lower clock explains."""

    def loss_ns(slow: Reading, fast: Reading) -> float:
        return min(slow.usual_ns - fast.usual_ns, fast.usual_ns * (slowdown(slow, fast) - 1))

    return evidence.paired(slower, faster, loss_ns)


def host_losses_ns(
    evidence: Evidence,
    free: TrialVariant = TrialVariant.STREAM,
    gated: TrialVariant = TrialVariant.QUEUED,
) -> list[float]:
    """What running free loses, as far as the usual cost of the host's calls predicts it."""

    def loss_ns(stream: Reading, queued: Reading) -> float:
        gpu_ns = queued.usual_ns * slowdown(stream, queued)
        return min(stream.usual_ns, queued.host_ns or 0.0) - gpu_ns

    return evidence.paired(free, gated, loss_ns)


def _host_bound(evidence: Evidence) -> Finding | None:
    losses = host_losses_ns(evidence)
    if not evidence.reaches(losses, WORTH_REMOVING):
        return None
    return Finding(
        Cause.HOST_BOUND,
        median(losses),
        f"The host needs {format_ns(evidence.host_ns())} to submit an iteration that the GPU runs "
        f"in {format_ns(median(evidence.usual(TrialVariant.QUEUED)))} when it is queued beforehand.",
    )


def _clock_ramp(evidence: Evidence) -> Finding | None:
    for slower, faster, slow_words, fast_words in (
        (TrialVariant.STREAM, TrialVariant.QUEUED, "running free", "when work is queued"),
        (TrialVariant.PACED, TrialVariant.STREAM, "after a pause", "flat out"),
    ):
        losses = clock_losses_ns(evidence, slower, faster)
        if evidence.reaches(losses, WORTH_REMOVING):
            return Finding(
                Cause.CLOCK_RAMP,
                median(losses),
                f"The GPU's clock is {evidence.gpu_mhz(slower):.0f} MHz {slow_words} and "
                f"{evidence.gpu_mhz(faster):.0f} MHz {fast_words}: it is slower, not idle.",
            )
    return None


def _other_context(evidence: Evidence) -> Finding | None:
    holes = patterns.competitor_holes(evidence.rounds)
    queued = evidence.usual(TrialVariant.QUEUED)
    if holes is None or holes.share < SMALLEST_EFFECT or not queued:
        return None
    watched = patterns.watched_holes(evidence.rounds)
    return Finding(
        Cause.OTHER_CONTEXT,
        median(queued) * holes.share / (1 - holes.share),
        f"The watcher kernel lost {watched.share:.0%} of its time in jumps of "
        f"{format_ns(watched.length_ns)}, and queued work lost {holes.share:.0%} in holes of "
        f"{format_ns(holes.length_ns)}.",
    )


def _blocking_call(evidence: Evidence) -> Finding | None:
    record, trials = evidence.record, evidence.trials
    if trials.launch_blocking:
        words = "CUDA_LAUNCH_BLOCKING makes every launch wait for its kernel."
        return Finding(Cause.BLOCKING_CALL, None, words)
    if period := patterns.blocking_period(evidence.rounds, evidence.steps):
        iterations = period.steps / evidence.steps
        if period.gap_ns / iterations >= SMALLEST_EFFECT * evidence.iteration_ns:
            return Finding(
                Cause.BLOCKING_CALL,
                period.gap_ns / iterations,
                f"Every {iterations * trials.launches:.0f} launches, at any pace, the "
                f"{record.sequence[period.step]} call holds the host and the GPU idles for "
                f"{format_ns(period.gap_ns)}.",
            )
    if record.blocking_call and not evidence.readings(TrialVariant.QUEUED):
        waits = evidence.change(TrialVariant.EMPTY_SYNCED, TrialVariant.EMPTY)
        return Finding(
            Cause.BLOCKING_CALL,
            median(waits) * record.sequence.count(record.blocking_call) if waits else None,
            f"The {record.blocking_call} call does not return while the GPU is held, so it empties "
            "the queue each time. Its cost is taken from a wait after an empty kernel.",
        )
    return None


def _device_gaps(evidence: Evidence) -> Finding | None:
    tests: tuple[Callable[[Evidence], Finding | None], ...] = (_traced, _graph_saves, _floors)
    found = [finding for test in tests if (finding := test(evidence))]
    return max(found, key=lambda each: each.lost_ns or 0.0, default=None)


def _traced(evidence: Evidence) -> Finding | None:
    traces = [each.pairs for each in evidence.trials.rounds if each.pairs]
    totals = [sum(pair.queued_ns for pair in pairs) for pairs in traces]
    costs = evidence.change(TrialVariant.TRACED)
    if not costs or abs(median(costs)) > _FAITHFUL_TRACE * evidence.iteration_ns:
        return None
    if not evidence.reaches(totals, LARGE_FLOOR):
        return None
    widest = max(traces[0], key=lambda pair: pair.queued_ns)
    return Finding(
        Cause.DEVICE_GAPS,
        median(totals),
        f"The trace shows gaps before kernels that were already queued, most of all between "
        f"{kernel_label(widest.before)} and {kernel_label(widest.after)}.",
    )


def _graph_saves(evidence: Evidence) -> Finding | None:
    savings, watched = graph_savings_ns(evidence), patterns.watched_holes(evidence.rounds)
    # Where another context comes into nearly every block, chance alone can favour the graph.
    crowded = watched.count * _CLEAN_BLOCK_ITERATIONS * evidence.iteration_ns > watched.covered_ns
    if not evidence.reaches(savings, WORTH_REMOVING + (watched.share if crowded else 0)):
        return None
    return Finding(
        Cause.DEVICE_GAPS,
        median(savings),
        f"With every call queued beforehand, a graph still saves {format_ns(median(savings))} "
        f"between an iteration's {evidence.trials.launches} launches.",
    )


def _floors(evidence: Evidence) -> Finding | None:
    floors = floors_ns(evidence)
    if not evidence.reaches(floors, LARGE_FLOOR):
        return None
    launches = evidence.trials.launches
    return Finding(
        Cause.DEVICE_GAPS,
        median(floors),
        f"Even an empty launch takes this GPU {format_ns(median(floors) / launches)}, which comes "
        f"to {evidence.percent(floors)} of an iteration.",
    )
