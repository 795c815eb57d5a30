"""Implements `bench compare`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.compare_traces import TraceOptions, compare_two_traces, is_trace
from bench.cli.html import HtmlOption, save_page
from bench.cli.output import STDOUT, check_outputs, write_or_print
from bench.cli.screen import FullOption, lines_left
from bench.errors import InputError
from bench.files.decoding import UNDECODABLE, decode
from bench.invocation import command

if TYPE_CHECKING:
    from bench.analysis.comparison.policy import Acceptance
    from bench.analysis.comparison.result import Comparison
    from bench.model.summary import Summary
    from bench.render.document import NextStep

_EVERY_REGRESSION = "slower,lost,wrong,missing"


def compare(
    old: Annotated[
        str,
        typer.Argument(
            metavar="OLD",
            help="A run folder, its summary.json, a fleet's folder or a trace. "
            "RUN@LABEL picks one cuDNN.",
        ),
    ],
    new: Annotated[
        str | None,
        typer.Argument(metavar="NEW", help="Likewise. Leave it out if OLD measured two cuDNNs."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Judge only the cases whose id matches. Repeatable."),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FIGURE=]PERCENT",
            help="The least change that counts: 3, and cold=10, by default. Repeatable.",
        ),
    ] = None,
    fail_on: Annotated[
        str,
        typer.Option(metavar="LIST", help="Verdicts that fail; also `inconclusive`, or `none`."),
    ] = _EVERY_REGRESSION,
    gate: Annotated[
        str,
        typer.Option(
            metavar="all|used",
            help="The cases that can fail: `used` is each layer's best and cuDNN's own pick.",
        ),
    ] = "all",
    accept: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Accepted failures, a line each: [VERDICT] PATTERN."),
    ] = None,
    markdown: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write Markdown too; - prints it instead.")
    ] = None,
    junit: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write JUnit XML too; - prints it instead.")
    ] = None,
    skip_warmup: Annotated[
        bool, typer.Option("--skip-warmup", help="Of two traces, leave out the start-up.")
    ] = False,
    html: HtmlOption = None,
    full: FullOption = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Say what got worse between two runs or two traces, why, and what to do. Needs no GPU."""
    from bench.analysis.comparison.policy import Policy, parse_fail_on, parse_gate, parse_thresholds
    from bench.analysis.comparison.runs import compare_runs
    from bench.cli.sources import collector_paused
    from bench.render.document import NextStep
    from bench.render.terminal import print_document
    from bench.store.fleet import has_separate_runs
    from bench.views.compare.document import comparison_document, comparison_screen

    if [json, markdown == STDOUT, junit == STDOUT].count(True) > 1:
        raise InputError("Only one format can be printed. Give --markdown and --junit a file.")
    files = [Path(name) for name in (markdown, junit) if name is not None and name != STDOUT]
    check_outputs([*files, html], [Path(each) for each in (old, new, accept) if each])
    if new is not None and is_trace(old) and is_trace(new):
        for_runs = {"--only": only, "--accept": accept, "--junit": junit, "--html": html}
        if given := [
            name for name, value in (for_runs | {"--gate": gate != "all"}).items() if value
        ]:
            raise InputError(f"{given[0]} is for runs, and these are traces. Leave it out.")
        options = TraceOptions(threshold or (), fail_on, skip_warmup, markdown, full, json)
        raise typer.Exit(0 if compare_two_traces(old, new, options) else 1)
    if skip_warmup:
        raise InputError("--skip-warmup is for two traces. A run has no start-up, so leave it out.")
    policy = Policy(
        thresholds=parse_thresholds(threshold or ()),
        only=only or (),
        fail_on=parse_fail_on(fail_on),
        accepted=_read_accepted(accept) if accept else (),
        gate=parse_gate(gate),
    )
    flags = [
        *(word for each in threshold or () for word in ("--threshold", each)),
        *(("--fail-on", fail_on) if fail_on != _EVERY_REGRESSION else ()),
        *(("--gate", gate) if gate != "all" else ()),
        *(("--accept", accept) if accept else ()),
    ]
    if any(has_separate_runs(Path(side)) for side in (old, new) if side):
        from bench.cli.compare_fleets import compare_two_fleets
        from bench.cli.fleet_report import FleetOutputs

        outputs = FleetOutputs(json, full, html, markdown)
        raise typer.Exit(0 if compare_two_fleets(old, new, policy, outputs, junit, flags) else 1)
    with collector_paused():
        before, after, interleaved, said = _sides(old, new)
        for line in said:
            print(line, file=sys.stderr)
        comparison = compare_runs(before, after, policy, interleaved=interleaved)
        if html:
            from bench.views.compare.page import comparison_page

            save_page(html, comparison_page(comparison))
        _export(comparison, markdown, junit, json)
        if not json and STDOUT not in (markdown, junit):
            steps = _next_steps(comparison, [*filter(None, (old, new)), *flags])
            if comparison.modes_differ and new is not None:
                steps.insert(0, NextStep("Power modes", command("history", old, new)))
            print_document(
                comparison_document(comparison)
                if full
                else comparison_screen(comparison, steps, lines_left(said, html))
            )
    raise typer.Exit(0 if comparison.passed else 1)


