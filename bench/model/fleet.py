"""Declares `fleet.json`, which says how a sweep of several boards went on each of them."""

from enum import Enum

from msgspec import Struct

from bench.model.summary import Summary

FLEET = "fleet.json"
PLAN = "plan.json"  # beside it: a summary whose cases are all pending
FORMAT = 1  # It is raised when an older reader would misread the file.


class BoardState(str, Enum):
    """How far one board of a fleet has come."""

    PENDING = "pending"  # Its sweep has not been started.
    RUNNING = "running"  # Its sweep was running when the controller last heard from it.
    DONE = "done"  # Its whole run has been brought back. Single cases may still have failed.
    UNREACHABLE = "unreachable"
    NOT_READY = "not_ready"  # bench could not be installed there, or `doctor` found a fault.
    FAILED = "failed"  # Its sweep ended with an error, was killed, or was lost to a reboot.
    INTERRUPTED = "interrupted"  # The user stopped it.

    @property
    def may_be_sweeping(self) -> bool:
        """Whether the controller has not seen the board's job end."""
        return self in (BoardState.PENDING, BoardState.RUNNING, BoardState.UNREACHABLE)


class BoardRecord(Struct, kw_only=True):
    """One host of the inventory, and what became of its sweep."""

    host: str  # the name in the inventory, which is also the run's `board`
    folder: str  # its run's folder in the fleet's; the host's name, where that is safe
    state: BoardState = BoardState.PENDING
    reason: str | None = None  # a sentence, for the states that need one
    layers: list[str] | None = None  # its share under --split; null for the whole config


class Fleet(Struct, kw_only=True):
    """The record of one sweep on several boards."""

    format: int = FORMAT
    id: str = ""  # random; it names the sweep's folders on the boards
    name: str = ""  # the config's
    started: str = ""  # ISO 8601 in UTC, by the controller's clock
    split: bool = False
    layers: list[str] = []  # under --split, the name of every layer, in the config's order
    boards: list[BoardRecord]


class FleetRuns(Struct, frozen=True):
    """A fleet's record, with the runs that have been brought back, finished or not."""

    fleet: Fleet
    summaries: dict[str, Summary]  # by host
    damaged: dict[str, str] = {}  # why a run that should be there cannot be read, by host
