"""Builds the page of a fleet."""

from dataclasses import replace
from statistics import median
from typing import Any

from bench.analysis.comparison.result import Outcome
from bench.analysis.fleet.result import FleetResult
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.fleet.twins import THRESHOLD
from bench.render.html import Frame, render_page
from bench.render.screen import whole
from bench.views.fleet.document import (
    answer_lines,
    key,
    omissions,
    slow_lines,
    trouble_part,
    twin_remarks,
    warning_lines,
)
from bench.views.fleet.tables import boards_table, choices_table, machines_table, part_names
from bench.views.fleet.wording import NAMES_ON_PAGE, fleet_title, kind_names, total_name
from bench.views.names import apis_of, choice_name, scope

MOST_LAYERS = 40  # in the heat map

_TEMPLATE = "views/fleet/page.html"
_SCRIPTS = ("render/scripts/forest.js", "views/fleet/ratios.js", "views/fleet/page.js")


def fleet_page(result: FleetResult) -> bytes:
    """Returns the page."""
    facts = [f"Started {result.fleet.started}."] if result.fleet.started else []
    facts += [scope(apis_of(*result.summaries))] if result.summaries else []
    tables = [
        (
            replace(boards_table(result, total, on_screen=False), id=f"boards-{number}"),
            list(omissions(result, total, NAMES_ON_PAGE)),
        )
        for number, total in enumerate(result.totals)
    ]
    choices = choices_table(result, NAMES_ON_PAGE)
    return render_page(
        Frame(_TEMPLATE, fleet_title(result), facts, result.simulated, _SCRIPTS),
        {"totals": _totals(result), "twins": _twins(result), "threshold": THRESHOLD},
        troubles=whole(trouble_part(result, None)),
        answer=[
            *answer_lines(result, NAMES_ON_PAGE),
            *slow_lines(result),
            *twin_remarks(result, NAMES_ON_PAGE),
        ],
        tables=tables,
        choices=replace(choices, id="choices", facets=("layer",)) if result.differences else None,
        machines=machines_table(result),
        warnings=warning_lines(result, NAMES_ON_PAGE),
        key=key(),
    )


def _totals(result: FleetResult) -> list[dict[str, Any]]:
    names, parts = kind_names(result.kinds), part_names(result)
    kinds = {board: names[kind] for kind in result.kinds for board in kind.boards}
    slow = {each.gap.board for each in result.slow_boards}
    return [
        {
            "name": total_name(total),
            "boards": [
                {
                    "host": board.host,
                    "kind": kinds[board],
                    "ns": round(time.mean),
                    "noise": round(time.noise or 0),
                    "mark": "slower than its twins" if board in slow else None,
                    "unfinished": not board.finished,
                }
                for board, time in total.times.items()
            ],
            "layers": [parts[part] for part in total.parts[:MOST_LAYERS]],
            "allLayers": len(total.parts),
            **_layer_times(total),
        }
        for total in result.totals
    ]


def _layer_times(total: SharedTotal) -> dict[str, Any]:
    """Returns each board's time and algorithm for each layer, and the layers' median times."""
    algorithms: dict[str, int] = {}
    times_ns, chosen = [], []
    for board in total.times:
        choices = [board.choices[part] for part in total.parts[:MOST_LAYERS]]
        times_ns.append([round(each.group.times[each.best].mean) for each in choices])
        chosen.append([algorithms.setdefault(choice_name(c), len(algorithms)) for c in choices])
    return {
        "times": times_ns,
        "medians": [median(column) for column in zip(*times_ns, strict=True)],
        "chosen": chosen,
        "algorithms": list(algorithms),
    }


def _twins(result: FleetResult) -> list[dict[str, Any]]:
    """Returns each board's ratio to its typical twin, the slow ones and the largest first."""
    gaps = sorted(result.gaps.values(), key=lambda g: (g.outcome is not Outcome.SLOWER, -g.ratio))
    return [
        {
            "name": gap.board.host,
            "against": gap.typical.host,
            "ratio": round(gap.ratio, 4),
            "interval": gap.interval and [round(end, 4) for end in gap.interval],
            "outcome": gap.outcome.value,
        }
        for gap in gaps
    ]
