"""The scripts themselves: set up what a command needs, then become that command."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from bench import resources, sudo
from scripts.bootstrap import aarch64, needs, supplement, wheelhouse
from scripts.bootstrap.console import BAD_INPUT, CANNOT_RUN, INTERRUPTED, SetupError, say
from scripts.bootstrap.environment import Environment
from scripts.bootstrap.machine import Machine, require_compiler

CHECKOUT = Path(__file__).resolve().parents[2]
OWN_ENTRY_POINT = (
    "import sys; sys.path[:] = filter(None, sys.path); from bench.__main__ import main; main()"
)
TOOL_CACHES = (".benchmarks", ".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache")


def main(command: str, arguments: list[str]) -> int:
    commands = {
        "bench": bench,
        "simulate": simulate,
        "test": test,
        "lint": lint,
        "wheelhouse": wheelhouse.main,
        "check-aarch64": aarch64.main,
    }
    if sudo.invoking_user() is not None:
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    try:
        folder = Path(os.environ.get("BENCH_VENV") or CHECKOUT / ".venv").absolute()
        return commands[command](Environment(CHECKOUT, folder), arguments)
    except SetupError as error:
        say(f"error: {error}")
        return error.status
    except OSError as error:
        say(f"error: set-up failed: {error}")
        say("Check that folder's owner and free space, or set BENCH_VENV to another folder.")
        return CANNOT_RUN
    except KeyboardInterrupt:
        return INTERRUPTED


def bench(environment: Environment, arguments: Sequence[str]) -> int:
    if not (own := _own_python(environment)):
        environment.provide(needs.for_bench(arguments, Machine(), environment.record().cuda_major))
    _become_bench(environment, own, arguments)


def simulate(environment: Environment, arguments: Sequence[str]) -> int:
    if list(arguments[:1]) == ["preview"]:  # It asks the real cuDNN, and needs no GPU of any kind.
        return bench(environment, arguments)
    if needs.is_for_a_fleet(arguments):
        raise SetupError(
            "scripts/simulate cannot put other machines on the simulator.",
            "Use scripts/bench, and an inventory such as samples/simulated-boards.ini.",
            BAD_INPUT,
        )
    require_compiler()
    if not (own := _own_python(environment)):
        machine = Machine()
        wanted = needs.for_simulator(machine, environment.record().cuda_major)
        wanted = needs.with_planner(wanted, arguments, machine)
        environment.provide(needs.with_onnx(wanted, arguments))
    built = subprocess.run(
        [own or environment.python, CHECKOUT / "tests" / "simulator" / "build.py"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    _hand_back_caches()
    if built.returncode != 0:
        return CANNOT_RUN
    if list(arguments) != ["--env"]:
        _become_bench(environment, own, arguments, exports=built.stdout)
    print(built.stdout, end="")
    return 0


def test(environment: Environment, arguments: Sequence[str]) -> int:
    require_compiler()
    environment.provide(needs.for_tests(Machine(), environment.record().cuda_major))
    # A test that calls a script gets this same environment instead of building another.
    os.environ.update(BENCH_VENV=str(environment.folder), BENCH_PYTHON=sys.executable)
    if sudo.invoking_user() is None:
        os.chdir(CHECKOUT)
        os.execv(environment.python, [str(environment.python), "-m", "pytest", *arguments])
    return _run_tool(environment, "-m", "pytest", *arguments)


def lint(environment: Environment, arguments: Sequence[str]) -> int:
    """Run every check even after one has failed."""
    environment.provide(needs.for_tool(needs.Part.LINT))
    checks = (
        ("-m", "ruff", "check", *arguments),
        ("-m", "ruff", "format", "--check", *arguments),
        ("-m", "mypy"),
        (str(environment.folder / "bin" / "lint-imports"), "--no-cache"),
    )
    statuses = [_run_tool(environment, *check) for check in checks]
    return 1 if any(statuses) else 0


def _own_python(environment: Environment) -> str | None:
    """Return the machine's own Python, made ready, if it and a supplement can replace .venv."""
    python = shutil.which(os.environ.get("BENCH_PYTHON") or "python3")
    if python is None or not supplement.wheels(CHECKOUT):
        return None
    if lacking := supplement.lacking(python):
        if not environment.record().parts:
            say(f"set-up: {python} lacks {', '.join(lacking)}, so wheelhouse/ cannot complete it")
        return None
    supplement.activate(CHECKOUT)
    return python


def _become_bench(
    environment: Environment, own_python: str | None, arguments: Sequence[str], exports: str = ""
) -> NoReturn:
    # An entry point, unlike `-m bench`, does not import from the user's working directory.
    command = [str(environment.python), str(environment.folder / "bin" / "bench"), *arguments]
    if own_python:
        command = [own_python, "-c", OWN_ENTRY_POINT, *arguments]
    if exports:
        command = ["/bin/sh", "-c", f'{exports}\nexec "$@"', "sh", *command]
    os.execv(command[0], command)


def _run_tool(environment: Environment, *arguments: str) -> int:
    """Runs Python as a child, and then hands back what it wrote under sudo."""
    try:
        command = [str(environment.python), *arguments]
        status = subprocess.run(command, cwd=CHECKOUT).returncode
    finally:
        _hand_back_caches()
    return status if status >= 0 else 128 - status


def _hand_back_caches() -> None:
    sudo.hand_back_if_users(resources.preferred_cache_dir())
    for name in TOOL_CACHES:
        sudo.hand_back_if_users(CHECKOUT / name)
