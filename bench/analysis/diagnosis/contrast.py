"""Answers, in plain words, the questions that people ask about two algorithms on one layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from bench.analysis.diagnosis.evidence import CaseEvidence
from bench.analysis.diagnosis.remedies import gains_ns, graph_gains_ns
from bench.analysis.estimate import estimate
from bench.model.candidate import Algorithm
from bench.model.diagnosis import AlgorithmContrast, Answer, LossCause, LossFinding
from bench.model.trials import TrialVariant
from bench.trace.names import helper_role, shorten
from bench.units import format_ns, format_shape

_INDEX_ROLE = "offsets"
_MOST = 0.75
# Each of these completes a sentence whose subject is a case.
STATES = {
    LossCause.HOST_BOUND: "waits for the host",
    LossCause.DEVICE_GAPS: "idles between its kernels",
    LossCause.OTHER_CONTEXT: "loses time to another context",
    LossCause.BLOCKING_CALL: "idles while a call blocks",
    LossCause.CLOCK_RAMP: "runs at a lowered clock",
    LossCause.GPU_BOUND: "keeps the GPU busy",
    LossCause.INCONCLUSIVE: "is inconclusive",
}
_HIDDEN_BY_GRAPHS = (
    LossCause.HOST_BOUND,
    LossCause.DEVICE_GAPS,
    LossCause.BLOCKING_CALL,
    LossCause.CLOCK_RAMP,
)


@dataclass(frozen=True)
class ContrastSide:
    """One of the two cases that are contrasted, with what was found about it."""

    evidence: CaseEvidence
    findings: Sequence[LossFinding]

    @property
    def name(self) -> str:
        """The algorithm that the case ran."""
        return self.evidence.algorithm

    @property
    def causes(self) -> list[LossCause]:
        """The causes of the case's lost time, largest first."""
        return [finding.cause for finding in self.findings]


def contrast(one: ContrastSide, other: ContrastSide) -> AlgorithmContrast:
    """Answers each question about two cases. Only PRECOMP is asked about its index step."""
    answers = [Answer("Why does one idle and the other not?", _why(one, other))]
    for side, rival in ((one, other), (other, one)):
        if side.name == Algorithm.IMPLICIT_PRECOMP_GEMM:
            question = "Is PRECOMP's index step run on every call, and on the CPU or the GPU?"
            answers.append(Answer(question, _index_step(side.evidence, rival.evidence)))
    answers += [
        Answer("Can the idle time be hidden?", f"{_hiding(one)} {_hiding(other)}"),
        Answer("Which is faster regardless?", _faster(one.evidence, other.evidence)),
    ]
    record = one.evidence.record
    title = f"{one.name} against {other.name} on {record.layer}, {format_shape(record.input)}"
    return AlgorithmContrast(title, (record.id, other.evidence.record.id), answers)


def _why(one: ContrastSide, other: ContrastSide) -> str:
    if one.causes == other.causes == [LossCause.GPU_BOUND]:
        opening = "Neither idles here."
    elif one.causes == other.causes:
        opening = "Here they behave alike."
    else:
        opening = "They differ."
    return f"{opening} {_state(one)} {_state(other)}"


def _state(side: ContrastSide) -> str:
    evidence = side.evidence
    words = f"{side.name} {' and '.join(STATES[cause] for cause in side.causes)}"
    if evidence.usual(TrialVariant.QUEUED):
        queued_ns = evidence.stated_ns(TrialVariant.QUEUED)
        words += (
            f": an iteration is {_launches_take(evidence.trials.launches)} the host "
            f"{format_ns(evidence.host_ns())} and the GPU {format_ns(queued_ns)}"
        )
    first = side.findings[0]
    told = first.cause in (LossCause.HOST_BOUND, LossCause.GPU_BOUND)  # by the figures above
    return f"{words}." if told else f"{words}. {first.evidence}"


