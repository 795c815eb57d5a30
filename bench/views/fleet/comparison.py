"""Shows the comparison of two fleets: on one screen, whole, as a page, as JSON or as JUnit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import hypot
from typing import Any

from bench.analysis.comparison.result import Blocker, Comparison
from bench.analysis.fleet.boards import FleetBoard
from bench.analysis.fleet.comparison import BoardPair, FleetComparison, PairState
from bench.analysis.groups import partition
from bench.model.figure import Figure
from bench.model.machine import KIND
from bench.render.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Document,
    Heading,
    Lines,
    NextStep,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.render.html import Frame, render_page
from bench.render.numbers import MISSING
from bench.render.screen import Part, closing, elastic_list, elastic_table, fit
from bench.text import counted
from bench.units import format_ns
from bench.views.compare.exports import comparison_data, junit_file, junit_obstacle, junit_suite
from bench.views.compare.headline import blocker_message, headline, warnings
from bench.views.compare.reasons import explanation, old_to_new, signed
from bench.views.compare.totals import total_cells
from bench.views.fleet.wording import (
    NAMES_ON_PAGE,
    NAMES_ON_SCREEN,
    cut,
    shared_warnings,
    some,
    trouble,
)
from bench.views.names import SIMULATED, case_names, field_change
from bench.views.sweep.network import network_name
from bench.views.sweep.screen.answer import short

MOST_FINDINGS = 300  # on the page

_TEMPLATE = "views/fleet/comparison.html"
_SCRIPTS = ("render/scripts/forest.js", "views/fleet/ratios.js", "views/fleet/comparison.js")
_NOT_COMPARED = {
    PairState.REFUSED: "cannot be compared",
    PairState.MISSING: "missing",
    PairState.NEW: "new",
    PairState.SKIPPED: "skipped",
}


def fleet_headline(result: FleetComparison) -> str:
    """Returns the first line, such as `FAIL: of 4 boards, 1 regressed, 1 missing`."""
    if not result.compared:
        return "FAIL: no board could be compared. Boards are paired by their names."
    if not result.passed:
        failures = partition((pair for pair in result.pairs if not pair.passed), _failure_name)
        tally = ", ".join(f"{len(pairs):,} {name}" for name, pairs in failures.items())
        return f"FAIL: of {counted(len(result.pairs), 'board')}, {tally}"
    others = partition(
        (pair for pair in result.pairs if not pair.comparison), lambda p: _NOT_COMPARED[p.pairing]
    )
    aside = "".join(f"; {len(pairs):,} {name}" for name, pairs in others.items())
    return f"PASS: nothing fails on {counted(len(result.compared), 'board')}{aside}"


def _failure_name(pair: BoardPair) -> str:
    if pair.comparison is None:
        return _NOT_COMPARED[pair.pairing]
    blockers = set(pair.comparison.blockers)
    if blockers == {Blocker.MOSTLY_INCONCLUSIVE}:
        return "mostly inconclusive"
    return _NOT_COMPARED[PairState.REFUSED] if blockers else "regressed"


def comparison_screen(result: FleetComparison, steps: Sequence[NextStep], lines: int) -> Document:
    """Returns the verdict, a line for each board that fits, and the worst findings."""
    most = NAMES_ON_SCREEN
    parts: list[Part] = [
        Lines(_opening(result)),
        replace(elastic_list(Lines(cut(_obstacles(result, most))), "obstacle", 3), urgent=True),
        elastic_list(Lines(cut(_changes(result, most))), "change", least=1),
        elastic_table(_boards_table(result, on_screen=True), "board", least=6),
        elastic_list(Bullets(cut(_findings(result, most))), "failing case", least=3),
        elastic_list(Lines(cut(_warnings(result, most))), "warning", least=1),
    ]
    return fit([*parts, *closing(steps)], lines)


def comparison_document(result: FleetComparison) -> Document:
    """Returns the verdict, every board, and every case that fails."""
    first, *rest = _opening(result)
    lists: list[Block] = [
        Lines([*rest, *_obstacles(result, None)]),
        Lines(_changes(result, None)),
        _boards_table(result, on_screen=False),
        Bullets(_findings(result, None)),
        Lines(_warnings(result, None)),
    ]
    shown = (block for block in lists if not isinstance(block, Bullets) or block.items)
    return [Heading(first.text, level=1), *shown]


def comparison_page(result: FleetComparison) -> bytes:
    """Returns the page."""
    most = NAMES_ON_PAGE
    findings = _findings(result, most)
    thresholds = (each.thresholds[Figure.STREAM] for each in result.compared.values())
    return render_page(
        Frame(_TEMPLATE, "Comparison of two fleets", [], result.simulated, _SCRIPTS),
        {"boards": list(_ratios(result)), "threshold": next(thresholds, 0)},
        passed=result.passed,
        headline=fleet_headline(result),
        remarks=[*_obstacles(result, most), *_changes(result, most)],
        boards=replace(_boards_table(result, on_screen=False), id="table"),
        findings=findings[:MOST_FINDINGS],
        left_out=len(findings[MOST_FINDINGS:]),
        warnings=_warnings(result, most),
    )


def comparison_json(result: FleetComparison) -> dict[str, Any]:
    """Returns what `compare --json` prints for two fleets, ready for `msgspec.json.encode`."""
    return {
        "passed": result.passed,
        "simulated": result.simulated,
        "boards": [
            {
                "host": pair.host,
                "pairing": pair.pairing,
                "passed": pair.passed,
                "reason": None if pair.comparison else _why_not_compared(pair),
                "comparison": comparison_data(pair.comparison) if pair.comparison else None,
            }
            for pair in result.pairs
        ],
    }


def comparison_junit(result: FleetComparison) -> bytes:
    """Returns JUnit XML with a suite for each board. A test fails only if the whole does."""
    suites = [
        junit_suite(pair.host, pair.comparison)
        if pair.comparison
        else junit_obstacle(pair.host, _why_not_compared(pair), fails=not pair.passed)
        for pair in result.pairs
    ]
    if not result.compared:
        suites.append(junit_obstacle("bench compare", fleet_headline(result), fails=True))
    return junit_file(suites)


def _opening(result: FleetComparison) -> list[Paragraph]:
    verdict = Paragraph(fleet_headline(result), Role.GOOD if result.passed else Role.BAD)
    return [verdict, *([Paragraph(SIMULATED, Role.WARNING)] if result.simulated else [])]


def _why_not_compared(pair: BoardPair) -> str:
    def lack(side: str, board: FleetBoard | None) -> str:
        if board is None:
            return f"The {side} fleet has no such board."
        return f"The {side} fleet has no run of it: {trouble(board)}"

    match pair.pairing:
        case PairState.MISSING:
            return lack("new", pair.new)
        case PairState.NEW:
            return lack("old", pair.old)
        case PairState.SKIPPED:
            return "--only picks none of its cases."
        case _:
            return pair.refusal or ""


def _obstacles(result: FleetComparison, most: int | None) -> list[Paragraph]:
    """Says why some boards were not compared, or cannot pass whatever their cases say."""

    def reason(pair: BoardPair) -> tuple[str, bool]:
        if (found := pair.comparison) is None:
            return _why_not_compared(pair), pair.passed
        return " ".join(blocker_message(found, each) for each in found.blockers), pair.passed

    return [
        Paragraph(f"{_hosts(pairs, most)}: {text}", Role.WARNING if passed else Role.BAD)
        for (text, passed), pairs in partition(result.pairs, reason).items()
        if text
    ]


def _changes(result: FleetComparison, most: int | None) -> list[Paragraph]:
    """Says which versions changed on which boards."""
    compared = result.compared

    def changes(pair: BoardPair) -> str:
        found = compared[pair]
        fields = (field for field in KIND if field not in found.hardware)
        differs = found.environment
        return ", ".join(field_change(each, differs[each]) for each in fields if each in differs)

    return [
        Paragraph(f"On {_hosts(pairs, most)}: {text or 'no version changed'}.")
        for text, pairs in partition(compared, changes).items()
    ]


def _boards_table(result: FleetComparison, *, on_screen: bool) -> Table:
    """Returns each board's verdict, with the one of its totals that rose most."""
    rows = []
    for pair in result.pairs:
        found = pair.comparison
        verdict = headline(found) if found and not on_screen else _short_verdict(pair)
        host = Cell(short(pair.host, 20) if on_screen else pair.host)
        role = Role.PLAIN if pair.passed else Role.BAD
        rows.append([host, Cell(verdict, role), *_total_cells(found, on_screen)])
    columns = [*text_columns("board", "verdict"), Column("old"), Column("new")]
    columns += text_columns("change in the total", *([] if on_screen else ["network"]))
    several = any(len(each.totals) > 1 for each in result.compared.values())
    caption = "Of a board's several totals, this is the one that rose most." if several else ""
    return Table("" if on_screen else "Every board", columns, rows, caption)


