"""What to do about a case, ranked by the gain that was measured."""

from collections.abc import Iterator, Sequence

from bench.analysis.diagnosis import causes, patterns
from bench.analysis.diagnosis.evidence import WORTH_REMOVING, Evidence, effect_of
from bench.analysis.diagnosis.experiments import clears
from bench.analysis.diagnosis.surroundings import CONNECTIONS
from bench.model.case import CONVOLUTIONS
from bench.model.diagnosis import Cause, Remedy
from bench.model.trials import TrialVariant, without

Trial = tuple[str, list[float]]  # an action, and its gain in each process


def find_remedies(
    evidence: Evidence, found: Sequence[Cause], rivals: Sequence[Evidence]
) -> list[Remedy]:
    """A change is listed only if its whole interval is a gain. Those never tried come last."""
    tried = [*_changes(evidence), *_rivals(evidence, rivals)]
    remedies = [
        Remedy(action, effect_of(gains)) for action, gains in tried if evidence.sign(gains) > 0
    ]
    remedies += _for_causes(evidence, found)
    return sorted(remedies, key=lambda each: -each.gain.mean_ns if each.gain else 0.0)


def gains_ns(evidence: Evidence, variant: str, against: str = TrialVariant.STREAM) -> list[float]:
    """What a variant takes off the usual iteration."""
    return [-change for change in evidence.change(variant, against)]


def graph_gains_ns(evidence: Evidence, variant: TrialVariant) -> list[float]:
    """A graph also spares a call that blocks now and then, which the usual iteration leaves out.

    A long loop holds that loss, and the host's other disturbances, which the period's cost bounds.
    """
    period = patterns.blocking_period(evidence.rounds, evidence.steps)
    blocked_ns = period.gap_ns * evidence.steps / period.steps if period else 0.0
    pairs = zip(
        gains_ns(evidence, variant),
        gains_ns(evidence, variant, TrialVariant.SUSTAINED),
        strict=True,
    )
    return [min(max(usual_ns, long_ns), usual_ns + blocked_ns) for usual_ns, long_ns in pairs]


def _changes(evidence: Evidence) -> Iterator[Trial]:
    yield "Replay many iterations as one CUDA graph", graph_gains_ns(evidence, TrialVariant.GRAPH)
    yield (
        "Replay each iteration as a CUDA graph",
        graph_gains_ns(evidence, TrialVariant.GRAPH_OF_ONE),
    )
    if larger := evidence.trials.larger_input:
        factor = larger[0] / evidence.record.input[0]
        gains = evidence.paired(
            TrialVariant.STREAM,
            TrialVariant.LARGER,
            lambda old, new: old.usual_ns - new.usual_ns / factor,
        )
        yield f"Use a batch of {larger[0]} (the gain is for the same number of images)", gains
    for label in dict.fromkeys(evidence.record.sequence):
        if label not in CONVOLUTIONS:
            action = f"Drop {label}, or fuse it into the convolution (at most this gain)"
            yield action, gains_ns(evidence, without(label))
    old, new = clears(evidence)
    yield f"Use {new} in place of {old}", gains_ns(evidence, TrialVariant.OTHER_CLEAR)
    for variant, count in CONNECTIONS.items():
        gains = gains_ns(evidence, variant, TrialVariant.CONNECTIONS_8)
        yield f"Set CUDA_DEVICE_MAX_CONNECTIONS={count}", gains
    yield (
        "Set CUDA_MODULE_LOADING=EAGER",
        gains_ns(evidence, TrialVariant.EAGER, TrialVariant.CONNECTIONS_8),
    )


def _rivals(evidence: Evidence, rivals: Sequence[Evidence]) -> Iterator[Trial]:
    for rival in rivals:
        pairs = zip(
            evidence.usual(TrialVariant.STREAM), rival.usual(TrialVariant.STREAM), strict=False
        )
        action = f"Use {rival.algorithm} with a workspace limit of {rival.record.workspace}"
        yield action, [own_ns - other_ns for own_ns, other_ns in pairs]


def _for_causes(evidence: Evidence, found: Sequence[Cause]) -> Iterator[Remedy]:
    """bench changes no setting of the machine, so these are what the cause was seen to cost."""
    if Cause.OTHER_CONTEXT in found:
        length_ns = patterns.watched_holes(evidence.rounds).length_ns
        stretches = [each.queued for each in evidence.rounds if each.queued]
        lost = [
            patterns.holes_in([each], length_ns).share
            * each.elapsed_ns
            * evidence.steps
            / each.steps
            for each in stretches
        ]
        action = "Stop the desktop and other GPU programs (the gain is the holes in queued work)"
        yield Remedy(action, effect_of(lost))
    if Cause.CLOCK_RAMP in found:
        lock = "Lock the clocks, on a Jetson with `sudo jetson_clocks`"
        paced = causes.clock_losses_ns(evidence, TrialVariant.PACED, TrialVariant.STREAM)
        if evidence.reaches(paced, WORTH_REMOVING):
            yield Remedy(f"{lock} (the gain is what a paced loop loses)", effect_of(paced))
        else:
            yield Remedy(f"{lock}, and diagnose again: a slow host may then show", None)
    if evidence.trials.launch_blocking:
        yield Remedy("Unset CUDA_LAUNCH_BLOCKING", None)
    elif Cause.BLOCKING_CALL in found:
        yield Remedy("Try another algorithm or cuDNN, whose call may not block", None)
