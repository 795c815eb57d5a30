"""Keeps what a history needs of each run, since hundreds of whole summaries would fill a board."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from typing import Any

import numpy as np
from msgspec.structs import replace

from bench.analysis.comparison.samples import JUDGED, Samples, only_disturbed
from bench.model.summary import Status, Summary

UNNAMED_BOARD = "unnamed board"
OUTLIER_RANGES = 1.5  # An outlier lies this many interquartile ranges beyond a quartile.


@dataclass(eq=False)
class CondensedRun:
    """A run whose repeats have moved from its summary into the compact `samples`.

    Only the cases that ended well have samples.
    """

    name: str
    summary: Summary
    samples: Samples
    source: str  # the argument that opens this run again
    disturbed: list[int]  # the positions of the cases that have only disturbed repeats
    whole: Summary | None  # with its repeats, for as long as a total may need them

    @property
    def board(self) -> str:
        """The board's name as given to `sweep --board`, or else the device's name."""
        return self.summary.board or str(self.summary.environment.get("device") or UNNAMED_BOARD)

    @property
    def mode(self) -> str | None:
        """The Jetson's power mode, or another GPU's power limit, if the run recorded either."""
        environment = self.summary.environment
        if mode := environment.get("power_mode"):
            return str(mode)
        limit_w = environment.get("power_limit_w")
        return f"{limit_w:g} W limit" if isinstance(limit_w, int | float) else None

    @property
    def has_energy(self) -> bool:
        """Whether the energy of any of its cases was measured."""
        return any(record.energy for record in self.summary.cases)


def condense(name: str, summary: Summary, source: str | None = None) -> CondensedRun:
    """Returns a run in its compact form. Tables call it by `name`."""
    bare = [replace(record, repeats=[]) for record in summary.cases]
    sound = [
        record if record.status is Status.OK else empty
        for record, empty in zip(summary.cases, bare, strict=True)
    ]
    return CondensedRun(
        name=name,
        summary=replace(summary, cases=bare, config={}),
        samples=Samples(sound, JUDGED),
        source=source or name,
        disturbed=[index for index, record in enumerate(sound) if only_disturbed(record)],
        whole=summary,
    )


def gathered(runs: Iterable[CondensedRun]) -> list[CondensedRun]:
    """Collects runs as they are read, and lets go of the whole summaries that no total needs.

    A board keeps each summary that began a series: most of its cases were new. For each of its
    power modes it also keeps the latest with energy, and the latest without.
    """
    found = []
    seen: dict[str, set[str]] = {}
    latest: dict[tuple[str, str | None, bool], CondensedRun] = {}  # unless it began a series
    for run in runs:
        kind = (run.board, run.mode, run.has_energy)
        if previous := latest.pop(kind, None):
            previous.whole = None
        ids = {record.id for record in run.summary.cases}
        known = seen.setdefault(run.board, set())
        if 2 * len(ids - known) <= len(ids):
            latest[kind] = run
        known |= ids
        found.append(run)
    return found


def sample_statistics(seconds: Sequence[float]) -> dict[str, Any]:
    """Describes one case's samples by the statistics of pytest-benchmark, under its names."""
    rounds, total = len(seconds), fsum(seconds)
    mean = total / rounds
    deviation = sqrt(fsum((each - mean) ** 2 for each in seconds) / max(1, rounds - 1))
    q1, median, q3 = np.quantile(seconds, [0.25, 0.5, 0.75], method="hazen").tolist()
    reach = OUTLIER_RANGES * (q3 - q1)
    usual = [each for each in seconds if q1 - reach <= each <= q3 + reach] or seconds
    far = sum(abs(each - mean) > deviation > 0 for each in seconds)
    return {
        "min": min(seconds),
        "max": max(seconds),
        "mean": mean,
        "stddev": deviation,
        "rounds": rounds,
        "median": median,
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": rounds - len(usual),
        "stddev_outliers": far,
        "outliers": f"{far};{rounds - len(usual)}",
        "ld15iqr": min(usual),
        "hd15iqr": max(usual),
        "ops": 1 / mean,
        "total": total,
        "data": seconds,
        "iterations": 1,
    }
