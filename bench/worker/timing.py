"""The time stage: one repeat of one case."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.gpu.blocks import PassBlocks
from bench.gpu.context import GpuContext
from bench.gpu.graph import CaptureError
from bench.gpu.nvtx import in_ranges
from bench.gpu.timer import Timer
from bench.model.summary import Pass
from bench.runner.messages import ColdStarted, Ready, Time, Timed
from bench.worker.figures import summarise
from bench.worker.passes import Passes
from bench.worker.workload import Workload


def time_case(context: GpuContext, timer: Timer, request: Time) -> Timed:
    """Checks the calls that it is about to time, then runs the five passes."""
    ready = request.ready
    case = ready.case
    with Workload(context, case, ready.choice) as workload:
        steps = in_ranges(workload.steps())
        conv = next(step for step in steps if step.label == case.convolution.value)
        began = time.monotonic_ns()
        workload.run([conv])
        first_call_ns = time.monotonic_ns() - began
        workload.require_right(conv, ready.sample, "when timed")
        workload.run(steps)  # Warm up first: loading a kernel behind the gate deadlocks.
        passes = Passes(timer, case.sampling, ready.chunk, request.clock_moves, workload.flush())

        with no_collection():
            passes.run_sequence(steps)
            # Capture comes last, because a failed one spoils the stream and the handle.
            try:
                with workload.captured([conv]) as graph:
                    workload.require_right(graph.launch_call(), ready.sample, "as a graph")
                    launches = len(graph.nodes) + len(steps) - 1
                iterations = passes.graph_iterations(launches)
                with workload.captured(steps, iterations) as graph:
                    passes.run_graph(graph.launch_call(), iterations)
            except CaptureError as error:
                passes.gathered[Pass.GRAPH] = PassBlocks(reason=str(error))

    repeat, columns = summarise(passes.gathered, [step.label for step in steps], passes.tick_ns)
    repeat.first_call_ns = float(first_call_ns)
    repeat.workspace_given_bytes = workload.given_bytes
    repeat.event_pair_ns = passes.event_pair_ns
    return Timed(repeat, columns, passes.chunk.blocking_call)


def cold_start(context: GpuContext, ready: Ready) -> ColdStarted:
    """From before the workspace query to the end of the first synchronise, in a fresh process."""
    with Workload(context, ready.case, ready.choice) as workload:
        conv = workload.conv()
        began = time.monotonic_ns()
        workload.provider.workspace_bytes(ready.choice.resolved)
        workload.run([conv])
        return ColdStarted(float(time.monotonic_ns() - began), workload.given_bytes)


@contextmanager
def no_collection() -> Iterator[None]:
    """A collection between two blocks would rest the GPU for long enough to move its clock."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
