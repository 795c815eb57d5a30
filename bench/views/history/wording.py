"""A history's warnings and steps, in words."""

from collections.abc import Sequence

from bench.analysis.comparison.matching import (
    VERSIONS,
    Differences,
    hardware_fields,
    machine_differences,
)
from bench.analysis.history.result import BoardHistory, CaseHistory, History, HistoryStep, RunCaveat
from bench.text import listed, plural
from bench.views.compare.names import field_change

_RUNS_NAMED = 8
_CAVEATS = {
    RunCaveat.DATE_BACKWARDS: "the date goes backwards at {runs}. An offline board's clock is "
    "often wrong, so the order given is kept; if that is wrong, name the runs oldest first.",
    RunCaveat.DATE_UNKNOWN: "the date is missing or cannot be right in {runs}; the order is kept.",
    RunCaveat.UNFINISHED: "cases or repeats are missing from the unfinished {runs}.",
    RunCaveat.ONE_REPEAT: "one repeat cannot show the noise, so no change in time is found at "
    "{runs}. Use 5 repeats.",
    RunCaveat.HARDWARE: "the hardware or its settings changed at {runs}, so do not blame "
    "software for a step there. If these are different boards, name each with sweep --board.",
    RunCaveat.METHOD: "the method of measuring changed at {runs}, which can itself cause a step.",
}


def warnings(history: History) -> list[str]:
    """Runs are numbered from 1, as in the tables."""
    return [
        f"On {board.name}, {_CAVEATS[caveat].format(runs=_runs(runs))}"
        for board in history.boards
        for caveat, runs in board.caveats.items()
    ]


def what_changed(differences: Differences) -> str:
    """Hardware and versions with their values; of the rest, the names."""
    fields = (*hardware_fields(differences), *VERSIONS)
    shown = [field_change(field, differences[field]) for field in fields if field in differences]
    if shown or not differences:
        return ", ".join(shown)
    return f"other {', '.join(differences)}"


def step_differences(board: BoardHistory, step: HistoryStep) -> Differences:
    """The environment across a step, which may span runs that lack the case."""
    if step.since == step.run - 1:
        return board.changes[step.run]
    return machine_differences(board.runs[step.since].summary, board.runs[step.run].summary)


def step_note(case: CaseHistory, step: HistoryStep) -> str:
    """What else changed in the case. `compare` on the two runs says more."""
    old, new = case.records[step.since], case.records[step.run]
    if old is None or new is None:
        return ""
    if old.status is not new.status:
        return f"{old.status.value} → {new.status.value}".replace("_", " ")
    if old.resolved and new.resolved and old.resolved.algorithm != new.resolved.algorithm:
        return f"{old.resolved.algorithm} → {new.resolved.algorithm}"
    if old.kernels and new.kernels:
        return "same kernels" if sorted(old.kernels) == sorted(new.kernels) else "other kernels"
    return ""


def _runs(runs: Sequence[int]) -> str:
    numbers = listed((str(run + 1) for run in runs), most=_RUNS_NAMED)
    return f"{plural(len(runs), 'run')} {numbers}"
