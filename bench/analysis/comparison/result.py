"""Declares the result of a comparison, which its tables, page, JSON and JUnit report all show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from msgspec import Struct

from bench.analysis.comparison.samples import IDLE_PROFILE, JUDGED, only_disturbed
from bench.analysis.estimate import Estimate
from bench.analysis.network.totals import Network
from bench.model.candidate import engine_of, rank_of
from bench.model.figure import PLANNING, Figure, lost_share
from bench.model.summary import FAULTS, CaseRecord, Resolved, Status, Summary


class Verdict(str, Enum):
    """What happened to a case. Tables list cases in the order of these members."""

    WRONG = "wrong"
    LOST = "lost"
    SLOWER = "slower"
    MISSING = "missing"
    INCONCLUSIVE = "inconclusive"
    GAINED = "gained"
    NEW = "new"
    UNCHANGED = "unchanged"
    FASTER = "faster"


REGRESSIONS = (Verdict.SLOWER, Verdict.LOST, Verdict.WRONG, Verdict.MISSING)


class GateScope(str, Enum):
    """The cases that can fail a comparison."""

    ALL = "all"
    USED = "used"  # each layer's best and cuDNN's own pick, in either run

    def includes(self, case: "CaseComparison") -> bool:
        """Returns whether a case can fail the comparison."""
        return self is GateScope.ALL or case.used


class Outcome(str, Enum):
    """What happened to one figure."""

    SLOWER = "slower"
    FASTER = "faster"
    UNCHANGED = "unchanged"
    UNPROVEN = "unproven"  # looks changed, but chance or a busy CPU may explain it
    NOISY = "noisy"
    TOO_FEW = "too_few_repeats"


_MOVED = (Outcome.SLOWER, Outcome.FASTER)


class Change(Struct, frozen=True, gc=False):
    """How one figure of one case changed. `old` and `new` are geometric means over processes."""

    old: float
    new: float
    ratio: float
    interval: tuple[float, float] | None  # 95%, for this figure taken alone
    outcome: Outcome
    repeats_needed: int | None = None  # in each run, to settle it; None if no number would
    new_repeats_needed: int | None = None  # if only the new run can be made again
    hidden_by_ticks: bool = False  # the event clock is too coarse for these runs to settle it

    @property
    def lost_shares(self) -> tuple[float, float]:
        """The old and the new share of an iteration that is lost, for `STREAM_OVER_QUEUED`."""
        return max(0.0, lost_share(self.old, 1)), max(0.0, lost_share(self.new, 1))


class ChangeCause(str, Enum):
    """Why a case got its verdict, or what else changed in it."""

    HARDWARE = "hardware"
    GPU_CLOCK = "gpu_clock"
    MEMORY_REFUSED = "memory_refused"
    OTHER_ALGORITHM = "other_algorithm"
    OTHER_MATH = "other_math"
    OTHER_KERNELS = "other_kernels"
    SAME_KERNELS = "same_kernels"
    GPU_TIME = "gpu_time"  # the kernels' names are not known
    OTHER_STEPS = "other_steps"
    GRAPH_REPLAY = "graph_replay"
    HOST = "host"
    IDLE = "idle"
    COLD_START = "cold_start"
    MORE_WORKSPACE = "more_workspace"
    PLANNING = "planning"  # querying the heuristic or building the plan takes longer
    SUPPORT_LOST = "support_lost"
    BROKEN = "broken"  # failed, crashed, hung or out of memory
    WRONG_OUTPUT = "wrong_output"


class ActionKind(str, Enum):
    """A kind of thing that the user can do about a case."""

    MATCH_HARDWARE = "match_hardware"
    FREE_MEMORY = "free_memory"
    FIX_CLOCKS = "fix_clocks"
    PIN = "pin"
    TRY_OLD_PICK = "try_old_pick"  # it was not measured in the new run
    RAISE_WORKSPACE = "raise_workspace"
    USE_GRAPH = "use_graph"
    CHECK_HOST = "check_host"
    CHECK_STEPS = "check_steps"
    WARM_UP = "warm_up"
    SWEEP_ALGORITHMS = "sweep_algorithms"
    STAY_OR_REPORT = "stay_or_report"
    MEASURE = "measure"


class Action(Struct, frozen=True):
    """What to do about a case, with the algorithm, time and workspace involved, if any."""

    kind: ActionKind
    algorithm: Resolved | None = None
    time_ns: float | None = None
    workspace_bytes: int | None = None  # only where it is more than the case's limit


class CaseComparison(Struct, frozen=True):
    """One case as both runs measured it. `old` or `new` is None if that run lacks the case."""

    old: CaseRecord | None
    new: CaseRecord | None
    verdict: Verdict
    figure: Figure | None = None  # the one that decided
    changes: Mapping[Figure, Change] = {}
    causes: tuple[ChangeCause, ...] = ()
    action: Action | None = None
    accepted: bool = False
    used: bool = False  # in either run it is its layer's best, or cuDNN's own pick

    @property
    def record(self) -> CaseRecord:
        """The case's row in the new run, or in the old run if only that has it."""
        record = self.new or self.old
        assert record is not None
        return record

    @property
    def renamed(self) -> bool:
        """Whether the old run has this case under another layer name."""
        return self.old is not None and self.old.id != self.record.id

    @property
    def only_informs(self) -> bool:
        """Whether the case is a rank. None fails, since another engine may come to hold it."""
        return rank_of(self.record.algorithm) is not None

    @property
    def never_worked(self) -> bool:
        """Whether the case ended well in neither run. Its verdict is then `unchanged`."""
        return self.verdict is Verdict.UNCHANGED and self.record.status is not Status.OK

    @property
    def disturbed(self) -> bool:
        """Whether either run has only disturbed repeats of the case."""
        return only_disturbed(self.old) or only_disturbed(self.new)

    @property
    def change(self) -> Change | None:
        """The change in the figure that decided the verdict, if one did."""
        return None if self.figure is None else self.changes[self.figure]

    @property
    def slower_figures(self) -> list[Figure]:
        """The figures that can decide a verdict and are slower."""
        return self._having(JUDGED, (Outcome.SLOWER,))

    @property
    def faster_figures(self) -> list[Figure]:
        """The figures that are faster, among the host's time and those that decide a verdict."""
        return self._having((*JUDGED, Figure.HOST), (Outcome.FASTER,))

    @property
    def slower_planning(self) -> list[Figure]:
        """The host's times to query the heuristic and to build the plan, if they grew."""
        return self._having(PLANNING, (Outcome.SLOWER,))

    @property
    def idle_figures(self) -> list[Figure]:
        """The figures of its idle profile that changed, in either direction."""
        return self._having(IDLE_PROFILE, _MOVED)

    @property
    def much_slower_figures(self) -> list[Figure]:
        """The figures that slowed so much more than the deciding one that its ratio hides them."""
        if self.change is None:
            return []
        others = (each for each in self.slower_figures if each not in (self.figure, Figure.COLD))
        return [each for each in others if self.changes[each].ratio > self.change.ratio**2]

    def _having(self, figures: Sequence[Figure], outcomes: Sequence[Outcome]) -> list[Figure]:
        changes = self.changes
        return [each for each in figures if each in changes and changes[each].outcome in outcomes]

    @property
    def lost_ns(self) -> float | None:
        """The time that one inference loses: the change times the layer's count.

        It is None for a cold start, which is paid only once.
        """
        change = self.change
        if change is None or self.figure is Figure.COLD:
            return None
        return (change.new - change.old) * self.record.count


