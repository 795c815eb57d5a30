"""Implements `bench report`, which shows a stored run again on any machine."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.diagnose import report_diagnosis
from bench.cli.html import HtmlOption, rebuild_run_page, save_page
from bench.cli.output import check_outputs, write_output

if TYPE_CHECKING:
    from bench.analysis.sweep import SweepResult


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or its summary.json.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Show only the cases whose id matches. Repeatable."),
    ] = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print the summary as JSON instead of tables.")
    ] = False,
    html: HtmlOption = None,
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
    """Show a run's tables; rebuild its report.html, summary.md and summary.csv. Needs no GPU.

    The folder of a diagnosis shows that diagnosis; its summary.json shows the tables.
    """
    import msgspec

    from bench.analysis.sweep import SweepResult
    from bench.model.summary import SUMMARY
    from bench.selection import select
    from bench.store.reader import diagnosis_file, read_summary, run_folder
    from bench.views.sweep.document import print_sweep

    check_outputs([html], [run])
    as_code = choices is not None or reproducer is not None
    if not as_code and diagnosis_file(run):
        report_diagnosis(run, only or (), json, html)
        return
    summary = read_summary(run)
    # Launches beside a summary that was renamed may be another run's.
    folder = run_folder(run) if run.is_dir() or run.name == SUMMARY else None
    if only:
        total = len(summary.cases)
        chosen = select([record.id for record in summary.cases], only)
        summary.cases = [summary.cases[index] for index in chosen]
        if len(chosen) < total and not json:
            summary.warnings.append(
                f"--only picked {len(chosen):,} of {total:,} cases, and only those are ranked."
            )
    result = SweepResult(summary)
    if run.is_dir() and not only and not as_code:
        _rewrite_files(run, result)
        rebuild_run_page(run, result)
    if html:
        from bench.views.sweep.page import sweep_page

        save_page(html, sweep_page(result, folder))
    if as_code:
        from bench.cli.shipping import save_choices, save_reproducer

        if choices is not None:
            save_choices(result, choices)
        if reproducer is not None:
            save_reproducer(summary, reproducer)

    if json:
        typer.echo(msgspec.json.encode(summary))
    elif not as_code:
        print_sweep(result, folder)


def _rewrite_files(folder: Path, result: "SweepResult") -> None:
    from bench.errors import BenchError
    from bench.text import printable
    from bench.views.sweep.document import render_files

    for name, data in render_files(result).items():
        try:
            write_output(folder / name, data, of_run=True)
        except BenchError as error:
            print(printable(f"warning: {name} was not rewritten: {error}"), file=sys.stderr)
