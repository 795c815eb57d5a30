"""A comparison as JUnit XML: one test for each case, and one for the runs as a whole."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bench.analysis.comparison.result import CaseComparison, Comparison, Verdict
from bench.text import printable
from bench.views.compare import headline
from bench.views.compare.advice import advice
from bench.views.compare.names import field_change
from bench.views.compare.why import old_to_new, why

JUNIT_START = b"<?xml"  # how an earlier output is recognised


def render_junit(comparison: Comparison) -> bytes:
    """It holds a failure exactly when the comparison fails."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="bench compare")
    _add_runs(suite, comparison)
    for case in comparison.cases:
        _add_case(suite, case, comparison.fails(case))
    suite.set("tests", str(len(suite)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("errors", "0")
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_runs(suite: Element, comparison: Comparison) -> None:
    test = SubElement(suite, "testcase", classname="bench", name="the runs can be compared")
    if comparison.blockers:
        messages = (headline.blocker_message(comparison, each) for each in comparison.blockers)
        _add_result(test, "failure", " ".join(messages))
    changes = (field_change(field, values) for field, values in comparison.environment.items())
    lines = (headline.SCOPE, *headline.warnings(comparison), *changes)
    SubElement(test, "system-out").text = "\n".join(map(printable, lines))


def _add_case(suite: Element, case: CaseComparison, fails: bool) -> None:
    record = case.record
    test = SubElement(
        suite, "testcase", classname=printable(record.layer), name=printable(record.id)
    )
    if fails:
        _add_result(test, "failure", _message(case))
    elif case.action or case.verdict is Verdict.INCONCLUSIVE:
        _add_result(test, "skipped", _message(case))


def _add_result(test: Element, kind: str, message: str) -> None:
    # XML has no way at all to write most control characters.
    SubElement(test, kind, message=printable(message)).text = printable(message)


def _message(case: CaseComparison) -> str:
    verdict = case.verdict.value + (" (accepted)" if case.accepted else "")
    if case.figure and case.change:
        verdict += f", {case.figure.label} {old_to_new(case.change)} ({case.change.ratio:.2f}×)"
    return "; ".join(filter(None, (f"{verdict}: {why(case)}", advice(case))))
