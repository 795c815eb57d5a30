"""Scenes as the data that `timeline.js` draws."""

from typing import Any

import numpy as np

from bench.model.columns import NONE, Ints, rows_where
from bench.text import elide, printable
from bench.trace.api import plain_name
from bench.trace.names import kernel_label
from bench.views.picture.kinds import LABELS
from bench.views.picture.scene import Lane, Scene, Track
from bench.views.picture.thinning import merged_count, thin_scene

_LONGEST_NAME = 120

# A page that draws scenes needs the first set. To set two cases side by side, it needs the second.
TIMELINE_SCRIPTS = tuple(f"views/picture/{name}.js" for name in ("looks", "lanes", "timeline"))
PAIR_SCRIPTS = (*TIMELINE_SCRIPTS, "views/picture/launches.js", "views/picture/pair.js")


class SceneWriter:
    """Writes a page's scenes, which share one list of names."""

    def __init__(self) -> None:
        self._names: dict[str, int] = {}

    def shared(self) -> dict[str, Any]:
        """What the scenes refer to. Call it after the last of them."""
        return {"names": list(self._names), "kinds": list(LABELS.items())}

    def write(self, scene: Scene, origin_ns: int, most_marks: int) -> dict[str, Any]:
        """With times counted from the origin. Starts are differences, which take fewer digits."""
        thinned = thin_scene(scene, most_marks)
        work = scene.marks(Track.WORK)
        largest = scene.gaps.take(np.arange(min(1, len(scene.gaps))))
        return {
            "lanes": [self._lane(lane, scene, origin_ns) for lane in thinned.lanes],
            "depthTimes": _differences(thinned.depth_times_ns, origin_ns),
            "depths": thinned.depths.tolist(),
            "span": [int(work.start_ns[0]) - origin_ns, int(work.end_ns.max()) - origin_ns],
            "largestGap": (np.append(largest.start_ns, largest.end_ns) - origin_ns).tolist(),
            "marks": sum(len(lane.marks) for lane in scene.lanes),
            "merged": merged_count(thinned),
            "leftOut": scene.left_out,
        }

    def _lane(self, lane: Lane, scene: Scene, origin_ns: int) -> dict[str, Any]:
        marks = lane.marks
        names = marks.name.tolist()
        label = kernel_label if lane.track is Track.WORK else plain_name
        codes = {name: self._code(label(scene.names[name])) for name in set(names) - {NONE}}
        merged = rows_where(marks.count > 1)
        return {
            "title": lane.title,
            "starts": _differences(marks.start_ns, origin_ns),
            "lengths": marks.duration_ns.tolist(),
            "kinds": marks.kind.tolist(),
            "names": [codes.get(name, NONE) for name in names] if codes else [],
            "merged": np.stack([merged, marks.count[merged], marks.filled_ns[merged]], 1).tolist(),
        }

    def _code(self, name: str) -> int:
        return self._names.setdefault(printable(elide(name, _LONGEST_NAME)), len(self._names))


def _differences(times_ns: Ints, origin_ns: int) -> list[int]:
    differences: list[int] = np.diff(times_ns, prepend=origin_ns).tolist()
    return differences
