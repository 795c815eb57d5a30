"""Declares and reads CONFIG, `--set` and `--dim`, which `sweep` and `diagnose` share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bench.config.plan import Plan

_MOST_NOTES = 5

ConfigArgument = Annotated[
    str,
    typer.Argument(
        help="A YAML file, a ready config such as orin, a run to repeat, or a file that import "
        "reads, such as an ONNX model, a PyTorch trace or a CSV of shapes."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a top-level key of the config: repeats=3, precision=tf32,fp16. Repeatable.",
    ),
]
DimOption = Annotated[
    list[str] | None,
    typer.Option(
        "--dim",
        metavar="NAME=SIZE",
        help="Set an ONNX model's symbolic dimension (batch=8), or a whole input "
        "(images=1x3x640x640). Repeatable.",
    ),
]


def read_plan(
    config: str,
    only: list[str] | None,
    overrides: list[str] | None,
    dim: list[str] | None,
    *,
    full: bool = False,
) -> "Plan":
    """Loads the plan, and says on stderr what an import or `--set` has to remark."""
    from bench.importers.load import load_plan
    from bench.runner.progress import say
    from bench.text import printable

    plan = load_plan(config, only or (), overrides or (), dim or ())
    notes = list(plan.notes)
    if len(notes) > _MOST_NOTES and not full:
        # The last notes are those on --set, which the user has just typed.
        hidden = len(notes) - _MOST_NOTES + 1
        notes[2 : 2 + hidden] = [f"{hidden:,} more notes are shown by sweep --dry-run --full."]
    for note in notes:
        say(printable(note))
    return plan
