"""Times one repeat of one case, in five passes, and times a cold start."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bench.board.scheduler import start_counting_cpu_wait
from bench.gpu.context import GpuContext
from bench.gpu.graph import CaptureError
from bench.gpu.loop import Call
from bench.gpu.nvtx import in_ranges, nvtx_range
from bench.gpu.timer import BlockMode, Timer
from bench.model.case import Sampling
from bench.model.summary import Pass
from bench.runner.messages import Chunk, ColdStarted, Ready, Time, Timed
from bench.worker.blocks import BlockRunner, GateRetries, NotQueuedError, WallPace, no_collection
from bench.worker.figures import PassBlocks, summarise
from bench.worker.workload import Workload

_MODES = {
    Pass.STREAM: BlockMode(gated=False, bracketed=False),
    Pass.QUEUED: BlockMode(gated=True, bracketed=False),
    Pass.STREAM_LAUNCHES: BlockMode(gated=False, bracketed=True),
    Pass.QUEUED_LAUNCHES: BlockMode(gated=True, bracketed=True),
    Pass.GRAPH: BlockMode(gated=False, bracketed=False),
}
# Parts of `duration`. The queued pass has the rest: it repeats the stream pass's iterations, and
# takes once to twice as long, since host and GPU then work in turn.
_SHARES = {
    Pass.STREAM: 0.24,
    Pass.STREAM_LAUNCHES: 0.2,
    Pass.QUEUED_LAUNCHES: 0.12,
    Pass.GRAPH: 0.1,
}
_ALTERNATIONS = 2

# Blocks with events stay short, so that the host's clock and the GPU's cannot drift far apart.
_BRACKETED_BLOCK = (20_000_000, 1024)  # most nanoseconds, most launches
_PLAIN_BLOCK = (1_000_000_000, 200_000)
# If an iteration lasts a whole number of ticks, all launches of a block are rounded the same way.
# Each block starts at another point of a tick, so a coarse tick calls for many short blocks.
_COARSE_TICK_NS, _ITERATIONS_WITH_COARSE_TICK = 256, 8
_GRAPH_NS = 1_000_000
_GRAPH_LAUNCHES = 1024
_MOST_EXPIRIES = 4  # in one repeat; after that the queued passes are given up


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
            if request.quick:
                passes.run_paces_only(steps)
            else:
                passes.run_sequence(steps)
                # Capture comes last, because a failed one spoils the stream and the handle.
                _run_graph_pass(passes, workload, conv, steps, ready)
        planning_ns = workload.provider.planning_ns(ready.choice.resolved)

    repeat, columns = summarise(passes.gathered, [step.label for step in steps], passes.tick_ns)
    repeat.first_call_ns = float(first_call_ns)
    repeat.heuristic_ns, repeat.plan_ns = planning_ns
    repeat.workspace_given_bytes = workload.given_bytes
    repeat.event_pair_ns = passes.event_pair_ns
    return Timed(repeat, columns, passes.chunk.blocking_call)


def _run_graph_pass(
    passes: "Passes", workload: Workload, conv: Call, steps: Sequence[Call], ready: Ready
) -> None:
    try:
        with workload.captured([conv]) as graph:
            workload.require_right(graph.launch_call(), ready.sample, "as a graph")
            launches = len(graph.nodes) + len(steps) - 1
        iterations = passes.graph_iterations(launches)
        with workload.captured(steps, iterations) as graph:
            passes.run_graph(graph.launch_call(), iterations)
    except CaptureError as error:
        passes.gathered[Pass.GRAPH] = PassBlocks(reason=str(error))


def cold_start(context: GpuContext, ready: Ready) -> ColdStarted:
    """Times a fresh process's first convolution, from its workspace query until it has run."""
    with Workload(context, ready.case, ready.choice) as workload:
        began = time.monotonic_ns()
        workload.provider.workspace_bytes(ready.choice.resolved)  # For an engine, this plans it.
        workload.run([workload.conv()])
        return ColdStarted(float(time.monotonic_ns() - began), workload.given_bytes)


