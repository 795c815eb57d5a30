"""Turns scenes and profiles into the data that a page's scripts draw, thinned to fit a budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.model.columns import NONE, Ints, rows_where
from bench.model.summary import CaseRecord
from bench.model.timeline import Spans
from bench.text import counted, elide, printable
from bench.trace.api import plain_name
from bench.trace.names import kernel_label
from bench.views.picture.profile import Profile, has_profile, read_profile
from bench.views.picture.scene import LABELS, Lane, LaneKind, Marks, Scene
from bench.views.picture.thinning import merged_count, thin_scene, thin_series

_LONGEST_NAME = 120

# A page that draws scenes needs the first set. To set two cases side by side, it needs the second.
TIMELINE_SCRIPTS = tuple(f"views/picture/{name}.js" for name in ("looks", "lanes", "timeline"))
PAIR_SCRIPTS = (*TIMELINE_SCRIPTS, "views/picture/launches.js", "views/picture/pair.js")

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


class SceneWriter:
    """Writes a page's scenes, which share one list of names."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}

    def shared(self) -> dict[str, Any]:
        """Returns the names and kinds that the scenes refer to. Call it after the last scene."""
        return {"names": list(self._names), "kinds": list(LABELS.items())}

    def write(
        self, scene: Scene, origin_ns: int, most_marks: int, spared: Spans | None = None
    ) -> dict[str, Any]:
        """Returns a scene's data, with times counted from the origin.

        Starts are written as differences, which take fewer digits. Thinning spares the surroundings
        of `spared`, as it does those of the largest gaps.
        """
        thinned = thin_scene(scene, most_marks, spared)
        drawn = Marks.joined([lane.marks for lane in thinned.lanes])
        work = scene.marks(LaneKind.WORK)
        largest = scene.gaps.take(np.arange(min(1, len(scene.gaps))))
        return {
            "lanes": [self.lane(lane, scene, origin_ns) for lane in thinned.lanes],
            "depthTimes": _differences(thinned.depth_times_ns, origin_ns),
            "depths": thinned.depths.tolist(),
            "span": [int(work.start_ns[0]) - origin_ns, int(work.end_ns.max()) - origin_ns],
            "extent": [int(drawn.start_ns.min()) - origin_ns, int(drawn.end_ns.max()) - origin_ns],
            "largestGap": (np.append(largest.start_ns, largest.end_ns) - origin_ns).tolist(),
            "marks": sum(len(lane.marks) for lane in scene.lanes),
            "merged": merged_count(thinned),
            "leftOut": scene.left_out,
        }

    def lane(self, lane: Lane, scene: Scene, origin_ns: int) -> dict[str, Any]:
        """Returns the data of one lane, whose names are those of the scene."""
        marks = lane.marks
        names = marks.name.tolist()
        label = kernel_label if lane.kind is LaneKind.WORK else plain_name
        codes = {name: self._code(label(scene.names[name])) for name in set(names) - {NONE}}
        merged = rows_where(marks.count > 1)
        wholes = {"wholes": _whole_gaps_ns(marks, scene.gaps)} if lane.kind is LaneKind.GAPS else {}
        return wholes | {
            "title": lane.title,
            "starts": _differences(marks.start_ns, origin_ns),
            "lengths": marks.duration_ns.tolist(),
            "kinds": marks.kind.tolist(),
            "names": [codes.get(name, NONE) for name in names] if codes else [],
            "merged": np.stack([merged, marks.count[merged], marks.filled_ns[merged]], 1).tolist(),
        }

    def _code(self, name: str) -> int:
        return self._names.setdefault(printable(elide(name, _LONGEST_NAME)), len(self._names))


def _whole_gaps_ns(parts: Marks, gaps: Spans) -> list[int]:
    """Returns the length of the gap that each part lies in, or 0 if the part is all of its gap."""
    gaps = gaps.take(np.argsort(gaps.start_ns))
    whole_ns = gaps.duration_ns[np.searchsorted(gaps.start_ns, parts.start_ns, "right") - 1]
    lengths: list[int] = np.where(whole_ns > parts.duration_ns, whole_ns, 0).tolist()
    return lengths


def _differences(times_ns: Ints, origin_ns: int) -> list[int]:
    differences: list[int] = np.diff(times_ns, prepend=origin_ns).tolist()
    return differences


@dataclass(frozen=True)
class Profiles:
    """The profiles on a page. A case has None if it has no profile, or if that is unreadable."""

    cases: list[dict[str, Any] | None]
    shared: dict[str, Any]
    missing: str | None


def read_profiles(
    folder: Path | None, records: Sequence[CaseRecord], *, strict: bool = False
) -> Profiles:
    """Reads and thins the profile of each case. `strict` means what it does in `read_profile`.

    Only one case's raw data is in memory at a time.
    """
    timed = sum(map(has_profile, records))
    marks = int(np.clip(MARKS // max(1, timed), *MARKS_EACH))
    points = int(np.clip(POINTS // 2 // max(1, timed), *POINTS_EACH))
    writer = SceneWriter()
    cases: list[dict[str, Any] | None] = []
    for record in records:
        profile = read_profile(folder, record, strict=strict) if folder else None
        cases.append(_written(profile, writer, marks, points) if profile else None)
    unread = timed - sum(case is not None for case in cases)
    shared = writer.shared() | {"binsPerDecade": BINS_PER_DECADE, "shortestBin": SHORTEST_BIN_NS}
    return Profiles(cases, shared, _NO_LAUNCHES.format(counted(unread, "case")) if unread else None)


def _written(profile: Profile, writer: SceneWriter, marks: int, points: int) -> dict[str, Any]:
    origin_ns = int(profile.scene.marks(LaneKind.WORK).start_ns[0])
    return {
        "scene": writer.write(profile.scene, origin_ns, marks),
        "brackets": profile.brackets,
        "iteration": profile.iteration_ns,
        "conv": _series(profile.conv_ns, points),
        "wait": _series(profile.wait_ns, points),
        "repeatLengths": profile.repeat_lengths,
        "disturbed": profile.disturbed,
        "histogram": _histogram(profile.wait_ns),
    }


def _series(times_ns: Ints, most: int) -> dict[str, Any]:
    kept = thin_series(times_ns, most)
    steps = np.diff(kept, prepend=0).tolist()
    return {"steps": steps, "times": times_ns[kept].tolist(), "total": len(times_ns)}


def _histogram(times_ns: Ints) -> list[int]:
    """Counts the launches in bins of equal ratio. The first bin also holds all shorter ones."""
    decades = np.log10(np.maximum(times_ns, SHORTEST_BIN_NS) / SHORTEST_BIN_NS)
    counts: list[int] = np.bincount((decades * BINS_PER_DECADE).astype(np.int64)).tolist()
    return counts
