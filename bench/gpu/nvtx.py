"""Marks cases, passes and steps with NVTX ranges, for those who run a sweep under nsys."""

import ctypes
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bench.board.variables import NVTX_VARIABLE
from bench.errors import MachineError
from bench.gpu import libraries
from bench.gpu.loop import Call, address_of, marked
from bench.invocation import pip_install

# CUDA 12.9 replaced the first with the second.
_SONAMES = ("libnvToolsExt.so.1", "libnvtx3interop.so.1")


@functools.cache
def library() -> ctypes.CDLL | None:
    """Loads NVTX if ranges were asked for, and otherwise returns None."""
    if not os.environ.get(NVTX_VARIABLE):
        return None
    try:
        return libraries.load(_SONAMES)
    except libraries.LibraryNotFoundError as error:
        raise MachineError(
            f"--nvtx needs NVTX: {error}. It comes with the CUDA toolkit and with JetPack; on a "
            f"PC, `{pip_install('nvidia-nvtx-cu12')}` also gives it. Or leave out --nvtx."
        ) from None


@contextmanager
def nvtx_range(name: str) -> Iterator[None]:
    """Puts a range around the body of a `with` statement."""
    nvtx = library()
    if nvtx is None:
        yield
        return
    nvtx.nvtxRangePushA(name.encode(errors="replace"))
    try:
        yield
    finally:
        nvtx.nvtxRangePop()


def in_ranges(steps: Sequence[Call]) -> list[Call]:
    """Wraps each step in a range named by its label, which the native loop opens and closes."""
    nvtx = library()
    if nvtx is None:
        return list(steps)
    push, pop = address_of(nvtx, "nvtxRangePushA"), address_of(nvtx, "nvtxRangePop")
    names = [ctypes.create_string_buffer(step.label.encode()) for step in steps]
    return [
        marked(step, (push, (ctypes.addressof(name),)), (pop, ()), name)
        for step, name in zip(steps, names, strict=True)
    ]
