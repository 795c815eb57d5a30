"""NVTX ranges, for those who run a sweep under nsys."""

import ctypes
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bench.board.variables import NVTX_VARIABLE
from bench.errors import MachineError
from bench.gpu import libraries
from bench.gpu.loop import Call, address_of, marked

# CUDA 12.9 replaced the first with the second.
_SONAMES = ("libnvToolsExt.so.1", "libnvtx3interop.so.1")


@functools.cache
def library() -> ctypes.CDLL | None:
    """NVTX, or None unless ranges were asked for."""
    if not os.environ.get(NVTX_VARIABLE):
        return None
    try:
        return libraries.load(_SONAMES)
    except libraries.LibraryNotFoundError as error:
        raise MachineError(
            f"--nvtx needs NVTX: {error}. It comes with the CUDA toolkit and with JetPack; on a "
            "PC, `pip install nvidia-nvtx-cu12` also gives it. Or leave out --nvtx."
        ) from None


@contextmanager
def nvtx_range(name: str) -> Iterator[None]:
    """A range around Python's work."""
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
    """The steps, each in a range of its label that the native loop opens and closes."""
    nvtx = library()
    if nvtx is None:
        return list(steps)
    push, pop = address_of(nvtx, "nvtxRangePushA"), address_of(nvtx, "nvtxRangePop")
    names = [ctypes.create_string_buffer(step.label.encode()) for step in steps]
    return [
        marked(step, (push, (ctypes.addressof(name),)), (pop, ()), name)
        for step, name in zip(steps, names, strict=True)
    ]
