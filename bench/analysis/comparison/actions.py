"""Chooses what to do about a regression, from the other cases that the new run measured."""

from collections.abc import Sequence
from functools import cached_property

from bench.analysis.comparison.result import (
    Action,
    ActionKind,
    CaseComparison,
    ChangeCause,
    Verdict,
)
from bench.analysis.figures import pace
from bench.analysis.groups import Entry, Group, fastest
from bench.analysis.sweep import SweepResult
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status

LEAST_GAIN = 0.03  # below this a change of algorithm is not worth advising


class Adviser:
    """A source of advice that knows every case of the new run, even those --only leaves out."""

    def __init__(self, result: SweepResult) -> None:
        self._result = result

    def action(self, case: CaseComparison) -> Action | None:
        """Returns what to do about a case, or None if it needs nothing."""
        if case.only_informs:
            return None
        if case.verdict is Verdict.MISSING:
            return Action(ActionKind.MEASURE)
        if case.verdict not in (Verdict.SLOWER, Verdict.LOST, Verdict.WRONG):
            return None
        if ChangeCause.HARDWARE in case.causes:
            return Action(ActionKind.MATCH_HARDWARE)
        if ChangeCause.GPU_CLOCK in case.causes:
            return Action(ActionKind.FIX_CLOCKS)
        if ChangeCause.MEMORY_REFUSED in case.causes:
            return Action(ActionKind.FREE_MEMORY)
        if case.figure is Figure.COLD:
            return Action(ActionKind.WARM_UP)
        if case.causes[:1] in ((ChangeCause.HOST,), (ChangeCause.IDLE,)):
            return _feed_the_gpu(case)
        if ChangeCause.OTHER_STEPS in case.causes:
            return Action(ActionKind.CHECK_STEPS)

        peers = self._groups[case.record.id].entries
        if case.record.status is Status.OVER_LIMIT and case.record.workspace_required_bytes:
            return _raise_workspace(case.record, peers)
        return _pin(case, peers) or _without_a_better_case(case, peers)

    @cached_property
    def _groups(self) -> dict[str, Group]:
        return {entry.record.id: group for group in self._result.groups for entry in group.entries}


def _feed_the_gpu(case: CaseComparison) -> Action:
    graph, change = pace(case.record, Figure.GRAPH), case.change
    if graph and change and graph.mean < change.new * (1 - LEAST_GAIN):
        return Action(ActionKind.USE_GRAPH, time_ns=graph.mean)
    return Action(ActionKind.CHECK_HOST)


def _raise_workspace(record: CaseRecord, peers: Sequence[Entry]) -> Action:
    same = [peer for peer in peers if peer.ok and peer.ran.algorithm == record.algorithm]
    time = fastest(same).stream if same else None
    return Action(
        ActionKind.RAISE_WORKSPACE,
        time_ns=time.mean if time else None,
        workspace_bytes=record.workspace_required_bytes,
    )


def _pin(case: CaseComparison, peers: Sequence[Entry]) -> Action | None:
    """Advises pinning the fastest other algorithm, preferring those within the workspace limit."""
    record = case.record
    ran = Entry(record).ran
    others = [peer for peer in peers if peer.ok and peer.ran != ran and peer.stream]
    if record.status is Status.OK:
        others = [peer for peer in others if _is_better(peer, case)]
    limit = record.workspace_limit_bytes
    fitting = [
        peer
        for peer in others
        if limit is None or (peer.record.workspace_required_bytes or 0) <= limit
    ]
    if not others:
        return None
    best = fastest(fitting or others)
    assert best.stream is not None
    need = None if fitting else best.record.workspace_required_bytes
    return Action(ActionKind.PIN, best.ran, best.stream.mean, need)


def _is_better(peer: Entry, case: CaseComparison) -> bool:
    """Returns whether a peer is faster in the figure that regressed, and no slower running free."""
    change, stream = case.change, case.changes.get(Figure.STREAM)
    if case.figure is None or change is None:
        return False
    time = pace(peer.record, case.figure)
    if stream and peer.stream and peer.stream.mean > stream.new * (1 + LEAST_GAIN):
        return False
    return time is not None and time.mean < change.new * (1 - LEAST_GAIN)


def _without_a_better_case(case: CaseComparison, peers: Sequence[Entry]) -> Action:
    tried = {peer.ran.algorithm for peer in peers}
    old_pick = case.old.resolved if case.old and case.old.status is Status.OK else None
    if old_pick and ChangeCause.OTHER_ALGORITHM in case.causes and old_pick.algorithm not in tried:
        time = case.changes.get(Figure.STREAM)
        return Action(ActionKind.TRY_OLD_PICK, old_pick, time.old if time else None)
    return Action(ActionKind.STAY_OR_REPORT if len(tried) > 1 else ActionKind.SWEEP_ALGORITHMS)
