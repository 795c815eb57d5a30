"""Holds what is known of each board of a fleet, and sorts the boards into kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from bench.analysis.choice import Choice
from bench.analysis.groups import Group
from bench.analysis.sweep import SweepResult
from bench.model.axes import Work
from bench.model.fleet import BoardRecord, BoardState, FleetRuns
from bench.model.machine import KIND, machine_of
from bench.model.summary import Summary


class TotalPart(NamedTuple):
    """One term of a total, which is the same on every board: some work, and how often it occurs."""

    work: Work
    occurrences: int

    @classmethod
    def of(cls, group: Group) -> "TotalPart":
        """Returns the term that a board's group stands for."""
        return cls(Work(group.layer, group.geometry, group.setting), group.entries[0].record.count)


@dataclass(frozen=True, eq=False)
class FleetBoard:
    """One board of a fleet, with its run if that has been brought back and can be read."""

    record: BoardRecord
    summary: Summary | None
    damage: str | None = None  # why its run cannot be read

    @property
    def host(self) -> str:
        """The board's name."""
        return self.record.host

    @property
    def finished(self) -> bool:
        """Whether its whole run is here."""
        return self.summary is not None and self.summary.complete

    @property
    def troubled(self) -> bool:
        """Whether anything is left to do on it. An idle board of a split sweep needs no run."""
        if self.record.layers == []:
            return False
        return self.record.state is not BoardState.DONE or not self.finished

    @cached_property
    def result(self) -> SweepResult:
        """What follows from its run. A board with no run has no groups."""
        return SweepResult(self.summary or Summary(cases=[]))

    @cached_property
    def choices(self) -> Mapping[TotalPart, Choice]:
        """What to use for each piece of work that has a sound time on this board."""
        return {TotalPart.of(group): each for group, each in self.result.choices.items() if each}

    @cached_property
    def machine(self) -> dict[str, Any]:
        """The known values of the fields that tell one kind of board from another."""
        described = machine_of(self.summary) if self.summary else {}
        return {field: described[field] for field in KIND if described.get(field) is not None}


def boards_of(runs: FleetRuns) -> list[FleetBoard]:
    """Returns a fleet's boards in the inventory's order."""
    return [
        FleetBoard(record, runs.summaries.get(record.host), runs.damaged.get(record.host))
        for record in runs.fleet.boards
    ]


@dataclass(frozen=True, eq=False)
class BoardKind:
    """Boards that are alike in hardware, mode and versions, and so are each other's twins."""

    machine: dict[str, Any]
    boards: list[FleetBoard]


def kinds_of(boards: Sequence[FleetBoard]) -> list[BoardKind]:
    """Sorts the boards that have a run into kinds. An unknown value differs from no other."""
    kinds: list[BoardKind] = []
    for board in (each for each in boards if each.summary):
        kind = next((each for each in kinds if _agree(each.machine, board.machine)), None)
        if kind is None:
            kinds.append(kind := BoardKind({}, []))
        kind.machine.update(board.machine)
        kind.boards.append(board)
    return kinds


def _agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(other.get(field, value) == value for field, value in one.items())
