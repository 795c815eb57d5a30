"""Keeps what a history needs of each run, since hundreds of whole summaries would fill a board."""

from dataclasses import dataclass

from msgspec.structs import replace

from bench.analysis.comparison.samples import JUDGED, Samples
from bench.model.summary import Status, Summary

UNNAMED_BOARD = "unnamed board"


@dataclass(frozen=True, eq=False)
class CondensedRun:
    """A run whose repeats have moved from its summary into the compact `samples`.

    Only the cases that ended well have samples.
    """

    name: str
    summary: Summary
    samples: Samples

    @property
    def board(self) -> str:
        """The board's name as given to `sweep --board`, or else the device's name."""
        return self.summary.board or str(self.summary.environment.get("device") or UNNAMED_BOARD)


def condense(name: str, summary: Summary) -> CondensedRun:
    """Returns a run in its compact form. Tables call it by `name`."""
    bare = [replace(record, repeats=[]) for record in summary.cases]
    sound = [
        record if record.status is Status.OK else empty
        for record, empty in zip(summary.cases, bare, strict=True)
    ]
    return CondensedRun(name, replace(summary, cases=bare, config={}), Samples(sound, JUDGED))
