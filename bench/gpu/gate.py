"""Operates the gate, a kernel that holds the stream while the host queues work behind it."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from bench.gpu import driver
from bench.gpu.context import GpuContext
from bench.gpu.loop import Call
from bench.gpu.memory import MappedPair
from bench.gpu.resource import Resource

# Far longer than queueing a chunk takes, and far shorter than a display's watchdog allows.
LIMIT_NS = 250_000_000

_RELEASED, _EXPIRED = 0, 1
_NSIGHT_COMPUTE_VARIABLES = ("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "NV_NSIGHT_INJECTION_PORT_BASE")


def why_unusable() -> str | None:
    """Says why the gate cannot work in this process, or returns None if it can.

    A launch that waits for its kernel would jam the gate.
    """
    if os.environ.get("CUDA_LAUNCH_BLOCKING", "0").strip() not in ("", "0"):
        return "CUDA_LAUNCH_BLOCKING makes every launch wait, so nothing can be queued"
    if any(name in os.environ for name in _NSIGHT_COMPUTE_VARIABLES):
        return "Nsight Compute runs one kernel at a time, so nothing can be queued"
    return None


class Gate(Resource):
    """The gate, and the two flags that the host shares. It is open except inside `closed`."""

    def __init__(self, context: GpuContext) -> None:
        self._context = context
        with self._acquiring() as stack:
            self._flags = stack.enter_context(MappedPair(ctypes.c_uint32))
            self._flags.values[:] = (1, 0)

    def call(self, limit_ns: int = LIMIT_NS) -> Call:
        """Prepares the launch of the gate's kernel, which gives up waiting after `limit_ns`."""
        context = self._context
        return context.kernels.gate(self._flags.device_address, limit_ns, context.stream)

    @contextmanager
    def closed(self) -> Iterator[int]:
        """Arms the gate and yields the address of the flag that releases it.

        However the block ends, the gate is open and the stream idle afterwards, so that arming it
        again cannot catch a kernel left over from this time.
        """
        stream = self._context.stream
        self._flags.values[:] = (0, 0)
        try:
            yield self._flags.host_address
        except BaseException:
            self._flags.values[_RELEASED] = 1
            driver.release("cuStreamSynchronize", stream.handle)
            raise
        self._flags.values[_RELEASED] = 1
        stream.synchronize()

    @property
    def expired(self) -> bool:
        """Whether the last gate gave up waiting."""
        return bool(self._flags.values[_EXPIRED])


class GateExpiredError(Exception):
    """The gate gave up before the host released it, so the block is worthless."""

    def __init__(self, slowest_call: str) -> None:
        super().__init__(slowest_call)
        self.slowest_call = slowest_call
