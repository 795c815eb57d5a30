"""Finds and declares CUPTI. Tests hold everything here against NVIDIA's headers."""

import ctypes
import os
from enum import IntEnum
from pathlib import Path

from bench.board.jetson import is_jetson
from bench.board.remedies import how_to_permit
from bench.gpu import libraries
from bench.gpu.failure import CaseError
from bench.model.summary import Status


class CuptiResult(IntEnum):
    """The `CUptiResult` values that mean something particular here."""

    MAX_LIMIT_REACHED = 12
    INVALID_KIND = 21
    INSUFFICIENT_PRIVILEGES = 35
    MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39
    VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES = 40


FLUSH_FORCED = 1
EXTERNAL_CUSTOM0 = 3

# The C types of each function's parameters. All return a CUptiResult.
PROTOTYPES = {
    "cuptiGetVersion": ("uint32_t *",),
    "cuptiGetTimestamp": ("uint64_t *",),
    "cuptiGetCallbackName": ("CUpti_CallbackDomain", "uint32_t", "const char **"),
    "cuptiSubscribe": ("CUpti_SubscriberHandle *", "CUpti_CallbackFunc", "void *"),
    "cuptiUnsubscribe": ("CUpti_SubscriberHandle",),
    "cuptiActivityRegisterCallbacks": (
        "CUpti_BuffersCallbackRequestFunc",
        "CUpti_BuffersCallbackCompleteFunc",
    ),
    "cuptiActivityEnable": ("CUpti_ActivityKind",),
    "cuptiActivityDisable": ("CUpti_ActivityKind",),
    "cuptiActivityFlushAll": ("uint32_t",),
    "cuptiActivityGetNextRecord": ("uint8_t *", "size_t", "CUpti_Activity **"),
    "cuptiActivityGetNumDroppedRecords": ("CUcontext", "uint32_t", "size_t *"),
    "cuptiActivityPushExternalCorrelationId": ("CUpti_ExternalCorrelationKind", "uint64_t"),
    "cuptiActivityPopExternalCorrelationId": ("CUpti_ExternalCorrelationKind", "uint64_t *"),
}
_INTEGERS = {
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "CUpti_ActivityKind": ctypes.c_int,
    "CUpti_CallbackDomain": ctypes.c_int,
    "CUpti_ExternalCorrelationKind": ctypes.c_int,
}


class CannotTraceError(CaseError):
    """CUPTI will trace no case on this machine. The message says why, and what to do."""

    def __init__(self, reason: str, *, installed: bool = True) -> None:
        super().__init__(Status.UNSUPPORTED, reason)
        self.installed = installed


def ctypes_type(c_type: str) -> type:
    """Returns the ctypes type of a parameter. Whatever is not an integer is a pointer."""
    return _INTEGERS.get(c_type, ctypes.c_void_p)


def load_cupti(*cuda_majors: int) -> ctypes.CDLL:
    """Loads the CUPTI of the first of these CUDAs that has one installed."""
    absent = []
    for major in dict.fromkeys(cuda_majors):
        try:
            return _load_cupti_of(major)
        except CannotTraceError as error:
            if error.installed:
                raise
            absent.append(error)
    raise absent[0]


def _load_cupti_of(cuda_major: int) -> ctypes.CDLL:
    # Only CUDA 11 has its minor version in the name.
    versions = [f"11.{minor}" for minor in range(8, 3, -1)] if cuda_major == 11 else [cuda_major]
    names = [f"libcupti.so.{version}" for version in versions]
    roots = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    extras = [Path(root, "extras/CUPTI/lib64") for root in roots if root]
    try:
        library = libraries.load(names, extras)
        for name, parameters in PROTOTYPES.items():
            getattr(library, name).argtypes = [ctypes_type(each) for each in parameters]
    except (libraries.LibraryNotFoundError, AttributeError) as error:
        absent = str(error).endswith("was not found")
        problem = "is not installed" if absent else f"cannot be loaded ({error})"
        raise CannotTraceError(
            f"CUPTI for CUDA {cuda_major} {problem}. {_how_to_install(cuda_major)}",
            installed=not absent,
        ) from None
    return library


def check(status: int, function: str) -> None:
    """Raises an error with the cause and the fix, unless CUPTI's status is success."""
    if status in (
        CuptiResult.INSUFFICIENT_PRIVILEGES,
        CuptiResult.VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES,
    ):
        raise CannotTraceError(f"This user may not trace kernels. {how_to_permit()}")
    if status == CuptiResult.MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
        raise CannotTraceError("Another profiler is attached. Run bench outside nsys and ncu.")
    if status:
        raise CannotTraceError(
            f"{function} failed with status {status}. CUPTI may not suit this driver: install "
            f"the CUDA toolkit that does. Or it may lack permission. {how_to_permit()}"
        )


def _how_to_install(cuda_major: int) -> str:
    if is_jetson():
        return "It comes with JetPack: sudo apt install nvidia-jetpack."
    wheel = "nvidia-cuda-cupti" + (f"-cu{cuda_major}" if cuda_major < 13 else "")
    return f"It comes with the CUDA toolkit, or with `pip install {wheel}`."
