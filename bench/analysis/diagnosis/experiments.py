"""Says what each experiment of a diagnosis did, and which causes that rules in or out."""

from collections.abc import Iterator, Sequence
from statistics import median

from msgspec.structs import replace

from bench.analysis.diagnosis import causes, patterns
from bench.analysis.diagnosis.evidence import WORTH_REMOVING, CaseEvidence, effect_of
from bench.model.case import StepKind
from bench.model.diagnosis import ExperimentResult, LossCause
from bench.model.trials import LONG_GAP_NS, SYNC_EVERY, TrialVariant, without
from bench.text import counted
from bench.trace.names import kernel_label
from bench.units import format_ns, format_shape

CONNECTIONS = {TrialVariant.CONNECTIONS_1: 1, TrialVariant.CONNECTIONS_32: 32}
_DELAYS = (TrialVariant.DELAY_HALF, TrialVariant.DELAY_ONCE, TrialVariant.DELAY_TWICE)
_NOISY = "The rounds differ too widely to tell."


def describe_experiments(
    evidence: CaseEvidence, found: Sequence[LossCause]
) -> list[ExperimentResult]:
    """Returns the result of every experiment on a case, in the order in which they are shown."""
    return [*_loop_experiments(evidence, found), *_surrounding_experiments(evidence, found)]


def _loop_experiments(
    evidence: CaseEvidence, found: Sequence[LossCause]
) -> Iterator[ExperimentResult]:
    """Yields the experiments that change which calls are made, or how."""
    yield _queued(evidence, found)
    yield _graph(evidence, found)
    yield _judged(
        evidence,
        TrialVariant.GRAPH_OF_ONE,
        "each iteration as its own graph",
        faster="One launch call per iteration is enough to gain.",
        slower="A graph this short costs more to launch than it saves.",
        same="A graph this short neither gains nor loses.",
    )
    yield from _delays(evidence)
    for variant, every in ((TrialVariant.SYNC_EACH, 1), (TrialVariant.SYNC_SOME, SYNC_EVERY)):
        yield _judged(
            evidence,
            variant,
            "a synchronise after every " + (f"{every} iterations" if every > 1 else "iteration"),
            slower="An application that waits this often loses this much more.",
            same="Waiting this often costs next to nothing.",
        )
    yield _resized(
        evidence, TrialVariant.LARGER, TrialVariant.LARGER_QUEUED, evidence.trials.larger_input
    )
    yield _resized(
        evidence, TrialVariant.SMALLER, TrialVariant.SMALLER_QUEUED, evidence.trials.smaller_input
    )
    labels = dict.fromkeys(evidence.record.sequence)
    for label in labels if len(labels) > 1 else ():
        yield _judged(
            evidence,
            without(label),
            f"{label} left out",
            faster=f"This is what {label} costs the loop, its launch included.",
            same=f"{label} costs the loop next to nothing.",
        )
    old, new = clears(evidence)
    yield _judged(
        evidence,
        TrialVariant.OTHER_CLEAR,
        f"{new} in place of {old}",
        faster=f"Here {old} is the slower way to clear memory.",
        slower=f"Here {old} is the faster way to clear memory.",
        same="How memory is cleared is not the cause.",
    )


def clears(evidence: CaseEvidence) -> tuple[str, str]:
    """Returns words for how the case clears memory, and for how `OTHER_CLEAR` does."""
    kinds = {label.partition(":")[0] for label in evidence.record.sequence}
    if StepKind.FILL.value in kinds and StepKind.MEMSET.value not in kinds:
        return "the fill kernel", "the memset call"
    return "the memset call", "a fill kernel"


def _judged(
    evidence: CaseEvidence,
    variant: str,
    changed: str,
    *,
    same: str,
    faster: str = "It is faster.",
    slower: str = "It is slower.",
    against: str = TrialVariant.STREAM,
) -> ExperimentResult:
    """Returns an experiment whose conclusion follows from the sign of its effect."""
    changes = evidence.change(variant, against)
    if not changes:
        return _not_run(evidence, changed, variant, against)
    unclear = same if evidence.is_small(changes) else _NOISY
    conclusion = {-1: faster, 0: unclear, 1: slower}[evidence.sign(changes)]
    return ExperimentResult(
        name=_name_of(variant), changed=changed, effect=effect_of(changes), conclusion=conclusion
    )


