"""Downloads wheels on one machine, for another that has no internet."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scripts.bootstrap import needs, packages, supplement
from scripts.bootstrap.console import run_quietly, say
from scripts.bootstrap.environment import Environment
from scripts.bootstrap.jetpacks import JETPACKS, JetPack

OLDEST_GLIBC_MINOR = 17
PYTORCH_GLIBC_MINOR = 28  # what PyTorch's own wheels require
WITH_PANDAS = ("python-dateutil", "pytz", "six", "tzdata")  # The machine's pandas has its own.
CHECK_NETWORK = "Check the network, and that every package has a wheel for that machine and Python."
NEXT_STEP = "Copy the whole checkout, apart from .venv, to that machine."


@dataclass(frozen=True)
class Target:
    """The machine that the wheels must run on."""

    architecture: str
    python: str
    glibc_minor: int


def board(jetpack: JetPack) -> Target:
    return Target("aarch64", jetpack.python, jetpack.glibc_minor)


def main(environment: Environment, arguments: Sequence[str]) -> int:
    by_number = {str(jetpack.number): jetpack for jetpack in JETPACKS}
    parser = argparse.ArgumentParser("scripts/wheelhouse", description=__doc__)
    parser.add_argument(
        "target",
        choices=[*by_number, "pytorch"],
        help="a board's JetPack; or pytorch, for a machine that has PyTorch's packages already",
    )
    pythons = [f"3.{minor}" for minor in range(10, 15)]
    parser.add_argument("--python", choices=pythons, help="for pytorch; default: 3.12")
    parser.add_argument(
        "--architecture", choices=["x86_64", "aarch64"], help="for pytorch; default: x86_64"
    )
    options = parser.parse_args(arguments)
    if options.target in by_number and (options.python or options.architecture):
        parser.error("a JetPack decides the Python and the architecture; leave those options out")

    environment.provide(needs.for_tool(needs.Part.CROSS))
    if options.target in by_number:
        _fill_for_board(environment, by_number[options.target])
    else:
        architecture, python = options.architecture or "x86_64", options.python or "3.12"
        _fill_supplement(environment, Target(architecture, python, PYTORCH_GLIBC_MINOR))
    return 0


def _fill_for_board(environment: Environment, jetpack: JetPack) -> None:
    folder = packages.wheelhouse(environment.checkout, "aarch64", jetpack.python)
    pins = resolve(environment, jetpack)
    say(f"downloading {len(pins)} wheels for JetPack {jetpack.number}")
    download(environment, board(jetpack), pins, folder)
    say(f"{folder} is ready. {NEXT_STEP}")


def _fill_supplement(environment: Environment, target: Target) -> None:
    """Downloads the supplement.

    Every wheel in the folder gets unpacked, so an earlier filling is replaced whole.
    """
    folder = supplement.folder(environment.checkout, target.architecture, target.python)
    left_out = [
        f"--no-emit-package={package}" for package in (*supplement.MACHINES_OWN, *WITH_PANDAS)
    ]
    pins = _compile(environment, target, "pytest", left_out)  # gpu-check runs tests.
    say(f"downloading {len(pins)} wheels for Python {target.python} on {target.architecture}")
    with tempfile.TemporaryDirectory() as scratch:
        download(environment, target, pins, Path(scratch))
        for earlier in folder.glob("*.whl"):
            earlier.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        for wheel in Path(scratch).iterdir():
            shutil.copy(wheel, folder)
    size_mb = sum(wheel.stat().st_size for wheel in folder.glob("*.whl")) / 1e6
    say(f"{folder} is ready, with {size_mb:.0f} MB. {NEXT_STEP}")


def resolve(environment: Environment, jetpack: JetPack, *extras: str) -> list[str]:
    """Return `name==version` for all that the scripts install on a board, from wheels alone.

    The test extra brings the build backend too.
    """
    wanted = (f"cu{jetpack.cuda_major}", "test", *extras)
    return _compile(environment, board(jetpack), "pip", [f"--extra={extra}" for extra in wanted])


def _compile(environment: Environment, target: Target, also: str, options: list[str]) -> list[str]:
    """Pins bench's dependencies and one more package.

    pip judges markers by the machine that it runs on, whatever --platform says; uv by the target.
    """
    with tempfile.TemporaryDirectory() as scratch:
        further = Path(scratch, "further.in")
        further.write_text(f"{also}\n")
        command: list[str | Path] = [environment.python, "-m", "uv", "pip", "compile"]
        command += [environment.checkout / "pyproject.toml", further, *options]
        command += ["--python", environment.python, "--no-python-downloads"]
        command += [f"--python-version={target.python}", "--only-binary=:all:"]
        command += [f"--python-platform={target.architecture}-manylinux_2_{target.glibc_minor}"]
        command += ["--no-header", "--no-annotate", "--color=never"]
        lines = run_quietly(command, CHECK_NETWORK).splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def download(environment: Environment, target: Target, pins: Sequence[str], folder: Path) -> None:
    minors = range(target.glibc_minor, OLDEST_GLIBC_MINOR - 1, -1)
    platforms = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
    command: list[str | Path] = [environment.python, "-m", "pip", "download", "--no-deps"]
    command += ["--only-binary=:all:", f"--python-version={target.python}", "--dest", folder]
    command += [f"--platform={name}_{target.architecture}" for name in platforms]
    run_quietly([*command, *pins], CHECK_NETWORK)
