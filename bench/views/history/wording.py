"""Puts a history's title, warnings and steps into words."""

from collections.abc import Iterator, Sequence

from bench.analysis.comparison.causes import kernels_differ
from bench.analysis.comparison.matching import Differences, hardware_fields
from bench.analysis.history.result import BoardHistory, CaseHistory, History, HistoryStep, RunCaveat
from bench.model.candidate import Api
from bench.model.machine import VERSIONS
from bench.text import counted, listed, plural
from bench.views.engines import engine_change
from bench.views.names import apis_of, field_change, field_name, status_name

_RUNS_NAMED = 8
_CAVEATS = {
    RunCaveat.DATE_BACKWARDS: "the date goes backwards at {runs}. The runs stay in the order "
    "given, since an offline board's clock is often wrong. Name them oldest first.",
    RunCaveat.DATE_UNKNOWN: "the date is missing or cannot be right in {runs}; the order is kept.",
    RunCaveat.UNFINISHED: "cases or repeats are missing from the unfinished {runs}.",
    RunCaveat.ONE_REPEAT: "one repeat cannot show the noise, so no change in time is found at "
    "{runs}. Use 5 repeats.",
    RunCaveat.QUICK: "--quick was used for {runs}. Clear losers have one repeat there, so a step "
    "in them can go unseen or be found at a later run.",
    RunCaveat.DISTURBED: "other programs took the CPU during every repeat of some cases in {runs}. "
    "Those times are shown, but no step rests on them.",
    RunCaveat.HARDWARE: "the hardware or its settings changed at {runs}, so do not blame "
    "software for a step there. If these are different boards, name each with sweep --board.",
    RunCaveat.PINNED_ENGINE: "cuDNN changed at {runs}, and pinned engines are matched by name. "
    "An engine's number and knobs may mean something else in another version.",
    RunCaveat.METHOD: "the method of measuring changed at {runs}, which can itself cause a step.",
}
_MODE_CHANGED = "the power mode changed at {runs}, so do not blame software for a step there."


def history_title(history: History) -> str:
    """Returns a title such as `History of 12 runs on 2 boards`."""
    runs = counted(sum(len(board.runs) for board in history.boards), "run")
    return f"History of {runs} on {counted(len(history.boards), 'board')}"


def history_apis(history: History) -> set[Api]:
    """Returns the APIs that any run of any board measured."""
    return apis_of(*(run.summary for board in history.boards for run in board.runs))


def warnings(history: History) -> list[str]:
    """Returns a sentence for each caveat. It numbers runs from 1, as the tables do."""
    return [
        f"On {board.name}, {text.format(runs=_runs(runs))}"
        for board in history.boards
        for text, runs in _caveats(board)
        if runs
    ]


def _caveats(board: BoardHistory) -> Iterator[tuple[str, list[int]]]:
    """Yields each caveat's sentence and runs, allowing for runs that are in several power modes.

    Such runs are usually named for their modes, so their order says nothing about their dates.
    """
    for caveat, runs in board.caveats.items():
        new_mode = []
        if caveat in (RunCaveat.HARDWARE, RunCaveat.DATE_BACKWARDS):
            new_mode = [run for run in runs if board.mode_changed(run - 1, run)]
        if caveat is RunCaveat.HARDWARE:
            yield _MODE_CHANGED, new_mode
        yield _CAVEATS[caveat], [run for run in runs if run not in new_mode]


def what_changed(differences: Differences) -> str:
    """Describes how a machine changed, giving values for its hardware and versions.

    Other fields are only named, and only if neither of those changed.
    """
    fields = (*hardware_fields(differences), *VERSIONS)
    shown = [field_change(field, differences[field]) for field in fields if field in differences]
    if shown or not differences:
        return ", ".join(shown)
    return f"a change in {listed(map(field_name, differences), most=_RUNS_NAMED)}"


def step_note(case: CaseHistory, step: HistoryStep) -> str:
    """Says briefly what else changed in a case at a step. `compare` can say more."""
    old, new = case.records[step.since], case.records[step.run]
    if old is None or new is None:
        return ""
    if old.status is not new.status:
        return f"{status_name(old.status)} → {status_name(new.status)}"
    if old.resolved and new.resolved and old.resolved.algorithm != new.resolved.algorithm:
        if new.api is Api.GRAPH:
            return engine_change(new.algorithm, old.resolved, new.resolved)
        return f"{old.resolved.algorithm} → {new.resolved.algorithm}"
    if old.kernels and new.kernels:
        return "other kernels" if kernels_differ(old, new) else "same kernels"
    return ""


def _runs(runs: Sequence[int]) -> str:
    numbers = listed((str(run + 1) for run in runs), most=_RUNS_NAMED)
    return f"{plural(len(runs), 'run')} {numbers}"
