"""Saves pages: `--html FILE`, which several commands share, and a run's own report.html."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.output import write_output
from bench.errors import InputError
from bench.files.writing import explained_failure
from bench.text import printable

if TYPE_CHECKING:
    from bench.model.diagnosis import Diagnosis
    from bench.model.summary import Summary


def save_page(path: Path, page: bytes) -> None:
    """Writes the page that `--html` asked for."""
    write_output(path, page, make_folder=True)
    print(printable(f"Wrote {path}"), file=sys.stderr)


def save_run_page(folder: Path, run: "Summary | Diagnosis") -> Path | None:
    """Writes a run's own page. The run is already saved, so any failure here is only a warning."""
    from bench.views.sweep.page.run import RUN_PAGE, run_page

    path = folder / RUN_PAGE
    try:
        write_output(path, run_page(folder, run), of_run=True)
    except Exception as error:
        warning = (
            f"warning: {RUN_PAGE} was not written ({type(error).__name__}: {error}). "
            "The run itself is safe, and `bench report RUN` tries again."
        )
        print(printable(warning), file=sys.stderr)
        return None
    return path


def rebuild_run_page(folder: Path, run: "Summary | Diagnosis") -> None:
    """Writes a run's page again, unless lost raw data would make it poorer than the one there."""
    from bench.views.sweep.page.run import RUN_PAGE, first_damage

    path = folder / RUN_PAGE
    if os.path.isfile(path) and os.path.getsize(path) and (damage := first_damage(folder, run)):
        warning = f"warning: {RUN_PAGE} was kept, since a new one would lack timelines. {damage}"
        print(printable(warning), file=sys.stderr)
    else:
        save_run_page(folder, run)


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
