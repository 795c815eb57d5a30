"""A second process that takes turns on the GPU."""

import ctypes
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bench.gpu.context import GpuContext
from bench.gpu.loop import replay
from bench.gpu.memory import MappedPair
from tests.gpu_check.findings import CannotRun
from tests.gpu_check.processes import own_module, start

_KERNEL_NS = 1_000_000
_REST_S = 0.003
_RUNNING = "running"


@contextmanager
def competitor() -> Iterator[None]:
    """It is on the GPU for as long as the block lasts."""
    with start(own_module("competitor"), stdout=subprocess.PIPE, text=True) as process:
        try:
            if process.stdout.readline().strip() != _RUNNING:
                raise CannotRun("a second process cannot use this GPU; check its compute mode")
            yield
        finally:
            process.kill()


def main(_: Sequence[str]) -> int:
    """Spins and rests until it is killed."""
    with GpuContext() as context, MappedPair(ctypes.c_uint64) as scratch:
        spin = context.kernels.clock_probe(scratch.device_address, _KERNEL_NS, context.stream)
        replay([spin])
        print(_RUNNING, flush=True)
        while True:
            context.stream.synchronize()
            time.sleep(_REST_S)
            replay([spin])
