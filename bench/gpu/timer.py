"""Runs one block of iterations between events."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.board.host import current_cpu_mhz
from bench.gpu.context import GpuContext
from bench.gpu.gate import LIMIT_NS, Gate, GateExpiredError
from bench.gpu.loop import Call, host_delay, replay
from bench.gpu.memory import MappedPair
from bench.gpu.resource import Resource
from bench.gpu.stream import ClockAnchor, Event, EventPool, anchor, event_times_ns
from bench.gpu.ticks import find_tick_ns, typical_ns

CLOCK_PROBE_NS = 200_000
_ANCHOR_TRIES = 3
_EMPTY_PAIRS = 32
_TICK_DELAYS_NS = np.random.default_rng(0).integers(8_000, 40_000, 96)


@dataclass(frozen=True)
class Brackets:
    """The times of each launch in a block, as iterations by steps, on the host's clock."""

    start_ns: NDArray[np.int64]
    end_ns: NDArray[np.int64]
    gap_ns: NDArray[np.int64]  # from the event before the launch's start event
    host_start_ns: NDArray[np.int64]
    host_end_ns: NDArray[np.int64]
    clock_error_ns: int  # how far event times may lie from the host's clock


@dataclass(frozen=True)
class TimedBlock:
    """The times of some iterations that ran between two events."""

    iterations: int
    elapsed_ns: int
    # The host's clock before the first call of the first iteration, and after every call.
    stamps_ns: NDArray[np.int64]
    stop_submitted_ns: int  # when the call that recorded the stop event returned
    gpu_mhz: float | None
    cpu_mhz: float | None
    brackets: Brackets | None = None
    # The time between iterations that are timed one by one. `elapsed_ns` leaves it out, and
    # `stamps_ns` advances only during the iterations' own calls.
    flush_ns: int | None = None


@dataclass(frozen=True)
class BlockMode:
    """The way in which a block is submitted."""

    gated: bool  # queued behind the gate, or free-running
    bracketed: bool  # with an event before and after every launch
    flush: Call | None = None  # runs before each iteration, which then has two events of its own
    gate_limit_ns: int = LIMIT_NS


