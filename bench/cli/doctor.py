"""Runs `bench doctor`, which says whether a sweep can run here, and the fix if not."""

from typing import Annotated

import typer

from bench.cli.screen import FullOption


def doctor(
    full: FullOption = False,
    json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Check the compiler, CUDA, cuDNN and the board, and print the fix for each fault."""
    import msgspec

    from bench.errors import MachineError
    from bench.render.terminal import print_document
    from bench.runner.doctor.checkup import examine
    from bench.views.doctor import checkup_document, checkup_screen

    checkup = examine()
    if json:
        typer.echo(msgspec.json.encode(checkup))
    else:
        print_document(checkup_document(checkup) if full else checkup_screen(checkup))
    if not checkup.ready:
        raise typer.Exit(MachineError.exit_status)
