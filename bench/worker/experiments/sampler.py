"""Runs variants in turn, in short blocks, and reduces each one's blocks to a reading."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.gpu.gate import LIMIT_NS, why_unusable
from bench.gpu.timer import BlockMode, TimedBlock
from bench.model.trials import Reading
from bench.runner.messages import Chunk
from bench.worker.blocks import BlockRunner, GateRetries, NotQueuedError, Result, iterations_in
from bench.worker.experiments.variants import PreparedVariant

FREE = BlockMode(gated=False, bracketed=False)
_TURNS = 3
_FEWEST_BLOCKS = 2  # in a turn, unless one alone takes longer than all the turns should
_MOST_CALLS = 512  # in a block, so that a full queue does not hold the host back
# A call that blocks costs a whole gate, so the limit is short. An expiry only costs its block.
_GATE_SLACK_NS = 10_000_000
_EXPIRIES_IN_A_ROW = 8
_FRAME_NS = 33_000_000


@dataclass(frozen=True)
class RoundDurations:
    """The shares of one round's duration that its parts get."""

    duration_ns: int

    @property
    def block_ns(self) -> int:
        """The length of a block, which is under a time slice so that most run undisturbed."""
        return min(max(self.duration_ns // 50, 500_000), 1_000_000)

    @property
    def variant_ns(self) -> int:
        """The time for all the blocks of one variant."""
        return self.duration_ns // 10

    @property
    def stretch_ns(self) -> int:
        """The time for each search for rare holes."""
        return max(self.duration_ns // 2, 20_000_000)

    @property
    def pause_ns(self) -> int:
        """The pause before each paced frame."""
        return min(_FRAME_NS, self.duration_ns // 4)


class Sampler:
    """A schedule that gives the variants of one case their blocks in turn."""

    def __init__(self, blocks: BlockRunner, durations: RoundDurations) -> None:
        self._blocks = blocks
        self._durations = durations

    def pace_ns(self, variant: PreparedVariant) -> float:
        """Returns a first estimate of the free-running time of a variant's calls."""
        timer = self._blocks.timer
        runs = [timer.measure(variant.calls, 1, FREE).elapsed_ns]
        if runs[0] < self._durations.duration_ns:
            runs += [timer.measure(variant.calls, 2, FREE).elapsed_ns // 2]
        return max(1000, min(runs))

    def interleave(
        self, variants: Mapping[str, PreparedVariant], seed: int
    ) -> tuple[dict[str, list[TimedBlock]], dict[str, str]]:
        """Runs the variants in turns, each turn in an order of its own.

        Returns the blocks of each variant that ran, and the reason for each that could not.
        """
        paces = {name: self.pace_ns(variant) for name, variant in variants.items()}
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

    def warm(self, variant: PreparedVariant, pace_ns: float) -> None:
        """Runs a variant until the clock holds, if it is one that moves."""
        self._blocks.warm(lambda: self._block(variant, pace_ns).gpu_mhz)

    def _turn(self, variant: PreparedVariant, pace_ns: float) -> list[TimedBlock]:
        """Runs one turn of a variant. It counts blocks, so that a busy machine gets no fewer."""
        self.warm(variant, pace_ns)
        durations = self._durations
        each_ns = max(durations.block_ns, pace_ns) + variant.pause_ns
        fewest = 1 if pace_ns > durations.variant_ns else _FEWEST_BLOCKS
        count = max(fewest, round(durations.variant_ns / _TURNS / each_ns))
        return [self._block(variant, pace_ns) for _ in range(count)]

    def _block(self, variant: PreparedVariant, pace_ns: float) -> TimedBlock:
        calls = variant.calls
        bodies = iterations_in(self._durations.block_ns, pace_ns, _MOST_CALLS // len(calls))
        if variant.chunk is not None:
            return behind_gate(
                lambda count, mode: self._blocks.sample(calls, count, mode),
                variant,
                bodies,
                pace_ns,
            )
        if variant.pause_ns:
            time.sleep(variant.pause_ns / 1e9)
        return self._blocks.sample(calls, bodies, FREE)


def behind_gate(
    run: Callable[[int, BlockMode], Result], variant: PreparedVariant, bodies: int, pace_ns: float
) -> Result:
    """Runs a block of at most that many bodies, and of fewer whenever the gate expires."""
    chunk = variant.chunk
    assert chunk is not None
    if reason := why_unusable():
        raise NotQueuedError(reason)
    if not chunk.iterations and chunk.blocking_call is None:
        raise NotQueuedError(chunk.reason)
    bodies = max(1, min(bodies, chunk.iterations))
    limit_ns = min(LIMIT_NS, _GATE_SLACK_NS + round(2 * bodies * pace_ns))
    mode = replace(FREE, gated=True, gate_limit_ns=limit_ns)
    retries = GateRetries(Chunk(bodies), _EXPIRIES_IN_A_ROW if chunk.iterations else 1)
    return retries.run(lambda: run(retries.chunk.iterations, mode))


def call_medians_ns(blocks: Sequence[TimedBlock]) -> list[float]:
    """Returns the host's median time in each call of the body."""
    calls = [np.diff(block.stamps_ns).reshape(block.iterations, -1) for block in blocks]
    return [float(median) for median in np.median(np.concatenate(calls), axis=0)]


def reading_of(variant: PreparedVariant, blocks: Sequence[TimedBlock]) -> Reading:
    """Reduces a variant's blocks to a reading.

    Holes only add time, so the quicker blocks show the usual pace without them.
    """
    per_body = variant.iterations_per_body
    paces = [_took_ns(variant, block) / (block.iterations * per_body) for block in blocks]
    iterations = per_body * sum(block.iterations for block in blocks)
    clocks = [block.gpu_mhz for block in blocks if block.gpu_mhz]
    return Reading(
        usual_ns=round(float(np.percentile(paces, 25, method="lower")), 1),
        mean_ns=round(sum(block.elapsed_ns for block in blocks) / iterations, 1),
        host_ns=round(sum(call_medians_ns(blocks)) / per_body, 1),
        gpu_mhz=round(float(np.median(clocks)), 1) if clocks else None,
        added_ns=variant.added_ns,
    )


def _took_ns(variant: PreparedVariant, block: TimedBlock) -> int:
    """Returns a block's time, which is at least the host's unless the block was queued.

    A hole before the start event lets the GPU catch up, but no loop outruns its own host.
    """
    submitting_ns = int(block.stamps_ns[-1] - block.stamps_ns[0])
    return block.elapsed_ns if variant.chunk else max(block.elapsed_ns, submitting_ns)
