"""Tries one part of the software for `bench doctor`, in the way that a sweep would use it.

A part that works answers with facts about it. A broken one raises the error that a sweep would,
or takes the process with it. Nothing here opens more than its own part needs.
"""

import importlib
from collections.abc import Callable

from bench.errors import MachineError
from bench.gpu import build, driver, kernels, libraries, nvrtc
from bench.gpu.cudnn import load_cudnn
from bench.gpu.cupti import ActivityCollector
from bench.gpu.cupti_api import CannotTraceError
from bench.gpu.device import Device, device_uuid
from bench.gpu.loop import launch_loop
from bench.model.summary import Status
from bench.runner.messages import Ended, Inspect, SoftwarePart


def inspect(request: Inspect) -> object:
    """Returns the facts about a part, or `Ended` for an error that names no fix."""
    try:
        return INSPECTIONS[request.part](*request.arguments)
    except MachineError:
        raise
    except Exception as error:  # A broken install can raise anything.
        return Ended(Status.FAILED, str(error).strip().rstrip(".") or type(error).__name__)


def _compiler() -> str:
    """Builds and loads the launch loop, and returns the compiler's command."""
    launch_loop()
    try:
        return " ".join(build.compiler())
    except MachineError:
        return "an earlier build"  # A loop that is already built needs no compiler.


def _matching_bindings() -> int:
    """Returns the CUDA version of the bindings, and raises unless they suit the driver."""
    return int(driver.bindings().CUDA_VERSION)


def _installed_bindings() -> int | None:
    """Returns the CUDA version of the bindings, if there are any, without needing a driver."""
    try:
        return int(importlib.import_module("cuda.bindings.driver").CUDA_VERSION)
    except ImportError:
        return None


def _gpu() -> tuple[str, str, int, str]:
    """Returns the GPU's name, architecture, SM count and UUID."""
    with Device() as device:
        return device.name, device.architecture, device.sm_count, device_uuid()


def _cudnn() -> tuple[str, int, str]:
    """Loads cuDNN with its sub-libraries, and returns its version, its CUDA and its path."""
    library = load_cudnn()
    return library.version, library.cuda_version, str(library.path.resolve())


def _nvrtc(architecture: str) -> tuple[str, str]:
    """Compiles bench's kernels, and returns NVRTC's version and path."""
    for source in kernels.SOURCES:
        nvrtc.cubin(source, architecture)
    return nvrtc.version(), str(libraries.path_of(nvrtc.library()).resolve())


def _cupti() -> tuple[bool, str] | None:
    """Returns None if CUPTI will trace, and otherwise whether it is installed and why it won't."""
    with Device():
        try:
            with ActivityCollector() as collector, collector.recording():
                return None
        except CannotTraceError as error:
            return error.installed, str(error)


INSPECTIONS: dict[SoftwarePart, Callable[..., object]] = {
    SoftwarePart.COMPILER: _compiler,
    SoftwarePart.DRIVER: driver.driver_version,
    SoftwarePart.MATCHING_BINDINGS: _matching_bindings,
    SoftwarePart.INSTALLED_BINDINGS: _installed_bindings,
    SoftwarePart.GPU: _gpu,
    SoftwarePart.CUDNN: _cudnn,
    SoftwarePart.NVRTC: _nvrtc,
    SoftwarePart.CUPTI: _cupti,
}
