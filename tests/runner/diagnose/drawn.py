"""Simulated worlds with planted causes, whose launch and event costs are drawn from a seed."""

import random
from dataclasses import dataclass

from bench.model.candidate import Algorithm
from bench.model.diagnosis import LossCause
from tests.runner.diagnose.scenarios import World

HOST, GAPS, OTHER = LossCause.HOST_BOUND, LossCause.DEVICE_GAPS, LossCause.OTHER_CONTEXT
BLOCKING, CLOCK, BUSY = LossCause.BLOCKING_CALL, LossCause.CLOCK_RAMP, LossCause.GPU_BOUND
PLANTINGS = (
    *({HOST}, {BUSY}, {GAPS}, {OTHER}, {BLOCKING}, {CLOCK}),
    *({HOST, OTHER}, {GAPS, OTHER}, {BLOCKING, OTHER}, {HOST, BLOCKING}),
)


@dataclass(frozen=True)
class Draw:
    world: World
    planted: frozenset

    def score(self, causes):
        """`right` names all that was planted and nothing else. Naming anything else is `wrong`."""
        named = set(causes)
        if named == {LossCause.INCONCLUSIVE}:
            return "inconclusive"
        if CLOCK in self.planted:
            named.discard(HOST)  # A slow host is what starves the GPU until its clock falls.
        if named - self.planted:
            return "wrong"
        return "right" if named == self.planted else "incomplete"


def draw(seed):
    pick = random.Random(seed).randint
    planted = PLANTINGS[seed % len(PLANTINGS)]
    kernel_ns = pick(25_000, 60_000)
    slow_host = HOST in planted or CLOCK in planted
    launch_ns = kernel_ns * (pick(160, 300) if slow_host else pick(3, 30)) // 100
    settings = {
        "kernel_base_ns": kernel_ns,
        "launch_ns": launch_ns,
        "memset_ns": launch_ns * pick(60, 120) // 100,
        "event_ns": pick(500, 8000),
        "graph_launch_ns": pick(3000, 30_000),
        "latency_ns": pick(1000, 8000),
        "floor_ns": pick(400, 900),
        "graph_floor_ns": pick(200, 400),
        "event_floor_ns": pick(200, 1500),
    }
    if GAPS in planted:
        settings["helper_gap_ns"] = kernel_ns * pick(80, 200) // 100
    if OTHER in planted:
        settings |= {"hole_ns": pick(500_000, 2_000_000), "hole_period_ns": pick(4, 8) * 1_000_000}
    if BLOCKING in planted:
        settings |= {"block_every": pick(8, 20), "block_ns": pick(600_000, 1_500_000)}
    if CLOCK in planted:
        settings["clock_ramp"] = 1
    algorithms = [Algorithm.IMPLICIT_PRECOMP_GEMM, Algorithm.GEMM, Algorithm.WINOGRAD_NONFUSED]
    if GAPS not in planted:
        algorithms.append(Algorithm.IMPLICIT_GEMM)  # It has no helper kernel.
    overrides = ",".join(f"{name}={value}" for name, value in settings.items())
    return Draw(
        World("orin", overrides, algorithms[pick(1, len(algorithms)) - 1]), frozenset(planted)
    )
