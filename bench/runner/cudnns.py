"""Finds the installs of cuDNN that a run is to measure, each in workers of its own."""

import os
from collections.abc import Container, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import metadata
from itertools import chain, count
from pathlib import Path

from bench.board.jetson import is_jetson
from bench.board.variables import CUDNN_VARIABLE
from bench.config.plan import MAX_CASES, SYSTEM_CUDNN, Plan
from bench.errors import InputError, MachineError
from bench.runner.messages import CudnnVersion, Ended
from bench.runner.process import START_TIMEOUT_NS, WorkerProcess
from bench.runner.wheels import Release, cached_cudnn, release_of
from bench.text import printable

_NAMES = ("libcudnn.so.9", "libcudnn.so.8")
_FOLDERS = ("", "lib", "lib64", "nvidia/cudnn/lib")  # an archive, a conda prefix, pip's --target
_USUAL_CUDA_MAJOR = 12


@dataclass(frozen=True)
class CudnnInstall:
    """One install of cuDNN, with the environment variables that make a worker load it."""

    label: str
    variables: dict[str, str]


def with_cudnns(plan: Plan, added: Sequence[str]) -> Plan:
    """Returns the plan with the copies that `--cudnn` adds to the config's, or to the system's."""
    if not added:
        return plan
    return replace(plan, cudnns=tuple(dict.fromkeys([*(plan.cudnns or [SYSTEM_CUDNN]), *added])))


def find_installs(plan: Plan, added: Sequence[str]) -> list[CudnnInstall]:
    """Returns the config's installs, or else the system's, and then those that `--cudnn` adds.

    The list is empty where neither names any.
    """
    sources = with_cudnns(plan, added).cudnns
    installs: dict[str, CudnnInstall] = {}
    for library in dict.fromkeys(map(_library_to_measure, sources)):
        label = unique_label(_version(library), installs)
        installs[label] = CudnnInstall(label, variables_for(library))
    return list(installs.values())


def on_each(plan: Plan, installs: Iterable[CudnnInstall]) -> Plan:
    """Returns the plan with every case once for each install."""
    cases = tuple(replace(case, cudnn=each.label) for each in installs for case in plan.cases)
    if len(cases) > MAX_CASES:
        raise InputError(
            f"With every cuDNN there are {len(cases):,} cases, past the limit of {MAX_CASES:,}. "
            "Pick some with --only."
        )
    return replace(plan, cases=cases or plan.cases)


def unique_label(version: str, taken: Container[str]) -> str:
    """Returns the label of an install: its version, with a number if another has that too."""
    labels = chain([version], (f"{version}-{number}" for number in count(2)))
    return next(label for label in labels if label not in taken)


def version_in(source: str) -> Release | None:
    """Returns the version that `--cudnn` asks for. A file or folder of that name is meant first."""
    return None if os.path.exists(source) else release_of(source)


def library_at(source: str) -> Path | None:
    """Returns the library that a path leads to, or None for the system's."""
    if source == SYSTEM_CUDNN:
        return None
    path = Path(os.path.expanduser(source)).absolute()
    candidates = [path / folder / name for folder in _FOLDERS for name in _NAMES]
    for candidate in (path, *candidates):
        if candidate.name.startswith("libcudnn.so") and os.path.isfile(candidate):
            return candidate
    raise InputError(
        f"There is no cuDNN at {printable(source)}. Give libcudnn.so.8 or libcudnn.so.9, the "
        f"folder that holds it, or `{SYSTEM_CUDNN}` for the installed one. --cudnn also takes a "
        "version to install, such as 9.24."
    )


def variables_for(library: Path | None) -> dict[str, str]:
    """Returns the environment variables that make a worker load that cuDNN, or the usual one."""
    if library is None:
        return {}
    # cuDNN opens its other libraries by bare name, and would otherwise find the installed ones.
    folders = (str(library.resolve().parent), os.environ.get("LD_LIBRARY_PATH"))
    return {CUDNN_VARIABLE: str(library), "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def _library_to_measure(source: str) -> Path | None:
    release = version_in(source)
    if release is None:
        return library_at(source)
    if is_jetson():
        raise InputError(
            f"--cudnn {source} would install a wheel, and those are built for servers and not for "
            "a Jetson. Unpack NVIDIA's Jetson build of that version, and give --cudnn its folder."
        )
    return library_at(str(cached_cudnn(release, _cuda_major())))


def _cuda_major() -> int:
    """Returns the CUDA major of the installed bindings, which have to suit the driver."""
    try:
        return int(metadata.version("cuda-bindings").partition(".")[0])
    except metadata.PackageNotFoundError:
        return _USUAL_CUDA_MAJOR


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
