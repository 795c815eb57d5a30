"""Implements `bench history`."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import HtmlOption, save_page
from bench.cli.output import STDOUT, check_outputs, write_or_print, write_output
from bench.cli.screen import FullOption, lines_left
from bench.errors import InputError

if TYPE_CHECKING:
    from bench.analysis.history.result import History
    from bench.analysis.history.run import CondensedRun


def history(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="Runs, oldest first, or nested folders of runs. RUN@LABEL picks one cuDNN.",
        ),
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Show only the cases whose id matches. Repeatable."),
    ] = None,
    board: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show only the runs of this board. Repeatable."),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FIGURE=]PERCENT", help="The least change that counts, as in compare."
        ),
    ] = None,
    deadline: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Name the most frugal power mode whose total takes at most this, such as 8ms.",
        ),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write each run as pytest-benchmark's JSON."),
    ] = None,
    markdown: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write Markdown too; - prints it instead.")
    ] = None,
    html: HtmlOption = None,
    full: FullOption = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Show how each board's times changed over many runs or power modes. Needs no GPU."""
    import msgspec

    from bench.analysis.comparison.policy import parse_thresholds
    from bench.analysis.history.boards import build_history
    from bench.analysis.history.run import gathered
    from bench.cli.sources import collector_paused
    from bench.render.document import NextStep
    from bench.render.markdown import render_markdown
    from bench.render.terminal import print_document
    from bench.views.history.document import history_document
    from bench.views.history.exports import history_data
    from bench.views.history.screen import history_screen
    from bench.views.history.wording import warnings

    thresholds = parse_thresholds(threshold or ())
    deadline_ns = None if deadline is None else _deadline_ns(deadline)
    if json and markdown == STDOUT:
        raise InputError("Only one format can be printed. Give --markdown a file.")
    markdown_file = None if markdown is None or markdown == STDOUT else Path(markdown)
    check_outputs([markdown_file, html], map(Path, runs))
    notices: list[str] = []
    steps = []
    with collector_paused():
        opened = gathered(run for argument in runs for run in _open(argument, notices))
        found = build_history(_of_boards(opened, board or ()), thresholds, only or (), deadline_ns)
        if export is not None:
            steps.append(NextStep("Exported", _export(found, export)))
        if html:
            from bench.views.history.page import history_page

            save_page(html, history_page(found))
        if markdown is not None:
            write_or_print(markdown, render_markdown(history_document(found)).encode())
        if json:
            sys.stdout.buffer.write(msgspec.json.encode(history_data(found)) + b"\n")
        elif full and markdown != STDOUT:
            print_document(history_document(found))
        elif markdown != STDOUT:
            print_document(history_screen(found, notices, steps, lines_left(page=html)))
            return
    sys.stdout.flush()
    for warning in (*notices, *warnings(found)):  # Last, or a long table would scroll them away.
        _say(f"warning: {warning}")
    for step in steps:
        _say(f"{step.label}. Read it with: {step.command}")


def _deadline_ns(text: str) -> int:
    from bench.config.faults import Invalid
    from bench.config.scalars import time_ns

    try:
        deadline_ns = time_ns(text.strip())
    except Invalid as fault:
        raise InputError(f"--deadline: {fault}") from None
    if not deadline_ns:
        raise InputError("--deadline: nothing can meet 0. Give a time above it, such as 8ms.")
    return deadline_ns


def _say(text: str) -> None:
    from bench.text import printable

    print(printable(text), file=sys.stderr)


def _open(argument: str, notices: list[str]) -> Iterator["CondensedRun"]:
    """Yields the run that an argument names, or the runs in a folder and in those below it.

    A file or folder there that cannot be read is passed over, and added to the notices. A file that
    is plainly no run gets no notice.
    """
    from bench.model.summary import SUMMARY
    from bench.store.reader import is_no_run

    folder = Path(argument)
    if not os.path.isdir(folder) or os.path.exists(folder / SUMMARY):
        yield from _copies(argument, argument)
        return
    found = 0
    for path in _run_paths(folder, set(), notices):
        try:
            for run in _copies(str(path), str(path.relative_to(folder))):
                found += 1
                yield run
        except InputError as error:
            if os.path.isdir(path):
                raise
            if not is_no_run(path):
                notices.append(f"A file was left out: {error}")
    if not found:
        raise InputError(
            " ".join((f"{folder} holds no run. Give runs, or a folder of them.", *notices[-1:]))
        )


def _run_paths(folder: Path, visited: set[str], notices: list[str]) -> Iterator[Path]:
    """Yields the run folders and JSON files under a folder, in the order of their paths.

    It enters no run and no hidden folder. A link to something that was already visited, such as
    `latest`, is skipped.
    """
    from bench.model.fleet import FLEET
    from bench.model.summary import SUMMARY
    from bench.text import natural_order

    visited.add(os.path.realpath(folder))
    try:
        entries = sorted(
            folder.iterdir(), key=lambda e: natural_order(e.name.removesuffix(".json"))
        )
    except OSError as error:
        notices.append(f"Cannot list {folder}: {error.strerror}. Its runs were left out.")
        return
    beside = {os.path.realpath(entry) for entry in entries if not os.path.islink(entry)}
    for entry in entries:
        real = os.path.realpath(entry)
        if (
            entry.name.startswith(".")
            or entry.name == FLEET
            or real in visited
            or (os.path.islink(entry) and real in beside)
        ):
            continue
        if os.path.isdir(entry) and not os.path.exists(entry / SUMMARY):
            yield from _run_paths(entry, visited, notices)
        elif os.path.isdir(entry) or entry.suffix.lower() == ".json":
            visited.add(real)
            yield entry


def _copies(argument: str, name: str) -> Iterator["CondensedRun"]:
    """Yields a run once for each cuDNN that it measured, or only for the one that was chosen."""
    from bench.analysis.history.run import condense
    from bench.cli.sources import open_source

    name = name.encode(errors="replace").decode()  # A file's name need not be valid text.
    source = open_source(argument)
    if source.summary.is_plan:
        raise InputError(
            f"{source.name} is a plan, in which nothing has been measured. Give a run, or the "
            "folder of a fleet."
        )
    if source.label is not None or not source.copies:
        yield condense(name, source.chosen, argument)
    else:
        for label, copy in source.copies.items():
            yield condense(f"{name}@{label}", copy, f"{argument}@{label}")


def _of_boards(runs: list["CondensedRun"], names: Sequence[str]) -> list["CondensedRun"]:
    from bench.text import printable, quote, suggest

    boards = dict.fromkeys(run.board for run in runs)
    for name in names:
        if name not in boards:
            raise InputError(
                f"No run is of board {quote(name)}. {printable(suggest(name, boards))}"
            )
    return [run for run in runs if not names or run.board in names]


def _export(found: "History", folder: Path) -> str:
    """Writes the files of pytest-benchmark, and returns the command that reads them."""
    from bench.views.history.exports import exported_files

    for name, data in exported_files(found):
        write_output(folder / name, data, make_folder=True)
    return shlex.join(["pytest-benchmark", "--storage", str(folder), "compare"])