def _not_run(evidence: CaseEvidence, changed: str, *variants: str) -> ExperimentResult:
    """Returns the experiment of the first variant, saying why a reading it needs is missing."""
    conclusion = f"Not run: {evidence.why_skipped(*variants).rstrip('.')}."
    return ExperimentResult(
        name=_name_of(variants[0]), changed=changed, conclusion=conclusion, ran=False
    )


def _name_of(variant: str) -> str:
    """Returns a variant's name as plain text."""
    return variant.value if isinstance(variant, TrialVariant) else variant


def _ruling(
    name: str,
    changed: str,
    samples: Sequence[float],
    conclusion: str,
    cause: LossCause,
    holds: bool | None,
) -> ExperimentResult:
    """Returns an experiment that rules one cause in or out, or neither if `holds` is None."""
    return ExperimentResult(
        name=_name_of(name),
        changed=changed,
        effect=effect_of(samples),
        conclusion=conclusion,
        rules_in=[cause] if holds else [],
        rules_out=[cause] if holds is False else [],
    )


def _queued(evidence: CaseEvidence, found: Sequence[LossCause]) -> ExperimentResult:
    changed = "all calls queued beforehand"
    changes = evidence.change(TrialVariant.QUEUED)
    if not changes:
        blocked = [LossCause.BLOCKING_CALL] if LossCause.BLOCKING_CALL in found else []
        return replace(_not_run(evidence, changed, TrialVariant.QUEUED), rules_in=blocked)
    host_ns, gpu_ns = evidence.host_ns(), median(evidence.usual(TrialVariant.QUEUED))
    holds: bool | None = None
    stated_ns = evidence.stated_ns(TrialVariant.QUEUED)
    words = f"The host takes {format_ns(host_ns)} and the GPU {format_ns(stated_ns)}"
    if LossCause.HOST_BOUND in found:
        holds, words = True, f"{words}, so the GPU waits."
    elif host_ns < gpu_ns + WORTH_REMOVING * evidence.iteration_ns:
        holds, words = False, f"{words}, so the host usually keeps up."
    elif LossCause.CLOCK_RAMP in found:
        words += ", but running free the GPU slows its clock and does not wait."
    else:
        words += ", but not in every process."
    return _ruling(TrialVariant.QUEUED, changed, changes, words, LossCause.HOST_BOUND, holds)


def _graph(evidence: CaseEvidence, found: Sequence[LossCause]) -> ExperimentResult:
    changed = "many iterations as one graph"
    changes, savings = evidence.change(TrialVariant.GRAPH), causes.graph_savings_ns(evidence)
    if not changes:
        return _not_run(evidence, changed, TrialVariant.GRAPH)
    holds = None
    if not savings:
        words = "There is no queued pass to compare it with."
    elif LossCause.DEVICE_GAPS in found and evidence.reaches(savings, WORTH_REMOVING):
        holds = True
        words = f"It beats queued calls by {format_ns(median(savings))} of gaps between kernels."
    elif median(savings) > WORTH_REMOVING * evidence.iteration_ns:
        words = "It beats queued calls, but not in every process."
    else:
        words = "It is hardly faster than queued calls, so any gain comes from sparing the host."
    return _ruling(TrialVariant.GRAPH, changed, changes, words, LossCause.DEVICE_GAPS, holds)


def _delays(evidence: CaseEvidence) -> Iterator[ExperimentResult]:
    for variant in _DELAYS:
        delay_ns = median(reading.added_ns or 0.0 for reading in evidence.readings(variant))
        yield _judged(
            evidence,
            variant,
            f"{format_ns(delay_ns)} of host delay per call",
            slower="The GPU then waits for the host.",
            same="The host still keeps up.",
        )
    # The longest delay always starves the GPU. What it does not add to the pace was headroom.
    headrooms = evidence.paired(
        TrialVariant.DELAY_TWICE,
        TrialVariant.STREAM,
        lambda slow, plain: (
            (slow.added_ns or 0.0) * evidence.steps - (slow.usual_ns - plain.usual_ns)
        ),
    )
    if evidence.sign(headrooms) > 0:
        spare = format_ns(median(headrooms) / evidence.steps)
        words = f"Each call could take {spare} longer before the GPU has to wait."
    elif evidence.is_small(headrooms) or evidence.sign(headrooms) < 0:
        words = "The host has no time to spare: any added delay slows the loop."
    else:
        words = _NOISY
    yield ExperimentResult(
        name="headroom",
        changed="the host's spare time in an iteration",
        effect=effect_of(headrooms),
        conclusion=words,
    )


