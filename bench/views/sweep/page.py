"""Builds a sweep's report.html: the values for page.html, and the data that page.js draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.analysis.choice import Choice
from bench.analysis.groups import Entry, Group, timed_entries
from bench.analysis.iteration import split_iteration
from bench.analysis.sweep import SweepResult, contrasting_pair
from bench.analysis.workspace import Stair, delegated_stairs, fastest_stairs
from bench.model.candidate import FIND, HEURISTIC, candidate_order
from bench.model.summary import FAULTS
from bench.render.document import KeyedRow, Table
from bench.render.html import Frame, render_page
from bench.render.numbers import bytes_rounded_up
from bench.render.screen import whole
from bench.views.names import PLAIN_RERUN, environment_lines, setting_name, shape_names
from bench.views.picture.page_data import PAIR_SCRIPTS, read_profiles
from bench.views.sweep.cases import case_details, case_table
from bench.views.sweep.contrasts import contrast_section
from bench.views.sweep.energy import energy_report
from bench.views.sweep.ladders import cliff_tables, ladder_heading
from bench.views.sweep.network import network_tile
from bench.views.sweep.observed import observed_section, observed_tables
from bench.views.sweep.overview import overview_table
from bench.views.sweep.preamble import run_facts, run_title, run_warnings
from bench.views.sweep.roofline import peaks_paragraph, roofline_chart, share_remarks, share_table
from bench.views.sweep.screen.pytorch import pytorch_section
from bench.views.sweep.verdict import comparisons, verdict

Keys = Mapping[Entry, int]  # Scripts refer to a case by its key, a position in `DATA.cases`.

_TEMPLATE = "views/sweep/page.html"
_SCRIPTS = (
    *PAIR_SCRIPTS,
    *(f"views/sweep/{name}.js" for name in ("workspace", "iteration", "roofline", "page")),
)
_QUICK = (
    "A quick run has no timelines, times of single launches, graph times or kernel traces. To get "
    "them for a case, rerun it with the command under Details."
)


def sweep_page(
    result: SweepResult, folder: Path | None, *, rerun: str = PLAIN_RERUN, strict: bool = False
) -> bytes:
    """Returns the page of a sweep.

    `folder` holds the run's raw data. Where that is absent or damaged, the page shows what the
    summary alone can, or with `strict` raises DamagedRawDataError. `rerun` is the command line
    that sweeps the run again, to which the page adds a case.
    """
    summary, choices, shapes = result.summary, result.choices, shape_names(result)
    groups = list(choices)
    entries = [entry for group in groups for entry in group.entries]
    keys = {entry: key for key, entry in enumerate(entries)}
    drawn = [] if summary.quick else [entry.record for entry in entries]
    profiles = read_profiles(folder, drawn, strict=strict)
    across = [*observed_tables(result, shapes), *contrast_section(result.contrasts, shapes)]
    for ladder in result.ladders:
        if ladder.cliffs:
            across += [ladder_heading(ladder), *cliff_tables(ladder, shapes)]
    copies = {f"cuDNN {label}": copy.get("cudnn_path") for label, copy in summary.cudnns.items()}
    return render_page(
        Frame(_TEMPLATE, run_title(summary), run_facts(summary), summary.simulated, _SCRIPTS),
        {
            "layers": [_layer_charts(each, choices[each], shapes[each], keys) for each in groups],
            "firstLayer": groups.index(result.spotlight) if result.spotlight else 0,
            "cases": [case_details(entry) for entry in entries],
            "roofline": roofline_chart(result, shapes),
            "rerun": rerun,
            "profiles": profiles.cases,
            **profiles.shared,
        },
        warnings=run_warnings(summary),
        quick=summary.quick,
        missing=_QUICK if summary.quick else profiles.missing,
        pytorch=whole(pytorch_section(result)),
        tiles=[network_tile(network) for network in result.networks],
        observed=observed_section(result),
        advice=_choice_beside_layer(overview_table(result, shapes, on_page=True)),
        across=across,
        energy=energy_report(result, shapes)[1:],  # The page has its own heading.
        peaks=peaks_paragraph(summary),
        shares=share_table(result, shapes, on_page=True) if result.peak_shares else None,
        share_remarks=share_remarks(result),
        cases=case_table(result, shapes),
        faults=[entry.record for entry in entries if entry.record.status in FAULTS],
        notes=summary.notes,
        environment=environment_lines(summary.environment | copies),
    )


def _choice_beside_layer(table: Table) -> Table:
    """Moves what to use into the second column, so that a phone shows it beside the layer."""
    use = [column.title for column in table.columns].index("use")
    order = [0, use, *(at for at in range(1, len(table.columns)) if at != use)]
    rows = [
        KeyedRow([row.cells[at] for at in order], row.key)
        for row in table.rows
        if isinstance(row, KeyedRow)
    ]
    return replace(table, columns=[table.columns[at] for at in order], rows=rows)


def _layer_charts(group: Group, choice: Choice | None, shape: str, keys: Keys) -> dict[str, Any]:
    """Returns the data of one group's charts, and the pair of cases that it opens with."""
    limits_bytes = (entry.record.workspace_limit_bytes for entry in group.entries)
    return {
        "name": f"{group.layer} {shape}; {setting_name(group.setting)}",
        "verdict": verdict(group, choice).text,
        "uncertain": bool(choice and not choice.certain),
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
    rows = group.by_algorithm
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
