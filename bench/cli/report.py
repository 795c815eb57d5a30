"""Implements `bench report`, which shows a stored run again on any machine."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.diagnose import report_diagnosis
from bench.cli.html import HtmlOption, rebuild_run_page, rerun_command, save_page
from bench.cli.output import STDOUT, check_outputs, rewrite_run_tables, write_markdown
from bench.cli.screen import FullOption
from bench.errors import InputError

if TYPE_CHECKING:
    from bench.cli.fleet_report import FleetOutputs
    from bench.model.fleet import FleetRuns
    from bench.model.summary import Summary
    from bench.views.sweep.screen.next_steps import StoredRun


def report(
    run: Annotated[
        Path,
        typer.Argument(metavar="RUN", help="A run folder, its summary.json, or a fleet's folder."),
    ],
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Show only the cases whose id matches; one layer is shown in full. Repeatable.",
        ),
    ] = None,
    workspace: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Choose among the cases that need at most this: 4MiB."),
    ] = None,
    full: FullOption = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print the summary as JSON instead of tables.")
    ] = False,
    html: HtmlOption = None,
    markdown: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write every table as Markdown too; - prints it instead."
        ),
    ] = None,
    choices: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write each layer's best algorithm, math type and workspace to a .json or .h "
            "file, instead of the tables.",
        ),
    ] = None,
    reproducer: Annotated[
        str | None,
        typer.Option(
            metavar="CASE",
            help="Write a stand-alone C++ program that repeats this case, instead of the tables.",
        ),
    ] = None,
) -> None:
    """Show a run's answer; rebuild its report.html, summary.md and summary.csv. Needs no GPU.

    The folder of a diagnosis shows that diagnosis; its summary.json shows the tables.
    """
    import msgspec

    from bench.analysis.sweep import SweepResult
    from bench.model.fleet import FLEET
    from bench.model.summary import SUMMARY
    from bench.render.markdown import render_markdown
    from bench.store.fleet import is_fleet
    from bench.store.reader import diagnosis_file, read_summary, run_folder
    from bench.views.sweep.document import sweep_document
    from bench.views.sweep.printing import names_one_layer, print_sweep
    from bench.views.sweep.screen.next_steps import StoredRun

    if json and markdown == STDOUT:
        raise InputError("--json and --markdown - both print. Give --markdown a file.")
    check_outputs([html, None if markdown in (None, STDOUT) else Path(markdown or "")], [run])
    as_code = choices is not None or reproducer is not None
    if not as_code and workspace is None and (saved := diagnosis_file(run)):
        if markdown is not None:
            write_markdown(markdown, _diagnosis_markdown(saved, only))
        if markdown != STDOUT:
            report_diagnosis(run, only or (), json, html, full)
        return
    run = run.parent if run.name == FLEET and run.is_file() else run
    fleet = None
    if is_fleet(run):
        from bench.cli import fleet_report

        fleet = fleet_report.open_fleet(run)
        if (stored := fleet_report.joined_run(run, fleet)) is None:
            outputs = fleet_report.FleetOutputs(json, full, html, markdown)
            _report_boards(run, fleet, outputs, only or [], workspace, as_code)
            return
    else:
        stored = read_summary(run)
    # Launches beside a summary that was renamed may be another run's.
    folder = run_folder(run) if run.is_dir() or run.name == SUMMARY else None
    picked = _picked(stored, only, warn=not json) if only else stored
    result = SweepResult(picked if workspace is None else _within(picked, workspace))
    page = None
    if run.is_dir() and result.summary is stored and not as_code:
        rewrite_run_tables(run, result)
        page = rebuild_run_page(run, result)
    if html:
        from bench.views.sweep.page import sweep_page

        save_page(html, sweep_page(result, folder, rerun=rerun_command(run)))
    if markdown is not None:
        write_markdown(markdown, render_markdown(sweep_document(result)))
    if as_code:
        from bench.cli.shipping import save_choices, save_reproducer

        if choices is not None:
            save_choices(result, choices)
        if reproducer is not None:
            save_reproducer(picked, reproducer)

    if json and fleet:
        fleet_report.print_joined_json(fleet, result.summary)
    elif json:
        typer.echo(msgspec.json.encode(result.summary))
    elif not as_code and markdown != STDOUT:
        shown = StoredRun(
            run, stored.cases, only or (), workspace, folder is not None, html or page
        )
        shown = _with_boards(shown, fleet, full) if fleet else shown
        print_sweep(result, shown, folder, full=full or names_one_layer(result, shown.only))


def _report_boards(
    folder: Path,
    runs: "FleetRuns",
    outputs: "FleetOutputs",
    only: list[str],
    workspace: str | None,
    as_code: bool,
) -> None:
    """Shows a fleet whose boards each have a run of their own, narrowed as one run would be."""
    from bench.cli.fleet_report import show_boards
    from bench.invocation import command
    from bench.selection import select
    from bench.text import printable

    summaries = dict(runs.summaries)
    if as_code:
        names = (board.folder for board in runs.fleet.boards if board.host in summaries)
        example = command("report", folder / next(names, "HOST"))
        raise InputError(
            "--choices and --reproducer take one board's run, and this folder has several. "
            f"Add the flag to: {printable(example)}"
        )
    narrowing = [word for pattern in only for word in ("--only", pattern)]
    if only:
        ids = list(dict.fromkeys(each.id for run in summaries.values() for each in run.cases))
        picked = {ids[at] for at in select(ids, only)}
        for run in summaries.values():
            run.cases = [record for record in run.cases if record.id in picked]
            run.warnings.append("--only picked some of the cases, and only those are ranked.")
    if workspace is not None:
        narrowing += ["--workspace", workspace]
        runs.summaries.update({host: _within(run, workspace) for host, run in summaries.items()})
    show_boards(folder, runs, dataclasses.replace(outputs, narrowing=narrowing))


def _with_boards(shown: "StoredRun", runs: "FleetRuns", full: bool) -> "StoredRun":
    """Adds what the screen of a joined run says about its boards."""
    from bench.analysis.fleet.result import FleetResult
    from bench.cli.fleet_report import resume_with_placeholders
    from bench.views.fleet.document import split_parts

    return dataclasses.replace(
        shown,
        boards=split_parts(FleetResult(runs), full=full),
        resume_command=resume_with_placeholders(shown.path),
    )


def _picked(summary: "Summary", patterns: list[str], *, warn: bool) -> "Summary":
    """Returns the run with only the cases that `--only` picks."""
    from msgspec.structs import replace

    from bench.selection import select

    cases = [summary.cases[at] for at in select([each.id for each in summary.cases], patterns)]
    warnings = list(summary.warnings)
    if warn and len(cases) < len(summary.cases):
        warnings.append(
            f"--only picked {len(cases):,} of {len(summary.cases):,} cases, and only those are "
            "ranked."
        )
    return replace(summary, cases=cases, warnings=warnings)


def _within(summary: "Summary", size: str) -> "Summary":
    """Returns the run with every case that needs more than `--workspace` over its limit."""
    from msgspec.structs import replace

    from bench.analysis.groups import group_cases
    from bench.analysis.workspace import over_budget
    from bench.config.faults import Invalid
    from bench.config.scalars import size_bytes
    from bench.text import counted

    try:
        budget_bytes = size_bytes(size)
    except Invalid as fault:
        raise InputError(f"--workspace: {fault}") from None
    over = over_budget(group_cases(summary.cases), budget_bytes)
    cases = [over.get(record.id, record) for record in summary.cases]
    warning = f"--workspace {size.strip()} rules out {counted(len(over), 'timed case')}."
    return replace(summary, cases=cases, warnings=[warning, *summary.warnings])


def _diagnosis_markdown(path: Path, only: list[str] | None) -> str:
    from bench.store.reader import DIAGNOSIS_MARKDOWN, read_diagnosis
    from bench.views.diagnose.document import diagnosis_files

    if only:
        raise InputError("--markdown writes a whole diagnosis. Leave out --only.")
    return diagnosis_files(read_diagnosis(path))[DIAGNOSIS_MARKDOWN].decode()
