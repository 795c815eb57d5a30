"""A comparison as JSON."""

from typing import Any

from bench.analysis.comparison.result import CaseComparison, Comparison
from bench.views.compare import headline
from bench.views.compare.advice import advice
from bench.views.compare.why import why


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    """For `msgspec.json.encode`."""
    return {
        "passed": comparison.passed,
        "blockers": [
            {"kind": blocker, "message": headline.blocker_message(comparison, blocker)}
            for blocker in comparison.blockers
        ],
        "environment": comparison.environment,
        "warnings": headline.warnings(comparison),
        "api": "legacy",
        "simulated": comparison.new.simulated,
        "cases": [_case(case) for case in comparison.cases],
    }


def _case(case: CaseComparison) -> dict[str, Any]:
    change = case.change
    return {
        "id": case.record.id,
        "old_id": case.old.id if case.old else None,
        "verdict": case.verdict,
        "accepted": case.accepted,
        "figure": case.figure,
        "ratio": change.ratio if change else None,
        "interval": change.interval if change else None,
        "lost_ns": case.lost_ns,
        "repeats_needed": change.repeats_needed if change else None,
        "why": why(case),
        "causes": case.causes,
        "action": advice(case) or None,
        "figures": case.changes,
    }
