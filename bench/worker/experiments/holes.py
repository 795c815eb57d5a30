"""Looks for rare holes: step by step in the case's own loop, and with the watcher kernel alone."""

import ctypes
import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bench.gpu.context import GpuContext
from bench.gpu.loop import Call, host_delay, replay
from bench.gpu.memory import MappedPair
from bench.gpu.timer import Timer
from bench.model.trials import LONG_GAP_NS, LongGap, Stretch, Watch
from bench.worker.experiments.sampler import FREE, behind_gate
from bench.worker.experiments.variants import PreparedVariant

_WATCHER_SLICE_NS = 10_000_000  # far shorter than a display's watchdog allows
_LONG_SHARE = 0.25  # of a step's usual time, so that a long kernel's jitter is no gap
_MOST_STEPS = 8192
_WANTED_ITERATIONS = 96
_MOST_STRETCHES = 8  # how far slow iterations may overrun a stretch's time to reach that many
_SLOWDOWN = 1.6
_QUEUED_BLOCK_NS = (1_000_000, 4_000_000)


def watch(context: GpuContext, span_ns: int) -> Watch:
    """Runs the watcher with nothing else of this process on the GPU."""
    slices = -(-span_ns // _WATCHER_SLICE_NS)
    jumps = away_ns = 0
    with MappedPair(ctypes.c_uint64) as out:
        call = context.kernels.watcher(out.device_address, _WATCHER_SLICE_NS, context.stream)
        for _ in range(slices):
            replay([call])
            context.stream.synchronize()
            jumps += out.values[0]
            away_ns += out.values[1]
    return Watch(slices * _WATCHER_SLICE_NS, jumps, away_ns)


def follow_free(
    context: GpuContext, timer: Timer, steps: Sequence[Call], pace_ns: float, span_ns: int
) -> tuple[Stretch, Stretch]:
    """Follows one long free-running block step by step, and then one with a slower host."""
    fitting = span_ns / pace_ns
    wanted = max(fitting, min(_WANTED_ITERATIONS, _MOST_STRETCHES * fitting), 4)
    iterations = max(1, min(round(wanted), _MOST_STEPS // len(steps)))

    gpu_ns, host_ns = timer.follow(_marked(context, steps, 0), iterations, FREE)
    usual_gpu_ns, usual_host_ns = _usual(gpu_ns).sum(), _usual(host_ns).sum()
    delay_ns = max(0, round((_SLOWDOWN * usual_gpu_ns - usual_host_ns) / len(steps)))
    slowed = timer.follow(_marked(context, steps, delay_ns), iterations, FREE)
    return _stretch(gpu_ns, host_ns), _stretch(*slowed)


def follow_queued(
    context: GpuContext, timer: Timer, queued: PreparedVariant, pace_ns: float, span_ns: int
) -> Stretch:
    """Follows blocks behind the gate step by step. No hole there can be the host's doing.

    Their lengths vary, so that regular holes cannot keep falling while the gate is closed.
    """
    lengths = random.Random(0)
    body = _marked(context, queued.calls, 0)
    blocks: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []
    covered_ns = covered_steps = 0
    while covered_ns < span_ns and covered_steps < _MOST_STEPS:
        gpu_ns, host_ns = behind_gate(
            lambda count, mode: timer.follow(body, count, mode),
            queued,
            max(2, round(lengths.randint(*_QUEUED_BLOCK_NS) / pace_ns)),
            pace_ns,
        )
        blocks.append((gpu_ns, host_ns))
        covered_ns += int(gpu_ns.sum())
        covered_steps += gpu_ns.size
    return _stretch(*(np.concatenate(column) for column in zip(*blocks, strict=True)))


def _marked(context: GpuContext, steps: Sequence[Call], delay_ns: int) -> list[Call]:
    delay, record = host_delay(delay_ns), context.stream.record_call()
    return [call for step in steps for call in (delay, step, record)]


def _usual(times_ns: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(np.median(times_ns, axis=0), dtype=np.int64)


def _stretch(gpu_ns: NDArray[np.int64], host_ns: NDArray[np.int64]) -> Stretch:
    usual_ns = _usual(gpu_ns)
    excess_ns = gpu_ns - usual_ns
    long = np.flatnonzero(excess_ns > np.maximum(LONG_GAP_NS, _LONG_SHARE * usual_ns))
    _, in_step, in_event = (host_ns - _usual(host_ns)).reshape(-1, 3).T
    slow_ns = np.maximum(0, in_step + in_event)
    # A call that waits after it has launched delays the next step, not its own.
    slow_ns[1:] = np.maximum(slow_ns[1:], slow_ns[:-1])
    gaps = [LongGap(int(at), int(excess_ns.flat[at]), int(slow_ns[at])) for at in long]
    return Stretch(steps=gpu_ns.size, elapsed_ns=int(gpu_ns.sum()), gaps=gaps)