def _resized(
    evidence: CaseEvidence, free: TrialVariant, gated: TrialVariant, shape: tuple[int, ...] | None
) -> ExperimentResult:
    what = "batch" if shape is None or shape[0] != evidence.record.input[0] else "image"
    changed = f"a {free.value} {what}" + (f", {format_shape(shape)}" if shape else "")
    changes, losses = evidence.change(free), causes.host_losses_ns(evidence, free, gated)
    if not changes:
        return _not_run(evidence, changed, free)
    pace_ns = min(evidence.usual(free))
    if not losses:
        words = "With no queued pass, its idle time is unknown."
    elif min(losses) >= WORTH_REMOVING * pace_ns:
        words = f"At this size the GPU waits {evidence.percent(losses, free)} of the time."
    elif max(losses) < WORTH_REMOVING * pace_ns:
        words = "At this size the host keeps up."
    else:
        words = "At this size the host and the GPU are about level."
    return ExperimentResult(
        name=free.value, changed=changed, effect=effect_of(changes), conclusion=words
    )


def _surrounding_experiments(
    evidence: CaseEvidence, found: Sequence[LossCause]
) -> Iterator[ExperimentResult]:
    """Yields the experiments on what surrounds the loop: variables, the tracer and the board."""
    for variant, count in CONNECTIONS.items():
        yield _judged(
            evidence,
            variant,
            f"CUDA_DEVICE_MAX_CONNECTIONS of {count} in place of 8",
            same="The number of connections is not the cause.",
            against=TrialVariant.CONNECTIONS_8,
        )
    yield _loading(evidence)
    yield _judged(
        evidence,
        TrialVariant.TRACED,
        "tracing with CUPTI",
        slower="A profiler slows this loop, so it shows idle time that is otherwise not there.",
        same="Tracing does not change the pace.",
    )
    yield _floor(evidence, found)
    yield _watcher(evidence, found)
    yield _paced(evidence)
    yield _long_gaps(evidence, found)
    yield _kernel_pairs(evidence)


def _loading(evidence: CaseEvidence) -> ExperimentResult:
    experiment = _judged(
        evidence,
        TrialVariant.EAGER,
        "eager loading in place of lazy",
        same="Loading is not the cause once the loop is warm.",
        against=TrialVariant.CONNECTIONS_8,
    )
    if not experiment.ran:
        return experiment
    eager, lazy = (
        format_ns(median(reading.first_call_ns or 0.0 for reading in evidence.readings(variant)))
        for variant in (TrialVariant.EAGER, TrialVariant.CONNECTIONS_8)
    )
    first = f"The first call took {eager} eagerly and {lazy} lazily."
    return replace(experiment, conclusion=f"{experiment.conclusion} {first}")


def _floor(evidence: CaseEvidence, found: Sequence[LossCause]) -> ExperimentResult:
    changed = "the time that empty kernels take"
    floors = causes.floors_ns(evidence)
    if not floors:
        return _not_run(evidence, changed, TrialVariant.EMPTY)
    each_ns = median(floors) / evidence.trials.launches
    words = (
        f"Any launch takes this GPU at least {format_ns(each_ns)}, which adds up to "
        f"{evidence.percent(floors)} of an iteration."
    )
    # A small floor rules nothing out: the gaps inside a cuDNN call can be wider.
    holds = LossCause.DEVICE_GAPS in found and evidence.reaches(floors, causes.LARGE_FLOOR)
    return _ruling(TrialVariant.EMPTY, changed, floors, words, LossCause.DEVICE_GAPS, holds or None)