class Timer(Resource):
    """A stopwatch for blocks. It owns the gate, the events and the clock probe of one context."""

    def __init__(self, context: GpuContext) -> None:
        self._context = context
        self._tick_ns: int | None = None
        with self._acquiring() as stack:
            self._gate = stack.enter_context(Gate(context))
            self._clock = stack.enter_context(MappedPair(ctypes.c_uint64))
            self._events = stack.enter_context(EventPool())
            self._anchors = stack.enter_context(EventPool())
            # Warm up first: loading a kernel behind the gate deadlocks. The gate is open here.
            replay([self._gate.call(), self._clock_probe()])
            context.stream.synchronize()

    def warm(self, steps: Sequence[Call], iterations: int, mode: BlockMode) -> float | None:
        """Runs a block for its effect alone, and returns the GPU's clock in MHz."""
        self._submit(steps, iterations, mode)
        return self._gpu_mhz()

    def measure(self, steps: Sequence[Call], iterations: int, mode: BlockMode) -> TimedBlock:
        """Runs and times a block. Every step must have run once before with the gate open."""
        first = self._anchor(0) if mode.bracketed else None
        events, stamps = self._submit(steps, iterations, mode)
        cpu_mhz = current_cpu_mhz()
        if mode.flush:
            return self._cold_block(events, stamps, iterations, len(steps), first, cpu_mhz)
        body_stamps = stamps[:-1]
        if first is None:
            elapsed_ns, brackets = int(event_times_ns(events)[-1]), None
        else:
            last = self._anchor(1)
            times = event_times_ns([first.event, *events, last.event])
            elapsed_ns = int(times[-2] - times[1])
            on_host, error_ns = _on_host_clock(times, first, last)
            brackets = _brackets(on_host[:-1], body_stamps, error_ns, len(steps))
        return TimedBlock(
            iterations, elapsed_ns, body_stamps, int(stamps[-1]), self._gpu_mhz(), cpu_mhz, brackets
        )

    def run_without_events(
        self, steps: Sequence[Call], iterations: int
    ) -> tuple[NDArray[np.int64], float | None]:
        """Runs a free-running block for a tracer, and returns its stamps and the GPU's MHz."""
        self._clock.values[:] = (0, 0)
        stamps = replay(steps, iterations, before=steps, after=[self._clock_probe()])
        self._context.stream.synchronize()
        return stamps[len(steps) : -1], self._gpu_mhz()

    def follow(
        self, body: Sequence[Call], iterations: int, mode: BlockMode
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Runs a body that records events of its own.

        Returns the GPU's time up to each of those events from the one before, and the host's time
        in each call. Both have a row for each iteration.
        """
        events, stamps = self._submit(body, iterations, mode)
        gpu_ns, host_ns = np.diff(event_times_ns(events[:-1])), np.diff(stamps[:-1])
        return gpu_ns.reshape(iterations, -1), host_ns.reshape(iterations, -1)

    def event_pair_ns(self) -> float:
        """Measures what two queued events read with nothing between them."""
        record = self._context.stream.record_call()
        events, _ = self._submit([record], _EMPTY_PAIRS, BlockMode(gated=True, bracketed=False))
        return typical_ns(np.diff(event_times_ns(events)), self._tick_ns or 0)

    def tick_ns(self) -> int | None:
        """Returns the step in which event times move, or None if other work hid it this time."""
        if self._tick_ns is None:
            record = self._context.stream.record_call()
            body = [call for ns in _TICK_DELAYS_NS.tolist() for call in (host_delay(ns), record)]
            (intervals_ns,), _ = self.follow(body, 1, BlockMode(gated=False, bracketed=False))
            # Events that queued up behind another program's work fire at one fixed pace, which
            # would pass for a tick.
            spaced_ns = intervals_ns[intervals_ns > _TICK_DELAYS_NS / 2]
            if 3 * len(spaced_ns) >= len(intervals_ns):
                self._tick_ns = find_tick_ns(spaced_ns)
        return self._tick_ns

    def _cold_block(
        self,
        events: Sequence[Event],
        stamps: NDArray[np.int64],
        iterations: int,
        steps: int,
        first: ClockAnchor | None,
        cpu_mhz: float | None,
    ) -> TimedBlock:
        """Reads the times of a block with a cold cache.

        Each of its iterations was the flush, an opening event, its own calls and a closing event.
        """
        if first is None:
            times, error_ns = event_times_ns(events), 0
        else:
            last = self._anchor(1)
            times, error_ns = _on_host_clock(
                event_times_ns([first.event, *events, last.event]), first, last
            )
        own_times = times[1:-1].reshape(iterations, -1)
        own_stamps = stamps[1:-1].reshape(iterations, -1)[:, 1:-1]
        elapsed_ns = int(np.sum(own_times[:, -1] - own_times[:, 0]))
        host_ns = stamps[0] + np.cumsum(np.append(0, np.diff(own_stamps)))
        return TimedBlock(
            iterations,
            elapsed_ns,
            host_ns,
            int(host_ns[-1]),
            self._gpu_mhz(),
            cpu_mhz,
            _brackets(own_times[:, :-1], own_stamps, error_ns, steps) if first else None,
            flush_ns=int(own_times[-1, -1] - times[0]) - elapsed_ns,
        )

    def _submit(
        self, steps: Sequence[Call], iterations: int, mode: BlockMode
    ) -> tuple[list[Event], NDArray[np.int64]]:
        """Runs a block, and returns its events and the stamps from its body to its stop event."""
        stream = self._context.stream
        record = stream.record_call()
        body = list(steps)
        if mode.bracketed:
            body = [call for step in steps for call in (record, step, record)]
        if mode.flush:
            body = [mode.flush, record, *body, record]
        # A free-running block opens with one untimed iteration. Without it the GPU would wait for
        # the first launch inside every block, however fast the host is.
        before = [*([self._gate.call(mode.gate_limit_ns)] if mode.gated else steps), record]
        after = [record, self._clock_probe()]
        opening = sum(call.takes_event for call in before)
        events = self._events.take(opening + 1 + iterations * sum(c.takes_event for c in body))
        handles = [int(event) for event in events]

        self._clock.values[:] = (0, 0)
        with self._gate.closed() as flag:
            release = flag if mode.gated else None
            stamps = replay(
                body, iterations, before=before, after=after, events=handles, release=release
            )
        if self._gate.expired:
            calls = [*before, *body * iterations, *after]
            raise GateExpiredError(calls[int(np.argmax(np.diff(stamps)))].label)
        return events[opening - 1 :], stamps[len(before) : -1]

    def _anchor(self, which: int) -> ClockAnchor:
        events = self._anchors.take(2 * _ANCHOR_TRIES)
        return anchor(self._context.stream, events[which::2])

    def _clock_probe(self) -> Call:
        context = self._context
        address = self._clock.device_address
        return context.kernels.clock_probe(address, CLOCK_PROBE_NS, context.stream)

    def _gpu_mhz(self) -> float | None:
        cycles, span_ns = self._clock.values
        # A probe that ran long was pre-empted, and its cycle count is no guide to the clock.
        return 1000 * cycles / span_ns if 0 < span_ns < 1.1 * CLOCK_PROBE_NS else None


def _on_host_clock(
    times: NDArray[np.int64], first: ClockAnchor, last: ClockAnchor
) -> tuple[NDArray[np.int64], int]:
    """Moves the times between two anchors to the host's clock, and bounds their error."""
    drift_ns = last.host_ns - first.host_ns - int(times[-1])
    # One offset for the block, midway between the anchors, leaves its durations as measured.
    on_host = times[1:-1] + (first.host_ns + drift_ns // 2)
    return on_host, max(first.error_ns, last.error_ns) + abs(drift_ns) // 2


def _brackets(
    times: NDArray[np.int64], stamps: NDArray[np.int64], error_ns: int, steps: int
) -> Brackets:
    """Sorts event times and the host's stamps by launch.

    Along its last axis, `times` has an opening event and then a pair for each launch.
    """
    starts, ends, previous = times[..., 1::2], times[..., 2::2], times[..., :-1:2]
    return Brackets(
        start_ns=starts.reshape(-1, steps),
        end_ns=ends.reshape(-1, steps),
        gap_ns=(starts - previous).reshape(-1, steps),
        host_start_ns=stamps[..., 1::3].reshape(-1, steps),
        host_end_ns=stamps[..., 2::3].reshape(-1, steps),
        clock_error_ns=error_ns,
    )
