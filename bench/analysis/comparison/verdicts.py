"""One case's verdict: from how it ended in each run, and then from its times."""

from collections.abc import Mapping

from bench.analysis.comparison.result import Change, Outcome, Verdict
from bench.analysis.comparison.samples import JUDGED
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status


def verdict_by_status(old: Status | None, new: Status | None) -> Verdict | None:
    """None if the case ran well in both, so that its times decide."""
    if new in (None, Status.PENDING):
        return Verdict.MISSING
    if new is Status.WRONG and old is not Status.WRONG:
        return Verdict.WRONG
    if old in (None, Status.PENDING):
        return Verdict.NEW
    if old is Status.OK:
        return None if new is Status.OK else Verdict.LOST
    return Verdict.GAINED if new is Status.OK else Verdict.UNCHANGED


def status_of(record: CaseRecord | None) -> Status | None:
    """None for a case that its run lacks."""
    return None if record is None else record.status


def verdict_by_times(changes: Mapping[Figure, Change]) -> tuple[Verdict, Figure | None]:
    """Any slower figure makes a case slower. Only its main figure has to be quiet."""
    judged = [figure for figure in JUDGED if figure in changes]
    if not judged:
        return Verdict.INCONCLUSIVE, None
    main = judged[0]
    if changes[main].outcome is Outcome.TOO_FEW:
        main = next((each for each in judged if changes[each].interval), main)

    for figure in judged:
        if changes[figure].outcome is Outcome.SLOWER:
            return Verdict.SLOWER, figure
    if changes[main].outcome is Outcome.FASTER:
        return Verdict.FASTER, main
    for figure in judged:
        if changes[figure].outcome is Outcome.UNPROVEN and changes[figure].ratio > 1:
            return Verdict.INCONCLUSIVE, figure
    if changes[main].outcome is not Outcome.UNCHANGED:
        return Verdict.INCONCLUSIVE, main
    for figure in judged:
        if changes[figure].outcome is Outcome.FASTER:
            return Verdict.FASTER, figure
    return Verdict.UNCHANGED, main
