"""Allocates memory: device buffers, mapped host memory, and a worker's one workspace."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bench.gpu import driver
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call
from bench.gpu.resource import Resource
from bench.gpu.stream import Stream
from bench.model.summary import Status
from bench.units import format_needed_bytes

Allocated = TypeVar("Allocated")

_SMALLEST_STEP_BYTES = 1 << 20


class Buffer(Resource):
    """An allocation of device memory, aligned to at least 256 bytes. If empty, it is null."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self.address = 0
        with self._acquiring() as stack:
            if size_bytes:
                self.address = int(driver.call("cuMemAlloc", size_bytes))
                stack.callback(driver.release, "cuMemFree", self.address)

    # Copies go through the caller's stream: a plain cuMemcpy is not ordered with a non-blocking
    # stream, and an upload can return before its data has arrived.

    def upload(self, values: NDArray[Any], stream: Stream) -> None:
        """Fills the buffer from a contiguous array of its size."""
        assert values.flags.c_contiguous
        assert values.nbytes == self.size_bytes
        driver.call(
            "cuMemcpyHtoDAsync", self.address, values.ctypes.data, values.nbytes, stream.handle
        )
        stream.synchronize()

    def download(self, stream: Stream) -> NDArray[np.uint8]:
        """Returns the buffer's bytes once the stream's work is done."""
        raw = np.empty(self.size_bytes, dtype=np.uint8)
        driver.call("cuMemcpyDtoHAsync", raw.ctypes.data, self.address, raw.nbytes, stream.handle)
        stream.synchronize()
        return raw

    def memset_call(self, label: str, byte: int, size_bytes: int, stream: Stream) -> Call:
        """Prepares a call that sets the buffer's first bytes."""
        assert size_bytes <= self.size_bytes
        return driver.prepared(
            label, "cuMemsetD8Async", self.address, byte, size_bytes, int(stream.handle)
        )


class MappedPair(Resource):
    """Two integers in pinned host memory that a kernel reads and writes directly."""

    def __init__(self, integer: type[ctypes.c_uint32] | type[ctypes.c_uint64]) -> None:
        pair = integer * 2
        with self._acquiring() as stack:
            flags = driver.bindings().CU_MEMHOSTALLOC_DEVICEMAP
            self.host_address = int(driver.call("cuMemHostAlloc", ctypes.sizeof(pair), flags))
            stack.callback(driver.release, "cuMemFreeHost", self.host_address)
            self.device_address = int(
                driver.call("cuMemHostGetDevicePointer", self.host_address, 0)
            )
            self.values: Any = pair.from_address(self.host_address)


@dataclass(frozen=True)
class WorkspaceLoan:
    """The part of the workspace that one case may use. An empty one is a null pointer."""

    address: int
    size_bytes: int


def refusal_of(needed_bytes: int) -> CaseError:
    """Returns the error that ends a case whose algorithm cannot have what it needs."""
    return CaseError(
        Status.OUT_OF_MEMORY,
        f"the driver refused {format_needed_bytes(needed_bytes)} of workspace, which the "
        "algorithm needs; use a smaller batch or close other programs",
    )


class SharedWorkspace(Resource):
    """The one workspace that a worker lends to all its cases.

    It is replaced only when a case needs more, or needs the room. A Jetson clears freed memory in
    the background, over the bus that the GPU uses, so freeing a workspace after each case would
    disturb the next. A Jetson can also refuse memory that it shows as free.
    """

    def __init__(self) -> None:
        self._buffer = Buffer(0)
        self._loans = 0
        self._refused_bytes: int | None = None  # the least that the driver has refused
        with self._acquiring() as stack:
            stack.callback(self._free)

    @property
    def held_bytes(self) -> int:
        """The size of the present allocation."""
        return self._buffer.size_bytes

    @property
    def spare_bytes(self) -> int:
        """The bytes that could be given back, which are none while the workspace is lent out."""
        return 0 if self._loans else self.held_bytes

    def hold(self, wanted_bytes: int, needed_bytes: int = 0) -> bool:
        """Grows towards the wanted size as far as the driver allows. Says if the need is met."""
        sizes = self._sizes_to_try(wanted_bytes, needed_bytes)
        if max(sizes) > self.held_bytes and self.release():
            for size_bytes in sizes:
                try:
                    self._buffer = Buffer(size_bytes)
                    break
                except CaseError as error:
                    if error.status is not Status.OUT_OF_MEMORY:
                        raise
                    self._refused_bytes = min(size_bytes, self._refused_bytes or size_bytes)
        return self.held_bytes >= needed_bytes

    @contextmanager
    def lend(self, wanted_bytes: int, needed_bytes: int) -> Iterator[WorkspaceLoan]:
        """Lends the wanted size, or less, but never less than the need.

        Loans overlap, which is safe because a worker runs everything on one stream.
        """
        if not self.hold(wanted_bytes, needed_bytes):
            raise refusal_of(needed_bytes)
        size_bytes = min(wanted_bytes, self.held_bytes)
        self._loans += 1
        try:
            yield WorkspaceLoan(self._buffer.address if size_bytes else 0, size_bytes)
        finally:
            self._loans -= 1

    def release(self) -> bool:
        """Frees the memory unless it is lent out, and says whether none is held now."""
        if not self._loans:
            self._free()
        return not self.held_bytes

    def giving_way_to(self, allocate: Callable[[], Allocated]) -> Allocated:
        """Calls `allocate`. If that runs out of memory, frees the workspace and calls it again."""
        try:
            return allocate()
        except CaseError as error:
            if error.status is not Status.OUT_OF_MEMORY or not self.spare_bytes:
                raise
        self.release()
        return allocate()

    def _free(self) -> None:
        self._buffer.close()
        self._buffer = Buffer(0)

    def _sizes_to_try(self, wanted_bytes: int, needed_bytes: int) -> list[int]:
        """Lists sizes that halve from the wanted one to the need, skipping those refused before."""
        sizes = {self.held_bytes} if self.held_bytes > needed_bytes else set()
        size_bytes = wanted_bytes
        while size_bytes > needed_bytes:
            if self._refused_bytes is None or size_bytes < self._refused_bytes:
                sizes.add(size_bytes)
            size_bytes = size_bytes // 2 // _SMALLEST_STEP_BYTES * _SMALLEST_STEP_BYTES
        return [*sorted(sizes, reverse=True), needed_bytes]
