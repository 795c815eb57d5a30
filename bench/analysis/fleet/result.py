"""Holds the result of a sweep on several boards, which its screen, page and JSON all show."""

from collections.abc import Mapping
from functools import cached_property

from bench.analysis.comparison.matching import refuse_simulated_with_real
from bench.analysis.comparison.result import Outcome
from bench.analysis.fleet.boards import BoardKind, FleetBoard, boards_of, kinds_of
from bench.analysis.fleet.choices import ChoiceDifference, choice_differences
from bench.analysis.fleet.conditions import SlowBoard, explain_gap
from bench.analysis.fleet.totals import SharedTotal, shared_totals
from bench.analysis.fleet.twins import TwinGap, twin_gaps
from bench.model.fleet import FleetRuns
from bench.text import printable


class FleetResult:
    """Everything that follows from a fleet's runs. Each part is worked out when first used."""

    def __init__(self, runs: FleetRuns) -> None:
        refuse_simulated_with_real((printable(host), run) for host, run in runs.summaries.items())
        self.fleet = runs.fleet
        self.summaries = list(runs.summaries.values())
        self.boards = boards_of(runs)

    @property
    def simulated(self) -> bool:
        """Whether the boards say that they are not real."""
        return any(summary.simulated for summary in self.summaries)

    @property
    def troubled(self) -> list[FleetBoard]:
        """The boards on which something is left to do."""
        return [board for board in self.boards if board.troubled]

    @cached_property
    def kinds(self) -> list[BoardKind]:
        """The sets of boards that are alike in hardware, mode and versions."""
        return kinds_of(self.boards)

    @cached_property
    def totals(self) -> list[SharedTotal]:
        """The boards' totals at each setting. The first is the one that the answer is about."""
        return shared_totals(self.boards)

    @cached_property
    def differences(self) -> list[ChoiceDifference]:
        """The layers for which no one algorithm suits every board."""
        return choice_differences(self.boards)

    @cached_property
    def gaps(self) -> Mapping[FleetBoard, TwinGap]:
        """How each board that has twins stands against the typical one."""
        return twin_gaps(self.kinds)

    @cached_property
    def slow_boards(self) -> list[SlowBoard]:
        """The boards that are slower than their twins, the worst first."""
        slower = (gap for gap in self.gaps.values() if gap.outcome is Outcome.SLOWER)
        return [explain_gap(gap) for gap in sorted(slower, key=lambda gap: -gap.ratio)]
