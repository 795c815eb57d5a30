"""Implements `bench explain`, which says why the GPU was idle in a trace or a run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import HtmlOption, save_page
from bench.cli.output import check_outputs, write_output
from bench.cli.screen import FullOption, lines_left
from bench.errors import InputError
from bench.invocation import command

if TYPE_CHECKING:
    from bench.render.document import NextStep
    from bench.trace.explanation import Explanation

_LATEST_NS = 1 << 62
_LAYERS_TO_SWEEP = 3


def explain(
    trace: Annotated[
        Path,
        typer.Argument(
            metavar="TRACE|RUN",
            help="A trace from Nsight Systems, nvprof or the PyTorch profiler, or a run folder.",
        ),
    ],
    range_name: Annotated[
        str | None,
        typer.Option("--range", metavar="NAME", help="Count only this NVTX range or operator."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Count from here, such as 1.5s.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="Count up to here, such as 1800ms.")
    ] = None,
    skip_warmup: Annotated[
        bool, typer.Option("--skip-warmup", help="Leave out the start-up iterations.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Of a run, explain the case whose id matches."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Predict the time without these ranges, kernels or calls."
        ),
    ] = None,
    faster: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN=FACTOR", help="Predict the time if they were so many times as fast."
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=50, help="Show N rows of each list, however long that gets."
        ),
    ] = None,
    full: FullOption = False,
    perfetto: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the timeline with its gaps labelled.")
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the explanation as Markdown.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every gap with its causes.")
    ] = None,
    html: HtmlOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Say why the GPU was idle in a trace or a run, and what each fix would gain. Needs no GPU."""
    import msgspec

    from bench.model.timeline import Totals
    from bench.readers.detect import read_trace
    from bench.render.markdown import render_markdown
    from bench.render.terminal import print_document
    from bench.trace import explain as conclusions
    from bench.trace.analysis import EVERYTHING, analyse
    from bench.trace.replay.questions import Question, parse_faster
    from bench.trace.scope import Scope
    from bench.views.explain.document import (
        MOST_ROWS,
        Extras,
        explain_document,
        explain_screen,
        trace_glance,
    )
    from bench.views.explain.exports import gaps_csv, perfetto_json

    scope = Scope(range_name, _time_ns("--from", start), _time_ns("--to", end), skip_warmup)
    if scope.from_ns is not None and scope.to_ns is not None and scope.from_ns >= scope.to_ns:
        raise InputError(f"--from {start} is not before --to {end}. Swap them, or check the units.")
    questions = [*map(Question, without or ()), *map(parse_faster, faster or ())]
    check_outputs((perfetto, markdown, csv, html), [trace, trace / "summary.json"])

    recorded = read_trace(trace, only or ())
    analysis, predicted = None, None
    if isinstance(recorded, Totals):
        if scope != EVERYTHING or perfetto or csv or questions:
            raise InputError(
                f"{trace} is a summary with no timestamps, so it has no timeline to narrow, to "
                "replay or to write. Drop those options, or record a trace with nvprof -o FILE."
            )
        explanation = conclusions.explain_totals(recorded)
    else:
        analysis = analyse(recorded, scope)
        explanation, predicted = conclusions.explain_with_ops(analysis, questions)
        if perfetto:
            write_output(perfetto, perfetto_json(analysis))
        if csv:
            write_output(csv, gaps_csv(analysis))

    name = trace.resolve().name
    extras = Extras(steps=_next_steps(explanation, trace), asked=bool(questions), run=trace)
    if markdown:
        document = explain_document(explanation, name, top or MOST_ROWS, extras)
        write_output(markdown, render_markdown(document).encode())
    if html:
        from bench.views.explain.page import trace_page

        save_page(html, trace_page(explanation, analysis, name, predicted))
    if json:
        typer.echo(msgspec.json.encode(explanation))
    else:
        extras = replace(extras, picture=trace_glance(explanation, analysis) if analysis else [])
        print_document(
            explain_document(explanation, name, top or MOST_ROWS, extras)
            if top or full
            else explain_screen(explanation, name, extras, lines_left(page=html))
        )


def _next_steps(explanation: "Explanation", trace: Path) -> list["NextStep"]:
    """Returns the sweep that tests the costliest layers, if the trace holds enough of them."""
    from bench.render.document import NextStep

    layers = [each for device in explanation.idlest_first[:1] for each in device.layers]
    costliest = [each.layer for each in layers if each.sweepable][:_LAYERS_TO_SWEEP]
    if not costliest:
        return []
    picks = [word for layer in costliest for word in ("--only", layer)]
    only = picks if len(costliest) < len(layers) else []
    return [NextStep("Test the layers", command("sweep", trace, *only))]


def _time_ns(option: str, text: str | None) -> int | None:
    if text is None:
        return None
    from bench.config.faults import Invalid
    from bench.config.scalars import time_ns

    try:
        return min(time_ns(text.strip()), _LATEST_NS)
    except Invalid as error:
        raise InputError(f"{option}: {error}") from None
