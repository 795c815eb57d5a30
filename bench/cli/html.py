"""Saves pages: `--html FILE`, which several commands share, and a run's own report.html."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.output import write_output
from bench.errors import InputError
from bench.files.writing import explained_failure
from bench.invocation import command
from bench.text import printable

if TYPE_CHECKING:
    from bench.analysis.sweep import SweepResult
    from bench.model.diagnosis import Diagnosis

RUN_PAGE = "report.html"

_EXPANSIONS = {"~/": "~/", "<user>": '"$(id -un)"', "<host>": '"$(hostname)"'}


def save_page(path: Path, page: bytes) -> None:
    """Writes the page that `--html` asked for."""
    write_output(path, page, make_folder=True)
    print(printable(f"Wrote {path}"), file=sys.stderr)


def rerun_command(run: Path) -> str:
    """Returns the command line that sweeps a stored run again, from any folder.

    A page gets shared, so the shell is left to fill in the home folder, the user and the host.
    """
    from bench.model.summary import SUMMARY

    summary = Path(os.path.realpath(run / SUMMARY if run.is_dir() else run))
    # A run that came through a pipe has no file to name.
    program, *words = shlex.split(command("sweep", summary if summary.is_file() else SUMMARY))
    if os.sep in program:
        program = os.path.abspath(program)
    return " ".join(map(_private_word, (program, *words)))


def _private_word(word: str) -> str:
    """Quotes a word for the shell, with private names replaced by what expands to them."""
    from bench.board.privacy import scrub

    pieces = re.split(r"(^~/|<user>|<host>)", scrub(word))
    return "".join(_EXPANSIONS.get(piece) or shlex.quote(piece) for piece in pieces if piece)


def save_run_page(
    folder: Path, run: "SweepResult | Diagnosis", *, strict: bool = False
) -> Path | None:
    """Writes a run's own page. The run is already saved, so any failure here is only a warning.

    With `strict`, nothing is written if some of the raw data cannot be read.
    """
    from bench.views.picture.profile import DamagedRawDataError

    path = folder / RUN_PAGE
    try:
        write_output(path, _run_page(folder, run, strict), of_run=True)
    except DamagedRawDataError as damage:
        warning = f"warning: {RUN_PAGE} was kept, since a new one would lack timelines. {damage}"
    except Exception as error:
        warning = (
            f"warning: {RUN_PAGE} was not written ({type(error).__name__}: {error}). "
            f"The run itself is safe, and `{command('report', folder)}` tries again."
        )
    else:
        return path
    print(printable(warning), file=sys.stderr)
    return None


def rebuild_run_page(folder: Path, run: "SweepResult | Diagnosis") -> Path | None:
    """Writes a run's page again, unless lost raw data would make it poorer than the one there."""
    path = folder / RUN_PAGE
    return save_run_page(folder, run, strict=os.path.isfile(path) and os.path.getsize(path) > 0)


def _run_page(folder: Path, run: "SweepResult | Diagnosis", strict: bool) -> bytes:
    from bench.model.diagnosis import Diagnosis

    if not isinstance(run, Diagnosis):
        from bench.views.sweep.page import sweep_page

        return sweep_page(run, folder, rerun=rerun_command(folder), strict=strict)

    from bench.store.reader import read_summary
    from bench.views.diagnose.page import diagnosis_page
    from bench.views.picture.profile import DamagedRawDataError

    if strict:
        try:
            read_summary(folder)  # A diagnosis finds its launches through the summary.
        except InputError as error:
            raise DamagedRawDataError(str(error)) from None
    return diagnosis_page(run, folder, rerun=rerun_command(folder), strict=strict)


def _refuse_other_file(path: Path | None) -> Path | None:
    """Lets a page replace only a page, or a file that is named like one."""
    if path is None or not os.path.isfile(path) or path.suffix.lower() in (".html", ".htm"):
        return path
    from bench.render.html import PAGE_START

    with explained_failure(path), path.open("rb") as file:
        if PAGE_START.startswith(file.read(len(PAGE_START))):
            return path
    raise InputError(printable(f"{path} exists and is not a page. Give --html another file."))


HtmlOption = Annotated[
    Path | None,
    typer.Option(
        "--html",
        metavar="FILE",
        callback=_refuse_other_file,
        help="Also write a page that works offline.",
    ),
]
