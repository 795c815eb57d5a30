"""CuPy, which only the output check uses."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from bench.gpu import driver, libraries
from bench.gpu.failure import CaseError
from bench.model.summary import Status


@contextmanager
def cupy_module() -> Iterator[ModuleType]:
    """Lends CuPy. Whatever goes wrong in it becomes a `CaseError`, and its memory is given back."""
    try:
        cupy = importlib.import_module("cupy")
        libraries.load_cublas(driver.bindings_major())  # CuPy 13 does not look in pip's wheels.
        try:
            yield cupy
        finally:
            cupy.get_default_memory_pool().free_all_blocks()
    except MemoryError:
        raise CaseError(Status.OUT_OF_MEMORY, "CuPy ran out of memory") from None
    except ModuleNotFoundError as error:
        raise CaseError(Status.FAILED, f"{error.name} is not installed") from None
    except Exception as error:  # CuPy has no common base for its driver, compiler and BLAS errors.
        words = " ".join(str(error).split())[:200]
        raise CaseError(Status.FAILED, f"{type(error).__name__}: {words}") from None
