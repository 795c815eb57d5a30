"""Builds made-up runs with energy. Times are given in microseconds; none was measured anywhere."""

from bench.model.energy import EnergyRecord, Power
from tests.views.summaries import GEMM, US, record, summary


def powered(algorithm=GEMM, time=100, watts=15, idle=5, rails=None, pace=None, **fields):
    """A case with an energy pass on VDD_IN, or on `rails`: each rail's running and idle watts."""
    rails = rails or {"VDD_IN": (watts, idle)}
    energy = EnergyRecord(
        iterations=1000,
        elapsed_ns=round(1000 * (pace or time) * US),
        running={rail: Power(pair[0], pair[0] / 100) for rail, pair in rails.items()},
        idle={rail: Power(pair[1], pair[1] / 100) for rail, pair in rails.items()},
    )
    return record(algorithm, time, energy=energy, **fields)


def in_mode(mode, *cases, board="nano"):
    """A run of these cases in a power mode."""
    run = summary(*cases, board=board)
    run.environment["power_mode"] = mode
    return run


def network_in(mode, time, board="nano", **power):
    """A run of ten convolutions in two layers, which take `time` each."""
    layers = (powered(time=time, layer=n, count=c, size=s, **power) for n, c, s in LAYERS)
    return in_mode(mode, *layers, board=board)


LAYERS = (("first", 1, 56), ("rest", 9, 28))
