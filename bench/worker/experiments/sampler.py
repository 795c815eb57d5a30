"""Runs variants in turn, in short blocks, and reduces each one's blocks to a reading."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bench.gpu.blocks import GateExpiredError, TimedBlock
from bench.gpu.gate import LIMIT_NS, why_unusable
from bench.gpu.timer import BlockMode, Timer
from bench.model.trials import Reading
from bench.worker.experiments.effort import RoundDurations
from bench.worker.experiments.variants import PreparedVariant
from bench.worker.warmup import Warmer

Result = TypeVar("Result")

FREE = BlockMode(gated=False, bracketed=False)
_TURNS = 3
_FEWEST_BLOCKS = 2  # in a turn, unless one alone takes longer than all the turns should
_MOST_CALLS = 512  # in a block, so that a full queue does not hold the host back
# A call that blocks costs a whole gate, so the limit is short. An expiry only costs its block.
_GATE_SLACK_NS = 10_000_000
_EXPIRIES_IN_A_ROW = 8


class NotQueuedError(Exception):
    """Nothing passes the gate. The message says why."""


class Sampler:
    """The blocks of one case in one process."""

    def __init__(self, timer: Timer, effort: RoundDurations, warmer: Warmer) -> None:
        self._timer = timer
        self._effort = effort
        self._warmer = warmer

    def pace_ns(self, runnable: PreparedVariant) -> float:
        """A first idea of one body's free-running time."""
        runs = [self._timer.measure(runnable.calls, 1, FREE).elapsed_ns]
        if runs[0] < self._effort.duration_ns:
            runs += [self._timer.measure(runnable.calls, 2, FREE).elapsed_ns // 2]
        return max(1000, min(runs))

    def interleave(
        self, variants: Mapping[str, PreparedVariant], seed: int
    ) -> tuple[dict[str, list[TimedBlock]], dict[str, str]]:
        """Each variant's blocks, or why it has none. Every turn has an order of its own."""
        paces = {name: self.pace_ns(runnable) for name, runnable in variants.items()}
        blocks: dict[str, list[TimedBlock]] = defaultdict(list)
        reasons: dict[str, str] = {}
        order, shuffler = list(variants), random.Random(seed)
        for _ in range(_TURNS):
            shuffler.shuffle(order)
            for name in order:
                if name in reasons:
                    continue
                try:
                    blocks[name] += self._turn(variants[name], paces[name])
                except NotQueuedError as error:
                    reasons[name] = str(error)
        return {name: blocks[name] for name in variants if name not in reasons}, reasons

    def warm(self, runnable: PreparedVariant, pace_ns: float) -> None:
        """Runs a variant until the clock holds, if it is one that moves."""
        self._warmer.warm(lambda: self._block(runnable, pace_ns).gpu_mhz)

    def _turn(self, runnable: PreparedVariant, pace_ns: float) -> list[TimedBlock]:
        """A count of blocks, not a time: a busy machine must not get fewer."""
        self.warm(runnable, pace_ns)
        effort = self._effort
        each_ns = max(effort.block_ns, pace_ns) + runnable.pause_ns
        fewest = 1 if pace_ns > effort.variant_ns else _FEWEST_BLOCKS
        blocks = []
        for _ in range(max(fewest, round(effort.variant_ns / _TURNS / each_ns))):
            blocks.append(self._block(runnable, pace_ns))
            self._warmer.observe(blocks[-1].gpu_mhz)
        return blocks

    def _block(self, runnable: PreparedVariant, pace_ns: float) -> TimedBlock:
        calls = runnable.calls
        bodies = max(1, min(round(self._effort.block_ns / pace_ns), _MOST_CALLS // len(calls)))
        if runnable.chunk is not None:
            return behind_gate(
                lambda count, mode: self._timer.measure(calls, count, mode),
                runnable,
                bodies,
                pace_ns,
            )
        if runnable.pause_ns:
            time.sleep(runnable.pause_ns / 1e9)
        return self._timer.measure(calls, bodies, FREE)


def behind_gate(
    run: Callable[[int, BlockMode], Result], runnable: PreparedVariant, bodies: int, pace_ns: float
) -> Result:
    """Runs a block of at most that many bodies, and of fewer whenever the gate expires."""
    chunk = runnable.chunk
    assert chunk is not None
    if reason := why_unusable():
        raise NotQueuedError(reason)
    if not chunk.iterations and chunk.blocking_call is None:
        raise NotQueuedError(chunk.reason)
    bodies = max(1, min(bodies, chunk.iterations))
    limit_ns = min(LIMIT_NS, _GATE_SLACK_NS + round(2 * bodies * pace_ns))
    mode = replace(FREE, gated=True, gate_limit_ns=limit_ns)
    for _ in range(_EXPIRIES_IN_A_ROW if chunk.iterations else 1):
        try:
            return run(bodies, mode)
        except GateExpiredError as expired:
            slowest, bodies = expired.slowest_call, max(1, bodies // 2)
    raise NotQueuedError(f"the {slowest} call blocks the host behind the gate")


def call_medians_ns(blocks: Sequence[TimedBlock]) -> list[float]:
    """The host's usual time in each call of the body."""
    calls = [np.diff(block.stamps_ns).reshape(block.iterations, -1) for block in blocks]
    return [float(median) for median in np.median(np.concatenate(calls), axis=0)]


def reading_of(runnable: PreparedVariant, blocks: Sequence[TimedBlock]) -> Reading:
    """Holes add time, so the quicker blocks show the pace without them."""
    per_body = runnable.iterations_per_body
    paces = [_took_ns(runnable, block) / (block.iterations * per_body) for block in blocks]
    iterations = per_body * sum(block.iterations for block in blocks)
    clocks = [block.gpu_mhz for block in blocks if block.gpu_mhz]
    return Reading(
        usual_ns=round(float(np.percentile(paces, 25, method="lower")), 1),
        mean_ns=round(sum(block.elapsed_ns for block in blocks) / iterations, 1),
        host_ns=round(sum(call_medians_ns(blocks)) / per_body, 1),
        gpu_mhz=round(float(np.median(clocks)), 1) if clocks else None,
        added_ns=runnable.added_ns,
    )


def _took_ns(runnable: PreparedVariant, block: TimedBlock) -> int:
    """A hole before the start event lets the GPU catch up, but no loop outruns its own host."""
    submitting_ns = int(block.stamps_ns[-1] - block.stamps_ns[0])
    return block.elapsed_ns if runnable.chunk else max(block.elapsed_ns, submitting_ns)
