"""The five passes. They see only prepared calls, and gather blocks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bench.gpu.blocks import GateExpiredError, PassBlocks
from bench.gpu.loop import Call
from bench.gpu.nvtx import nvtx_range
from bench.gpu.timer import CLOCK_PROBE_NS, BlockMode, Timer
from bench.model.case import Sampling
from bench.model.summary import Pass
from bench.runner.messages import Chunk
from bench.worker.chunk import blocked
from bench.worker.warmup import Warmer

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
_WARM_BLOCK_NS = 2_000_000
_GRAPH_NS = 1_000_000
_GRAPH_LAUNCHES = 1024
_EXPIRIES_ALLOWED = 3


class Passes:
    """Runs the passes of one repeat."""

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
        self.chunk = chunk
        self._timer = timer
        self._flush = flush
        self._modes = {name: replace(mode, flush=flush) for name, mode in _MODES.items()}
        self._sampling = sampling
        self._warmer = Warmer(sampling.warmup_ns, clock_moves)
        self._pace_ns: dict[Pass, float] = {}  # wall time per iteration, to size blocks
        self._expiries = 0

    def run_sequence(self, steps: Sequence[Call]) -> None:
        """Every pass but the graph's. Each step must have run once already."""
        for turn in range(1, _ALTERNATIONS + 1):
            self._run(Pass.STREAM, steps, self._goal(Pass.STREAM, turn / _ALTERNATIONS))
            self._run(Pass.QUEUED, steps, self._count(Pass.QUEUED, self._stream.iterations))
        for name in (Pass.STREAM_LAUNCHES, Pass.QUEUED_LAUNCHES):
            self._run(name, steps, self._goal(name))
        while self.chunk.iterations and self.event_pair_ns is None:
            try:
                self.event_pair_ns = self._timer.event_pair_ns()
            except GateExpiredError as expired:
                self._shrink_chunk(expired)
        if not self.chunk.iterations:
            # What was gathered before the gate gave out covers too little to set against the rest.
            for name in (Pass.QUEUED, Pass.QUEUED_LAUNCHES):
                self.gathered[name] = PassBlocks(reason=self.chunk.reason)

    def graph_iterations(self, launches: int) -> int:
        """How many iterations to capture: about a millisecond's worth."""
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

    def _run(self, name: Pass, steps: Sequence[Call], wanted: Callable[[int], int]) -> None:
        """Gathers blocks while `wanted`, given the wall time spent, asks for more iterations."""
        mode, spent_ns, warmed = self._modes[name], 0, False
        while wanted(spent_ns) > 0 and (self.chunk.iterations or not mode.gated):
            try:
                if not warmed:
                    self._warmer.warm(lambda: self._warm_block(name, steps))
                    warmed = True
                iterations = min(wanted(spent_ns), self._most_iterations(name, len(steps)))
                began = time.monotonic_ns()
                with nvtx_range(name.value):
                    block = self._timer.measure(steps, iterations, mode)
            except GateExpiredError as expired:
                self._shrink_chunk(expired)
                continue
            spent_ns += time.monotonic_ns() - began
            self._warmer.observe(block.gpu_mhz)
            self.gathered[name].blocks.append(block)

    def _warm_block(self, name: Pass, steps: Sequence[Call]) -> float | None:
        mode = self._modes[name]
        iterations = 1
        if name in self._pace_ns:
            wanted = max(1, round(_WARM_BLOCK_NS / self._pace_ns[name]))
            iterations = min(wanted, self._most_iterations(name, len(steps)))
        began = time.monotonic_ns()
        gpu_mhz = self._timer.warm(steps, iterations, mode)
        took_ns = max(1000, time.monotonic_ns() - began - CLOCK_PROBE_NS)
        self._pace_ns[name] = took_ns / (iterations if mode.gated else iterations + 1)
        return gpu_mhz

    def _goal(self, name: Pass, part: float = 1) -> Callable[[int], int]:
        """Asks for the fixed count up to `part` of it, or for one turn's share of the duration."""
        if self._sampling.iterations is not None:
            return self._count(name, max(1, round(part * self._sampling.iterations)))
        turns = _ALTERNATIONS if name is Pass.STREAM else 1
        share_ns = self._sampling.duration_ns * _SHARES[name] / turns

        def wanted(spent_ns: int) -> int:
            if spent_ns > 0.9 * share_ns:
                return 0  # A sliver of a block would be mostly its own overhead.
            return max(1, round((share_ns - spent_ns) / self._pace_ns.get(name, share_ns)))

        return wanted

    def _count(self, name: Pass, iterations: int) -> Callable[[int], int]:
        """Asks for calls until the pass holds that many iterations."""
        gathered = self.gathered[name]
        return lambda _: -((gathered.iterations - iterations) // gathered.iterations_per_call)

    def _most_iterations(self, name: Pass, steps: int) -> int:
        mode = self._modes[name]
        if name is Pass.QUEUED_LAUNCHES and (self.tick_ns or 0) >= _COARSE_TICK_NS:
            return min(self.chunk.iterations, _ITERATIONS_WITH_COARSE_TICK)
        if mode.gated:
            return self.chunk.iterations
        most_ns, most_launches = _BRACKETED_BLOCK if mode.bracketed or mode.flush else _PLAIN_BLOCK
        return max(1, min(int(most_ns / self._pace_ns[name]), most_launches // steps))

    def _shrink_chunk(self, expired: GateExpiredError) -> None:
        self._expiries += 1
        if self._expiries > _EXPIRIES_ALLOWED:
            self.chunk = blocked(expired.slowest_call)
        else:
            self.chunk = Chunk(max(1, self.chunk.iterations // 2))