def _index_step(evidence: CaseEvidence, rival: CaseEvidence) -> str:
    record = evidence.record
    traces = [each.trace for each in evidence.trials.rounds if each.trace]
    traced = [
        kernel
        for trace in traces
        for kernel in trace.kernels
        if kernel.helper == _INDEX_ROLE and not trace.dropped_records
    ]
    captured = [name for name in record.kernels or () if helper_role(name) == _INDEX_ROLE]
    if traced:
        per_call = median(kernel.launches for kernel in traced)
        how_often = "on every call" if per_call > 0.95 else f"on {per_call:.0%} of the calls"
        words = (
            f"On the GPU, {how_often}: the trace shows {traced[0].name}, which takes "
            f"{format_ns(median(kernel.time_ns for kernel in traced))} a call."
        )
    elif captured:
        words = (
            f"On the GPU, and not only once: a later call, captured as a graph, launches "
            f"{shorten(captured[0])}. Counting and timing its runs needs CUPTI."
        )
    elif record.kernels:
        names = ", ".join(dict.fromkeys(map(shorten, record.kernels)))
        words = f"No kernel of this call is known as an index step. It launches {names}."
    else:
        words = "That is unknown: the call could be neither captured nor traced."
    own_ns, rival_ns = (
        median(each.conv_host_ns or 0.0 for each in side.rounds) for side in (evidence, rival)
    )
    return (
        f"{words} On the CPU the whole call takes {format_ns(own_ns)}, launches included, against "
        f"{format_ns(rival_ns)} for {rival.algorithm}."
    )


def _hiding(side: ContrastSide) -> str:
    evidence, causes = side.evidence, side.causes
    if causes == [LossCause.GPU_BOUND]:
        return f"{side.name} has none to hide."
    gains = graph_gains_ns(evidence, TrialVariant.GRAPH)
    if not gains:
        reason = evidence.why_skipped(TrialVariant.GRAPH)
        words = f"{side.name} could not be tried as a graph: {reason}."
    elif evidence.sign(gains) > 0 and any(cause in _HIDDEN_BY_GRAPHS for cause in causes):
        lost_ns = sum(finding.lost_ns or 0.0 for finding in side.findings)
        extent = "yes" if median(gains) >= _MOST * lost_ns else "in part"
        words = f"For {side.name}, {extent}: {_graph_effect(evidence, gains)}."
    else:
        words = f"For {side.name}, a CUDA graph was not shown to help."
    if LossCause.OTHER_CONTEXT in causes:
        words += " Nothing in this process can hide another context's turns."
    return words


def _graph_effect(evidence: CaseEvidence, gains: Sequence[float]) -> str:
    """Says what a graph does to the usual iteration, and what more it saves in a long run."""
    free, graph = (
        format_ns(evidence.stated_ns(each)) for each in (TrialVariant.STREAM, TrialVariant.GRAPH)
    )
    words = f"a CUDA graph takes an iteration from {free} to {graph}"
    blocked_ns = estimate(gains).mean - estimate(gains_ns(evidence, TrialVariant.GRAPH)).mean
    if blocked_ns > 0:
        words += (
            f", and saves {format_ns(blocked_ns)} more in a long run, where a call blocks now and "
            "then"
        )
    return words


def _faster(one: CaseEvidence, other: CaseEvidence) -> str:
    sentences = []
    for variant, how in (
        (TrialVariant.STREAM, "Running free"),
        (TrialVariant.QUEUED, "At the GPU's own pace"),
        (TrialVariant.GRAPH, "As a graph"),
    ):
        if not (one.usual(variant) and other.usual(variant)):
            continue
        fast, slow = sorted((one, other), key=lambda side: side.stated_ns(variant))
        fast_ns, slow_ns = fast.usual(variant), slow.usual(variant)
        times = " against ".join(format_ns(side.stated_ns(variant)) for side in (fast, slow))
        leads = [behind - ahead for ahead, behind in zip(fast_ns, slow_ns, strict=False)]
        verdict = f"{fast.algorithm} is faster" if fast.sign(leads) > 0 else "neither clearly leads"
        sentences.append(f"{how}, {verdict}: {times}.")
    return " ".join(sentences)


def _launches_take(count: int) -> str:
    return "1 launch, which takes" if count == 1 else f"{count} launches, which take"
