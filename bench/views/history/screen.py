"""Shows a history on one screen: the totals, the warnings, and the steps that matter most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.analysis.history.result import BoardHistory, History, Transition
from bench.invocation import command
from bench.render.document import Document, Lines, NextStep, Paragraph, Role, Row
from bench.render.screen import (
    SCREEN_LINES,
    Elastic,
    Part,
    closing,
    elastic_list,
    elastic_table,
    fit,
)
from bench.views.history.document import (
    NO_CREEP,
    NO_SHARED_CASE,
    NO_STEP,
    Names,
    creep_table,
    history_facts,
    names_of_cases,
    runs_table,
    side_by_side,
    step_rows,
    steps_table,
    times_by_run,
    total_parts,
)
from bench.views.history.modes import mode_parts
from bench.views.history.wording import history_title, warnings

_MOST_RUNS = 8
_MOST_TIMES = 12
_STEPS_PER_TURN = 3  # of one pair of runs, before the next pair shows any
_STEPS_OF_MODES = "--full lists the steps from one power mode to the next."

_Found = tuple[BoardHistory, Transition]


def history_screen(
    history: History,
    notices: Sequence[str] = (),
    steps: Sequence[NextStep] = (),
    lines: int = SCREEN_LINES,
) -> Document:
    """Returns what fits one screen, with any further warnings (`notices`) and commands."""
    boards, names = history.boards, names_of_cases(history)
    found = [(board, each) for board in boards for each in _within_modes(board)]
    found.sort(key=lambda pair: pair[1].importance, reverse=True)
    cautions = (
        Paragraph(f"Warning: {each}", Role.WARNING) for each in (*warnings(history), *notices)
    )
    facts = history_facts(history)
    parts = [
        Paragraph(history_title(history) + (" (simulated)" if history.simulated else "")),
        *mode_parts(history),
        *([] if _modes_give_the_total(boards) else total_parts(history)),
        *_changes(boards, found, names),
        *_details(history, names),
        elastic_list(Lines([*facts, *cautions]), "warning", least=len(facts) + 2),
        *closing([*_comparison(found), *steps]),
    ]
    return fit(parts, lines)


def _within_modes(board: BoardHistory) -> list[Transition]:
    """Returns a board's steps, less those that its table of power modes sums up."""
    return [
        each
        for each in board.transitions
        if not (board.modes and board.mode_changed(each.since, each.run))
    ]


def _modes_give_the_total(boards: Sequence[BoardHistory]) -> bool:
    """Returns whether the first and the latest total would only repeat the table of modes."""
    board, *others = boards
    if others or not board.modes or len(board.totals) != 1:
        return False
    return board.mode_changed(board.totals_since, len(board.runs) - 1)


def _changes(boards: Sequence[BoardHistory], found: Sequence[_Found], names: Names) -> list[Part]:
    """Returns the tables of steps and creep, and a sentence in place of one that has no rows."""
    most_runs = max(len(board.runs) for board in boards)
    if most_runs > 1 and not any(board.repeats_a_case for board in boards):
        return [Paragraph(NO_SHARED_CASE)]
    creep = creep_table(boards, names)
    parts: list[Part] = []
    absent = []
    if found:
        parts.append(_steps(boards, found, names))
    if sum(len(board.transitions) for board in boards) > len(found):
        absent.append(_STEPS_OF_MODES)
    elif not found and most_runs > 1:
        absent.append(NO_STEP)
    if creep.rows:
        parts.append(elastic_table(creep, "case", least=1))
    elif most_runs > 2:
        absent.append(NO_CREEP)
    return [*parts, Paragraph(" ".join(absent))] if absent else parts


def _steps(boards: Sequence[BoardHistory], found: Sequence[_Found], names: Names) -> Elastic:
    """Returns the table of steps, which the pairs of runs take turns to fill, the worst first."""
    total = sum(len(transition.steps) for _, transition in found)
    turns = sorted(
        (place // _STEPS_PER_TURN, rank)
        for rank, (_, transition) in enumerate(found[:SCREEN_LINES])
        for place in range(min(SCREEN_LINES, len(transition.steps)))
    )

    def show(count: int) -> Document:
        rows: list[Row] = []
        for rank, most in Counter(rank for _, rank in turns[:count]).items():
            rows += step_rows(*found[rank], names, most, name_board=len(boards) > 1)
        cut = f" ({count} of {total:,}; see --full)" if count < total else ""
        return [steps_table(rows, f"Steps, the worst first{cut}")] if rows else []

    return Elastic(show, len(turns), least=_STEPS_PER_TURN)


def _details(history: History, names: Names) -> Iterator[Part]:
    """Yields one board's runs and times, or else the boards' times side by side."""
    board, *others = history.boards
    if not others:
        notable = _notable_runs(board)
        yield Elastic(
            lambda count: [runs_table(board, sorted(notable[:count]))] if count else [],
            min(len(notable), _MOST_RUNS),
            least=0,
        )
    times = side_by_side(history, names) if others else times_by_run(board, names)
    if times.rows:
        table = elastic_table(times, "case", least=0)
        yield replace(table, count=min(table.count, _MOST_TIMES), spare=True)


def _notable_runs(board: BoardHistory) -> list[int]:
    """Returns a board's runs by interest: its ends, those around steps, upgrades, and the rest."""
    last = len(board.runs) - 1
    transitions = sorted(board.transitions, key=lambda each: each.importance, reverse=True)
    stepped = (run for each in transitions for run in (each.run, each.since))
    upgraded = (run for run, changes in enumerate(board.changes) if changes)
    rest = range(last) if last < _MOST_RUNS else ()
    return list(dict.fromkeys((last, board.totals_since, *stepped, *upgraded, *rest)))


def _comparison(found: Sequence[_Found]) -> list[NextStep]:
    """Returns the command that gives causes and remedies for the worst pair of runs.

    Runs in two power modes are passed over, since `compare` would only point back here.
    """
    for board, transition in found:
        if not board.mode_changed(transition.since, transition.run):
            old, new = board.runs[transition.since], board.runs[transition.run]
            return [NextStep("Causes", command("compare", old.source, new.source))]
    return []