def _next_steps(comparison: "Comparison", arguments: Sequence[object]) -> list["NextStep"]:
    """Returns the command that shows the worst layer in full, if any case needs attention."""
    from bench.render.document import NextStep

    troubled = [case for case in comparison.cases if case.action]
    if not troubled:
        return []
    worst = min(troubled, key=lambda case: (not comparison.fails(case), not case.used))
    layer = worst.record.layer
    return [NextStep("One layer", command("compare", *arguments, "--only", layer, "--full"))]


def _sides(old: str, new: str | None) -> tuple["Summary", "Summary", bool, list[str]]:
    """Opens the two runs. Also returns whether their processes took turns, and any warnings."""
    from bench.analysis.comparison.matching import refuse_simulated_with_real
    from bench.cli.sources import open_source
    from bench.text import printable

    first = open_source(old)
    if new is None:
        if len(first.copies) < 2:
            raise InputError(
                f"{first.name} measured one cuDNN, so it needs another run to be compared with: "
                "bench compare OLD NEW."
            )
        baseline, *others = first.copies
        if first.label in others or len(others) == 1:
            other = first.label if first.label in others else others[0]
            return first.copies[baseline], first.copies[other], True, []
        choices = " or ".join(f"{first.name}@{printable(label)}" for label in others)
        raise InputError(f"Choose the cuDNN to compare with {printable(baseline)}: {choices}.")

    second = open_source(new)
    refuse_simulated_with_real((side.name, side.chosen) for side in (first, second))
    warnings = [
        f"warning: {side.name} measured several cuDNNs, and its first is used.\n"
        f"  To choose, add @ and one of {printable(', '.join(side.copies))}."
        for side in (first, second)
        if len(side.copies) > 1 and side.label is None
    ]
    interleaved = bool(first.copies) and first.same_run_as(second)
    return first.chosen, second.chosen, interleaved, warnings


def _read_accepted(path: Path) -> list["Acceptance"]:
    from bench.analysis.comparison.policy import parse_accepted
    from bench.files.limits import ACCEPTED
    from bench.files.opening import read_whole
    from bench.text import printable

    name = printable(str(path))
    try:
        text = decode(read_whole(path, ACCEPTED))
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Give --accept a file.") from None
    if UNDECODABLE in text:
        raise InputError(f"{name} is not UTF-8 text. Save it as that.")
    return parse_accepted(text, name)


def _export(comparison: "Comparison", markdown: str | None, junit: str | None, json: bool) -> None:
    import msgspec

    from bench.render.markdown import render_markdown
    from bench.views.compare.document import comparison_document
    from bench.views.compare.exports import comparison_data, render_junit

    if markdown is not None:
        write_or_print(
            markdown, render_markdown(comparison_document(comparison, full_ids=True)).encode()
        )
    if junit is not None:
        write_or_print(junit, render_junit(comparison))
    if json:
        write_or_print(STDOUT, msgspec.json.encode(comparison_data(comparison)) + b"\n")
