"""Turns the rows of a diagnosis and their trials into its conclusions."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import combinations

from bench.analysis.diagnosis.causes import find_causes, find_doubts
from bench.analysis.diagnosis.contrast import ContrastSide, contrast
from bench.analysis.diagnosis.evidence import CaseEvidence, effect_of
from bench.analysis.diagnosis.experiments import describe_experiments
from bench.analysis.diagnosis.remedies import find_remedies
from bench.analysis.groups import group_cases
from bench.model.candidate import Algorithm
from bench.model.diagnosis import AlgorithmContrast, CaseDiagnosis, LossCause, LossFinding
from bench.model.summary import SUMMARY, CaseRecord, Status
from bench.model.trials import Trials, TrialVariant
from bench.units import format_ns

ORIN_PAIR = {Algorithm.IMPLICIT_GEMM, Algorithm.IMPLICIT_PRECOMP_GEMM}
_SOUND = (Status.OK, Status.PENDING)


def conclude(
    records: Sequence[CaseRecord], trials: Mapping[str, Trials]
) -> tuple[list[CaseDiagnosis], list[AlgorithmContrast]]:
    """Returns a diagnosis of each row, and a contrast for each layer that has two algorithms."""
    diagnoses: dict[str, CaseDiagnosis] = {}
    contrasts = []
    for group in group_cases(records):
        rows = [entry.record for entry in group.entries]
        tried = [CaseEvidence(row, trials[row.id]) for row in rows if row.id in trials]
        judged = [each for each in tried if each.record.status in _SOUND and len(each.rounds) > 1]
        for evidence in judged:
            rivals = [other for other in judged if other.algorithm != evidence.algorithm]
            diagnoses[evidence.record.id] = _diagnose(evidence, rivals)
        sides = [ContrastSide(each, diagnoses[each.record.id].findings) for each in judged]
        if pair := _most_telling(sides):
            contrasts.append(contrast(*pair))
    cases = [diagnoses.get(row.id) or _not_judged(row, trials.get(row.id)) for row in records]
    return cases, contrasts


def profile_command(case_id: str, summary: str = SUMMARY, program: str = "bench") -> str:
    """Returns the command that runs a case again under Nsight Systems. `program` starts bench."""
    sweep = shlex.join(["sweep", summary, "--only", case_id, "--nvtx"])
    return f"nsys profile --trace=cuda,nvtx,osrt {program} {sweep}"


def ranked_findings(cases: Sequence[CaseDiagnosis]) -> list[tuple[CaseDiagnosis, LossFinding]]:
    """Returns the findings of all cases, with those that cost an iteration most time first.

    Causes of unknown cost follow, then the inconclusive cases, and then those that never idle.
    """

    def rank(pair: tuple[CaseDiagnosis, LossFinding]) -> tuple[bool, bool, float]:
        cause, lost_ns = pair[1].cause, pair[1].lost_ns
        return cause is LossCause.GPU_BOUND, cause is LossCause.INCONCLUSIVE, -(lost_ns or 0.0)

    return sorted(((case, finding) for case in cases for finding in case.findings), key=rank)


def _diagnose(evidence: CaseEvidence, rivals: Sequence[CaseEvidence]) -> CaseDiagnosis:
    record = evidence.record
    findings, next_steps, command = find_causes(evidence), [], None
    if not findings and (doubts := find_doubts(evidence)):
        findings = [
            LossFinding(LossCause.INCONCLUSIVE, None, " ".join(each.reason for each in doubts))
        ]
        next_steps = list(dict.fromkeys(each.next_step for each in doubts))
    elif not findings:
        findings, command = [_gpu_bound(evidence)], profile_command(record.id)
    causes = [finding.cause for finding in findings]
    return CaseDiagnosis(
        id=record.id,
        status=record.status,
        causes=causes,
        findings=findings,
        iteration=effect_of(evidence.usual(TrialVariant.STREAM)),
        experiments=describe_experiments(evidence, causes),
        remedies=find_remedies(evidence, causes, rivals),
        next_steps=next_steps,
        profile_command=command,
        trials=evidence.trials,
    )


def _gpu_bound(evidence: CaseEvidence) -> LossFinding:
    stretches = (stretch for each in evidence.rounds for stretch in (each.free, each.queued))
    covered_ns = sum(stretch.elapsed_ns for stretch in stretches if stretch)
    words = f"It has no idle time worth removing (watched for {format_ns(covered_ns)})."
    if not any(each.pairs for each in evidence.trials.rounds):
        words += " Without a kernel trace, some gaps inside a cuDNN call can go unseen."
    return LossFinding(LossCause.GPU_BOUND, None, words)


def _not_judged(record: CaseRecord, trials: Trials | None) -> CaseDiagnosis:
    if record.status in _SOUND:
        reason, next_step = "Fewer than two rounds were run.", "Run the diagnosis to its end."
    else:
        reason = f"The case ended as {record.status.value.replace('_', ' ')}: {record.reason}"
        next_step = "Pick a case that runs, with --only. `bench sweep` shows which do."
    return CaseDiagnosis(
        id=record.id,
        status=record.status,
        causes=[LossCause.INCONCLUSIVE],
        findings=[LossFinding(LossCause.INCONCLUSIVE, None, reason)],
        next_steps=[next_step],
        trials=trials,
    )


def _most_telling(sides: Sequence[ContrastSide]) -> tuple[ContrastSide, ContrastSide] | None:
    """Picks the two algorithms to contrast.

    It prefers IMPLICIT_GEMM with IMPLICIT_PRECOMP_GEMM, and then two whose causes differ.
    """
    pairs = [(one, other) for one, other in combinations(sides, 2) if one.name != other.name]
    return max(
        pairs,
        key=lambda pair: (
            {side.name for side in pair} == ORIN_PAIR,
            pair[0].causes != pair[1].causes,
        ),
        default=None,
    )
