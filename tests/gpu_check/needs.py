"""What the checks need, and which of it this Python lacks. Nothing is imported to find out."""

from importlib.util import find_spec

from bench.__main__ import PACKAGES
from bench.errors import MachineError
from bench.gpu.build import compiler

COMPILER, CUDNN, NVRTC = "a C compiler", "cuDNN", "NVRTC"

STAND_ALONE = (COMPILER, CUDNN)
MEASURING = (*STAND_ALONE, NVRTC, "cuda-bindings", "numpy", "msgspec")
COMMAND_LINE = tuple(dict.fromkeys((*MEASURING, *PACKAGES.values())))

_PACKAGES = {
    "cuda.bindings": "cuda-bindings",
    **PACKAGES,
    "pytest": "pytest",
    "pynvml": "nvidia-ml-py",
    "cupy": "cupy",
    "triton": "triton",
    "torch": "torch",
}


def missing_packages() -> list[str]:
    """By the names that pip knows, and the compiler."""
    missing = [package for module, package in _PACKAGES.items() if not _is_there(module)]
    try:
        compiler()
    except MachineError:
        missing.append(COMPILER)
    return missing


def _is_there(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False
