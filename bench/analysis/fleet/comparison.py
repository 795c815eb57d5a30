"""Compares two fleets board by board, and decides whether the newer one passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from msgspec import structs

from bench.analysis.comparison.matching import check_unique_ids
from bench.analysis.comparison.policy import Policy
from bench.analysis.comparison.result import CaseComparison, Comparison, Verdict
from bench.analysis.comparison.runs import compare_runs
from bench.analysis.fleet.boards import FleetBoard, boards_of
from bench.analysis.groups import partition
from bench.errors import InputError
from bench.model.fleet import FleetRuns
from bench.model.records import split_by_cudnn
from bench.model.summary import Summary
from bench.selection import select


class PairState(str, Enum):
    """What could be done with one board's two runs."""

    COMPARED = "compared"
    REFUSED = "refused"  # A run is damaged, or the two are of kinds that are never compared.
    MISSING = "missing"  # Only the old fleet has a run of it, or the new one failed to get one.
    NEW = "new"  # Only the new fleet has a run of it.
    SKIPPED = "skipped"  # --only picks none of its cases.


@dataclass(frozen=True, eq=False)
class BoardPair:
    """One board in both fleets. A side is None if that fleet does not list the board."""

    host: str
    old: FleetBoard | None
    new: FleetBoard | None
    pairing: PairState
    passed: bool
    comparison: Comparison | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class Finding:
    """One case that fails in the same way on some boards."""

    pairs: tuple[BoardPair, ...]
    worst: CaseComparison  # on the board that lost most


@dataclass(frozen=True)
class FleetComparison:
    """The result of comparing two fleets."""

    pairs: tuple[BoardPair, ...]  # The failed come first, and then those whose total grew most.

    @property
    def compared(self) -> dict[BoardPair, Comparison]:
        """The comparison of each board that has one."""
        return {pair: pair.comparison for pair in self.pairs if pair.comparison}

    @property
    def passed(self) -> bool:
        """Whether some board was compared and none failed, so that the exit status is 0."""
        return bool(self.compared) and all(pair.passed for pair in self.pairs)

    @property
    def simulated(self) -> bool:
        """Whether any board that was compared says that it is not real."""
        return any(each.new.simulated for each in self.compared.values())

    @cached_property
    def findings(self) -> list[Finding]:
        """The cases that fail: by verdict, then those in use, then by the time lost on all boards.

        A board whose hardware changed has none, since that alone can change every time.
        """
        failures = (
            (pair, case)
            for pair, comparison in self.compared.items()
            for case in comparison.cases
            if comparison.fails(case) and not comparison.hardware
        )
        alike = partition(failures, lambda each: (each[1].verdict, each[1].record.id)).values()

        def order(own: Sequence[tuple[BoardPair, CaseComparison]]) -> tuple[int, bool, float]:
            cases = [case for _, case in own]
            used = any(case.used for case in cases)
            return list(Verdict).index(cases[0].verdict), not used, -sum(map(_lost_ns, cases))

        return [
            Finding(tuple(pair for pair, _ in own), max((case for _, case in own), key=_lost_ns))
            for own in sorted(alike, key=order)
        ]


def _lost_ns(case: CaseComparison) -> float:
    return case.lost_ns or 0.0


def compare_fleets(old: FleetRuns, new: FleetRuns, policy: Policy) -> FleetComparison:
    """Compares the boards that have the same name. One that cannot be compared costs only itself.

    The boards share the rate of false alarms, or a large fleet would nearly always fail.
    """
    olds, news = ({board.host: board for board in boards_of(side)} for side in (old, new))
    in_both = sum(host in old.summaries for host in new.summaries)
    policy = replace(policy, false_alarm_rate=policy.false_alarm_rate / max(1, in_both))
    if policy.only:  # This refuses a pattern that matches no case on any board.
        select(_ids([*old.summaries.values(), *new.summaries.values()]), policy.only)
    pairs = [_pair(host, olds.get(host), news.get(host), policy) for host in news | olds]
    return FleetComparison(tuple(sorted(_with_shared_acceptances(pairs), key=_worst_first)))


def _pair(host: str, old: FleetBoard | None, new: FleetBoard | None, policy: Policy) -> BoardPair:
    if damage := [side.damage for side in (old, new) if side and side.damage]:
        return BoardPair(host, old, new, PairState.REFUSED, passed=False, refusal=" ".join(damage))
    if new is None or new.summary is None:
        was_expected = new is not None or (old is not None and old.summary is not None)
        fails = was_expected and Verdict.MISSING in policy.fail_on
        return BoardPair(host, old, new, PairState.MISSING, passed=not fails)
    if old is None or old.summary is None:
        return BoardPair(host, old, new, PairState.NEW, passed=True)

    before, after = _first_cudnn(old.summary), _first_cudnn(new.summary)
    only = [pattern for pattern in policy.only if _matches(pattern, _ids([before, after]))]
    if policy.only and not only:
        return BoardPair(host, old, new, PairState.SKIPPED, passed=True)
    try:
        check_unique_ids(before.cases, "The old run")
        check_unique_ids(after.cases, "The new run")
        comparison = compare_runs(before, after, replace(policy, only=only))
    except InputError as error:
        return BoardPair(host, old, new, PairState.REFUSED, passed=False, refusal=str(error))
    return BoardPair(host, old, new, PairState.COMPARED, comparison.passed, comparison)


def _first_cudnn(summary: Summary) -> Summary:
    return next(iter(split_by_cudnn(summary).values()), summary)


def _ids(runs: Sequence[Summary]) -> list[str]:
    return list(dict.fromkeys(record.id for run in runs for record in run.cases))


def _matches(pattern: str, ids: Sequence[str]) -> bool:
    try:
        return bool(select(ids, [pattern]))
    except InputError:
        return False


def _with_shared_acceptances(pairs: Sequence[BoardPair]) -> list[BoardPair]:
    """Calls a line of --accept unused only if it excuses nothing on any board."""
    unused = [set(pair.comparison.unused_acceptances) for pair in pairs if pair.comparison]

    def shared(comparison: Comparison) -> Comparison:
        lines = (line for line in comparison.unused_acceptances if all(line in s for s in unused))
        return structs.replace(comparison, unused_acceptances=tuple(lines))

    return [replace(p, comparison=shared(p.comparison)) if p.comparison else p for p in pairs]


def _worst_first(pair: BoardPair) -> tuple[bool, bool, float]:
    total = pair.comparison.worst_total if pair.comparison else None
    return pair.passed, pair.comparison is None, -(total.best.ratio if total else 0.0)
