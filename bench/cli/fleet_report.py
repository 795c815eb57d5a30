"""Shows a fleet's folder, at the end of `sweep --on` and for `bench report`."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bench.analysis.fleet.result import FleetResult
from bench.analysis.sweep import SweepResult
from bench.board.privacy import scrub
from bench.cli.html import RUN_PAGE, rebuild_run_page, save_page
from bench.cli.output import STDOUT, rewrite_run_tables, write_markdown, write_output
from bench.cli.screen import lines_left
from bench.cli.sources import collector_paused
from bench.errors import BenchError, InputError
from bench.invocation import command
from bench.model.fleet import FLEET, FleetRuns
from bench.model.summary import SUMMARY, Summary
from bench.render.document import NextStep, NextSteps
from bench.render.markdown import render_markdown
from bench.render.terminal import print_document
from bench.store.fleet import read_fleet_runs
from bench.store.joining import join_runs, save_joined_run
from bench.store.reader import read_summary
from bench.text import listed, printable
from bench.views.fleet.document import fleet_document, fleet_screen, split_parts
from bench.views.fleet.exports import fleet_data, joined_data
from bench.views.fleet.page import fleet_page
from bench.views.sweep.printing import print_sweep
from bench.views.sweep.screen.next_steps import StoredRun

_FOOTER = b"<footer>Written by bench "


@dataclass(frozen=True)
class FleetOutputs:
    """What the user asked to see of a fleet."""

    json: bool
    full: bool
    html: Path | None = None
    markdown: str | None = None
    narrowing: Sequence[str] = ()  # the arguments, such as --only, that left out some cases
    resume_command: str | None = None


def show_fleet(
    folder: Path, runs: FleetRuns, *, json: bool, full: bool, resume_command: str | None = None
) -> None:
    """Writes a fleet's page, and prints its screen or JSON. A split fleet is joined first.

    `resume_command` finishes the sweep. Without it, that command is shown with placeholders.
    """
    joined = joined_run(folder, runs)
    if joined is None:
        show_boards(folder, runs, FleetOutputs(json, full, resume_command=resume_command))
        return
    result = SweepResult(joined)
    rewrite_run_tables(folder, result)
    page = rebuild_run_page(folder, result)
    if json:
        print_joined_json(runs, joined)
        return
    stored = StoredRun(
        folder,
        joined.cases,
        page=page,
        baseline=folder / SUMMARY if joined.complete else None,
        boards=split_parts(FleetResult(runs), full=full),
        resume_command=resume_command or resume_with_placeholders(folder),
    )
    print_sweep(result, stored, folder, full=full)


def open_fleet(folder: Path) -> FleetRuns:
    """Reads a fleet. The errors of its damaged runs go on a page, so they lose private names."""
    with collector_paused():
        runs = read_fleet_runs(folder)
    return replace(runs, damaged={host: scrub(text) for host, text in runs.damaged.items()})


def joined_run(folder: Path, runs: FleetRuns) -> Summary | None:
    """Joins a split fleet's runs, and saves the result. Returns None if there is none to join.

    An earlier join is kept if it holds cases whose board's run has since been lost.
    """
    if not runs.fleet.split:
        return None
    if len(runs.summaries) < len(runs.fleet.boards) and (earlier := _earlier_join(folder)):
        hosts = (record.timed_on for record in earlier.cases if record.timed_on)
        if lost := [host for host in hosts if host not in runs.summaries]:
            _warn(
                f"The runs were not joined again, since that would lose the cases of "
                f"{listed(lost, most=3)}. Restore those runs, or remove {folder / SUMMARY}."
            )
            return earlier
    if not runs.summaries:
        return None
    joined = join_runs(runs)
    try:
        save_joined_run(folder, runs.fleet, joined)
    except BenchError as error:
        _warn(f"The joined run was not saved. {error}")
    return joined


def print_joined_json(runs: FleetRuns, joined: Summary) -> None:
    """Prints the summary of a joined run, with what became of its boards."""
    _print_json(joined_data(FleetResult(runs), joined))


def resume_with_placeholders(folder: Path) -> str:
    """Returns the command that finishes a fleet, for a caller that does not know its arguments."""
    return command("sweep", folder, "--on", "INVENTORY", "--resume")


def show_boards(folder: Path, runs: FleetRuns, outputs: FleetOutputs) -> None:
    """Shows boards side by side. The folder's own page is rebuilt unless cases were left out."""
    with collector_paused():
        result = FleetResult(runs)
        page = None if outputs.narrowing else _save_own_page(folder, result)
        if outputs.html:
            save_page(outputs.html, fleet_page(result))
        if outputs.markdown is not None:
            write_markdown(outputs.markdown, render_markdown(fleet_document(result)))
        if outputs.json:
            _print_json(fleet_data(result))
        elif outputs.markdown != STDOUT:
            steps = _next_steps(folder, result, outputs, outputs.html or page)
            if outputs.full:
                print_document([*fleet_document(result), *([NextSteps(steps)] if steps else [])])
            else:
                print_document(fleet_screen(result, steps, lines_left(page=outputs.html)))


def _earlier_join(folder: Path) -> Summary | None:
    try:
        return read_summary(folder)
    except InputError:
        return None


def _save_own_page(folder: Path, result: FleetResult) -> Path | None:
    """Writes the folder's page. The runs are already saved, so a failure is only a warning.

    A folder with no `fleet.json` is the user's own, so a page that bench did not write is kept.
    """
    is_ours = os.path.exists(folder / FLEET)
    try:
        page = fleet_page(result)
        write_output(folder / RUN_PAGE, page, of_run=is_ours, replaces=lambda old: _FOOTER in old)
    except BenchError as error:
        _warn(f"{RUN_PAGE} was not written. {error}")
        return None
    return folder / RUN_PAGE


def _next_steps(
    folder: Path, result: FleetResult, outputs: FleetOutputs, page: Path | None
) -> list[NextStep]:
    steps = []
    if result.troubled and os.path.exists(folder / FLEET):
        finish = outputs.resume_command or resume_with_placeholders(folder)
        steps.append(NextStep("Finish it", finish))
    elif unfinished := [board for board in result.troubled if board.summary]:
        run = folder / unfinished[0].record.folder
        steps.append(NextStep("Finish, on its board", command("sweep", run, "--resume")))
    slow = [each.gap.board for each in result.slow_boards]
    if shown := [*slow, *(board for board in result.boards if board.summary)]:
        run = folder / shown[0].record.folder
        steps.append(NextStep("One board", command("report", run, *outputs.narrowing)))
    if page:
        steps.append(NextStep("Charts", shlex.quote(str(page))))
    return steps


def _print_json(data: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(data) + b"\n")


def _warn(text: str) -> None:
    print(printable(f"warning: {text}"), file=sys.stderr)
