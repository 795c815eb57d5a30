"""What the charts of one group are drawn from. Cases are referred to by their keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.analysis.choice import Choice
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.iteration import split_iteration
from bench.analysis.staircase import Stair, delegated_stairs, fastest_stairs
from bench.model.candidate import FIND, HEURISTIC, candidate_order
from bench.render.numbers import bytes_rounded_up
from bench.views.names import setting_name
from bench.views.picture.spotlight import contrasting_pair
from bench.views.sweep.times import timed_entries
from bench.views.sweep.verdict import comparisons, verdict

Keys = Mapping[Entry, int]


def layer_charts(group: Group, choice: Choice | None, shape: str, keys: Keys) -> dict[str, Any]:
    """The heat map, the stairs, the split iterations and the pair to open with."""
    limits_bytes = (entry.record.workspace_limit_bytes for entry in group.entries)
    return {
        "name": f"{group.layer} {shape}; {setting_name(group.setting)}",
        "verdict": verdict(group, choice).text,
        "comparisons": " ".join(comparisons(group, choice)),
        "cases": [keys[entry] for entry in group.entries],
        "best": choice and keys[choice.best],
        "pair": [keys[entry] for entry in contrasting_pair(group)],
        "limits": group.limits,
        "largestLimit": max(filter(None, limits_bytes), default=0),
        "grid": _grid(group, keys),
        "stairs": {
            "fastest": _stairs(fastest_stairs(group), keys),
            "heuristic": _stairs(delegated_stairs(group, HEURISTIC), keys),
            "find": _stairs(delegated_stairs(group, FIND), keys),
        },
        "splits": [
            {
                "case": keys[entry],
                "parts": {part.value: round(time_ns) for part, time_ns in split.parts_ns.items()},
                "scaled": split.scaled,
            }
            for entry in timed_entries(group, every_pick=False)
            if entry.ok and (split := split_iteration(entry))
        ],
    }


def _grid(group: Group, keys: Keys) -> list[dict[str, Any]]:
    rows = partition(group.entries, lambda entry: entry.record.algorithm)
    grid = []
    for algorithm in sorted(rows, key=candidate_order):
        cells = {entry.record.workspace: keys[entry] for entry in rows[algorithm]}
        grid.append({"name": algorithm, "cases": [cells.get(each) for each in group.limits]})
    return grid


def _stairs(stairs: Sequence[Stair], keys: Keys) -> list[dict[str, Any]]:
    return [
        {
            "bytes": stair.size_bytes,
            "size": bytes_rounded_up(stair.size_bytes),
            "case": keys[stair.entry],
        }
        for stair in stairs
    ]
