"""What each change to the loop did, and what that rules in or out."""

from collections.abc import Iterator, Sequence
from statistics import median

from msgspec.structs import replace

from bench.analysis.diagnosis import causes
from bench.analysis.diagnosis.evidence import WORTH_REMOVING, Evidence, effect_of
from bench.model.case import StepKind
from bench.model.diagnosis import Cause, Experiment
from bench.model.trials import SYNC_EVERY, TrialVariant, without
from bench.units import format_ns, format_shape

_DELAYS = (TrialVariant.DELAY_HALF, TrialVariant.DELAY_ONCE, TrialVariant.DELAY_TWICE)
NOISY = "The interval is too wide to tell."


def loop_experiments(evidence: Evidence, found: Sequence[Cause]) -> Iterator[Experiment]:
    """Those that change how the calls are made, or which."""
    yield _queued(evidence, found)
    yield _graph(evidence, found)
    yield judged(
        evidence,
        TrialVariant.GRAPH_OF_ONE,
        "one iteration per graph, against free-running",
        faster="One launch call per iteration is enough to gain.",
        slower="A graph this short costs more to launch than it saves.",
        same="A graph this short neither gains nor loses.",
    )
    yield from _delays(evidence)
    for variant, every in ((TrialVariant.SYNC_EACH, 1), (TrialVariant.SYNC_SOME, SYNC_EVERY)):
        yield judged(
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
        yield judged(
            evidence,
            without(label),
            f"{label} left out",
            faster=f"This is what {label} costs the loop, its launch included.",
            same=f"{label} costs the loop next to nothing.",
        )
    old, new = clears(evidence)
    yield judged(
        evidence,
        TrialVariant.OTHER_CLEAR,
        f"{new} in place of {old}",
        faster=f"Here {old} is the dearer way to clear memory.",
        slower=f"Here {old} is the cheaper way to clear memory.",
        same="How memory is cleared is not the cause.",
    )


def clears(evidence: Evidence) -> tuple[str, str]:
    """How the case clears memory, and how the other variant does."""
    kinds = {label.partition(":")[0] for label in evidence.record.sequence}
    if StepKind.FILL.value in kinds and StepKind.MEMSET.value not in kinds:
        return "the fill kernel", "the memset call"
    return "the memset call", "a fill kernel"


def judged(
    evidence: Evidence,
    variant: str,
    changed: str,
    *,
    same: str,
    faster: str = "It is faster.",
    slower: str = "It is slower.",
    against: str = TrialVariant.STREAM,
) -> Experiment:
    """An experiment whose conclusion follows from the sign of its effect."""
    changes = evidence.change(variant, against)
    if not changes:
        return not_run(evidence, changed, variant, against)
    unclear = same if evidence.is_small(changes) else NOISY
    conclusion = {-1: faster, 0: unclear, 1: slower}[evidence.sign(changes)]
    return Experiment(
        name=name_of(variant), changed=changed, effect=effect_of(changes), conclusion=conclusion
    )


def not_run(evidence: Evidence, changed: str, *variants: str) -> Experiment:
    """The experiment of the first variant, which lacks a reading of one of them."""
    conclusion = f"Not run: {evidence.why_skipped(*variants).rstrip('.')}."
    return Experiment(name=name_of(variants[0]), changed=changed, conclusion=conclusion, ran=False)


def name_of(variant: str) -> str:
    """As plain text."""
    return variant.value if isinstance(variant, TrialVariant) else variant


def ruling(
    name: str,
    changed: str,
    samples: Sequence[float],
    conclusion: str,
    cause: Cause,
    holds: bool | None,
) -> Experiment:
    """An experiment that tests one cause. `holds` is None if it settles nothing."""
    return Experiment(
        name=name_of(name),
        changed=changed,
        effect=effect_of(samples),
        conclusion=conclusion,
        rules_in=[cause] if holds else [],
        rules_out=[cause] if holds is False else [],
    )


def _queued(evidence: Evidence, found: Sequence[Cause]) -> Experiment:
    changed = "queued beforehand, against free-running"
    changes = evidence.change(TrialVariant.QUEUED)
    if not changes:
        blocked = [Cause.BLOCKING_CALL] if Cause.BLOCKING_CALL in found else []
        return replace(not_run(evidence, changed, TrialVariant.QUEUED), rules_in=blocked)
    host_ns, gpu_ns = evidence.host_ns(), median(evidence.usual(TrialVariant.QUEUED))
    holds: bool | None = None
    words = f"The host takes {format_ns(host_ns)} and the GPU {format_ns(gpu_ns)}"
    if Cause.HOST_BOUND in found:
        holds, words = True, f"{words}, so the GPU waits."
    elif host_ns < gpu_ns + WORTH_REMOVING * evidence.iteration_ns:
        holds, words = False, f"{words}, so the host usually keeps up."
    elif Cause.CLOCK_RAMP in found:
        words += ", but running free the GPU slows its clock and does not wait."
    else:
        words += ", but not in every process."
    return ruling(TrialVariant.QUEUED, changed, changes, words, Cause.HOST_BOUND, holds)


def _graph(evidence: Evidence, found: Sequence[Cause]) -> Experiment:
    changed = "graph replay, against free-running"
    changes, savings = evidence.change(TrialVariant.GRAPH), causes.graph_savings_ns(evidence)
    if not changes:
        return not_run(evidence, changed, TrialVariant.GRAPH)
    holds = None
    if not savings:
        words = "There is no queued pass to set it against."
    elif Cause.DEVICE_GAPS in found and evidence.reaches(savings, WORTH_REMOVING):
        holds = True
        words = f"It beats queued calls by {format_ns(median(savings))}, which lay between kernels."
    elif median(savings) > WORTH_REMOVING * evidence.iteration_ns:
        words = "It beats queued calls, but not in every process."
    else:
        words = "It is hardly faster than queued calls, so any gain is the host's part."
    return ruling(TrialVariant.GRAPH, changed, changes, words, Cause.DEVICE_GAPS, holds)


def _delays(evidence: Evidence) -> Iterator[Experiment]:
    for variant in _DELAYS:
        delay_ns = median(reading.added_ns or 0.0 for reading in evidence.readings(variant))
        yield judged(
            evidence,
            variant,
            f"{format_ns(delay_ns)} of host delay per call",
            slower="The GPU starves.",
            same="The queue hides it.",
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
        words = f"Each call could take {spare} longer before the GPU starves."
    elif evidence.is_small(headrooms):
        words = "There is none: any delay on the host slows the loop."
    else:
        words = NOISY
    yield Experiment(
        name="headroom",
        changed="host delay that costs nothing",
        effect=effect_of(headrooms),
        conclusion=words,
    )


def _resized(
    evidence: Evidence, free: TrialVariant, gated: TrialVariant, shape: tuple[int, ...] | None
) -> Experiment:
    what = "batch" if shape is None or shape[0] != evidence.record.input[0] else "image"
    changed = f"a {free.value} {what}" + (f", {format_shape(shape)}" if shape else "")
    changes, losses = evidence.change(free), causes.host_losses_ns(evidence, free, gated)
    if not changes:
        return not_run(evidence, changed, free)
    pace_ns = min(evidence.usual(free))
    if not losses:
        words = "With no queued pass, its idle time is unknown."
    elif min(losses) >= WORTH_REMOVING * pace_ns:
        words = f"At this size the GPU waits {evidence.percent(losses, free)} of the time."
    elif max(losses) < WORTH_REMOVING * pace_ns:
        words = "At this size the host keeps up."
    else:
        words = "At this size the host and the GPU are about level."
    return Experiment(name=free.value, changed=changed, effect=effect_of(changes), conclusion=words)
