"""Compiles kernels with NVRTC."""

import ctypes
import functools
import importlib
from pathlib import Path
from typing import Any

from bench.errors import MachineError
from bench.gpu import libraries
from bench.gpu.build import cached
from bench.invocation import install_extra
from bench.resources import kernel_source

_SONAMES = {11: "libnvrtc.so.11.2"}


@functools.cache
def library() -> ctypes.CDLL:
    """Loads NVRTC before the bindings look for it, since they prefer a wheel to JetPack's."""
    major = importlib.import_module("cuda.bindings.driver").CUDA_VERSION // 1000
    try:
        found = libraries.load([_SONAMES.get(major, f"libnvrtc.so.{major}")])
    except libraries.LibraryNotFoundError as error:
        raise MachineError(
            f"NVRTC, which compiles bench's kernels, is missing: {error}. On a Jetson: "
            f"sudo apt install nvidia-jetpack. On a PC: {install_extra(f'libs-cu{major}')}"
        ) from None
    # NVRTC opens its built-ins by bare name, which fails outside the loader's path.
    major, minor = _version_of(found)
    builtins = libraries.path_of(found).with_name(f"libnvrtc-builtins.so.{major}.{minor}")
    if builtins.exists():
        ctypes.CDLL(str(builtins))
    return found


def version() -> str:
    """Returns NVRTC's version, such as `12.6`."""
    return "{}.{}".format(*_version_of(library()))


def cubin(source_name: str, architecture: str) -> bytes:
    """Returns machine code for a file in kernels/. A driver older than NVRTC would refuse PTX."""
    source = kernel_source(source_name).read_text()

    def build(target: Path) -> None:
        target.write_bytes(compile_source(source, source_name, architecture))

    return cached(f"{source_name}.cubin", (source, architecture, version()), build).read_bytes()


def compile_source(source: str, name: str, architecture: str, output: str = "CUBIN") -> bytes:
    """Compiles CUDA C++ for `sm_XX`. `output` is CUBIN or PTX."""
    library()
    nvrtc = importlib.import_module("cuda.bindings.nvrtc")
    status, program = nvrtc.nvrtcCreateProgram(source.encode(), name.encode(), 0, [], [])
    if int(status) != 0:
        raise MachineError(f"NVRTC cannot start: {status.name}. Reinstall the CUDA toolkit.")
    try:
        options = [f"--gpu-architecture={architecture}".encode(), b"--std=c++14"]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if int(status) != 0:
            log = _fetch(nvrtc, program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise MachineError(
                f"NVRTC {version()} cannot compile {name} for {architecture}: "
                f"{log.strip() or status.name}\nInstall a CUDA toolkit that supports this GPU."
            )
        return _fetch(nvrtc, program, output)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _fetch(nvrtc: Any, program: object, what: str) -> bytes:
    size_status, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
    # The bindings write into this object. One spare byte keeps it from being a shared constant.
    data: bytes = b" " * (size + 1)
    (status,) = getattr(nvrtc, f"nvrtcGet{what}")(program, data)
    if int(size_status) != 0 or int(status) != 0:
        raise MachineError(f"NVRTC gave no {what}: {status.name}. Reinstall the CUDA toolkit.")
    return data[:size]


def _version_of(nvrtc: ctypes.CDLL) -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value