def _short_verdict(pair: BoardPair) -> str:
    found = pair.comparison
    if found is None:
        return ("" if pair.passed else "FAIL: ") + _NOT_COMPARED[pair.pairing]
    if found.blockers:
        return f"FAIL: {_failure_name(pair)}"
    doubts = (case for case in found.gated if case.action)
    counts = Counter(
        c.verdict for c in (doubts if pair.passed else filter(found.fails, found.cases))
    )
    tally = ", ".join(f"{count:,} {verdict.value}" for verdict, count in counts.items())
    if pair.passed:
        return f"PASS, with {tally}" if tally else "PASS"
    return f"FAIL: {tally}"


def _total_cells(found: Comparison | None, on_screen: bool) -> list[Cell]:
    if found is None or (network := found.worst_total) is None:
        return [Cell(MISSING, Role.MUTED)] * (3 if on_screen else 4)
    best = network.best
    cells = [Cell(format_ns(side.mean), order=round(side.mean)) for side in (best.old, best.new)]
    cells.append(total_cells(network)[2]._replace(order=round(best.ratio, 4)))
    return cells if on_screen else [*cells, Cell(network_name(network.latest))]


def _findings(result: FleetComparison, most: int | None) -> list[Paragraph]:
    """Returns a sentence on each case that fails, with the figures of its worst board."""
    cases = (case for each in result.compared.values() for case in each.cases)
    names = case_names({case.record.id: case.record for case in cases}.values())
    sentences = []
    for finding in result.findings:
        case = finding.worst
        text = f"{names[case.record.id]} is {case.verdict.value} on {_hosts(finding.pairs, most)}"
        if case.figure and case.change:
            worst = "at worst " if len(finding.pairs) > 1 else ""
            text += f": {worst}{case.figure.label} {old_to_new(case.change)}"
            text += f" ({signed(case.change.ratio)})"
        sentences.append(Paragraph(f"{text}. {explanation(case)}".rstrip()))
    return sentences


