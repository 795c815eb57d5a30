"""Runs `bench import`, which writes a network's layers as a config."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.planning import DimOption
from bench.invocation import command


def import_layers(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="An ONNX model, a PyTorch trace or error text, a cuDNN API log, a Darknet cfg, "
            "trtexec's layer JSON or a CSV of shapes.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="YAML", help="A new file to write. Default: stdout."),
    ] = None,
    dim: DimOption = None,
) -> None:
    """Write a config with each distinct layer of a network once, and its count. Needs no GPU.

    \b
    To record a cuDNN API log, run the application with:
      CUDNN_LOGINFO_DBG=1 CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=cudnn.log
    """
    from bench.cli.output import write_output
    from bench.importers.config_text import config_text
    from bench.importers.remarks import short_remarks, tally
    from bench.importers.source import read_inventory
    from bench.text import printable

    inventory = read_inventory(file, dim or ())
    data = config_text(inventory, file.name).encode()
    said = [
        f"{file} is {tally(inventory)}",
        *short_remarks(inventory, "are at the head of the config."),
    ]
    if out is None:
        sys.stdout.buffer.write(data)
    else:
        write_output(out, data, replaces=lambda old: old == data)
        said.append(f"Wrote {out}. Next: {command('sweep', out)}")
    print(*map(printable, said), sep="\n", file=sys.stderr)
