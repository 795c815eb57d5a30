"""Builds the tables and lists of a comparison's cases, for its document and its page."""

from collections.abc import Iterator, Mapping, Sequence

from bench.analysis.comparison.result import CaseComparison, Outcome
from bench.analysis.comparison.samples import IDLE_PROFILE
from bench.analysis.groups import partition
from bench.model.figure import Figure
from bench.render.document import (
    Block,
    Bullets,
    Cell,
    Column,
    KeyedRow,
    Paragraph,
    Role,
    Row,
    Table,
    text_columns,
    time_cell,
)
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.views.compare.reasons import explanation

Names = Mapping[str, str]

_ROLES = {Outcome.SLOWER: Role.BAD, Outcome.FASTER: Role.GOOD, Outcome.UNPROVEN: Role.WARNING}


def change_table(
    title: str,
    cases: Sequence[CaseComparison],
    label_titles: Sequence[str],
    labels: Sequence[Sequence[Cell]],
    *,
    pickable: bool = False,
) -> Table:
    """Returns a row for each case: its `labels`, then the change in the figure that decided.

    In a `pickable` table, for a page, each row's key is its position, and a case with no such
    figure says why across the empty columns.
    """
    scale = time_scale(case.change.old for case in cases if case.change)
    columns = [
        Column("figure", figures=False),
        *(Column(f"{side} {scale.unit}") for side in ("old", "new")),
        *map(Column, ("ratio", "95% interval", f"lost × count {scale.unit}")),
    ]
    rows: list[Row] = []
    for key, (case, label) in enumerate(zip(cases, labels, strict=True)):
        cells = _change_cells(case, scale)
        if pickable:
            cells = cells or [Cell(explanation(case), Role.MUTED, span=len(columns))]
            rows.append(KeyedRow([*label, *cells], key))
        else:
            rows.append([*label, *(cells or [Cell(MISSING)] * len(columns))])
    return Table(title, [*text_columns(*label_titles), *columns], rows)


def timed_cases(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Yields a table of numbered cases, and then each distinct reason once with its rows."""
    labels = [[Cell(f"{number}. {_name(case, names)}")] for number, case in enumerate(cases, 1)]
    yield change_table(title, cases, ["case"], labels)
    numbers = partition(range(len(cases)), lambda index: explanation(cases[index]))
    reasons = [f"{_numbers(shared)}: {text}" for text, shared in numbers.items() if text]
    if reasons:
        yield Bullets([Paragraph(reason) for reason in reasons])


def untimed_cases(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Yields a list of cases, in which those with the same explanation share a line."""
    yield Paragraph(title)
    yield Bullets(
        [
            Paragraph(f"{', '.join(_name(case, names) for case in shared)}: {text}")
            for text, shared in partition(cases, explanation).items()
        ]
    )


def idle_profiles(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Yields a table of each case's old and new idle figures, side by side."""
    titles = ("lost", "gap p50 µs", "gap p99 µs", "device gaps µs")
    rows = [
        [Cell(names[case.record.id]), *(_idle_cell(case, figure) for figure in IDLE_PROFILE)]
        for case in cases
    ]
    caption = (
        "* changed beyond noise. Lost is the share of a free-running iteration that queueing its "
        "calls beforehand saves."
    )
    yield Table(title, [Column("case", figures=False), *map(Column, titles)], rows, caption)


def _name(case: CaseComparison, names: Names) -> str:
    return names[case.record.id] + (" (accepted)" if case.accepted else "")


def _change_cells(case: CaseComparison, scale: TimeScale) -> list[Cell]:
    change = case.change
    if case.figure is None or change is None:
        return []
    interval, role = change.interval, _ROLES.get(change.outcome, Role.PLAIN)
    return [
        Cell(case.figure.label),
        time_cell(change.old, scale),
        time_cell(change.new, scale),
        Cell(f"{change.ratio:.2f}×", role, order=round(change.ratio, 4)),
        Cell("{:.2f}–{:.2f}".format(*interval), order=interval[0]) if interval else Cell(MISSING),
        time_cell(case.lost_ns, scale),
    ]


def _idle_cell(case: CaseComparison, figure: Figure) -> Cell:
    change = case.changes.get(figure)
    if change is None:
        return Cell(f"{MISSING} ")
    if figure is Figure.STREAM_OVER_QUEUED:
        text = " → ".join(map(percent, change.lost_shares))
    else:
        text = f"{change.old / 1e3:.1f} → {change.new / 1e3:.1f}"
    if figure in case.idle_figures:
        return Cell(f"{text}*", _ROLES[change.outcome])
    return Cell(f"{text} ")


def _numbers(indexes: Sequence[int]) -> str:
    """Names rows by their numbers, as in `Row 3` or `Rows 1–4, 7`."""
    spans = partition(enumerate(indexes), lambda pair: pair[1] - pair[0]).values()
    ends = ((span[0][1] + 1, span[-1][1] + 1) for span in spans)
    listed = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in ends)
    return f"Row{'s' if len(indexes) > 1 else ''} {listed}"
