"""Implements `bench compare` for two traces."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bench.cli.output import STDOUT, write_or_print
from bench.errors import InputError
from bench.invocation import command
from bench.text import printable

if TYPE_CHECKING:
    from bench.analysis.comparison.traces import ExplainedTrace


class TraceOptions(NamedTuple):
    """The options of `compare` that apply to traces."""

    thresholds: Sequence[str]
    fail_on: str
    skip_warm_up: bool
    markdown: str | None
    full: bool
    json: bool


def is_trace(argument: str) -> bool:
    """Tells whether an argument names a file that `explain` reads, and that is not a run."""
    from bench.files.opening import opened

    if not os.path.isfile(argument):
        return False
    try:
        with opened(Path(argument)) as file:
            return file.kind is not None and "explain" in file.kind.commands
    except OSError:
        return False  # Opening it as a run says why it cannot be read.


def compare_two_traces(old: str, new: str, options: TraceOptions) -> bool:
    """Prints the comparison of two traces, and returns whether it passed."""
    import msgspec

    from bench.analysis.comparison.policy import parse_fail_on, parse_thresholds
    from bench.analysis.comparison.traces import compare_traces
    from bench.analysis.comparison.verdicts import THRESHOLDS
    from bench.model.figure import Figure
    from bench.render.document import NextStep
    from bench.render.markdown import render_markdown
    from bench.render.screen import fit, whole
    from bench.render.terminal import print_document
    from bench.views.compare.traces import trace_comparison_data, trace_comparison_parts

    # A traced program runs free, so its step has the threshold of the free-running time.
    threshold = {**THRESHOLDS, **parse_thresholds(options.thresholds)}[Figure.STREAM]
    failing = parse_fail_on(options.fail_on)
    before, after = (_explained(each, options.skip_warm_up) for each in (old, new))
    comparison = compare_traces(before, after, threshold)
    passed = comparison.verdict not in failing

    if options.markdown is not None:
        document = whole(trace_comparison_parts(comparison))
        write_or_print(options.markdown, render_markdown(document).encode())
    if options.json:
        write_or_print(
            STDOUT, msgspec.json.encode(trace_comparison_data(comparison, passed)) + b"\n"
        )
    elif options.markdown != STDOUT:
        scope = ["--skip-warmup"] if options.skip_warm_up else []
        step = NextStep("What is left", command("explain", Path(new), *scope))
        parts = trace_comparison_parts(comparison, [step])
        print_document(whole(parts) if options.full else fit(parts))
    return passed


def _explained(argument: str, skip_warm_up: bool) -> "ExplainedTrace":
    from bench.analysis.comparison.traces import ExplainedTrace
    from bench.model.timeline import Totals
    from bench.readers.detect import read_trace
    from bench.trace.scope import Scope

    name = printable(argument)
    recorded = read_trace(Path(argument))
    if isinstance(recorded, Totals):
        raise InputError(
            f"{name} is a summary with no timestamps, so it has no pace to compare. Record a trace "
            "with nvprof -o FILE."
        )
    return ExplainedTrace.of(name, recorded, Scope(skip_warm_up=skip_warm_up))
