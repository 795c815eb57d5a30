"""How many entries the host can queue behind the gate before a call blocks."""

from collections.abc import Sequence

import numpy as np

from bench.gpu.context import GpuContext
from bench.gpu.gate import LIMIT_NS, Gate, why_unusable
from bench.gpu.loop import Call, replay
from bench.gpu.memory import Buffer
from bench.gpu.stream import EventPool
from tests.gpu_check.findings import CannotRun, Findings, Scale

_MOST_ENTRIES = {Scale.FULL: 8192, Scale.QUICK: 2048}
_TRIES = 4


def run(findings: Findings, scale: Scale) -> None:
    """A blocked call returns when the gate gives up, so nothing here can hang."""
    if reason := why_unusable():
        raise CannotRun(reason)
    most = _MOST_ENTRIES[scale]
    with GpuContext() as context, Gate(context) as gate, Buffer(256) as target, EventPool() as pool:
        stream = context.stream
        calls = {
            "kernels": context.kernels.fill("fill", target, 4, stream),
            "memsets": target.memset_call("memset", 0, 4, stream),
            "events": stream.record_call(),
        }
        # Warm up first: loading a kernel behind the gate deadlocks. The gate is open here.
        replay([gate.call(), calls["kernels"], calls["memsets"]])
        stream.synchronize()
        depths = []
        for name, call in calls.items():
            events = [int(event) for event in pool.take(most * call.takes_event)]
            depth = _depth(gate, call, most, events)
            findings.row("Entries that fit behind the gate", {"entries": name, "depth": depth})
            depths.append(f"{depth} {name}")
    findings.answer(f"Behind the gate fit {', '.join(depths)}.")


def _depth(gate: Gate, call: Call, most: int, events: Sequence[int]) -> int | str:
    for _ in range(_TRIES):
        with gate.closed() as flag:
            stamps = replay([call], most, before=[gate.call()], events=events, release=flag)
        if not gate.expired:
            return f"at least {most}"
        calls_ns = np.diff(stamps[1:])
        if calls_ns.max() > LIMIT_NS / 2:  # Otherwise the host was only slow.
            return int(calls_ns.argmax())
    return "an unknown number of"
