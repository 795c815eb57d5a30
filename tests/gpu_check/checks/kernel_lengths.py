"""Kernels that spin for a known time, by the GPU's global timer."""

import numpy as np

from bench.model.summary import Pass
from bench.worker.figures import PassBlocks
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.planted import figure, open_planter

_LENGTHS_NS = (50_000, 200_000, 1_000_000)
_TOLERANCE, _TOLERANCE_NS = 0.02, 3000  # the timer may tick once a microsecond, at either end
_TRIES = 3
_MOST_OVERHEAD_NS = 25_000  # starting a kernel, its write to host memory, and the events


def run(findings: Findings, scale: Scale) -> None:
    """A launch adds a fixed cost, so the shortest kernel gives that and the others the slope."""
    overhead_ns: dict[str, float] = {}
    with open_planter(scale) as planter:
        for length_ns in _LENGTHS_NS:
            # A pause of the host can only add to a replay's time, and not every one leaves a stamp.
            tries = [planter.measure(length_ns, delay_ns=0) for _ in range(_TRIES)]
            measured = min(tries, key=lambda each: figure(each.repeat.graph_ns))
            repeat = measured.repeat
            names = ("conv_ns", "queued_ns", "graph_ns")
            figures = {name: figure(getattr(repeat, name)) for name in names}
            findings.row(
                "Per kernel", {"planted_ns": length_ns, **figures, "stream_ns": repeat.stream_ns}
            )
            # Only replays are timed with the host in the loop.
            late_ns = {"graph_ns": _submitting_ns(measured.gathered[Pass.GRAPH])}
            for name, value_ns in figures.items():
                if name in overhead_ns:
                    low_ns = length_ns + overhead_ns[name] - _tolerance_ns(length_ns)
                    high_ns = length_ns + overhead_ns[name] + _tolerance_ns(length_ns)
                else:
                    low_ns, high_ns = length_ns - _TOLERANCE_NS, length_ns + _MOST_OVERHEAD_NS
                host_explains = high_ns < value_ns <= high_ns + late_ns.get(name, 0)
                findings.expect(
                    low_ns <= value_ns <= high_ns,
                    f"{length_ns} ns kernel: {name} is {value_ns:.0f}, "
                    f"for {low_ns:.0f} to {high_ns:.0f}",
                    "the host was slow to replay the graph" if host_explains else None,
                )
                if late_ns.get(name, 0) < _TOLERANCE_NS:
                    overhead_ns.setdefault(name, value_ns - length_ns)
    costs = ", ".join(f"{extra_ns:.0f} ns to {name}" for name, extra_ns in overhead_ns.items())
    findings.answer(f"A launch adds {costs}.")


def _tolerance_ns(length_ns: int) -> float:
    return max(_TOLERANCE * length_ns, _TOLERANCE_NS)


def _submitting_ns(replays: PassBlocks) -> float:
    """Host time per iteration in calls so slow that the GPU may have run dry."""
    slow_ns = 0
    for block in replays.blocks:
        calls_ns = np.diff([*block.stamps_ns, block.stop_submitted_ns])
        slow_ns += int(calls_ns[calls_ns > _LENGTHS_NS[1]].sum())
    return slow_ns / replays.iterations
