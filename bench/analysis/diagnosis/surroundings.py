"""The experiments on what surrounds the loop: variables, the tracer, the board and its users."""

from collections.abc import Iterator, Sequence
from statistics import median

from msgspec.structs import replace

from bench.analysis.diagnosis import causes, patterns
from bench.analysis.diagnosis.evidence import WORTH_REMOVING, Evidence
from bench.analysis.diagnosis.experiments import judged, not_run, ruling
from bench.model.diagnosis import Cause, Experiment
from bench.model.trials import LONG_GAP_NS, TrialVariant
from bench.trace.names import kernel_label
from bench.units import format_ns

CONNECTIONS = {TrialVariant.CONNECTIONS_1: 1, TrialVariant.CONNECTIONS_32: 32}


def surrounding_experiments(evidence: Evidence, found: Sequence[Cause]) -> Iterator[Experiment]:
    """In the order in which they are shown."""
    for variant, count in CONNECTIONS.items():
        yield judged(
            evidence,
            variant,
            f"CUDA_DEVICE_MAX_CONNECTIONS at {count}, against 8",
            same="The number of connections is not the cause.",
            against=TrialVariant.CONNECTIONS_8,
        )
    yield _loading(evidence)
    yield judged(
        evidence,
        TrialVariant.TRACED,
        "traced with CUPTI, against untraced",
        slower="A profiler slows this loop, so it shows idle time that is otherwise not there.",
        same="Tracing does not change the pace.",
    )
    yield _floor(evidence, found)
    yield _watcher(evidence, found)
    yield _paced(evidence)
    yield _long_gaps(evidence, found)
    yield _kernel_pairs(evidence)


def _loading(evidence: Evidence) -> Experiment:
    experiment = judged(
        evidence,
        TrialVariant.EAGER,
        "eager loading, against lazy",
        same="Loading is not the cause once the loop is warm.",
        against=TrialVariant.CONNECTIONS_8,
    )
    if not experiment.ran:
        return experiment
    eager, lazy = (
        format_ns(median(reading.first_call_ns or 0.0 for reading in evidence.readings(variant)))
        for variant in (TrialVariant.EAGER, TrialVariant.CONNECTIONS_8)
    )
    first = f"The first call took {eager}, against {lazy}."
    return replace(experiment, conclusion=f"{experiment.conclusion} {first}")


def _floor(evidence: Evidence, found: Sequence[Cause]) -> Experiment:
    changed, floors = (
        "empty kernels in place of the launches: their time",
        causes.floors_ns(evidence),
    )
    if not floors:
        return not_run(evidence, changed, TrialVariant.EMPTY)
    each_ns = median(floors) / evidence.trials.launches
    words = (
        f"This GPU's floor is {format_ns(each_ns)} a launch, or "
        f"{evidence.percent(floors)} of an iteration."
    )
    # A small floor rules nothing out: the gaps inside a cuDNN call can be wider.
    holds = Cause.DEVICE_GAPS in found and evidence.reaches(floors, causes.LARGE_FLOOR)
    return ruling(TrialVariant.EMPTY, changed, floors, words, Cause.DEVICE_GAPS, holds or None)


def _watcher(evidence: Evidence, found: Sequence[Cause]) -> Experiment:
    watched = patterns.watched_holes(evidence.rounds)
    watches = [each.watch for each in evidence.rounds if each.watch]
    shares = [each.away_ns / max(1, each.watched_ns) for each in watches]
    holds: bool | None = None
    seen = f"{watched.count} jumps of {format_ns(watched.length_ns)}"
    if not watched.count:
        holds, words = False, f"Its timer never jumped in {format_ns(watched.covered_ns)}."
    elif Cause.OTHER_CONTEXT in found:
        holds, words = True, f"It saw {seen}, and queued work has holes to match."
    else:
        words = f"It saw {seen}, so a competitor exists, but it is not shown to cost this loop."
    return ruling(
        "watcher",
        "a watcher kernel alone: time taken from it",
        [share * evidence.iteration_ns for share in shares],
        words,
        Cause.OTHER_CONTEXT,
        holds,
    )


