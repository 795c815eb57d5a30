"""Assembles the command line. Commands import what they need when run, so --help is quick."""

import signal
import sys
from typing import Annotated

import typer

import bench
from bench.cli.compare import compare
from bench.cli.diagnose import diagnose
from bench.cli.doctor import doctor
from bench.cli.explain import explain
from bench.cli.history import history
from bench.cli.importing import import_layers
from bench.cli.preview import preview
from bench.cli.report import report
from bench.cli.sweep import sweep
from bench.errors import BenchError, MachineError

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (sweep, diagnose, report, explain, compare, history, preview, doctor):
    app.command()(command)
app.command("import")(import_layers)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bench {bench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Time cuDNN convolutions, and see where the GPU is idle."""


def main() -> None:
    """Runs a command, and turns expected failures into a message and an exit status."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup has set SIGHUP to be ignored
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="bench")
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except MemoryError:
        advice = "Give it a smaller file or fewer cases, or use a machine with more memory."
        print(f"error: bench ran out of memory. {advice}", file=sys.stderr)
        sys.exit(MachineError.exit_status)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