def _warnings(result: FleetComparison, most: int | None) -> list[Paragraph]:
    def texts(pair: BoardPair, found: Comparison) -> Iterator[str]:
        yield from (text for text in warnings(found) if text != SIMULATED)
        if any(side and side.summary and side.summary.cudnns for side in (pair.old, pair.new)):
            yield "A run measured several cuDNNs, and its first is used."
        if left_out := [name for total in found.totals for name in total.left_out]:
            yield f"Left out of both totals: {some(left_out, NAMES_ON_SCREEN)}."

    compared = result.compared.items()
    pairs = ((text, pair.host) for pair, found in compared for text in texts(pair, found))
    return [Paragraph(text, Role.WARNING) for text in shared_warnings(pairs, most)]


def _ratios(result: FleetComparison) -> Iterator[dict[str, Any]]:
    for pair, found in result.compared.items():
        if network := found.worst_total:
            best = network.best
            noises = [side.relative_noise for side in (best.old, best.new)]
            reach = None if None in noises else 1 + hypot(*filter(None, noises))
            yield {
                "name": pair.host,
                "old": round(best.old.mean),
                "new": round(best.new.mean),
                "ratio": round(best.ratio, 4),
                "interval": reach and [best.ratio / reach, best.ratio * reach],
                "outcome": best.outcome.value,
            }


def _hosts(pairs: Sequence[BoardPair], most: int | None) -> str:
    return some((pair.host for pair in pairs), most)
