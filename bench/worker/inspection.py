"""Tries each link of the chain the way a sweep would. Each needs a process that may be lost.

A working link answers with facts about it. A broken one raises the error that a sweep would.
"""

import importlib

from bench.errors import MachineError
from bench.gpu import driver, kernels, libraries, native, nvrtc
from bench.gpu.cudnn import load_cudnn
from bench.gpu.cupti import ActivityCollector
from bench.gpu.cupti_api import CannotTraceError
from bench.gpu.device import Device, device_uuid


def compiler_command() -> str:
    """Builds and loads the launch loop. One that is already built needs no compiler."""
    native.launch_loop()
    try:
        return " ".join(native.compiler())
    except MachineError:
        return "an earlier build"


def driver_version() -> int:
    """The newest CUDA that the driver supports."""
    return driver.driver_version()


def matching_bindings_version() -> int:
    """The CUDA that the bindings are for, once they are known to suit the driver."""
    return int(driver.bindings().CUDA_VERSION)


def installed_bindings_version() -> int | None:
    """The same where there is no driver to hold them against; None if there are no bindings."""
    try:
        return int(importlib.import_module("cuda.bindings.driver").CUDA_VERSION)
    except ImportError:
        return None


def gpu() -> tuple[str, str, int, str]:
    """Name, architecture, SM count and UUID."""
    with Device() as device:
        return device.name, device.architecture, device.sm_count, device_uuid()


def cudnn() -> tuple[str, int, str]:
    """Version, the CUDA that it was built for, and path. Its sub-libraries are loaded too."""
    library = load_cudnn()
    return library.version, library.cuda_version, str(library.path.resolve())


def compile_kernels(architecture: str) -> tuple[str, str]:
    """NVRTC's version and path."""
    for source in kernels.SOURCES:
        nvrtc.cubin(source, architecture)
    return nvrtc.version(), str(libraries.path_of(nvrtc.library()).resolve())


def cupti_refusal() -> tuple[bool, str] | None:
    """Whether CUPTI is installed, and why it will not trace; None if it will."""
    with Device():
        try:
            with ActivityCollector() as collector, collector.recording():
                return None
        except CannotTraceError as error:
            return error.installed, str(error)
