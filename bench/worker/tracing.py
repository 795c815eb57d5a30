"""The trace stage, in a worker: one short pass of one case under CUPTI."""

import time
from collections.abc import Sequence

from bench.board.remedies import how_to_permit
from bench.gpu.context import GpuContext
from bench.gpu.cupti import ActivityCollector
from bench.gpu.cupti_api import CannotTraceError
from bench.gpu.loop import Call
from bench.gpu.timer import CLOCK_PROBE_NS, Timer
from bench.runner.messages import Trace, Traced
from bench.trace.ranges import traced_pace_ns
from bench.worker.traced_pass import OPERATIONS, pass_timeline
from bench.worker.warmup import Warmer
from bench.worker.workload import Workload

_MOST_OPERATIONS = 2048
_FEWEST_ITERATIONS = 3
_WARM_BLOCK_NS = 2_000_000


def trace_case(
    context: GpuContext, timer: Timer, collector: ActivityCollector, request: Trace
) -> Traced:
    """Warms the case while it is already being traced, then keeps the records of one block."""
    case = request.ready.case
    with Workload(context, case, request.ready.choice) as workload:
        steps = collector.numbered(workload.steps())
        workload.run(steps)
        with collector.recording():
            collector.discard()
            workload.run(steps)  # CUPTI sets itself up at each kernel's first launch.
            most_iterations = _MOST_OPERATIONS // _operations_seen(collector)
            warmer = Warmer(case.sampling.warmup_ns, request.clock_moves)
            pace_ns = _warm(timer, collector, steps, warmer, most_iterations)
            wanted = min(round(request.duration_ns / pace_ns), most_iterations)
            stamps, gpu_mhz = timer.run_without_events(steps, max(_FEWEST_ITERATIONS, wanted))
            offset_ns = collector.clock_offset_ns()
            activity = collector.take()
    labels = [step.label for step in steps]
    timeline, dropped = pass_timeline(
        activity, labels, stamps + offset_ns, context.device.name, case.id
    )
    traced_ns = None if dropped else traced_pace_ns(timeline, len(labels))
    return Traced(timeline, traced_ns, dropped, gpu_mhz, workload.given_bytes)


def _operations_seen(collector: ActivityCollector) -> int:
    activity = collector.take()
    operations = sum(len(activity.records[kind]) for kind in OPERATIONS) or activity.dropped
    if not operations:
        raise CannotTraceError(
            f"CUPTI recorded no work on the GPU. It may lack permission. {how_to_permit()}"
        )
    return operations


def _warm(
    timer: Timer,
    collector: ActivityCollector,
    steps: Sequence[Call],
    warmer: Warmer,
    most_iterations: int,
) -> float:
    """Returns the wall time of an iteration: the least seen, since a disturbance only adds."""
    paces_ns: list[float] = []

    def run_block() -> float | None:
        wanted = round(_WARM_BLOCK_NS / min(paces_ns)) if paces_ns else 1
        iterations = max(1, min(wanted, most_iterations))
        began = time.monotonic_ns()
        _, gpu_mhz = timer.run_without_events(steps, iterations)
        paces_ns.append(max(1000, time.monotonic_ns() - began - CLOCK_PROBE_NS) / (iterations + 1))
        return gpu_mhz

    warmer.warm(run_block)
    collector.discard()
    return min(paces_ns)
