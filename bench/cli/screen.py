"""Declares `--full`, which every command that answers on one screen shares."""

from typing import Annotated

import typer

FullOption = Annotated[
    bool, typer.Option("--full", help="Print everything, and not only what fits one screen.")
]
