"""Calls the CUDA driver through cuda.bindings, and turns its statuses into errors."""

import ctypes
import functools
import importlib
from typing import Any

from bench.errors import MachineError
from bench.gpu import libraries
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call, address_of
from bench.invocation import install_extra
from bench.model.summary import Status

_OUT_OF_MEMORY = 2


@functools.cache
def library() -> ctypes.CDLL:
    """Loads libcuda itself, for the calls that the native loop makes."""
    try:
        return libraries.load(["libcuda.so.1"])
    except libraries.LibraryNotFoundError as error:
        raise MachineError(
            f"No NVIDIA GPU driver: {error}. Run this on a machine with a GPU (in a container, "
            "start it with --runtime nvidia or --gpus all). Without one, try "
            "`scripts/simulate sweep configs/smoke.yaml`, or --dry-run."
        ) from None


def driver_version() -> int:
    """Returns the newest CUDA that the driver supports, as 1000 * major + 10 * minor.

    This works without the bindings.
    """
    version = ctypes.c_int()
    check(library().cuDriverGetVersion(ctypes.byref(version)), "cuDriverGetVersion")
    return version.value


@functools.cache
def bindings() -> Any:
    """Imports `cuda.bindings.driver`, and raises unless it suits the driver."""
    major = driver_version() // 1000
    install = install_extra(f"cu{min(major, 13)}")
    fix = f"Run scripts/bench, which installs them, or: {install}"
    try:
        module = importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        raise MachineError(f"The CUDA bindings for Python are missing ({error}). {fix}") from None
    if major < module.CUDA_VERSION // 1000:
        raise MachineError(
            f"The Python bindings are for CUDA {module.CUDA_VERSION // 1000}, and the driver "
            f"supports CUDA {major}. {fix}"
        )
    return module


def bindings_major() -> int:
    """Returns the CUDA major that the bindings were built for. The driver's may be higher."""
    return int(bindings().CUDA_VERSION) // 1000


def call(name: str, *arguments: object) -> Any:
    """Calls a driver function and returns its outputs: none, one, or a tuple."""
    try:
        status, *outputs = getattr(bindings(), name)(*arguments)
    except ValueError as error:
        # The bindings for CUDA 11 make an enum of an output even when the call left it unset.
        raise CaseError(Status.FAILED, f"{name} gave no valid answer ({error})") from None
    check(int(status), name)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def release(name: str, *arguments: object) -> None:
    """Calls a clean-up function. After a fault these fail too, and must not hide the fault."""
    getattr(bindings(), name)(*arguments)


def prepared(label: str, name: str, *arguments: int, owned: object = None) -> Call:
    """Prepares a driver call for the native loop. `name` is the exported symbol."""
    return Call(label, address_of(library(), name), arguments, _decode, owned)


def check(status: int, doing: str) -> None:
    """Raises unless the status is success."""
    if status != 0:
        raise _decode(status, doing)


def _decode(status: int, doing: str) -> CaseError:
    name, text = ctypes.c_char_p(), ctypes.c_char_p()
    library().cuGetErrorName(status, ctypes.byref(name))
    library().cuGetErrorString(status, ctypes.byref(text))
    reason = f"{doing}: {name.value.decode() if name.value else f'CUDA error {status}'}"
    if text.value:
        reason += f" ({text.value.decode()})"
    return CaseError(Status.OUT_OF_MEMORY if status == _OUT_OF_MEMORY else Status.FAILED, reason)
