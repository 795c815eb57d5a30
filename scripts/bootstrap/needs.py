"""Which packages a command needs on a given machine."""

import enum
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from bench import resources
from bench.errors import InputError
from bench.files.kinds import FileKind
from bench.files.opening import opened
from scripts.bootstrap.console import BAD_INPUT, SetupError
from scripts.bootstrap.jetpacks import CUDA_MAJORS
from scripts.bootstrap.machine import Machine

DEFAULT_CUDA_MAJOR = 12
COMMANDS_THAT_USE_A_GPU = {"sweep", "diagnose", "doctor"}
COMMANDS_THAT_READ_MODELS = {"sweep", "diagnose", "import", "preview"}
FLAGS_THAT_USE_NONE = {"--dry-run", "--help", "-h"}
NVRTC_SONAMES = {11: "libnvrtc.so.11.2", 12: "libnvrtc.so.12", 13: "libnvrtc.so.13"}
CUPTI_SONAMES = {11: "libcupti.so.11.8", 12: "libcupti.so.12", 13: "libcupti.so.13"}
SIMULATOR_HEADERS = ("cuda.h", "cuda_runtime_api.h", "crt/host_defines.h", "cudnn.h")

# How a config, a flag or a stored run asks for the graph API, and how a log shows its use.
_GRAPH_API = re.compile(
    rb"""\bapi["']?\s*[:=][\s\[,"'-]*(legacy[\s,"'-]*)?graph\b|CUDNN_BACKEND_"""
)
_SEARCHED_BYTES = 16 << 20


class Part(enum.Enum):
    """A set of packages that is installed as one."""

    BASE = "base"
    BINDINGS = "bindings"
    CUPY = "CuPy"
    TEST = "test tools"
    LINT = "lint tools"
    CROSS = "uv"
    ONNX = "onnx"
    FLEET = "Ansible"
    NVRTC = "NVRTC"
    HEADERS = "CUDA headers"
    CUDNN = "cuDNN"
    CUBLAS = "cuBLAS"
    CUPTI = "CUPTI and NVTX"


LIBRARY_WHEELS = frozenset({Part.NVRTC, Part.HEADERS, Part.CUDNN, Part.CUBLAS, Part.CUPTI})


@dataclass(frozen=True)
class Needs:
    parts: frozenset[Part] = frozenset({Part.BASE})
    cuda_major: int | None = None


def for_tool(part: Part) -> Needs:
    return Needs(frozenset({Part.BASE, part}))


def for_bench(arguments: Sequence[str], machine: Machine, installed_major: int | None) -> Needs:
    """Returns what a command of bench needs.

    With no GPU, or no use for one, nothing of CUDA is installed, and bench gives its own message.
    """
    return with_onnx(_for_command(arguments, machine, installed_major), arguments)


def is_for_a_fleet(arguments: Sequence[str]) -> bool:
    """Returns whether the command sweeps other machines, and so needs no GPU on this one."""
    flags = (argument.partition("=")[0] for argument in arguments)
    return _command(arguments) == "sweep" and "--on" in flags


def with_onnx(needs: Needs, arguments: Sequence[str]) -> Needs:
    """Adds the onnx package if the command is to read a model."""
    if _command(arguments) in COMMANDS_THAT_READ_MODELS and any(map(_is_onnx_file, arguments)):
        return replace(needs, parts=needs.parts | {Part.ONNX})
    return needs


def with_planner(needs: Needs, arguments: Sequence[str], machine: Machine) -> Needs:
    """Adds the real cuDNN and its cuBLAS if the simulator is to run a case of the graph API.

    CUDA 11's cuDNN is too old to plan without a GPU, so the simulator replays recorded plans there.
    """
    if _command(arguments) not in COMMANDS_THAT_USE_A_GPU or machine.is_jetson:
        return needs
    if needs.cuda_major == 11 or FLAGS_THAT_USE_NONE.intersection(arguments):
        return needs
    if any(map(_asks_for_the_graph_api, arguments)):
        return replace(needs, parts=needs.parts | {Part.CUDNN, Part.CUBLAS})
    return needs


def _asks_for_the_graph_api(argument: str) -> bool:
    """Looks in an argument, and in the file, the run or the ready config that it names."""
    path = Path(os.path.expanduser(argument))
    text = os.fsencode(argument)
    for file in (path, path / "summary.json", resources.ready_configs().get(argument)):
        if file and os.path.isfile(file):
            with suppress(OSError), file.open("rb") as opened:  # bench says what is wrong with it.
                content = opened.read(_SEARCHED_BYTES).replace(b"\0", b"")  # It may be UTF-16.
                text += b"\n" + re.sub(rb"(?m)(^| )#.*", b"", content)
    return bool(_GRAPH_API.search(text))


