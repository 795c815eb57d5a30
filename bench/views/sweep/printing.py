"""Decides how much of a sweep is printed: one screen, or everything."""

from collections.abc import Sequence
from pathlib import Path

from bench.analysis.sweep import SweepResult
from bench.render.screen import whole
from bench.render.terminal import print_document
from bench.views.sweep.document import full_document
from bench.views.sweep.screen.next_steps import StoredRun, next_steps
from bench.views.sweep.screen.sections import sweep_screen


def names_one_layer(result: SweepResult, only: Sequence[str]) -> bool:
    """Returns whether `--only` has left a single layer, which is then shown in full."""
    return bool(only) and len({group.layer for group in result.groups}) == 1


def print_sweep(result: SweepResult, run: StoredRun, folder: Path | None, *, full: bool) -> None:
    """Prints a run to stdout. In full, it has a text timeline if given its raw data's folder."""
    if full:
        closing = whole([*run.boards, next_steps(result, run)])
        print_document([*full_document(result, folder), *closing])
    else:
        print_document(sweep_screen(result, run))
