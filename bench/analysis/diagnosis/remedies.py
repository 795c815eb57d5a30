"""Lists what to do about a case, ranked by the gain that was measured."""

from collections.abc import Iterator, Sequence

from bench.analysis.diagnosis import causes, patterns
from bench.analysis.diagnosis.evidence import WORTH_REMOVING, CaseEvidence, effect_of
from bench.analysis.diagnosis.experiments import CONNECTIONS, clears
from bench.model.case import CONVOLUTIONS
from bench.model.diagnosis import LossCause, Remedy
from bench.model.operation import Direction
from bench.model.trials import TrialVariant, without

_Gains = tuple[str, list[float]]  # an action, and its gain in each process


def find_remedies(
    evidence: CaseEvidence, found: Sequence[LossCause], rivals: Sequence[CaseEvidence]
) -> list[Remedy]:
    """Returns the remedies for a case, largest gain first and untried ones last.

    A change that was tried is listed only if its whole interval is a gain.
    """
    tried = [*_changes(evidence), *_rivals(evidence, rivals)]
    remedies = [
        Remedy(action, effect_of(gains)) for action, gains in tried if evidence.sign(gains) > 0
    ]
    remedies += _for_causes(evidence, found)
    return sorted(remedies, key=lambda each: -each.gain.mean_ns if each.gain else 0.0)


def gains_ns(
    evidence: CaseEvidence, variant: str, against: str = TrialVariant.STREAM
) -> list[float]:
    """Returns the time that a variant takes off the usual iteration in each process."""
    return [-change for change in evidence.change(variant, against)]


def graph_gains_ns(evidence: CaseEvidence, variant: TrialVariant) -> list[float]:
    """Returns the time that a graph saves an iteration in each process.

    A graph also avoids a call that blocks now and then, which only a long run shows. A long run
    includes OS noise as well, so the extra gain is capped at the measured cost of blocking.
    """
    period = patterns.blocking_period(evidence.rounds, evidence.steps)
    blocked_ns = period.gap_ns * evidence.steps / period.steps if period else 0.0
    pairs = zip(
        gains_ns(evidence, variant),
        gains_ns(evidence, variant, TrialVariant.SUSTAINED),
        strict=True,
    )
    return [min(max(usual_ns, long_ns), usual_ns + blocked_ns) for usual_ns, long_ns in pairs]


def _changes(evidence: CaseEvidence) -> Iterator[_Gains]:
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
    forward = evidence.record.direction is Direction.FORWARD
    or_fuse = ", or fuse it into the convolution" if forward else ""
    for label in dict.fromkeys(evidence.record.sequence):
        if label not in CONVOLUTIONS:
            action = f"Drop {label}{or_fuse} (at most this gain)"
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


def _rivals(evidence: CaseEvidence, rivals: Sequence[CaseEvidence]) -> Iterator[_Gains]:
    for rival in rivals:
        pairs = zip(
            evidence.usual(TrialVariant.STREAM), rival.usual(TrialVariant.STREAM), strict=False
        )
        action = f"Use {rival.algorithm} with a workspace limit of {rival.record.workspace}"
        yield action, [own_ns - other_ns for own_ns, other_ns in pairs]


def _for_causes(evidence: CaseEvidence, found: Sequence[LossCause]) -> Iterator[Remedy]:
    """Yields the remedies that bench cannot try, because it changes no setting of the machine.

    Their gain, where they have one, is what the cause was seen to cost.
    """
    if LossCause.OTHER_CONTEXT in found:
        length_ns = patterns.watched_holes(evidence.rounds).length_ns
        stretches = [each.queued for each in evidence.rounds if each.queued]
        lost = [
            patterns.per_iteration_ns(
                patterns.holes_in([each], length_ns).share * each.elapsed_ns, each, evidence.steps
            )
            for each in stretches
        ]
        action = "Stop the desktop and other GPU programs (the gain is the time that they took)"
        yield Remedy(action, effect_of(lost))
    if LossCause.CLOCK_RAMP in found:
        lock = "Lock the clocks, on a Jetson with `sudo jetson_clocks`"
        paced = causes.clock_losses_ns(evidence, TrialVariant.PACED, TrialVariant.STREAM)
        if evidence.reaches(paced, WORTH_REMOVING):
            yield Remedy(
                f"{lock} (the gain is for a loop that pauses between frames)", effect_of(paced)
            )
        else:
            yield Remedy(f"{lock}, and diagnose again: a slow host may then show", None)
    if evidence.trials.launch_blocking:
        yield Remedy("Unset CUDA_LAUNCH_BLOCKING", None)
    elif LossCause.BLOCKING_CALL in found:
        yield Remedy("Try another algorithm or cuDNN, whose call may not block", None)