class Passes:
    """The five passes of one repeat. They see only prepared calls, and gather blocks."""

    def __init__(
        self,
        timer: Timer,
        sampling: Sampling,
        chunk: Chunk,
        clock_moves: bool,
        flush: Call | None = None,
    ) -> None:
        self.gathered = {name: PassBlocks() for name in Pass}
        self.event_pair_ns: float | None = None
        self.tick_ns = timer.tick_ns()
        self._blocks = BlockRunner(timer, sampling.warmup_ns, clock_moves)
        self._retries = GateRetries(chunk, _MOST_EXPIRIES)
        self._flush = flush
        self._modes = {name: replace(mode, flush=flush) for name, mode in _MODES.items()}
        self._sampling = sampling
        self._paces = {name: WallPace() for name in Pass}

    @property
    def chunk(self) -> Chunk:
        """The iterations that fit behind the gate, which are fewer after each expiry."""
        return self._retries.chunk

    def run_paces_only(self, steps: Sequence[Call]) -> None:
        """Runs the stream and queued passes, which are all that a choice needs."""
        self._alternate(steps)
        queued = self.gathered[Pass.QUEUED]
        self.gathered = {
            Pass.STREAM: self._stream,
            Pass.QUEUED: queued if self.chunk.iterations else PassBlocks(reason=self.chunk.reason),
        }

    def run_sequence(self, steps: Sequence[Call]) -> None:
        """Runs every pass but the graph's. Each step must have run once already."""
        self._alternate(steps)
        for name in (Pass.STREAM_LAUNCHES, Pass.QUEUED_LAUNCHES):
            self._run(name, steps, self._goal(name))
        try:
            self.event_pair_ns = self._retries.run(self._blocks.timer.event_pair_ns)
        except NotQueuedError:
            # What was gathered before the gate gave out covers too little to set against the rest.
            for name in (Pass.QUEUED, Pass.QUEUED_LAUNCHES):
                self.gathered[name] = PassBlocks(reason=self.chunk.reason)

    def graph_iterations(self, launches: int) -> int:
        """Returns how many iterations to capture, which is about a millisecond's worth."""
        if self._flush:
            return 1  # A flush has to come between any two.
        pace = self.gathered[Pass.QUEUED] if self.chunk.iterations else self._stream
        wanted = round(_GRAPH_NS * pace.iterations / max(1, pace.elapsed_ns))
        most = min(_GRAPH_LAUNCHES // launches, self._sampling.iterations or wanted)
        return max(1, min(wanted, most))

    def run_graph(self, launch: Call, iterations: int) -> None:
        """Replays a graph of that many iterations. Its first launch is a warm-up, never timed."""
        self.gathered[Pass.GRAPH].iterations_per_call = iterations
        self._run(Pass.GRAPH, [launch], self._goal(Pass.GRAPH))

    @property
    def _stream(self) -> PassBlocks:
        return self.gathered[Pass.STREAM]

    def _alternate(self, steps: Sequence[Call]) -> None:
        for turn in range(1, _ALTERNATIONS + 1):
            self._run(Pass.STREAM, steps, self._goal(Pass.STREAM, turn / _ALTERNATIONS))
            self._run(Pass.QUEUED, steps, self._count(Pass.QUEUED, self._stream.iterations))

    def _run(self, name: Pass, steps: Sequence[Call], wanted: Callable[[int], int]) -> None:
        """Gathers blocks while `wanted`, given the wall time spent, asks for more iterations."""
        mode, spent_ns, warmed = self._modes[name], 0, False
        most_iterations = partial(self._most_iterations, name, len(steps))

        def add_block() -> None:
            nonlocal spent_ns, warmed
            if not warmed:
                warm = partial(self._blocks.timer.warm, steps, mode=mode)
                pace = self._paces[name]
                self._blocks.warm_and_learn_pace(warm, pace, most_iterations, gated=mode.gated)
                warmed = True
            iterations = min(wanted(spent_ns), most_iterations())
            cpu_wait_ns = start_counting_cpu_wait()
            began = time.monotonic_ns()
            with nvtx_range(name.value):
                block = self._blocks.sample(steps, iterations, mode)
            spent_ns += time.monotonic_ns() - began
            self.gathered[name].blocks.append(block)
            self.gathered[name].cpu_waits_ns.append(cpu_wait_ns())

        with suppress(NotQueuedError):  # `run_sequence` records the reason.
            while wanted(spent_ns) > 0:
                if mode.gated:
                    self._retries.run(add_block)
                else:
                    add_block()

    def _goal(self, name: Pass, part: float = 1) -> Callable[[int], int]:
        """Returns the `wanted` of a pass: `part` of a fixed count, or its share of the duration."""
        if self._sampling.iterations is not None:
            return self._count(name, max(1, round(part * self._sampling.iterations)))
        turns = _ALTERNATIONS if name is Pass.STREAM else 1
        share_ns = self._sampling.duration_ns * _SHARES[name] / turns

        def wanted(spent_ns: int) -> int:
            if spent_ns > 0.9 * share_ns:
                return 0  # A sliver of a block would be mostly its own overhead.
            return max(1, round((share_ns - spent_ns) / (self._paces[name].ns or share_ns)))

        return wanted

    def _count(self, name: Pass, iterations: int) -> Callable[[int], int]:
        """Returns a `wanted` that asks for calls until the pass holds that many iterations."""
        gathered = self.gathered[name]
        return lambda _: -((gathered.iterations - iterations) // gathered.iterations_per_call)

    def _most_iterations(self, name: Pass, steps: int) -> int:
        mode = self._modes[name]
        if name is Pass.QUEUED_LAUNCHES and (self.tick_ns or 0) >= _COARSE_TICK_NS:
            return min(self.chunk.iterations, _ITERATIONS_WITH_COARSE_TICK)
        if mode.gated:
            return self.chunk.iterations
        most_ns, most_launches = _BRACKETED_BLOCK if mode.bracketed or mode.flush else _PLAIN_BLOCK
        return max(1, min(int(most_ns / self._paces[name].ns), most_launches // steps))
