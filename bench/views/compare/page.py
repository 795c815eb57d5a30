"""Builds the page of `bench compare`."""

from collections.abc import Sequence
from dataclasses import replace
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
from bench.render.document import Cell, Role, Table
from bench.render.html import Frame, render_page
from bench.render.numbers import bytes_rounded_up
from bench.render.screen import whole
from bench.views.compare.document import environment_block, key_block, total_parts
from bench.views.compare.headline import (
    blocker_message,
    comparison_scope,
    headline,
    run_lines,
    tally,
    warnings,
)
from bench.views.compare.reasons import explanation, verdict_name
from bench.views.compare.tables import Names, change_table, idle_profiles
from bench.views.engines import engine_lines
from bench.views.names import SIMULATED, case_names, kernel_lines, status_name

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
    """Returns the page. Unchanged cases go last, so a very long list drops them first."""
    names = case_names(case.record for case in comparison.cases)
    ranked = sorted(comparison.cases, key=lambda case: case.verdict is Verdict.UNCHANGED)
    cases = ranked[:MOST_CASES]
    idle = [case for case in ranked if case.idle_figures][:MOST_IDLE_PROFILES]
    return render_page(
        Frame(
            _TEMPLATE,
            "Comparison",
            [*run_lines(comparison), comparison_scope(comparison)],
            comparison.new.simulated,
            _SCRIPTS,
        ),
        {
            "cases": [_details(case, names[case.record.id]) for case in cases],
            "threshold": comparison.thresholds[Figure.STREAM],
        },
        totals=whole(total_parts(comparison)),
        passed=comparison.passed,
        headline=headline(comparison),
        tally=tally(comparison),
        blockers=[blocker_message(comparison, each) for each in comparison.blockers],
        warnings=[each for each in warnings(comparison) if each != SIMULATED],
        environment=environment_block(comparison),
        cases=_table(cases, names),
        left_out=len(ranked) - len(cases),
        idle=list(idle_profiles("Idle profiles that changed", idle, names)) if idle else [],
        key=key_block(comparison),
    )


def _table(cases: Sequence[CaseComparison], names: Names) -> Table:
    labels = [
        [
            Cell(names[case.record.id]),
            Cell(verdict_name(case), _ROLES.get(case.verdict, Role.PLAIN)),
        ]
        for case in cases
    ]
    table = change_table("Every case", cases, ["case", "verdict"], labels, pickable=True)
    return replace(table, id="cases", facets=("verdict",))


def _details(case: CaseComparison, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "id": case.record.id,
        "verdict": case.verdict.value,
        "why": explanation(case),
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
    algorithm = [f"{ran.algorithm}, {ran.math.value} math"] if ran else []
    return {
        "status": [status_name(record.status) + (f": {record.reason}" if record.reason else "")],
        "algorithm": engine_lines(record) or algorithm,
        "workspace": [bytes_rounded_up(record.workspace_required_bytes)],
        "kernels": kernel_lines(record.kernels or ()),
    }
