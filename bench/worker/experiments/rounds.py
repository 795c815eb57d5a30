"""Runs one round of a diagnosis of one case."""

import time
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from bench.gpu.context import GpuContext
from bench.gpu.timer import Timer
from bench.model.trials import Reading, Round, TrialVariant
from bench.runner.messages import Ready, RunExperiments, TimeStreamOnly
from bench.worker.blocks import BlockRunner, NotQueuedError, no_collection
from bench.worker.budget import reserve_workspace
from bench.worker.experiments import holes
from bench.worker.experiments.sampler import (
    FREE,
    RoundDurations,
    Sampler,
    call_medians_ns,
    reading_of,
)
from bench.worker.experiments.variants import PreparedVariant, VariantBuilder
from bench.worker.workload import Workload

_GRAPH_LAUNCHES = 1024
_SUSTAINED_CALLS = 200_000
_SUSTAINED_BLOCKS = 2
_LONGER_WITH_COMPETITOR = 3  # blaming it takes several holes in queued work


def run_experiments(context: GpuContext, timer: Timer, request: RunExperiments) -> Round:
    """Runs every experiment that can share one process."""
    ready = request.ready
    durations, sampler = _sampler(timer, ready, request.clock_moves)
    # The other sizes share this workspace, which cannot grow while it is lent out.
    sizes = (ready, *request.resized.values())
    reserve_workspace(context, max(each.choice.given_bytes for each in sizes))
    with ExitStack() as owner:
        workload = owner.enter_context(Workload(context, ready.case, ready.choice))
        workload.require_right(workload.conv(), ready.sample, "when diagnosed")
        workload.run(workload.steps())
        pace_ns = sampler.pace_ns(PreparedVariant(workload.steps()))

        variants = VariantBuilder(context, owner, workload, request)
        per_graph = min(round(durations.block_ns / pace_ns), _GRAPH_LAUNCHES // request.launches)
        variants.add_graphs(max(2, per_graph))
        variants.add_plain()
        variants.add_host_changes(pace_ns, durations.pause_ns)
        variants.add_step_changes()
        variants.add_empty_kernels()
        variants.add_resized()

        owner.enter_context(no_collection())
        blocks, reasons = sampler.interleave(variants.prepared, request.seed)
        readings = {name: reading_of(variants.prepared[name], blocks[name]) for name in blocks}
        found = Round(readings=readings, skipped=variants.skipped | reasons)
        found.workspace_given_bytes = workload.given_bytes
        plain = variants.prepared[TrialVariant.STREAM]
        conv = [call.label for call in plain.calls].index(workload.conv().label)
        found.conv_host_ns = call_medians_ns(blocks[TrialVariant.STREAM])[conv]

        pace_ns = max(1000, readings[TrialVariant.STREAM].usual_ns)
        sampler.warm(plain, pace_ns)
        readings[TrialVariant.SUSTAINED.value] = _sustained(
            timer, plain, pace_ns, durations.stretch_ns
        )
        found.free, found.slowed = holes.follow_free(
            context, timer, plain.calls, pace_ns, durations.stretch_ns
        )
        found.watch = holes.watch(context, durations.stretch_ns)
        span_ns = durations.stretch_ns * (_LONGER_WITH_COMPETITOR if found.watch.jumps else 1)
        with suppress(NotQueuedError):  # The queued variant has said why.
            queued = variants.prepared[TrialVariant.QUEUED]
            found.queued = holes.follow_queued(context, timer, queued, pace_ns, span_ns)
    return found


def time_stream_only(context: GpuContext, timer: Timer, request: TimeStreamOnly) -> Reading:
    """Times only the free-running pace, in a process whose variables are the experiment."""
    ready = request.ready
    _, sampler = _sampler(timer, ready, request.clock_moves)
    with Workload(context, ready.case, ready.choice) as workload:
        conv, plain = workload.conv(), PreparedVariant(workload.steps())
        began = time.monotonic_ns()
        workload.run([conv])
        first_call_ns = time.monotonic_ns() - began
        workload.require_right(conv, ready.sample, "with other variables")
        with no_collection():
            blocks, _ = sampler.interleave({TrialVariant.STREAM: plain}, seed=0)
    return replace(
        reading_of(plain, blocks[TrialVariant.STREAM]),
        first_call_ns=float(first_call_ns),
        workspace_given_bytes=workload.given_bytes,
    )


def _sampler(timer: Timer, ready: Ready, clock_moves: bool) -> tuple[RoundDurations, Sampler]:
    sampling = ready.case.sampling
    durations = RoundDurations(sampling.duration_ns)
    return durations, Sampler(BlockRunner(timer, sampling.warmup_ns, clock_moves), durations)


def _sustained(timer: Timer, plain: PreparedVariant, pace_ns: float, span_ns: int) -> Reading:
    """Times long blocks with no events inside, in which every hole counts."""
    wanted = round(span_ns / _SUSTAINED_BLOCKS / pace_ns)
    iterations = max(2, min(wanted, _SUSTAINED_CALLS // len(plain.calls)))
    blocks = [timer.measure(plain.calls, iterations, FREE) for _ in range(_SUSTAINED_BLOCKS)]
    return reading_of(plain, blocks)
