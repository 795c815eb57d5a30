"""Compares two traces of one program: its pace, its idle and busy time, and its findings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bench.analysis.comparison.result import Verdict
from bench.analysis.estimate import Estimate, estimate
from bench.errors import InputError
from bench.model.timeline import Timeline
from bench.trace.analysis import Analysis, analyse
from bench.trace.explain import explain
from bench.trace.explanation import Explanation, FindingKind, GapCause, KernelKind, RepeatingStep
from bench.trace.kinds import busy_by_kind, busy_shares_ns
from bench.trace.scope import Scope
from bench.trace.steps import Steps, find_steps

K = TypeVar("K")

_UNLIKE_FACTOR = 1.5  # in the number of kernels


@dataclass(frozen=True)
class TraceSide:
    """One trace's figures on its busiest GPU. They are per step if both traces have steps."""

    name: str
    explanation: Explanation
    device: int
    step: RepeatingStep | None
    kernels: int
    time: Estimate
    causes_ns: Mapping[GapCause, float]
    kinds_ns: Mapping[KernelKind, float]

    @property
    def findings(self) -> list[FindingKind]:
        """The kinds of its findings, in their order, without the one that is no fault."""
        kinds = dict.fromkeys(finding.kind for finding in self.explanation.findings)
        return [kind for kind in kinds if kind is not FindingKind.DEEP_QUEUE]


@dataclass(frozen=True)
class TraceComparison:
    """Two traces side by side, and the verdict on their pace."""

    old: TraceSide
    new: TraceSide
    threshold: float

    @property
    def per_step(self) -> bool:
        """Whether the figures are those of one step, which have error bars."""
        return self.old.step is not None

    @property
    def verdict(self) -> Verdict:
        """Whether the new trace is slower, faster or the same. Only steps can tell."""
        old, new = self.old.time, self.new.time
        if not self.per_step or self.unlike:
            return Verdict.INCONCLUSIVE
        if new.surely_above(old, self.threshold):
            return Verdict.SLOWER
        if old.surely_above(new, self.threshold):
            return Verdict.FASTER
        doubt_ns = abs(new.mean - old.mean) + float(np.hypot(old.noise or 0, new.noise or 0))
        return Verdict.UNCHANGED if doubt_ns <= self.threshold * old.mean else Verdict.INCONCLUSIVE

    @property
    def unlike(self) -> bool:
        """Whether the kernels differ so much in number that the work may not be the same.

        Steps that the program itself marks alike are the same work, whatever they launch.
        """
        old, new = self.old, self.new
        if old.step and new.step and old.step.range and old.step.range == new.step.range:
            return False
        return max(old.kernels, new.kernels) > _UNLIKE_FACTOR * min(old.kernels, new.kernels)

    @property
    def came(self) -> list[FindingKind]:
        """The findings that only the new trace has."""
        return [kind for kind in self.new.findings if kind not in self.old.findings]

    @property
    def went(self) -> list[FindingKind]:
        """The findings that only the old trace has."""
        return [kind for kind in self.old.findings if kind not in self.new.findings]

    @property
    def stayed(self) -> list[FindingKind]:
        """The findings that both traces have."""
        return [kind for kind in self.new.findings if kind in self.old.findings]


@dataclass(frozen=True)
class ExplainedTrace:
    """A trace with its explanation, and the steps of the GPU that ran the most operations."""

    name: str
    analysis: Analysis
    explanation: Explanation
    device: int
    steps: Steps | None

    @classmethod
    def of(cls, name: str, timeline: Timeline, scope: Scope) -> "ExplainedTrace":
        """Explains a trace, and refuses one with no GPU work."""
        analysis = analyse(timeline, scope)
        explanation = explain(analysis)
        if not explanation.has_activity:
            raise InputError(f"{name} shows no GPU work to compare. Run explain on it to see why.")
        device = int(max(explanation.devices, key=lambda each: each.operations).id)
        return cls(name, analysis, explanation, device, find_steps(analysis, device))


def compare_traces(old: ExplainedTrace, new: ExplainedTrace, threshold: float) -> TraceComparison:
    """Compares two traces step for step, or as wholes unless both have steps."""
    if old.explanation.simulated != new.explanation.simulated:
        simulated, real = (old, new) if old.explanation.simulated else (new, old)
        raise InputError(
            f"{simulated.name} is simulated and {real.name} is not, so their times say nothing "
            "about each other. Compare two traces of one kind."
        )
    if old.steps and new.steps:
        return TraceComparison(_per_step(old, old.steps), _per_step(new, new.steps), threshold)
    return TraceComparison(_whole(old), _whole(new), threshold)


def _whole(trace: ExplainedTrace) -> TraceSide:
    (usage,) = (each for each in trace.explanation.devices if each.id == trace.device)
    return TraceSide(
        name=trace.name,
        explanation=trace.explanation,
        device=trace.device,
        step=None,
        kernels=usage.kernels + usage.graph_launches,
        time=Estimate(usage.span_ns or 0, None),
        causes_ns=_shared(usage.causes, 1),
        kinds_ns=_shared(usage.busy_by_kind, 1),
    )


def _per_step(trace: ExplainedTrace, steps: Steps) -> TraceSide:
    """Counts only the time of whole steps, so that idle and busy time add up to one step."""
    timeline, step = trace.analysis.timeline, steps.summary()
    from_ns, to_ns = (int(each) - timeline.origin_ns for each in steps.ends_ns[[0, -1]])
    analysis = analyse(timeline, Scope(from_ns=from_ns, to_ns=to_ns))
    own = analysis.gaps.device == trace.device
    causes_ns = {cause: int(each.sum(where=own)) for cause, each in analysis.causes.items()}
    kinds_ns = busy_by_kind(analysis.linked, busy_shares_ns(analysis), trace.device)
    return TraceSide(
        name=trace.name,
        explanation=trace.explanation,
        device=trace.device,
        step=step,
        kernels=step.kernels,
        time=estimate(np.diff(steps.ends_ns).tolist()),
        causes_ns=_shared(causes_ns, step.count),
        kinds_ns=_shared(kinds_ns, step.count),
    )


def _shared(totals_ns: Mapping[K, int], steps: int) -> dict[K, float]:
    return {key: total_ns / steps for key, total_ns in totals_ns.items() if total_ns}
