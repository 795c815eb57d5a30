"""Declares `--full`, which every command that answers on one screen shares."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

FullOption = Annotated[
    bool, typer.Option("--full", help="Print everything, and not only what fits one screen.")
]


def lines_left(said: Sequence[str] = (), page: Path | None = None) -> int:
    """Returns the lines that a screen has left beside some messages, and the one about a page."""
    from bench.render.screen import SCREEN_LINES

    return SCREEN_LINES - sum(len(text.splitlines()) for text in said) - (page is not None)
