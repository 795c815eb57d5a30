"""The cases of a comparison, as tables with their reasons below."""

from collections.abc import Iterator, Mapping, Sequence

from bench.analysis.comparison.result import CaseComparison, Change, Outcome
from bench.analysis.comparison.samples import IDLE_PROFILE
from bench.analysis.groups import partition
from bench.model.figure import Figure
from bench.render.document import Block, Bullets, Cell, Column, Paragraph, Role, Table
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.views.compare.advice import advice
from bench.views.compare.why import signed, why

Names = Mapping[str, str]

_ROLES = {Outcome.SLOWER: Role.BAD, Outcome.FASTER: Role.GOOD, Outcome.UNPROVEN: Role.WARNING}


def timed_cases(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Numbered rows, then each distinct reason once."""
    scale = time_scale(case.change.old for case in cases if case.change)
    columns = [
        Column("case", figures=False),
        Column("figure", figures=False),
        *(Column(f"{side} {scale.unit}") for side in ("old", "new")),
        *map(Column, ("ratio", "95% interval", f"lost per inference {scale.unit}")),
    ]
    rows = [
        [Cell(f"{number}. {_name(case, names)}"), *_figures(case, scale)]
        for number, case in enumerate(cases, 1)
    ]
    yield Table(title, columns, rows)
    numbers = partition(range(len(cases)), lambda index: explanation(cases[index]))
    reasons = [f"{_numbers(shared)}: {text}" for text, shared in numbers.items() if text]
    if reasons:
        yield Bullets([Paragraph(reason) for reason in reasons])


def untimed_cases(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Cases with the same story share a line."""
    yield Paragraph(title)
    yield Bullets(
        [
            Paragraph(f"{', '.join(_name(case, names) for case in shared)}: {text}")
            for text, shared in partition(cases, explanation).items()
        ]
    )


def idle_profiles(title: str, cases: Sequence[CaseComparison], names: Names) -> Iterator[Block]:
    """Old and new, side by side."""
    titles = ("lost", "gap p50 µs", "gap p99 µs", "device gaps µs")
    rows = [
        [Cell(names[case.record.id]), *(_idle_cell(case, figure) for figure in IDLE_PROFILE)]
        for case in cases
    ]
    caption = (
        "* changed beyond noise. Lost is stream − queued as a share of stream; gaps are as in the "
        "sweep's tables."
    )
    yield Table(title, [Column("case", figures=False), *map(Column, titles)], rows, caption)


def _lost_share(stream_over_queued: float) -> float:
    """The share of a free-running iteration that the GPU's own pace does not account for."""
    return max(0.0, 1 - 1 / stream_over_queued)


def _name(case: CaseComparison, names: Names) -> str:
    return names[case.record.id] + (" (accepted)" if case.accepted else "")


def explanation(case: CaseComparison) -> str:
    """Why, and what to do, as sentences."""
    reason, action = why(case), advice(case)
    others = [
        f"{figure.label} {signed(case.changes[figure].ratio)}"
        for figure in case.slower_figures
        if figure not in (case.figure, Figure.COLD) and _stands_out(case.changes[figure], case)
    ]
    sentences = (reason + (f" ({', '.join(others)})" if others else ""), action)
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


def _stands_out(change: Change, case: CaseComparison) -> bool:
    """Whether the row's own ratio would hide how much slower this figure is."""
    return case.change is not None and change.ratio > case.change.ratio**2


def _figures(case: CaseComparison, scale: TimeScale) -> list[Cell]:
    change = case.change
    if case.figure is None or change is None:
        return [Cell(MISSING)] * 6
    interval = "{:.2f}–{:.2f}".format(*change.interval) if change.interval else MISSING
    return [
        Cell(case.figure.label),
        Cell(scale.format(change.old)),
        Cell(scale.format(change.new)),
        Cell(f"{change.ratio:.2f}×", _ROLES.get(change.outcome, Role.PLAIN)),
        Cell(interval),
        Cell(scale.format(case.lost_ns)),
    ]


def _idle_cell(case: CaseComparison, figure: Figure) -> Cell:
    change = case.changes.get(figure)
    if change is None:
        return Cell(f"{MISSING} ")
    if figure is Figure.STREAM_OVER_QUEUED:
        text = f"{percent(_lost_share(change.old))} → {percent(_lost_share(change.new))}"
    else:
        text = f"{change.old / 1e3:.1f} → {change.new / 1e3:.1f}"
    if figure in case.idle_figures:
        return Cell(f"{text}*", _ROLES[change.outcome])
    return Cell(f"{text} ")


def _numbers(indexes: Sequence[int]) -> str:
    """`Row 3`, `Rows 1–4, 7`."""
    spans = partition(enumerate(indexes), lambda pair: pair[1] - pair[0]).values()
    ends = ((span[0][1] + 1, span[-1][1] + 1) for span in spans)
    listed = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in ends)
    return f"Row{'s' if len(indexes) > 1 else ''} {listed}"
