"""Implements `bench history`."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import HtmlOption, save_page
from bench.cli.output import check_outputs, write_output
from bench.errors import InputError

if TYPE_CHECKING:
    from bench.analysis.history.result import History
    from bench.analysis.history.run import CondensedRun


def history(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="Runs, oldest first, or a folder of runs. RUN@LABEL picks one cuDNN.",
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
    export: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write each run as pytest-benchmark's JSON."),
    ] = None,
    html: HtmlOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Show each layer over many runs, per board, with its steps and creep. Needs no GPU."""
    import msgspec

    from bench.analysis.comparison.policy import parse_thresholds
    from bench.analysis.history.boards import build_history
    from bench.cli.sources import collector_paused
    from bench.render.terminal import print_document
    from bench.views.history.document import history_document
    from bench.views.history.exports import history_data
    from bench.views.history.wording import warnings

    thresholds = parse_thresholds(threshold or ())
    check_outputs([html], map(Path, runs))
    with collector_paused():
        opened = [run for argument in runs for run in _open(argument)]
        found = build_history(_of_boards(opened, board or ()), thresholds, only or ())
        if export is not None:
            _export(found, export)
        if html:
            from bench.views.history.page import history_page

            save_page(html, history_page(found))
        if json:
            sys.stdout.buffer.write(msgspec.json.encode(history_data(found)) + b"\n")
        else:
            print_document(history_document(found))
    sys.stdout.flush()
    for warning in warnings(found):  # Last, or a long table would scroll them away.
        _say(f"warning: {warning}")


def _say(text: str) -> None:
    from bench.text import printable

    print(printable(text), file=sys.stderr)


def _open(argument: str) -> Iterator["CondensedRun"]:
    """Yields the run that an argument names, or a folder's runs in the order of their names.

    A JSON file in the folder that is not a run is passed over with a warning.
    """
    from bench.model.summary import SUMMARY

    folder = Path(argument)
    if not os.path.isdir(folder) or os.path.exists(folder / SUMMARY):
        yield from _copies(argument, argument)
        return
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: _natural(entry.name))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Name the runs.") from None
    found: list[CondensedRun] = []
    for entry in entries:
        if os.path.exists(entry / SUMMARY):
            found += _copies(str(entry), entry.name)
        elif entry.suffix.lower() == ".json" and not entry.name.startswith("."):
            try:
                found += _copies(str(entry), entry.name)
            except InputError as error:
                _say(f"warning: left out: {error}")
    if not found:
        raise InputError(f"{folder} holds no run. Give run folders, summaries or a folder of them.")
    yield from found


def _natural(name: str) -> list[str | int]:
    """Returns a sort key that puts run9 before run10."""
    parts = re.split(r"([0-9]+)", name.removesuffix(".json"))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _copies(argument: str, name: str) -> Iterator["CondensedRun"]:
    """Yields a run once for each cuDNN that it measured, or only for the one that was chosen."""
    from bench.analysis.history.run import condense
    from bench.cli.sources import open_source

    name = name.encode(errors="replace").decode()  # A file's name need not be valid text.
    source = open_source(argument)
    if source.label is not None or not source.copies:
        yield condense(name, source.chosen)
    else:
        yield from (condense(f"{name}@{label}", copy) for label, copy in source.copies.items())


def _of_boards(runs: list["CondensedRun"], names: Sequence[str]) -> list["CondensedRun"]:
    from bench.text import printable, quote, suggest

    boards = dict.fromkeys(run.board for run in runs)
    for name in names:
        if name not in boards:
            raise InputError(
                f"No run is of board {quote(name)}. {printable(suggest(name, boards))}"
            )
    return [run for run in runs if not names or run.board in names]


def _export(found: "History", folder: Path) -> None:
    from bench.views.history.exports import exported_files

    for name, data in exported_files(found):
        write_output(folder / name, data, make_folder=True)
    _say(f"Exported. Read it with: pytest-benchmark --storage {shlex.quote(str(folder))} compare")
