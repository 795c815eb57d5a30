"""Runs `bench preview`, which says what cuDNN would pick on a GPU that need not be there."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import HtmlOption, save_page
from bench.cli.output import STDOUT, check_outputs, write_markdown, write_output
from bench.cli.planning import ConfigArgument, DimOption, SetOption, read_plan
from bench.cli.screen import FullOption, lines_left
from bench.errors import InputError
from bench.invocation import command
from bench.model.devices import SHIPPED_DEVICES

if TYPE_CHECKING:
    from bench.analysis.preview import Preview
    from bench.render.document import NextStep


def preview(
    config: ConfigArgument,
    device: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE|RUN",
            help=f"One of {', '.join(SHIPPED_DEVICES)}; a JSON profile; or a run that stored one.",
        ),
    ],
    cudnn: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH|VERSION",
            help="The cuDNN to ask, instead of the installed one (`system`). A version, such as "
            "9.24, is installed with pip. Repeat it, oldest first, to see what an upgrade changes.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="YAML",
            help="Write a config of the layers that change or, with one cuDNN, need attention.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Keep cases whose id matches.")
    ] = None,
    overrides: SetOption = None,
    dim: DimOption = None,
    html: HtmlOption = None,
    markdown: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write everything as Markdown too; - prints it instead."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    full: FullOption = False,
) -> None:
    """Say which engines cuDNN would pick, and what an upgrade changes. Needs no GPU."""
    import msgspec

    from bench.config.device import read_device
    from bench.render.markdown import render_markdown
    from bench.render.screen import closing
    from bench.render.terminal import print_document
    from bench.runner.preview import preview_plan
    from bench.views.preview.document import PreviewReport
    from bench.views.preview.exports import preview_data
    from bench.views.preview.page import preview_page

    if json and markdown == STDOUT:
        raise InputError("--json and --markdown - both print. Give --markdown a file.")
    markdown_file = None if markdown in (None, STDOUT) else Path(markdown or "")
    # An existing file is judged when the config is written, since the same text may replace it.
    new_config = None if out is None or out.is_file() else out
    check_outputs([html, markdown_file, new_config], [Path(config), Path(device)])
    described = read_device(device)
    plan = read_plan(config, only, overrides, dim, full=full)
    found = preview_plan(plan, described, cudnn or ())

    report = PreviewReport(found)
    steps = _write_config(found, out) if out else []
    if html:
        save_page(html, preview_page(found))
    if markdown is not None:
        write_markdown(markdown, render_markdown(report.whole()))
    if json:
        sys.stdout.buffer.write(msgspec.json.encode(preview_data(found)) + b"\n")
    elif markdown != STDOUT:
        said = [*plan.notes[:5], *(str(each) for each in (out, markdown_file) if each)]
        lines = lines_left(said, html)
        print_document([*report.whole(), *closing(steps)] if full else report.screen(steps, lines))
    raise typer.Exit(int(found.loses_an_engine))


def _write_config(found: "Preview", out: Path) -> list["NextStep"]:
    """Writes the cases that are worth measuring, and returns the step that measures them."""
    from bench.importers.config_text import config_of_cases
    from bench.render.document import NextStep
    from bench.runner.progress import say
    from bench.text import counted, printable
    from bench.views.preview.wording import title

    cases = found.worth_measuring
    if not cases:
        why = "no pick changes" if found.upgrades else "nothing needs attention"
        say(printable(f"{out} was not written, since {why}."))
        return []
    which = "whose pick changes" if found.upgrades else "that need attention"
    data = config_of_cases(cases, found.name, f"The layers {which}: {title(found)}").encode()
    write_output(out, data, replaces=lambda old: old == data, make_folder=True)
    say(printable(f"Wrote {out}, with {counted(len(cases), 'case')}."))
    return [NextStep("On the GPU", command("sweep", out))]
