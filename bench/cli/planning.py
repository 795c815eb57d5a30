"""Declares and reads CONFIG, `--set` and `--dim`, which `sweep` and `diagnose` share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bench.config.plan import Plan

ConfigArgument = Annotated[
    str,
    typer.Argument(
        help="A YAML file, a ready config such as orin, a run to repeat, or a file that import "
        "reads: an ONNX model, a cuDNN API log or a CSV of shapes."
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
    config: str, only: list[str] | None, overrides: list[str] | None, dim: list[str] | None
) -> "Plan":
    """Loads the plan, and says on stderr what an import or `--set` has to remark."""
    from bench.importers.load import load_plan
    from bench.runner.progress import say
    from bench.text import printable

    plan = load_plan(config, only or (), overrides or (), dim or ())
    for note in plan.notes:
        say(printable(note))
    return plan
