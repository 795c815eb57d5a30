"""Several copies of cuDNN in one run, each in workers of its own."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bench.board.variables import CUDNN_VARIABLE
from bench.config.plan import MAX_CASES, SYSTEM_CUDNN, Plan
from bench.errors import InputError, MachineError
from bench.runner.crew import START_TIMEOUT_NS
from bench.runner.messages import CudnnVersion, Ended
from bench.runner.process import WorkerProcess

_NAMES = ("libcudnn.so.9", "libcudnn.so.8")
_FOLDERS = ("", "lib", "lib64", "nvidia/cudnn/lib")  # an archive, a conda prefix, pip's --target


@dataclass(frozen=True)
class CudnnInstall:
    """One cuDNN. `variables` make a worker load it."""

    label: str
    variables: dict[str, str]


def find_installs(plan: Plan, added: Sequence[str]) -> list[CudnnInstall]:
    """The config's copies, or else the installed one, and then those that `--cudnn` adds."""
    if not plan.cudnns and not added:
        return []
    sources = [*(plan.cudnns or [SYSTEM_CUDNN]), *added]
    libraries = dict.fromkeys(None if each == SYSTEM_CUDNN else _library(each) for each in sources)
    copies = []
    seen: Counter[str] = Counter()
    for library in libraries:
        version = _version(library)
        seen[version] += 1
        label = version if seen[version] == 1 else f"{version}-{seen[version]}"
        copies.append(CudnnInstall(label, _variables(library)))
    return copies


def on_each(plan: Plan, copies: Iterable[CudnnInstall]) -> Plan:
    """The plan with every case once for each copy."""
    cases = tuple(replace(case, cudnn=copy.label) for copy in copies for case in plan.cases)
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


def _variables(library: Path | None) -> dict[str, str]:
    if library is None:
        return {}
    # cuDNN opens its other libraries by bare name, and would otherwise find the installed ones.
    folders = (str(library.resolve().parent), os.environ.get("LD_LIBRARY_PATH"))
    return {CUDNN_VARIABLE: str(library), "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def _version(library: Path | None) -> str:
    """Needs no GPU, so a dry run can name its cases."""
    with closing(WorkerProcess(_variables(library))) as worker:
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
    return str(answer)
