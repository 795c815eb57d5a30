"""Implements `bench report`, which shows a stored run again on any machine."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.diagnose import report_diagnosis
from bench.cli.html import HtmlOption, rebuild_run_page, rerun_command, save_page
from bench.cli.output import STDOUT, check_outputs, write_markdown, write_output
from bench.cli.screen import FullOption
from bench.errors import InputError

if TYPE_CHECKING:
    from bench.analysis.sweep import SweepResult
    from bench.model.summary import Summary


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or its summary.json.")],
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
    from bench.model.summary import SUMMARY
    from bench.render.markdown import render_markdown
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
    stored = read_summary(run)
    # Launches beside a summary that was renamed may be another run's.
    folder = run_folder(run) if run.is_dir() or run.name == SUMMARY else None
    picked = _picked(stored, only, warn=not json) if only else stored
    result = SweepResult(picked if workspace is None else _within(picked, workspace))
    page = None
    if run.is_dir() and result.summary is stored and not as_code:
        _rewrite_files(run, result)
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

    if json:
        typer.echo(msgspec.json.encode(result.summary))
    elif not as_code and markdown != STDOUT:
        shown = StoredRun(
            run, stored.cases, only or (), workspace, folder is not None, html or page
        )
        print_sweep(result, shown, folder, full=full or names_one_layer(result, shown.only))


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


def _rewrite_files(folder: Path, result: "SweepResult") -> None:
    from bench.errors import BenchError
    from bench.text import printable
    from bench.views.sweep.document import render_files

    for name, data in render_files(result).items():
        try:
            write_output(folder / name, data, of_run=True)
        except BenchError as error:
            print(printable(f"warning: {name} was not rewritten: {error}"), file=sys.stderr)
