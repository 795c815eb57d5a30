"""Finds the installs of cuDNN that a run is to measure, each in workers of its own."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bench.board.variables import CUDNN_VARIABLE
from bench.config.plan import MAX_CASES, SYSTEM_CUDNN, Plan
from bench.errors import InputError, MachineError
from bench.runner.messages import CudnnVersion, Ended
from bench.runner.process import START_TIMEOUT_NS, WorkerProcess

_NAMES = ("libcudnn.so.9", "libcudnn.so.8")
_FOLDERS = ("", "lib", "lib64", "nvidia/cudnn/lib")  # an archive, a conda prefix, pip's --target


@dataclass(frozen=True)
class CudnnInstall:
    """One install of cuDNN, with the environment variables that make a worker load it."""

    label: str
    variables: dict[str, str]


def find_installs(plan: Plan, added: Sequence[str]) -> list[CudnnInstall]:
    """Returns the config's installs, or else the system's, and then those that `--cudnn` adds.

    The list is empty where neither names any.
    """
    if not plan.cudnns and not added:
        return []
    sources = [*(plan.cudnns or [SYSTEM_CUDNN]), *added]
    libraries = dict.fromkeys(None if each == SYSTEM_CUDNN else _library(each) for each in sources)
    installs = []
    seen: Counter[str] = Counter()
    for library in libraries:
        version = _version(library)
        seen[version] += 1
        label = version if seen[version] == 1 else f"{version}-{seen[version]}"
        installs.append(CudnnInstall(label, variables_for(library)))
    return installs


def on_each(plan: Plan, installs: Iterable[CudnnInstall]) -> Plan:
    """Returns the plan with every case once for each install."""
    cases = tuple(replace(case, cudnn=each.label) for each in installs for case in plan.cases)
    if len(cases) > MAX_CASES:
        raise InputError(
            f"With every cuDNN there are {len(cases):,} cases, past the limit of {MAX_CASES:,}. "
            "Pick some with --only."
        )
    return replace(plan, cases=cases or plan.cases)


def _library(source: str) -> Path:
    path = Path(os.path.expanduser(source)).absolute()
    candidates = [path / folder / name for folder in _FOLDERS for name in _NAMES]
    for candidate in (path, *candidates):
        if candidate.name.startswith("libcudnn.so") and os.path.isfile(candidate):
            return candidate
    raise InputError(
        f"There is no cuDNN at {source}. Give libcudnn.so.8 or libcudnn.so.9, the folder that "
        f"holds it, or `{SYSTEM_CUDNN}` for the installed one."
    )


def variables_for(library: Path | None) -> dict[str, str]:
    """Returns the environment variables that make a worker load that cuDNN, or the usual one."""
    if library is None:
        return {}
    # cuDNN opens its other libraries by bare name, and would otherwise find the installed ones.
    folders = (str(library.resolve().parent), os.environ.get("LD_LIBRARY_PATH"))
    return {CUDNN_VARIABLE: str(library), "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def _version(library: Path | None) -> str:
    """Asks a worker for a library's version. That needs no GPU, so a dry run can name its cases."""
    with closing(WorkerProcess(variables_for(library))) as worker:
        try:
            answer = worker.ask(CudnnVersion(), START_TIMEOUT_NS)
        except MachineError:
            if library is not None:
                raise
            return SYSTEM_CUDNN  # A dry run can do without it, and a sweep will say what is wrong.
    if isinstance(answer, Ended):
        raise MachineError(
            f"Cannot load the cuDNN at {library or 'its usual place'}: {answer.reason}. "
            "Check that it is whole, and built for this machine."
        )
    return answer
