"""Shows a comparison as a document, for the terminal and for Markdown."""

from collections.abc import Callable, Iterator, Sequence

from bench.analysis.comparison.result import CaseComparison, Comparison, Verdict
from bench.analysis.comparison.samples import JUDGED
from bench.analysis.groups import partition
from bench.render.document import (
    Block,
    Bullets,
    Cell,
    Document,
    Heading,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.views.compare.headline import blocker_message, headline, run_lines, tally, warnings
from bench.views.compare.tables import Names, idle_profiles, timed_cases, untimed_cases
from bench.views.names import SCOPE, case_names, field_name, field_value

MOST_REGRESSIONS = 40  # of each kind: a pull request's comment has a size limit
MOST_OTHERS = 10

_Section = Callable[[str, Sequence[CaseComparison], Names], Iterator[Block]]


def comparison_document(comparison: Comparison, *, full_ids: bool = False) -> Document:
    """Returns the verdict on the runs, and then the cases in sections by their own verdicts.

    `full_ids` names each case by its whole id, for a reader who does not have the config.
    """
    records = [case.record for case in comparison.cases]
    names = {record.id: record.id for record in records} if full_ids else case_names(records)
    return [*_opening(comparison), *_sections(comparison, names), key_block(comparison)]


def _opening(comparison: Comparison) -> Iterator[Block]:
    yield Heading(headline(comparison), level=1)
    for blocker in comparison.blockers:
        yield Paragraph(blocker_message(comparison, blocker), Role.BAD)
    facts = (*run_lines(comparison), tally(comparison), SCOPE)
    yield Bullets([Paragraph(fact) for fact in facts])
    yield environment_block(comparison)
    for warning in warnings(comparison):
        yield Paragraph(f"Warning: {warning}", Role.WARNING)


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


def _sections(comparison: Comparison, names: Names) -> Iterator[Block]:
    by_verdict = partition(comparison.cases, lambda case: case.verdict)

    def having(verdict: Verdict) -> list[CaseComparison]:
        """Returns the cases with a verdict, accepted ones last so that they hide no failure."""
        return sorted(by_verdict.get(verdict, ()), key=lambda case: case.accepted)

    timed, untimed = timed_cases, untimed_cases
    idle = [case for case in comparison.cases if case.idle_figures]
    otherwise = [case for case in having(Verdict.UNCHANGED) if case.causes]
    sections: list[tuple[str, list[CaseComparison], _Section, int]] = [
        ("Wrong", having(Verdict.WRONG), untimed, MOST_REGRESSIONS),
        ("Lost", having(Verdict.LOST), untimed, MOST_REGRESSIONS),
        ("Slower, by time lost per inference", having(Verdict.SLOWER), timed, MOST_REGRESSIONS),
        ("Missing", having(Verdict.MISSING), untimed, MOST_OTHERS),
        ("Inconclusive", having(Verdict.INCONCLUSIVE), timed, MOST_OTHERS),
        ("Idle profiles that changed", idle, idle_profiles, MOST_OTHERS),
        ("No slower, but different", otherwise, untimed, MOST_OTHERS),
        ("Faster", having(Verdict.FASTER)[::-1], timed, MOST_OTHERS),
        ("Gained", having(Verdict.GAINED), untimed, MOST_OTHERS),
        ("New", having(Verdict.NEW), untimed, MOST_OTHERS),
    ]
    for title, cases, section, most in sections:
        cut = f" (first {most} of {len(cases):,}; --only picks others, --json has them all)"
        if cases:
            yield from section(f"{title}{cut if len(cases) > most else ''}:", cases[:most], names)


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
        "stream: one free-running iteration. queued: the same at the GPU's own pace. conv: one "
        "convolution. graph: replayed as a CUDA graph. cold: the first call of a process. "
        f"Least change that counts: {thresholds}. {drift}",
        Role.MUTED,
    )
