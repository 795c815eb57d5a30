"""Runs `bench diagnose`, and shows a saved diagnosis for `bench report`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import (
    RUN_PAGE,
    HtmlOption,
    rebuild_run_page,
    rerun_command,
    save_page,
    save_run_page,
)
from bench.cli.output import check_outputs
from bench.cli.planning import ConfigArgument, DimOption, SetOption, read_plan
from bench.cli.screen import FullOption, lines_left
from bench.errors import InputError
from bench.invocation import command

if TYPE_CHECKING:
    from bench.model.diagnosis import Diagnosis
    from bench.model.summary import CaseRecord, Summary


def diagnose(
    config: ConfigArgument,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Take every case whose id matches, not the worst few."
        ),
    ] = None,
    overrides: SetOption = None,
    dim: DimOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder; by default, under results/.")
    ] = None,
    html: HtmlOption = None,
    full: FullOption = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Find by experiment why the GPU idles in a few cases, and what removes it."""
    from bench.analysis.sweep import SweepResult
    from bench.model.summary import FAULTS, Status
    from bench.runner.cudnns import find_installs, on_each
    from bench.runner.diagnose.investigation import Investigation
    from bench.runner.progress import say
    from bench.runner.run import RunLabels, carry_out
    from bench.store.writer import RunWriter, new_run_folder
    from bench.views.diagnose.document import diagnosis_files
    from bench.views.sweep.document import render_files

    check_outputs([html], [Path(config)])
    plan = read_plan(config, only, overrides, dim)
    installs = find_installs(plan, ())
    investigation = Investigation(take_all=bool(only), known=_measured_rows(config))

    def render(summary: "Summary") -> dict[str, bytes]:
        return diagnosis_files(investigation.diagnosis(summary)) | render_files(
            SweepResult(summary)
        )

    folder = out or new_run_folder(f"diagnosis-{plan.name}")
    again = command("report", folder)
    with RunWriter(folder, render, resumable=False) as run:
        try:
            summary = carry_out(investigation, on_each(plan, installs), installs, run, RunLabels())
        except KeyboardInterrupt:
            if (folder / "summary.json").exists():
                say(f"Interrupted. Every finished round is saved. To see them: {again}")
            raise typer.Exit(130) from None
    diagnosis = investigation.diagnosis(summary)
    save_run_page(folder, diagnosis)
    _show(diagnosis, folder, json, html, full)
    if json or full:
        typer.echo(f"\nTo see this again: {again}", err=json)
    statuses = {record.status for record in summary.cases}
    raise typer.Exit(int(Status.OK not in statuses or not statuses.isdisjoint(FAULTS)))


def report_diagnosis(
    run: Path, only: Sequence[str], json: bool, html: Path | None, full: bool
) -> None:
    """Shows a saved diagnosis, or those of its cases that the patterns pick."""
    from bench.selection import select
    from bench.store.reader import DIAGNOSIS, read_diagnosis, run_folder

    diagnosis = read_diagnosis(run_folder(run) / DIAGNOSIS)
    picked = select([case.id for case in diagnosis.cases], only)
    diagnosis.cases = [diagnosis.cases[index] for index in picked]
    ids = {case.id for case in diagnosis.cases}
    diagnosis.contrasts = [each for each in diagnosis.contrasts if ids.issuperset(each.ids)]
    if run.is_dir() and not only:
        rebuild_run_page(run, diagnosis)
    _show(diagnosis, run_folder(run), json, html, full)


def _measured_rows(config: str) -> list["CaseRecord"]:
    """Returns the rows of CONFIG if it is a stored run. A pipe cannot be read twice."""
    from bench.store.reader import read_summary

    path = Path(os.path.expanduser(config))
    try:
        return read_summary(path).cases if path.is_dir() or path.is_file() else []
    except InputError:
        return []


def _show(diagnosis: "Diagnosis", folder: Path, json: bool, html: Path | None, full: bool) -> None:
    from bench.render.terminal import print_document
    from bench.store.writer import encode_diagnosis
    from bench.views.diagnose.document import diagnosis_document
    from bench.views.diagnose.page import diagnosis_page
    from bench.views.diagnose.screen import diagnosis_screen

    if json:
        sys.stdout.buffer.write(encode_diagnosis(diagnosis))
    elif full:
        print_document(diagnosis_document(diagnosis, folder, command()))
    else:
        page = folder / RUN_PAGE if os.path.isfile(folder / RUN_PAGE) else None
        lines = lines_left(page=html) - 1  # `report --markdown` says which file it wrote.
        print_document(diagnosis_screen(diagnosis, folder, page, lines))
    if html:
        save_page(html, diagnosis_page(diagnosis, folder, rerun=rerun_command(folder)))
