"""Runs a test's function in a new process.

The simulator reads its settings only once, and the real cuDNN aborts when it is displeased.
"""

import functools
import importlib
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.simulator import build

ROOT = Path(__file__).resolve().parents[1]


def on_real_libraries(function, *arguments, **variables):
    """Returns `function(*arguments)`, run off the simulator with `variables` in its environment."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    real = [folder for folder in folders if folder and not _is_simulator(Path(folder))]
    environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(real), **variables}
    process, answer = _run(function, arguments, {}, environment)
    assert process.returncode == 0, process.stdout + process.stderr
    return answer


def on_simulator(function, arguments=None, **variables):
    """Runs `function(**arguments)` on the simulator, and returns the process however it ended."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIM_")}
    with tempfile.TemporaryDirectory() as folder:
        environment = {**inherited, **build.environment(), "SIM_LOG": folder, **variables}
        process, _ = _run(function, (), arguments or {}, environment)
    return process


def simulated(scenario="orin", overrides="", **variables):
    """Makes a test's body run on the simulator. `overrides` may name its {parameters}."""

    def decorate(body):
        @functools.wraps(body)
        def test(**arguments):
            settings = {"SIM_SCENARIO": scenario, "SIM_SET": overrides.format(**arguments)}
            process = on_simulator(body, arguments, **settings, **variables)
            assert process.returncode == 0, process.stderr

        return test

    return decorate


def _is_simulator(folder):
    return folder.parts[-3:-1] == ("bench", "simulator")


def _run(function, arguments, keywords, environment):
    """Returns the finished process, and the function's result if it returned."""
    with tempfile.TemporaryDirectory() as folder:
        call, answer = Path(folder, "call"), Path(folder, "answer")
        call.write_bytes(
            pickle.dumps((function.__module__, function.__name__, arguments, keywords))
        )
        process = subprocess.run(
            [sys.executable, "-m", __name__, call, answer],
            env=environment,
            cwd=ROOT,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        return process, pickle.loads(answer.read_bytes()) if answer.exists() else None


def _main(call, answer):
    """Makes the call in the child. A failed assertion shows the local variables."""
    module, name, arguments, keywords = pickle.loads(call.read_bytes())
    function = inspect.unwrap(getattr(importlib.import_module(module), name))
    try:
        answer.write_bytes(pickle.dumps(function(*arguments, **keywords)))
    except AssertionError:
        print(inspect.trace()[-1].frame.f_locals, file=sys.stderr)
        raise


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
