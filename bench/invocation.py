"""Spells commands for a user to paste, in the way that bench was started and installed.

A command may name a path of this machine, so text that is stored in a run says plain `bench`.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

SCRIPT_VARIABLE = "_BENCH_SCRIPT"  # scripts/bench and scripts/simulate set this to their own name.
_PROGRAM_VARIABLE = "_BENCH_PROGRAM"  # Workers inherit this, so their messages name it too.

_CHECKOUT = Path(__file__).resolve().parents[1]
_EXTRA_MARKER = re.compile(r"""(?: and |; *)extra == ['"]([\w-]+)['"]$""")


def record_start() -> None:
    """Notes how this process was started, for `command` in this process and in its children."""
    os.environ[_PROGRAM_VARIABLE] = shlex.join(_program())


def command(*arguments: object) -> str:
    """Returns the quoted command line that runs bench with these arguments."""
    program = os.environ.get(_PROGRAM_VARIABLE, "bench")
    return " ".join([program, *(shlex.quote(_word(argument)) for argument in arguments)])


def pip_install(*arguments: str) -> str:
    """Returns the command line that installs other people's packages into this Python."""
    return shlex.join([_shortest(sys.executable), "-m", "pip", "install", *arguments])


def install_extra(extra: str) -> str:
    """Returns the command line that installs one of the extras in pyproject.toml.

    It never asks for `bench[extra]`, since the package of that name on PyPI is someone else's.
    """
    if (_CHECKOUT / "pyproject.toml").is_file():
        return pip_install("-e", f"{_CHECKOUT}[{extra}]")
    return pip_install(*_requirements(extra))


def _program() -> list[str]:
    if script := os.environ.pop(SCRIPT_VARIABLE, ""):
        return [_shortest(script)]
    if Path(sys.argv[0]).name == "__main__.py":
        return [_shortest(sys.executable), "-m", "bench"]
    return [_shortest(sys.argv[0])] if os.path.isfile(sys.argv[0]) else ["bench"]


def _shortest(program: str) -> str:
    """Returns a program's bare name if PATH finds it by that name, and otherwise its path."""
    folder, name = os.path.split(program)
    found = shutil.which(name)
    if found and os.path.abspath(found) == os.path.abspath(program):
        return name
    return os.path.join(folder or os.curdir, name)


def _word(argument: object) -> str:
    """Returns an argument as text. A path that starts with a dash would pass for an option."""
    text = str(argument)
    return f"./{text}" if isinstance(argument, Path) and text.startswith("-") else text


def _requirements(extra: str) -> list[str]:
    """Returns the packages that an extra of the installed wheel stands for."""
    from importlib.metadata import requires

    found = []
    for requirement in requires("bench") or ():
        marker = _EXTRA_MARKER.search(requirement)
        if marker and marker[1] == extra:
            package = requirement[: marker.start()]
            inner = re.fullmatch(r"bench\[([\w-]+)\]", package)
            found += _requirements(inner[1]) if inner else [package]
    return found
