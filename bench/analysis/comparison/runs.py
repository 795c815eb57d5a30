"""Compares two runs, and decides whether the newer one passes."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from bench.analysis.comparison.actions import Adviser
from bench.analysis.comparison.causes import find_causes
from bench.analysis.comparison.matching import (
    Pair,
    hardware_fields,
    machine_differences,
    match_cases,
    refuse_simulated_with_real,
)
from bench.analysis.comparison.policy import Acceptance, Policy, covered
from bench.analysis.comparison.result import (
    Blocker,
    CaseComparison,
    ChangeCause,
    Comparison,
    Verdict,
)
from bench.analysis.comparison.totals import network_changes, used_ids
from bench.analysis.comparison.verdicts import (
    THRESHOLDS,
    figure_changes,
    status_of,
    verdict_by_status,
    verdict_by_times,
)
from bench.analysis.sweep import SweepResult
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status, Summary
from bench.selection import select

_RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}


def compare_runs(
    old: Summary, new: Summary, policy: Policy | None = None, *, interleaved: bool = False
) -> Comparison:
    """Compares two runs case by case. `interleaved` says that their processes took turns.

    Every case is judged before the policy's `only` picks some, so picking changes no verdict.
    """
    policy = policy or Policy()
    refuse_simulated_with_real([("The old run", old), ("the new run", new)])
    environment = machine_differences(old, new)
    hardware = hardware_fields(environment)
    thresholds = {**THRESHOLDS, **policy.thresholds}

    pairs = match_cases(old.cases, new.cases)
    cases = list(_judge(pairs, thresholds, interleaved, policy.false_alarm_rate))
    unused = _accept(cases, policy.accepted)
    before, after = SweepResult(old), SweepResult(new)
    adviser = Adviser(after)
    picked = select([case.record.id for case in cases], policy.only)
    cases = [_advised(cases[index], adviser, bool(hardware)) for index in picked]
    cases.sort(key=lambda case: (_RANK[case.verdict], -(case.lost_ns or 0.0)))

    if policy.only:
        before = _groups_with(old, [case.old for case in cases])
        after = _groups_with(new, [case.new for case in cases])
    cases = _marked_as_used(cases, used_ids(before), used_ids(after))
    gated = [case for case in cases if policy.gate.includes(case)]

    blocked = {
        Blocker.HARDWARE: bool(hardware),
        Blocker.OLD_UNFINISHED: not old.complete,
        Blocker.NEW_UNFINISHED: not new.complete,
        Blocker.NOTHING_COMPARED: not any(case.figure for case in gated),
        Blocker.MOSTLY_INCONCLUSIVE: _mostly_inconclusive(gated, thresholds),
    }
    return Comparison(
        old=old,
        new=new,
        interleaved=interleaved,
        thresholds=thresholds,
        fail_on=policy.fail_on,
        gate=policy.gate,
        totals=tuple(network_changes(before, after, pairs, thresholds[Figure.STREAM])),
        environment=environment,
        hardware=hardware,
        cases=tuple(cases),
        blockers=tuple(blocker for blocker, applies in blocked.items() if applies),
        unused_acceptances=unused,
    )


def _judge(
    pairs: Sequence[Pair], thresholds: Mapping[Figure, float], interleaved: bool, rate: float
) -> Iterator[CaseComparison]:
    olds: list[CaseRecord] = []
    news: list[CaseRecord] = []
    for old, new in pairs:
        if verdict := verdict_by_status(status_of(old), status_of(new)):
            yield CaseComparison(old, new, verdict, causes=find_causes(old, new, verdict, {}))
        elif old and new:
            olds.append(old)
            news.append(new)

    all_changes = figure_changes(olds, news, thresholds, drifts=not interleaved, rate=rate)
    for old, new, changes in zip(olds, news, all_changes, strict=True):
        verdict, figure = verdict_by_times(changes)
        causes = find_causes(old, new, verdict, changes)
        yield CaseComparison(old, new, verdict, figure, changes, causes)


def _groups_with(run: Summary, picked: Sequence[CaseRecord | None]) -> SweepResult:
    """Returns the part of a run that has the picked cases, with every rival of each."""
    works = {record.key.work for record in picked if record}
    return SweepResult(replace(run, cases=[each for each in run.cases if each.key.work in works]))


def _marked_as_used(
    cases: Sequence[CaseComparison], old_ids: set[str], new_ids: set[str]
) -> list[CaseComparison]:
    """Marks the cases that either run would ship.

    The old run's best counts even if another case has overtaken it, since a program that pinned it
    goes on running it after the upgrade.
    """

    def is_used(case: CaseComparison) -> bool:
        return bool((case.old and case.old.id in old_ids) or (case.new and case.new.id in new_ids))

    return [replace(case, used=True) if is_used(case) else case for case in cases]


def _accept(cases: list[CaseComparison], acceptances: Sequence[Acceptance]) -> tuple[str, ...]:
    """Marks the accepted cases in place, and returns the lines that excuse none."""
    unused = []
    for acceptance in acceptances:
        positions = covered(acceptance, cases)
        if not positions:
            unused.append(acceptance.line)
        for index in positions:
            cases[index] = replace(cases[index], accepted=True)
    return tuple(unused)


def _advised(case: CaseComparison, adviser: Adviser, other_hardware: bool) -> CaseComparison:
    if other_hardware and case.verdict is Verdict.SLOWER:
        case = replace(case, causes=(ChangeCause.HARDWARE, *case.causes))
    action = adviser.action(case)
    return replace(case, action=action) if action else case


def _mostly_inconclusive(
    cases: Sequence[CaseComparison], thresholds: Mapping[Figure, float]
) -> bool:
    """Returns whether over half of the cases that ran in both runs could hide a slowdown."""

    def may_be_slower(case: CaseComparison) -> bool:
        if case.figure is None or (interval := case.changes[case.figure].interval) is None:
            return True
        return interval[1] > 1 + thresholds[case.figure]

    judged = (case for case in cases if not case.only_informs)
    timed = [case for case in judged if status_of(case.old) is status_of(case.new) is Status.OK]
    doubts = sum(case.verdict is Verdict.INCONCLUSIVE and may_be_slower(case) for case in timed)
    return 2 * doubts > len(timed)
