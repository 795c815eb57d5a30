"""What a history keeps of each run. Hundreds of whole summaries would not fit on a board."""

from dataclasses import dataclass

from msgspec.structs import replace

from bench.analysis.comparison.samples import JUDGED, Samples
from bench.model.summary import Status, Summary

UNNAMED_BOARD = "unnamed board"


@dataclass(frozen=True, eq=False)
class Run:
    """A summary whose repeats have moved into `samples`. Only cases that ended well have any."""

    name: str
    summary: Summary
    samples: Samples

    @property
    def board(self) -> str:
        """The name given to `sweep --board`, or else the device's."""
        return self.summary.board or str(self.summary.environment.get("device") or UNNAMED_BOARD)


def condense(name: str, summary: Summary) -> Run:
    """`name` is what tables call the run."""
    bare = [replace(record, repeats=[]) for record in summary.cases]
    sound = [
        record if record.status is Status.OK else empty
        for record, empty in zip(summary.cases, bare, strict=True)
    ]
    return Run(name, replace(summary, cases=bare, config={}), Samples(sound, JUDGED))
