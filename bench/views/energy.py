"""Spells energies and rails, for a sweep and for a history."""

from bench.analysis.energy import Energy
from bench.analysis.estimate import Estimate
from bench.analysis.network.totals import Network
from bench.model.energy import Supply
from bench.model.operation import Direction
from bench.render.document import Cell, Role
from bench.render.numbers import percent
from bench.units import format_joules, format_watts


def supply_text(supply: Supply) -> str:
    """Returns the rails with what they feed, such as `VDD_IN (the whole module)`."""
    return f"{supply.name} ({supply.covers})"


def work_name(network: Network) -> str:
    """Returns the word for running all of a network's layers once, such as `inference`."""
    if network.parts:
        return "training step"
    return "inference" if network.variant.direction is Direction.FORWARD else "backward pass"


def within_noise(joules: Estimate) -> bool:
    """Returns whether an energy cannot be told from none."""
    return abs(joules.mean) <= (joules.noise or 0.0)


def joules_text(joules: Estimate) -> str:
    """Returns an energy with its noise, which is given in joules if a share would mislead."""
    noise_j = joules.noise or 0.0
    is_clear = joules.mean > noise_j
    noise = percent(noise_j / joules.mean) if is_clear else format_joules(noise_j)
    return f"{format_joules(joules.mean)} ± {noise}"


def joules_cell(joules: Estimate) -> Cell:
    """Returns an energy as a cell, which is muted if it is within its noise."""
    role = Role.MUTED if within_noise(joules) else Role.PLAIN
    return Cell(joules_text(joules), role, order=joules.mean)


def energy_cells(energy: Energy) -> list[Cell]:
    """Returns the power while running and at idle, and the energy in all and above idle."""
    powers = [Cell(format_watts(watts), order=watts) for watts in (energy.watts, energy.idle_w)]
    return [*powers, joules_cell(energy.in_all), joules_cell(energy.above_idle)]
