"""Writes a comparison for other programs, as JSON or as JUnit XML."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bench.analysis.comparison.result import REGRESSIONS, CaseComparison, Comparison, Verdict
from bench.text import printable
from bench.views.compare.headline import blocker_message, comparison_scope, warnings
from bench.views.compare.reasons import advice, old_to_new, verdict_name, why
from bench.views.compare.totals import total_data, total_sentences
from bench.views.names import api_name, apis_of, field_change

JUNIT_START = b"<?xml"  # how an earlier output is recognised
_COMPARABLE = "the runs can be compared"


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    """Returns what `compare --json` prints, ready for `msgspec.json.encode`."""
    return {
        "passed": comparison.passed,
        "blockers": [
            {"kind": blocker, "message": blocker_message(comparison, blocker)}
            for blocker in comparison.blockers
        ],
        "gate": comparison.gate,
        "totals": [total_data(network) for network in comparison.totals],
        "counts": {
            **{verdict.value: count for verdict, count in comparison.counts.items()},
            "never_worked": comparison.never_worked,
        },
        "environment": comparison.environment,
        "warnings": warnings(comparison),
        "api": api_name(apis_of(comparison.old, comparison.new)),
        "simulated": comparison.new.simulated,
        "cases": [_case(case, comparison.fails(case)) for case in comparison.cases],
    }


def _case(case: CaseComparison, fails: bool) -> dict[str, Any]:
    change = case.change
    return {
        "id": case.record.id,
        "old_id": case.old.id if case.old else None,
        "verdict": case.verdict,
        "accepted": case.accepted,
        "used": case.used,
        "fails": fails,
        "never_worked": case.never_worked,
        "disturbed": case.disturbed,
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


def render_junit(comparison: Comparison) -> bytes:
    """Returns JUnit XML with a test for each case, and one for the runs as a whole.

    Some test fails exactly when the comparison does.
    """
    return junit_file([junit_suite("bench compare", comparison)])


def junit_suite(name: str, comparison: Comparison) -> Element:
    """Returns the tests of one comparison."""
    suite = Element("testsuite", name=printable(name))
    _add_runs(suite, comparison)
    for case in comparison.cases:
        _add_case(suite, case, comparison)
    return suite


def junit_obstacle(name: str, message: str, *, fails: bool) -> Element:
    """Returns the one test of two runs that could not be compared, as failed or as skipped."""
    suite = Element("testsuite", name=printable(name))
    test = SubElement(suite, "testcase", classname="bench", name=_COMPARABLE)
    _add_result(test, "failure" if fails else "skipped", message)
    return suite


def junit_file(suites: Iterable[Element]) -> bytes:
    """Returns JUnit XML that holds these suites, each with the counts of its tests."""
    root = Element("testsuites")
    for suite in suites:
        suite.set("tests", str(len(suite)))
        suite.set("failures", str(len(suite.findall("*/failure"))))
        suite.set("errors", "0")
        suite.set("skipped", str(len(suite.findall("*/skipped"))))
        root.append(suite)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_runs(suite: Element, comparison: Comparison) -> None:
    test = SubElement(suite, "testcase", classname="bench", name=_COMPARABLE)
    if comparison.blockers:
        messages = (blocker_message(comparison, each) for each in comparison.blockers)
        _add_result(test, "failure", " ".join(messages))
    changes = (field_change(field, values) for field, values in comparison.environment.items())
    totals = (line.text for network in comparison.totals for line in total_sentences(network))
    lines = (*totals, comparison_scope(comparison), *warnings(comparison), *changes)
    SubElement(test, "system-out").text = "\n".join(map(printable, lines))


def _add_case(suite: Element, case: CaseComparison, comparison: Comparison) -> None:
    record = case.record
    test = SubElement(
        suite, "testcase", classname=printable(record.layer), name=printable(record.id)
    )
    if comparison.fails(case):
        _add_result(test, "failure", _message(case))
    elif case.verdict in (*REGRESSIONS, Verdict.INCONCLUSIVE):
        spared = "" if comparison.gate.includes(case) else "not used, so it fails nothing; "
        _add_result(test, "skipped", spared + _message(case))


def _add_result(test: Element, kind: str, message: str) -> None:
    # XML has no way at all to write most control characters.
    SubElement(test, kind, message=printable(message)).text = printable(message)


def _message(case: CaseComparison) -> str:
    verdict = verdict_name(case)
    if case.figure and case.change:
        verdict += f", {case.figure.label} {old_to_new(case.change)} ({case.change.ratio:.2f}×)"
    return "; ".join(filter(None, (f"{verdict}: {why(case)}", advice(case))))
