"""`report.html`."""

from pathlib import Path

from bench.analysis.choice import choose
from bench.analysis.cliffs import cliffs
from bench.analysis.groups import group_cases, ladders
from bench.model.summary import FAULTS, Summary
from bench.render.html import Frame, render_page
from bench.views.environment import environment_lines
from bench.views.names import shape_names
from bench.views.picture.scenes import PAIR_SCRIPTS
from bench.views.picture.spotlight import spotlight
from bench.views.sweep.cliffs import cliff_tables, marked_shapes
from bench.views.sweep.contrasts import contrast_section
from bench.views.sweep.document import ladder_heading
from bench.views.sweep.page.advice import advice_table, total_tiles
from bench.views.sweep.page.cases import case_details, case_table
from bench.views.sweep.page.layers import layer_charts
from bench.views.sweep.page.profiles import read_profiles
from bench.views.sweep.preamble import run_facts, run_title, run_warnings

_TEMPLATE = "views/sweep/page/page.html"
_SCRIPTS = (
    *PAIR_SCRIPTS,
    *(f"views/sweep/page/{name}.js" for name in ("workspace", "iteration", "page")),
)


def sweep_page(summary: Summary, folder: Path | None) -> bytes:
    """`folder` holds the raw data. Without it the page shows what the summary alone can."""
    all_ladders = ladders(group_cases(summary.cases))
    choices = {group: choose(group) for ladder in all_ladders for group in ladder}
    shapes = {group: name for ladder in all_ladders for group, name in shape_names(ladder).items()}
    groups = list(choices)
    entries = [entry for group in groups for entry in group.entries]
    keys = {entry: key for key, entry in enumerate(entries)}
    profiles = read_profiles(folder, [entry.record for entry in entries])
    first = spotlight(groups)
    found = [(ladder, some) for ladder in all_ladders if (some := cliffs(ladder))]
    marked = marked_shapes((cliff for _, some in found for cliff in some), shapes)
    across = contrast_section(groups, shapes)
    for ladder, some in found:
        across += [ladder_heading(ladder), *cliff_tables(some, shapes)]
    copies = {f"cuDNN {label}": copy.get("cudnn_path") for label, copy in summary.cudnns.items()}
    return render_page(
        Frame(_TEMPLATE, run_title(summary), run_facts(summary), summary.simulated, _SCRIPTS),
        {
            "layers": [layer_charts(each, choices[each], shapes[each], keys) for each in groups],
            "firstLayer": groups.index(first) if first else 0,
            "cases": [case_details(entry) for entry in entries],
            "profiles": profiles.cases,
            **profiles.shared,
        },
        warnings=run_warnings(summary),
        missing=profiles.missing,
        tiles=total_tiles(choices),
        advice=advice_table(choices, marked),
        across=across,
        cases=case_table(choices, shapes),
        faults=[entry.record for entry in entries if entry.record.status in FAULTS],
        notes=summary.notes,
        environment=environment_lines(summary.environment | copies),
    )