class TotalChange(Struct, frozen=True):
    """One sum of layers' free-running times, in the old run and in the new."""

    old: Estimate
    new: Estimate
    outcome: Outcome
    disturbed: bool  # some part of it has only disturbed repeats

    @property
    def ratio(self) -> float:
        """The new total over the old one."""
        return self.new.mean / self.old.mean


class NetworkChange(Struct, frozen=True, kw_only=True):
    """The totals of one setting and batch size, over the layers that both runs timed."""

    latest: Network  # as the new run has it, with any layers that the old run lacks
    convolutions: int  # each layer counts as often as it occurs
    best: TotalChange  # with each run's own best choices
    own_pick: TotalChange | None  # None unless cuDNN's heuristic has a time for every layer
    switched: tuple[str, ...]  # the layers whose old best algorithm no longer ties for first
    left_out: tuple[str, ...]  # the layers that either total lacks


class Blocker(str, Enum):
    """Why a comparison cannot pass, whatever its cases say."""

    HARDWARE = "hardware_differs"
    OLD_UNFINISHED = "old_unfinished"
    NEW_UNFINISHED = "new_unfinished"
    NOTHING_COMPARED = "nothing_compared"
    MOSTLY_INCONCLUSIVE = "mostly_inconclusive"


class Comparison(Struct, frozen=True, kw_only=True):
    """The result of comparing two runs."""

    old: Summary
    new: Summary
    interleaved: bool
    thresholds: Mapping[Figure, float]
    fail_on: frozenset[Verdict]
    gate: GateScope
    totals: tuple[NetworkChange, ...]
    environment: Mapping[str, tuple[Any, Any]]  # what differs, hardware first
    hardware: tuple[str, ...]  # the fields of `environment` that keep the runs apart
    cases: tuple[CaseComparison, ...]  # by verdict, then by the time that each costs its network
    blockers: tuple[Blocker, ...]
    unused_acceptances: tuple[str, ...]

    def fails(self, case: CaseComparison) -> bool:
        """Returns whether this case alone would fail the comparison."""
        excused = case.accepted or case.only_informs
        return case.verdict in self.fail_on and not excused and self.gate.includes(case)

    @property
    def pins_across_versions(self) -> list[CaseComparison]:
        """The pinned engines that were matched by name although the runs' cuDNNs differ."""
        if "cudnn" not in self.environment:
            return []
        shared = (case for case in self.cases if case.old and case.new)
        return [case for case in shared if engine_of(case.record.algorithm)]

    @property
    def modes_differ(self) -> bool:
        """Whether the runs are of one board in two power modes, or under two power limits."""
        fields = set(self.hardware)
        same_board = fields.isdisjoint(("board", "device", "module"))
        return same_board and not fields.isdisjoint(("power_mode", "power_limit_w"))

    @property
    def worst_total(self) -> NetworkChange | None:
        """The network whose total with the best choices rose most, if there is any."""
        return max(self.totals, key=lambda network: network.best.ratio, default=None)

    @property
    def passed(self) -> bool:
        """Whether the new run passes, so that the exit status is 0."""
        return not self.blockers and not any(map(self.fails, self.cases))

    @property
    def counts(self) -> dict[Verdict, int]:
        """The number of cases with each verdict that occurs, but for those that never worked."""
        return dict(Counter(case.verdict for case in self.cases if not case.never_worked))

    @property
    def never_worked(self) -> int:
        """The number of cases that ended well in neither run."""
        return sum(case.never_worked for case in self.cases)

    @property
    def gated(self) -> list[CaseComparison]:
        """The cases that the gate looks at, but for ranks and those that never worked."""
        included = filter(self.gate.includes, self.cases)
        return [case for case in included if not (case.never_worked or case.only_informs)]

    @property
    def known_faults(self) -> list[CaseComparison]:
        """The cases that end in a fault in the new run, but did not work in the old one either."""
        harmless = (Verdict.UNCHANGED, Verdict.NEW)
        return [
            case for case in self.cases if case.record.status in FAULTS and case.verdict in harmless
        ]

    def repeats_to_settle(self) -> tuple[int, int] | None:
        """Returns a number of repeats to advise, and how many inconclusive cases it would settle.

        The number suffices for three in four of the cases that more repeats can settle at all.
        Returns None if there is no such case.
        """
        changes = (case.change for case in self.gated if case.verdict is Verdict.INCONCLUSIVE)
        needs = sorted(each.repeats_needed for each in changes if each and each.repeats_needed)
        if not needs:
            return None
        repeats = needs[len(needs) * 3 // 4]
        return repeats, sum(need <= repeats for need in needs)
