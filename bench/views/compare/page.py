"""The page of `bench compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.analysis.comparison.result import (
    REGRESSIONS,
    CaseComparison,
    Change,
    Comparison,
    Verdict,
)
from bench.analysis.comparison.samples import JUDGED
from bench.model.figure import Figure
from bench.model.summary import CaseRecord
from bench.render.document import Cell, Column, KeyedRow, Role, Table, text_columns, time_cell
from bench.render.html import Frame, render_page
from bench.render.numbers import MISSING, TimeScale, bytes_rounded_up, time_scale
from bench.views.compare import headline, tables
from bench.views.compare.document import environment_block, key_block
from bench.views.compare.names import case_names, run_description
from bench.views.names import kernel_lines, status_name

MOST_CASES = 1000
MOST_IDLE_PROFILES = 40

_TEMPLATE = "views/compare/page.html"
_SCRIPTS = ("render/scripts/forest.js", "views/compare/page.js")
_ROLES = {
    **dict.fromkeys(REGRESSIONS, Role.BAD),
    Verdict.INCONCLUSIVE: Role.WARNING,
    Verdict.FASTER: Role.GOOD,
    Verdict.GAINED: Role.GOOD,
    Verdict.UNCHANGED: Role.MUTED,
}


def comparison_page(comparison: Comparison) -> bytes:
    """Unchanged cases go last, and are the first to be left out of a very long list."""
    names = case_names(case.record for case in comparison.cases)
    ranked = sorted(comparison.cases, key=lambda case: case.verdict is Verdict.UNCHANGED)
    cases = ranked[:MOST_CASES]
    idle = [case for case in ranked if case.idle_figures][:MOST_IDLE_PROFILES]
    facts = [
        f"Old: {run_description(comparison.old)}",
        f"New: {run_description(comparison.new)}",
        headline.SCOPE,
    ]
    return render_page(
        Frame(_TEMPLATE, "Comparison", facts, comparison.new.simulated, _SCRIPTS),
        {
            "cases": [_details(case, names[case.record.id]) for case in cases],
            "threshold": comparison.thresholds[Figure.STREAM],
        },
        passed=comparison.passed,
        headline=headline.headline(comparison),
        tally=headline.tally(comparison),
        blockers=[headline.blocker_message(comparison, each) for each in comparison.blockers],
        warnings=[each for each in headline.warnings(comparison) if each != headline.SIMULATED],
        environment=environment_block(comparison),
        cases=_table(cases, names),
        left_out=len(ranked) - len(cases),
        idle=list(tables.idle_profiles("Idle profiles that changed", idle, names)) if idle else [],
        key=key_block(comparison),
    )


def _table(cases: Sequence[CaseComparison], names: Mapping[str, str]) -> Table:
    scale = time_scale(case.change.old for case in cases if case.change)
    columns = [
        *text_columns("case", "verdict", "figure"),
        *(Column(f"{side}, {scale.unit}") for side in ("old", "new")),
        *map(Column, ("ratio", "95% interval", f"lost per inference, {scale.unit}")),
    ]
    rows = []
    for key, case in enumerate(cases):
        verdict = case.verdict.value + (" (accepted)" if case.accepted else "")
        role = _ROLES.get(case.verdict, Role.PLAIN)
        cells = [Cell(names[case.record.id]), Cell(verdict, role), *_figures(case, scale)]
        rows.append(KeyedRow(cells, key))
    return Table("Every case", columns, rows, id="cases", facets=("verdict",))


def _figures(case: CaseComparison, scale: TimeScale) -> list[Cell]:
    change = case.change
    if case.figure is None or change is None:
        return [Cell(tables.explanation(case), Role.MUTED, span=6)]
    interval = change.interval
    return [
        Cell(case.figure.label),
        time_cell(change.old, scale),
        time_cell(change.new, scale),
        Cell(f"{change.ratio:.2f}×", order=round(change.ratio, 4)),
        Cell(
            "{:.2f}–{:.2f}".format(*interval) if interval else MISSING,
            order=interval and interval[0],
        ),
        time_cell(case.lost_ns, scale),
    ]


def _details(case: CaseComparison, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "id": case.record.id,
        "verdict": case.verdict.value,
        "why": tables.explanation(case),
        "figure": case.figure and case.figure.label,
        "changes": {
            each.label: _change(case.changes[each]) for each in JUDGED if each in case.changes
        },
        "sides": [_side(case.old), _side(case.new)],
    }


def _change(change: Change) -> dict[str, Any]:
    return {
        "old": round(change.old),
        "new": round(change.new),
        "ratio": round(change.ratio, 4),
        "interval": change.interval and [round(end, 4) for end in change.interval],
        "outcome": change.outcome.value,
    }


def _side(record: CaseRecord | None) -> dict[str, list[str]]:
    if record is None:
        return {"status": ["not in this run"]}
    ran = record.resolved
    return {
        "status": [status_name(record.status) + (f": {record.reason}" if record.reason else "")],
        "algorithm": [f"{ran.algorithm}, {ran.math.value} math"] if ran else [],
        "workspace": [bytes_rounded_up(record.workspace_required_bytes)],
        "kernels": kernel_lines(record.kernels or ()),
    }
