"""Runs `bench sweep --on`, which sweeps several boards at once and shows them side by side."""

from collections.abc import Callable
from pathlib import Path

from bench.cli.fleet_report import open_fleet, show_fleet
from bench.config.plan import Plan
from bench.errors import MachineError
from bench.invocation import command
from bench.model.fleet import BoardState, Fleet
from bench.model.summary import Summary
from bench.runner.fleet.controller import FleetOptions, sweep_fleet
from bench.runner.fleet.hosts import Shelf
from bench.runner.fleet.shares import share_out
from bench.runner.progress import say
from bench.text import counted, listed, printable

_INTERRUPTED = 130
_MOST_NAMED = 8


def describe_boards(plan: Plan, shelf: Shelf, split: bool) -> None:
    """Says on stderr which boards a dry run would use. None of them is contacted."""
    names = [printable(host.name) for host in shelf.hosts]
    if split:
        shares = share_out(plan, names)
        names = [f"{name} ({counted(len(shares[name]), 'layer')})" for name in names]
    verb = "share this plan" if split else "each run this plan"
    say(f"{counted(len(names), 'board')} would {verb}: {listed(names, most=_MOST_NAMED)}.")
    if plan.cudnns:
        say(f"Every case would run on each cuDNN: {listed(map(printable, plan.cudnns))}.")


def sweep_boards(
    plan: Plan,
    shelf: Shelf,
    folder: Path,
    options: FleetOptions,
    has_failed: Callable[[Summary], bool],
    *,
    json: bool,
    full: bool,
) -> int:
    """Sweeps the boards, shows the result, and returns the exit status."""
    ending = sweep_fleet(plan, shelf, folder, options)
    resume = command("sweep", folder, *shelf.flags, "--resume")
    if ending.interrupted:
        say(_what_is_left(ending.fleet))
        say(f"  {resume}")
        return _INTERRUPTED
    runs = open_fleet(folder)
    show_fleet(folder, runs, json=json, full=full, resume_command=resume)

    chosen = {host.name for host in shelf.hosts}
    boards = [each for each in runs.fleet.boards if each.host in chosen or runs.fleet.split]
    if any(board.state is not BoardState.DONE or board.host in runs.damaged for board in boards):
        return MachineError.exit_status
    summaries = [runs.summaries[board.host] for board in boards]
    if runs.fleet.split:  # One board's share may be all unsupported, and the sweep not empty.
        summaries = [Summary(cases=[record for each in summaries for record in each.cases])]
    return int(any(map(has_failed, summaries)))


def _what_is_left(fleet: Fleet) -> str:
    going = [printable(board.host) for board in fleet.boards if board.state.may_be_sweeping]
    if not going:
        return "Interrupted. The boards have stopped, and what they measured is saved. To go on:"
    names = listed(going, most=_MOST_NAMED)
    return f"Interrupted. {names} may still be sweeping. To finish, and to fetch the runs:"
