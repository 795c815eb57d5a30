"""Implements `bench compare` for two fleets, whose boards are paired by name."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from bench.analysis.comparison.policy import Policy
from bench.analysis.fleet.comparison import FleetComparison, compare_fleets
from bench.cli.fleet_report import FleetOutputs, open_fleet
from bench.cli.html import save_page
from bench.cli.output import STDOUT, write_or_print
from bench.cli.screen import lines_left
from bench.cli.sources import collector_paused
from bench.errors import InputError
from bench.invocation import command
from bench.model.fleet import FleetRuns
from bench.render.document import NextStep
from bench.render.markdown import render_markdown
from bench.render.terminal import print_document
from bench.store.fleet import board_folders, has_separate_runs
from bench.text import printable
from bench.views.fleet.comparison import (
    comparison_document,
    comparison_json,
    comparison_junit,
    comparison_page,
    comparison_screen,
)


def compare_two_fleets(
    old: str,
    new: str | None,
    policy: Policy,
    outputs: FleetOutputs,
    junit: str | None,
    flags: Sequence[object],
) -> bool:
    """Prints and writes the comparison, and returns whether the new fleet passes.

    At least one argument must be a fleet. `flags` repeats the policy in the next command.
    """
    folders = _two_fleets(old, new)
    with collector_paused():
        before, after = map(_open, folders)
        result = compare_fleets(before, after, policy)
        if outputs.html:
            save_page(outputs.html, comparison_page(result))
        if outputs.markdown is not None:
            write_or_print(outputs.markdown, render_markdown(comparison_document(result)).encode())
        if junit is not None:
            write_or_print(junit, comparison_junit(result))
        if outputs.json:
            write_or_print(STDOUT, msgspec.json.encode(comparison_json(result)) + b"\n")
        elif STDOUT not in (outputs.markdown, junit):
            steps = _next_steps(result, *folders, flags)
            print_document(
                comparison_document(result)
                if outputs.full
                else comparison_screen(result, steps, lines_left(page=outputs.html))
            )
    return result.passed


def _two_fleets(old: str, new: str | None) -> tuple[Path, Path]:
    """Returns the two folders, or refuses a fleet that has no other to be set against."""
    sides = [Path(each) for each in (old, new) if each is not None]
    fleets = [side for side in sides if has_separate_runs(side)]
    if len(fleets) == 2:
        return fleets[0], fleets[1]
    fleet = fleets[0]
    if absent := [side for side in sides if not side.exists() and "@" not in side.name]:
        raise InputError(printable(f"{absent[0]} does not exist. Give two fleets' folders."))
    board = next(iter(board_folders(fleet)), fleet / "HOST")
    example = command("compare", *(board if side == fleet else side for side in sides))
    raise InputError(
        printable(
            f"{fleet} holds the runs of several boards, so it can be compared only with another "
            f"such folder. For one of its boards, run: {example}"
        )
    )


def _open(folder: Path) -> FleetRuns:
    runs = open_fleet(folder)
    if runs.fleet.split:
        raise InputError(
            printable(
                f"{folder} is a split sweep whose runs have not been joined. "
                f"Join them with: {command('report', folder)}"
            )
        )
    return runs


def _next_steps(
    result: FleetComparison, old: Path, new: Path, flags: Sequence[object]
) -> list[NextStep]:
    """Returns the command that compares the worst board alone."""
    worst = next(iter(result.compared), None)
    if worst is None or worst.old is None or worst.new is None:
        return []
    runs = old / worst.old.record.folder, new / worst.new.record.folder
    return [NextStep("One board", command("compare", *runs, *flags))]