def _paced(evidence: Evidence) -> Experiment:
    pause_ns = median(reading.added_ns or 0.0 for reading in evidence.readings(TrialVariant.PACED))
    paced_mhz, flat_mhz = (
        evidence.gpu_mhz(TrialVariant.PACED),
        evidence.gpu_mhz(TrialVariant.STREAM),
    )
    losses = [
        causes.clock_losses_ns(evidence, TrialVariant.PACED, TrialVariant.STREAM),
        causes.clock_losses_ns(evidence, TrialVariant.STREAM, TrialVariant.QUEUED),
    ]
    holds: bool | None = None
    words = "The clock could not be read."
    if paced_mhz and flat_mhz:
        words = f"The clock is {paced_mhz:.0f} MHz paced and {flat_mhz:.0f} MHz flat out"
        if queued_mhz := evidence.gpu_mhz(TrialVariant.QUEUED):
            words += f", and {queued_mhz:.0f} MHz when work is queued"
        words += "."
        if any(evidence.reaches(each, WORTH_REMOVING) for each in losses):
            holds = True
        elif max(losses[0] + losses[1]) < WORTH_REMOVING * evidence.iteration_ns:
            holds = False
    changed = f"a frame after each pause of {format_ns(pause_ns)}, against flat out"
    changes = evidence.change(TrialVariant.PACED)
    return ruling(TrialVariant.PACED, changed, changes, words, Cause.CLOCK_RAMP, holds)


def _long_gaps(evidence: Evidence, found: Sequence[Cause]) -> Experiment:
    stretches = [each.free for each in evidence.rounds if each.free]
    holes = patterns.holes_in(stretches)
    gaps = [gap for stretch in stretches for gap in stretch.gaps]
    seen = f"{holes.count} in {format_ns(holes.covered_ns)}, usually {format_ns(holes.length_ns)}"
    holds: bool | None = None
    if period := patterns.blocking_period(evidence.rounds, evidence.steps):
        launches = period.steps / evidence.steps * evidence.trials.launches
        holds = Cause.BLOCKING_CALL in found or None
        words = f"They come every {launches:.0f} launches, in a slow call, at any pace."
    elif not gaps:
        holds = None if Cause.BLOCKING_CALL in found else False
        words = f"None was seen in {format_ns(holes.covered_ns)}."
    elif (step := patterns.favourite_step(stretches, evidence.steps)) is not None:
        words = f"{seen}: nearly all before or inside {evidence.record.sequence[step]}."
    else:
        held = sum(map(patterns.in_slow_call, gaps))
        words = f"{seen}: anywhere, with no period. In {held} of them the host was held up."
    lost = [
        sum(gap.excess_ns for gap in stretch.gaps) * evidence.steps / max(1, stretch.steps)
        for stretch in stretches
    ]
    changed = f"an event after every step: gaps over {format_ns(LONG_GAP_NS)}"
    return ruling("long_gaps", changed, lost, words, Cause.BLOCKING_CALL, holds)


def _kernel_pairs(evidence: Evidence) -> Experiment:
    changed = "traced: the widest gap between two kernels"
    traces = [each.pairs for each in evidence.trials.rounds if each.pairs]
    if not traces:
        return replace(not_run(evidence, changed, TrialVariant.TRACED), name="kernel_pairs")
    widest, *others = sorted(traces[0], key=lambda pair: -pair.median_ns)
    words = f"It lies between {kernel_label(widest.before)} and {kernel_label(widest.after)}"
    words += f"; the next is {format_ns(others[0].median_ns)}." if others else "."
    gaps = [
        pair.median_ns
        for pairs in traces
        for pair in pairs
        if (pair.before, pair.after) == (widest.before, widest.after)
    ]
    return ruling("kernel_pairs", changed, gaps, words, Cause.DEVICE_GAPS, None)