def _command(arguments: Sequence[str]) -> str | None:
    return next((word for word in arguments if not word.startswith("-")), None)


def _for_command(arguments: Sequence[str], machine: Machine, installed_major: int | None) -> Needs:
    command = _command(arguments)
    if is_for_a_fleet(arguments):
        return for_tool(Part.FLEET)
    if command == "preview" and not FLAGS_THAT_USE_NONE.intersection(arguments):
        return _for_preview(arguments, machine, installed_major)
    if command not in COMMANDS_THAT_USE_A_GPU or FLAGS_THAT_USE_NONE.intersection(arguments):
        return Needs()
    if machine.is_simulated:
        return with_planner(for_simulator(machine, installed_major), arguments, machine)
    major = _chosen_major() or machine.cuda_major
    if major is None:
        return Needs()
    return _needs(_gpu_parts(machine, major), major, machine)


def _for_preview(arguments: Sequence[str], machine: Machine, installed_major: int | None) -> Needs:
    """Returns cuDNN and its cuBLAS if a preview is to ask the installed cuDNN, and there is none.

    A Jetson keeps JetPack's, and bench itself installs a version that `--cudnn` names.
    """
    words = [word for argument in arguments for word in argument.split("=", 1)]
    named = [value for flag, value in pairwise(words) if flag == "--cudnn"]
    if named and "system" not in named:
        return Needs()
    if machine.is_jetson or (machine.has_library("libcudnn.so.9") and not machine.is_simulated):
        return Needs()
    return _needs({Part.CUDNN, Part.CUBLAS}, _major_without_gpu(machine, installed_major), machine)


def for_simulator(machine: Machine, installed_major: int | None) -> Needs:
    major = _major_without_gpu(machine, installed_major)
    parts = {Part.BINDINGS}
    if not machine.has_library(NVRTC_SONAMES[major]):
        parts.add(Part.NVRTC)
    if not all(map(machine.has_header, SIMULATOR_HEADERS)):
        parts |= {Part.HEADERS, Part.CUDNN}
    if not machine.has_header("cupti_activity.h"):
        parts.add(Part.CUPTI)
    return _needs(parts, major, machine)


def for_tests(machine: Machine, installed_major: int | None) -> Needs:
    """Returns what the tests need, which includes real libraries of one known CUDA major."""
    major = _major_without_gpu(machine, installed_major)
    parts = {Part.BINDINGS, Part.TEST, Part.NVRTC, Part.HEADERS, Part.CUDNN, Part.CUPTI}
    parts.add(Part.CUBLAS)  # cuDNN plans no engine without it.
    if machine.driver is not None and not machine.is_simulated:
        parts |= _gpu_parts(machine, major)
    return _needs(parts, major, machine)


def _is_onnx_file(path: str) -> bool:
    """Returns whether the argument names a model.

    A pipe can be read only once, so it is left for bench.
    """
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        return False
    try:
        with opened(Path(path)) as file:
            return file.kind is FileKind.ONNX
    except (OSError, InputError):
        return False  # bench says what is wrong with it.


def _gpu_parts(machine: Machine, major: int) -> set[Part]:
    parts = {Part.BINDINGS, Part.CUPY}
    if machine.is_jetson:
        return parts
    if not machine.has_library(NVRTC_SONAMES[major]):
        parts |= {Part.NVRTC, Part.HEADERS}  # CuPy's kernels include the headers.
    if not (machine.has_library("libcudnn.so.9") or machine.has_library("libcudnn.so.8")):
        parts |= {Part.CUDNN, Part.CUBLAS}
    if not machine.has_library(f"libcublas.so.{major}"):
        parts.add(Part.CUBLAS)  # CuPy needs that of its own major, whichever cuDNN is there.
    if not machine.has_library(CUPTI_SONAMES[major]):
        parts.add(Part.CUPTI)
    return parts


def _needs(parts: set[Part], major: int, machine: Machine) -> Needs:
    if machine.is_jetson:
        parts = parts - LIBRARY_WHEELS
    return Needs(frozenset({Part.BASE, *parts}), major)


def _major_without_gpu(machine: Machine, installed_major: int | None) -> int:
    detected = None if machine.is_simulated else machine.cuda_major
    return _chosen_major() or detected or installed_major or DEFAULT_CUDA_MAJOR


def _chosen_major() -> int | None:
    chosen = os.environ.get("BENCH_CUDA", "")
    known = [str(major) for major in CUDA_MAJORS]
    if chosen and chosen not in known:
        next_step = f"Set it to one of {', '.join(known)}, or unset it."
        raise SetupError(f"BENCH_CUDA={chosen!r} is not a CUDA major.", next_step, BAD_INPUT)
    return int(chosen) if chosen else None
