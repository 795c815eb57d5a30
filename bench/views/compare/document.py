"""Shows a comparison on one screen, or whole for --full and Markdown."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from bench.analysis.comparison.result import CaseComparison, Comparison, Verdict
from bench.analysis.comparison.samples import JUDGED
from bench.analysis.groups import partition
from bench.model.figure import Figure
from bench.render.document import (
    Block,
    Cell,
    Document,
    Heading,
    Lines,
    NextStep,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.render.screen import (
    SCREEN_LINES,
    Elastic,
    Part,
    closing,
    elastic_list,
    elastic_table,
    fit,
    optional,
    whole,
)
from bench.views.compare.headline import (
    blocker_message,
    comparison_scope,
    headline,
    run_lines,
    tally,
    warnings,
)
from bench.views.compare.tables import Names, idle_profiles, timed_cases, untimed_cases
from bench.views.compare.totals import total_remarks, total_sentences, totals_table
from bench.views.names import case_names, field_name, field_value

_MOST_ON_SCREEN = 12  # cases of one section
_NO_TOTAL = "There is no total: it needs layers that both runs timed, at one shape and setting."
_USED = "* marks a layer's best case, or cuDNN's own pick, in either run."
_MEANINGS = {
    Figure.STREAM: "one free-running iteration",
    Figure.QUEUED: "one iteration at the GPU's own pace",
    Figure.CONV: "one convolution",
    Figure.GRAPH: "one iteration replayed as a CUDA graph",
    Figure.COLD: "the first call of a process",
}

_Blocks = Callable[[str, Sequence[CaseComparison], Names], Iterator[Block]]


class _Section(NamedTuple):
    """The cases that are listed under one title."""

    title: str
    cases: Sequence[CaseComparison]
    blocks: _Blocks
    least: int = 0  # A screen shows at least so many. With none, it gets only spare room.


def comparison_document(comparison: Comparison, *, full_ids: bool = False) -> Document:
    """Returns the verdict, the totals, and every case that changed, in sections by verdict.

    `full_ids` names each case by its whole id, for a reader who does not have the config.
    """
    names = _names(comparison, full_ids)
    sections = (each.blocks(f"{each.title}:", each.cases, names) for each in _sections(comparison))
    return [
        Heading(headline(comparison), level=1),
        *whole(_opening(comparison)),
        environment_block(comparison),
        *chain.from_iterable(sections),
        key_block(comparison),
        Paragraph(_USED, Role.MUTED),
    ]


def comparison_screen(
    comparison: Comparison, steps: Sequence[NextStep] = (), lines: int = SCREEN_LINES
) -> Document:
    """Returns as much of the document as fits one screen, with the next commands at its end."""
    names = _names(comparison, full_ids=False)
    differs = environment_block(comparison)
    sections = [_elastic(section, names) for section in _sections(comparison)]
    parts = [
        Paragraph(headline(comparison), Role.GOOD if comparison.passed else Role.BAD),
        *_opening(comparison),
        *([elastic_table(differs, "field", least=1)] if isinstance(differs, Table) else []),
        *sections,
        *([optional(_legend(comparison))] if sections else []),
        *closing(steps),
    ]
    return fit(parts, lines)


def total_parts(comparison: Comparison) -> list[Part]:
    """Returns the totals: sentences for one network, or a table for several."""
    networks = comparison.totals
    if not networks:
        return [Paragraph(_NO_TOTAL)]
    remarks = list(total_remarks(networks))
    if len(networks) == 1:
        return [elastic_list(Lines([*total_sentences(networks[0]), *remarks]), "remark", least=5)]
    table = elastic_table(totals_table(networks), "network", least=4)
    return [table, elastic_list(Lines(remarks), "remark", least=2)]


def _names(comparison: Comparison, full_ids: bool) -> Names:
    records = [case.record for case in comparison.cases]
    names = {record.id: record.id for record in records} if full_ids else case_names(records)
    used = {case.record.id for case in comparison.cases if case.used}
    return {each: f"{name}*" if each in used else name for each, name in names.items()}


def _opening(comparison: Comparison) -> list[Part]:
    blockers = [blocker_message(comparison, each) for each in comparison.blockers]
    facts = (tally(comparison), *run_lines(comparison), comparison_scope(comparison))
    cautions = [Paragraph(f"Warning: {each}", Role.WARNING) for each in warnings(comparison)]
    return [
        *total_parts(comparison),
        elastic_list(Lines([Paragraph(each, Role.BAD) for each in blockers]), "obstacle"),
        elastic_list(Lines(list(map(Paragraph, facts))), "line", least=len(facts)),
        elastic_list(Lines(cautions), "warning", least=2),
    ]


def environment_block(comparison: Comparison) -> Block:
    """Returns a table of what differs between the two machines, hardware first."""
    if not comparison.environment:
        return Paragraph("Nothing differs in the recorded environment.")
    rows = [
        [
            Cell(field_name(field), Role.BAD if field in comparison.hardware else Role.PLAIN),
            *(Cell(field_value(value)) for value in values),
        ]
        for field, values in comparison.environment.items()
    ]
    columns = text_columns("field", "old", "new")
    return Table("What differs in the environment:", columns, rows)


def _sections(comparison: Comparison) -> list[_Section]:
    """Returns the sections that have any case. Within each, the failures and used cases lead."""
    ranked = sorted(comparison.cases, key=lambda case: (case.accepted, not case.used))
    by_verdict = partition(ranked, lambda case: case.verdict)

    def having(verdict: Verdict) -> list[CaseComparison]:
        return by_verdict.get(verdict, [])

    timed, untimed = timed_cases, untimed_cases
    idle = [case for case in ranked if case.idle_figures]
    otherwise = [case for case in having(Verdict.UNCHANGED) if case.causes]
    faster = sorted(having(Verdict.FASTER), key=lambda case: (not case.used, case.lost_ns or 0.0))
    sections = [
        _Section("Wrong", having(Verdict.WRONG), untimed, least=1),
        _Section("Lost", having(Verdict.LOST), untimed, least=1),
        _Section("Slower", having(Verdict.SLOWER), timed, least=3),
        _Section("Missing", having(Verdict.MISSING), untimed, least=1),
        _Section("Inconclusive", having(Verdict.INCONCLUSIVE), timed),
        _Section("Faster", faster, timed),
        _Section("Idle profiles that changed", idle, idle_profiles),
        _Section("No slower, but different", otherwise, untimed),
        _Section("Gained", having(Verdict.GAINED), untimed),
        _Section("New", having(Verdict.NEW), untimed),
    ]
    return [section for section in sections if section.cases]


def _elastic(section: _Section, names: Names) -> Elastic:
    total = len(section.cases)

    def show(count: int) -> Document:
        cut = f" (first {count} of {total:,}; see --full)" if count < total else ""
        blocks = section.blocks(f"{section.title}{cut}:", section.cases[:count], names)
        return list(blocks) if count else []

    return Elastic(show, min(total, _MOST_ON_SCREEN), section.least, spare=not section.least)


def _legend(comparison: Comparison) -> Block:
    """Returns a paragraph that explains the mark, and the figures that decided some verdict."""
    decided = {case.figure for case in comparison.cases if case.verdict is not Verdict.UNCHANGED}
    meanings = [_meaning(figure) for figure in JUDGED if figure in decided]
    return Paragraph(" ".join((_USED, *meanings)), Role.MUTED)


def _meaning(figure: Figure) -> str:
    return f"{figure.label}: {_MEANINGS[figure]}."


def key_block(comparison: Comparison) -> Block:
    """Returns a paragraph that defines the figures, and gives the least change that counts."""
    by_size = partition(JUDGED, comparison.thresholds.__getitem__)
    thresholds = "; ".join(
        f"{100 * size:g}% in {', '.join(figure.label for figure in figures)}"
        for size, figures in by_size.items()
    )
    drift = (
        "The two cuDNNs were measured in interleaved processes, so no drift is allowed for."
        if comparison.interleaved
        else "Drift between the runs is allowed for."
    )
    return Paragraph(
        f"{' '.join(map(_meaning, JUDGED))} The least change that counts is {thresholds}. {drift}",
        Role.MUTED,
    )
