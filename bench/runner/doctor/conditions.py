"""Checks the conditions that do not stop a sweep, but change what it measures."""

import re
import shlex
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from bench.board import jetson
from bench.board.privacy import scrub
from bench.board.scheduler import busy_cores, busy_cpu_warning
from bench.board.taints import RunEnvironment, is_from_wheel, taints
from bench.model.checkup import CheckResult, Health
from bench.text import counted

_LIBRARY_WHEEL = re.compile(r"nvidia-(cudnn|cublas|cuda-nvrtc)(-cu\d+)?")


def conditions(
    environment: RunEnvironment, cudnn_path: str | None, root: Path
) -> Iterator[CheckResult]:
    """Checks the board, its power mode and clocks, and whatever else would taint a run."""
    yield _board(environment)
    if environment["jetson"]:
        yield _wheels(cudnn_path)
        yield _power_mode(root)
    yield _clocks(environment)
    yield _cpu(root)
    if environment["other_gpu_users"] is None:
        yield CheckResult("gpu_users", Health.SKIPPED, "They cannot be read here.")
    else:
        yield _untainted("gpu_users", environment, "other_gpu_users", "No other was seen.")
    variables = " ".join(environment["variables"]) or "No CUDA or cuDNN variable is set."
    yield _untainted("variables", environment, "variables", variables)


def _board(environment: RunEnvironment) -> CheckResult:
    if not environment["jetson"]:
        return CheckResult("board", Health.OK, f"Not a Jetson ({environment['machine']}).")
    model, l4t, jetpack = (environment[key] or "unknown" for key in ("model", "l4t", "jetpack"))
    return CheckResult("board", Health.OK, f"Model {model}, L4T {l4t}, JetPack {jetpack}.")


def _wheels(cudnn_path: str | None) -> CheckResult:
    names = {
        re.sub(r"[_.]", "-", distribution.name or "").lower()
        for distribution in metadata.distributions()
    }
    wheels = sorted(filter(_LIBRARY_WHEEL.fullmatch, names))
    uninstall = f"`{_python_command()} -m pip uninstall -y {' '.join(wheels)}`"
    if cudnn_path is not None and is_from_wheel(cudnn_path):
        message = (
            "A pip wheel's cuDNN, built for servers, is loaded in place of JetPack's. "
            f"Take {Path(cudnn_path).parent} out of LD_LIBRARY_PATH"
        )
        message += f", and run {uninstall}." if wheels else "."
        return CheckResult("wheels", Health.WARNING, message)
    if wheels:
        message = (
            "Wheels built for servers are installed. bench passes over them, but CuPy and PyTorch "
            f"may load them in place of JetPack's libraries. Run {uninstall}."
        )
        return CheckResult("wheels", Health.WARNING, message)
    return CheckResult("wheels", Health.OK, "No pip wheel shadows JetPack's libraries.")


def _python_command() -> str:
    path = scrub(sys.executable)
    # The shell expands only a tilde that is outside the quotes.
    return "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def _power_mode(root: Path) -> CheckResult:
    current, fastest = jetson.current_mode(root), jetson.fastest_mode(root)
    if current is None:
        return CheckResult(
            "power_mode", Health.SKIPPED, "It cannot be read here; try `nvpmodel -q`."
        )
    if fastest is None:
        return CheckResult(
            "power_mode", Health.OK, f"{current.label}; the fastest mode is unknown."
        )
    if current == fastest:
        return CheckResult("power_mode", Health.OK, f"{current.label}, this board's fastest.")
    message = (
        f"{current.label}. Keep it if you deploy in it; this board's fastest is {fastest.label}: "
        f"`sudo nvpmodel -m {fastest.number}`, which may ask for a reboot."
    )
    return CheckResult("power_mode", Health.WARNING, message)


def _clocks(environment: RunEnvironment) -> CheckResult:
    if environment["clocks_locked"] is None:
        tool = "jetson_clocks" if environment["jetson"] else "nvidia-smi --lock-gpu-clocks=MHZ,MHZ"
        message = f"Whether they are locked cannot be read here. `sudo {tool}` locks them."
        return CheckResult("clocks", Health.SKIPPED, message)
    locked = f"Locked: GPU {environment['gpu_max_mhz']} MHz, CPU {environment['cpu_max_mhz']} MHz."
    return _untainted("clocks", environment, "clocks_locked", locked.replace(".0 ", " "))


def _cpu(root: Path) -> CheckResult:
    if (found := busy_cores(root)) is None:
        return CheckResult("cpu", Health.SKIPPED, "Its load cannot be read here.")
    if warning := busy_cpu_warning(*found):
        return CheckResult("cpu", Health.WARNING, warning)
    busy, cores = found
    return CheckResult(
        "cpu", Health.OK, f"Other programs use {busy:.1f} of {counted(cores, 'core')}."
    )


def _untainted(name: str, environment: RunEnvironment, key: str, otherwise: str) -> CheckResult:
    """Makes a check from the warnings that one entry would put at the head of a run."""
    warnings = taints({key: environment[key]}, [])
    return CheckResult(
        name, Health.WARNING if warnings else Health.OK, " ".join(warnings) or otherwise
    )
