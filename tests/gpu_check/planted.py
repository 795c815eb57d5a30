"""Sequences of known cost, put through the passes, figures and verdicts that a sweep uses."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.analysis.idle import TimeLost, time_lost
from bench.gpu.context import GpuContext
from bench.gpu.graph import Graph
from bench.gpu.loop import host_delay, replay
from bench.gpu.memory import MappedPair
from bench.gpu.timer import Timer
from bench.model.candidate import Algorithm
from bench.model.case import Sampling
from bench.model.records import new_record
from bench.model.summary import Pass, Repeat
from bench.worker.blocks import find_chunk
from bench.worker.figures import PassBlocks, summarise
from bench.worker.passes import Passes
from tests.gpu_check.cases import case_of
from tests.gpu_check.findings import CannotRun, Scale

_SAMPLING = {
    Scale.FULL: Sampling(iterations=200, warmup_ns=30_000_000),
    Scale.QUICK: Sampling(iterations=8, warmup_ns=0),
}


@dataclass(frozen=True)
class Measured:
    """One repeat, what a report would say of it, and the blocks that it came from."""

    repeat: Repeat
    lost: TimeLost
    gathered: Mapping[Pass, PassBlocks]


@dataclass(frozen=True)
class Planter:
    """An open GPU."""

    context: GpuContext
    timer: Timer
    scratch_address: int
    sampling: Sampling

    def measure(self, kernel_ns: int, delay_ns: int) -> Measured:
        """The host waits for `delay_ns`, then launches a kernel that spins for `kernel_ns`."""
        stream = self.context.stream
        kernel = self.context.kernels.clock_probe(self.scratch_address, kernel_ns, stream)
        steps = [host_delay(delay_ns), replace(kernel, label="conv")]
        replay(steps)
        stream.synchronize()
        chunk = find_chunk(self.timer, steps, launches=1)
        passes = Passes(self.timer, self.sampling, chunk, clock_moves=True)
        passes.run_sequence(steps)
        if not passes.chunk.iterations:
            raise CannotRun(f"there is no queued pass: {passes.chunk.reason}")
        iterations = passes.graph_iterations(launches=1)
        with Graph(steps, iterations, stream) as graph:
            passes.run_graph(graph.launch_call(), iterations)

        repeat, _ = summarise(passes.gathered, [step.label for step in steps], passes.tick_ns)
        record = new_record(case_of("tiny", Algorithm.IMPLICIT_GEMM))
        record.repeats = [repeat]
        return Measured(repeat, time_lost(record), passes.gathered)


@contextmanager
def open_planter(scale: Scale) -> Iterator[Planter]:
    """Opens the GPU in this process."""
    with GpuContext() as context, Timer(context) as timer, MappedPair(ctypes.c_uint64) as scratch:
        yield Planter(context, timer, scratch.device_address, _SAMPLING[scale])


def figure(value_ns: float | None) -> float:
    """A figure that the passes must have given."""
    if value_ns is None:
        raise ValueError("a pass ran and left its figure empty")
    return value_ns
