"""Lists what a reader should know before trusting the screen's answer."""

from collections import Counter
from dataclasses import replace

from bench.analysis.sweep import SweepResult
from bench.model.summary import Status, Summary
from bench.render.document import Document, Lines, Paragraph, Role
from bench.render.screen import Elastic, Part, more
from bench.text import counted, listed
from bench.views.names import doubt_text, shape_names, status_name
from bench.views.sweep.preamble import run_warnings
from bench.views.sweep.screen.answer import short
from bench.views.sweep.screen.layers import group_names

_LONGEST_WARNING = 290
_OUTCOMES = {
    Status.OK: "timed with the right output",
    Status.OVER_LIMIT: "over the workspace limit",
    Status.TIMEOUT: "timed out",
    Status.PENDING: "not finished",
}


def cautions(result: SweepResult) -> list[Part]:
    """Returns the run's warnings, its uncertain choices and cliffs, and how its cases ended."""
    warnings = [*run_warnings(result.summary), *_doubts(result), *_cliffs(result)]
    tally = Paragraph(_tally(result.summary), Role.MUTED)

    def show(shown: int) -> Document:
        lines = [replace(w, text=short(w.text, _LONGEST_WARNING)) for w in warnings[:shown]]
        if shown < len(warnings):
            lines.append(Paragraph(more(len(warnings) - shown, "warning"), Role.WARNING))
        return [Lines([*lines, tally])]

    return [Elastic(show, len(warnings), least=3, urgent=True)]


def _doubts(result: SweepResult) -> list[Paragraph]:
    """Explains the heaviest uncertain choice, and only counts the others."""
    everywhere = sum(not choice.certain for choice in result.choices.values() if choice)
    shown = [pair for pair in result.heaviest_first.items() if not pair[1].certain]
    texts = []
    if shown and len(result.heaviest_first) > 1:  # The verdict on a single layer explains itself.
        group, choice = shown[0]
        texts.append(f"? {group_names(result)[group]} is uncertain: {doubt_text(choice)}.")
    if others := everywhere - len(shown[:1]):
        verb = "is" if others == 1 else "are"
        noun = "other choice" if shown else "choice"
        texts.append(f"? {counted(others, noun)} in this run {verb} uncertain; --full says why.")
    return [Paragraph(text, Role.WARNING) for text in texts]


def _cliffs(result: SweepResult) -> list[Paragraph]:
    if not result.unavoidable_cliffs:
        return []
    shapes = shape_names(result)
    cliffs = (group for group in result.choices if group in result.unavoidable_cliffs)
    names = listed((f"{short(group.layer)} {shapes[group]}" for group in cliffs), most=2)
    text = f"Far slower than a similar shape, whatever the algorithm: {names}."
    return [Paragraph(text, Role.WARNING)]


def _tally(summary: Summary) -> str:
    counts = Counter(record.status for record in summary.cases)
    parts = [
        f"{counts[status]:,} {_OUTCOMES.get(status) or status_name(status)}"
        for status in Status
        if counts[status]
    ]
    return f"{counted(len(summary.cases), 'case')}: {', '.join(parts) or 'nothing ran'}."
