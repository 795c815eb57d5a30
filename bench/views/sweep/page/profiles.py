"""The timelines and launch series of a run's cases, thinned to share one budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import InputError
from bench.model.columns import Ints
from bench.model.summary import CaseRecord
from bench.text import counted
from bench.views.picture.profile import Profile, has_profile, read_profile
from bench.views.picture.scene import Track
from bench.views.picture.scenes import SceneWriter
from bench.views.picture.thinning import thin_series

# For the whole page, and the least and most for one case. A mark takes about 18 bytes, a point 9.
MARKS, MARKS_EACH = 100_000, (120, 12_000)
POINTS, POINTS_EACH = 130_000, (60, 900)

BINS_PER_DECADE = 8
SHORTEST_BIN_NS = 100

_NO_LAUNCHES = (
    "Timelines and launch series are missing for {}: their files in launches/ are absent or "
    "damaged, and summary.json does not hold them. Copy the whole run folder and run "
    "`bench report` on it."
)


@dataclass(frozen=True)
class Profiles:
    """One for each case, None where it has no profile or its files cannot be read."""

    cases: list[dict[str, Any] | None]
    shared: dict[str, Any]
    missing: str | None


def read_profiles(folder: Path | None, records: Sequence[CaseRecord]) -> Profiles:
    """Only one case's raw data is in memory at a time."""
    timed = sum(map(has_profile, records))
    marks = int(np.clip(MARKS // max(1, timed), *MARKS_EACH))
    points = int(np.clip(POINTS // 2 // max(1, timed), *POINTS_EACH))
    writer = SceneWriter()
    cases: list[dict[str, Any] | None] = []
    for record in records:
        profile = _readable(folder, record)
        cases.append(_written(profile, writer, marks, points) if profile else None)
    unread = timed - sum(case is not None for case in cases)
    shared = writer.shared() | {"binsPerDecade": BINS_PER_DECADE, "shortestBin": SHORTEST_BIN_NS}
    return Profiles(cases, shared, _NO_LAUNCHES.format(counted(unread, "case")) if unread else None)


def _readable(folder: Path | None, record: CaseRecord) -> Profile | None:
    if folder is None or not has_profile(record):
        return None
    try:
        return read_profile(folder, record)
    except InputError:
        return None


def _written(profile: Profile, writer: SceneWriter, marks: int, points: int) -> dict[str, Any]:
    origin_ns = int(profile.scene.marks(Track.WORK).start_ns[0])
    return {
        "scene": writer.write(profile.scene, origin_ns, marks),
        "brackets": profile.brackets,
        "iteration": profile.iteration_ns,
        "conv": _series(profile.conv_ns, points),
        "wait": _series(profile.wait_ns, points),
        "repeatLengths": profile.repeat_lengths,
        "histogram": _histogram(profile.wait_ns),
    }


def _series(times_ns: Ints, most: int) -> dict[str, Any]:
    kept = thin_series(times_ns, most)
    steps = np.diff(kept, prepend=0).tolist()
    return {"steps": steps, "times": times_ns[kept].tolist(), "total": len(times_ns)}


def _histogram(times_ns: Ints) -> list[int]:
    """Counts of every launch in bins of equal ratio. The first also holds all that are shorter."""
    decades = np.log10(np.maximum(times_ns, SHORTEST_BIN_NS) / SHORTEST_BIN_NS)
    counts: list[int] = np.bincount((decades * BINS_PER_DECADE).astype(np.int64)).tolist()
    return counts