def _watcher(evidence: CaseEvidence, found: Sequence[LossCause]) -> ExperimentResult:
    watched = patterns.watched_holes(evidence.rounds)
    watches = [each.watch for each in evidence.rounds if each.watch]
    shares = [each.away_ns / max(1, each.watched_ns) for each in watches]
    holds: bool | None = None
    seen = (
        f"It lost the GPU {counted(watched.count, 'time')}, for {format_ns(watched.length_ns)} each"
    )
    if not watched.count:
        holds, words = (
            False,
            f"It never lost the GPU (watched for {format_ns(watched.covered_ns)}).",
        )
    elif LossCause.OTHER_CONTEXT in found:
        holds, words = True, f"{seen}, and queued work has holes to match."
    else:
        words = f"{seen}. Something else uses the GPU, but was not seen to slow this loop."
    return _ruling(
        "watcher",
        "the time that a kernel running alone loses",
        [share * evidence.iteration_ns for share in shares],
        words,
        LossCause.OTHER_CONTEXT,
        holds,
    )


def _paced(evidence: CaseEvidence) -> ExperimentResult:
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
        words = f"The clock is {paced_mhz:.0f} MHz with pauses and {flat_mhz:.0f} MHz without"
        if queued_mhz := evidence.gpu_mhz(TrialVariant.QUEUED):
            words += f", and {queued_mhz:.0f} MHz when work is queued"
        words += "."
        if any(evidence.reaches(each, WORTH_REMOVING) for each in losses):
            holds = True
        elif max(losses[0] + losses[1]) < WORTH_REMOVING * evidence.iteration_ns:
            holds = False
    changed = f"a pause of {format_ns(pause_ns)} before each frame"
    changes = evidence.change(TrialVariant.PACED)
    return _ruling(TrialVariant.PACED, changed, changes, words, LossCause.CLOCK_RAMP, holds)


def _long_gaps(evidence: CaseEvidence, found: Sequence[LossCause]) -> ExperimentResult:
    stretches = [each.free for each in evidence.rounds if each.free]
    holes = patterns.holes_in(stretches)
    gaps = [gap for stretch in stretches for gap in stretch.gaps]
    seen = (
        f"{counted(holes.count, 'pause')} in {format_ns(holes.covered_ns)}, typically "
        f"{format_ns(holes.length_ns)} long"
    )
    holds: bool | None = None
    if period := patterns.blocking_period(evidence.rounds, evidence.steps):
        launches = period.steps / evidence.steps * evidence.trials.launches
        holds = LossCause.BLOCKING_CALL in found or None
        words = f"A slow call makes one every {launches:.0f} launches, however fast the loop runs."
    elif not gaps:
        holds = None if LossCause.BLOCKING_CALL in found else False
        words = f"There were no pauses (watched for {format_ns(holes.covered_ns)})."
    elif (step := patterns.favourite_step(stretches, evidence.steps)) is not None:
        words = f"{seen}, nearly all before or inside {evidence.record.sequence[step]}."
    else:
        held = sum(map(patterns.in_slow_call, gaps))
        words = f"{seen}, at irregular times. In {held} of them the host was held up."
    lost = [
        patterns.per_iteration_ns(
            sum(gap.excess_ns for gap in stretch.gaps), stretch, evidence.steps
        )
        for stretch in stretches
    ]
    changed = f"the time lost in pauses of over {format_ns(LONG_GAP_NS)}"
    return _ruling("long_gaps", changed, lost, words, LossCause.BLOCKING_CALL, holds)


def _kernel_pairs(evidence: CaseEvidence) -> ExperimentResult:
    changed = "the widest gap between two traced kernels"
    traces = [each.pairs for each in evidence.trials.rounds if each.pairs]
    if not traces:
        return replace(_not_run(evidence, changed, TrialVariant.TRACED), name="kernel_pairs")
    widest, *others = sorted(traces[0], key=lambda pair: -pair.median_ns)
    words = f"It lies between {kernel_label(widest.before)} and {kernel_label(widest.after)}"
    words += f"; the next is {format_ns(others[0].median_ns)}." if others else "."
    gaps = [
        pair.median_ns
        for pairs in traces
        for pair in pairs
        if (pair.before, pair.after) == (widest.before, widest.after)
    ]
    return _ruling("kernel_pairs", changed, gaps, words, LossCause.DEVICE_GAPS, None)
