"""Says which cases get an energy pass, and turns their power into joules and totals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot

from bench.analysis.choice import choose, own_pick
from bench.analysis.contest import kernels_run
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, group_cases
from bench.analysis.network.totals import LayerShare
from bench.model.energy import Supply
from bench.model.summary import CaseRecord

OTHER_PACE = 0.10  # An energy pass that is this far off the timed pace is pointed out.


@dataclass(frozen=True)
class Energy:
    """What some work takes from one supply. Each noise is as wide as that of its watts."""

    time_ns: float  # of that work in the energy pass
    joules: float
    noise_j: float
    idle_j: float  # what the supply would have given in that time with the GPU idle
    idle_noise_j: float

    @property
    def in_all(self) -> Estimate:
        """The joules, with idle power included."""
        return Estimate(self.joules, self.noise_j)

    @property
    def above_idle(self) -> Estimate:
        """The joules that the work adds. Noise can make them negative."""
        return Estimate(self.joules - self.idle_j, hypot(self.noise_j, self.idle_noise_j))

    @property
    def watts(self) -> float:
        """The mean power while the work runs."""
        return 1e9 * self.joules / self.time_ns

    @property
    def idle_w(self) -> float:
        """The power with the GPU idle."""
        return 1e9 * self.idle_j / self.time_ns

    def over_period(self, period_ns: float) -> Estimate:
        """Returns the joules of doing the work once, and then idling until the period ends."""
        rest = max(0.0, period_ns / self.time_ns - 1)
        noise_j = hypot(self.noise_j, rest * self.idle_noise_j)
        return Estimate(self.joules + rest * self.idle_j, noise_j)


def lacking_energy(records: Iterable[CaseRecord]) -> set[str]:
    """Returns the ids of the choices and of cuDNN's own picks whose energy is not known yet.

    A pick that runs the same as its group's choice is left out, since the choice speaks for it.
    """
    ids = set()
    for group in group_cases(records):
        if (choice := choose(group)) is None:
            continue
        wanted = [choice.best]
        if (pick := own_pick(group)) and not runs_the_same(pick, choice.best):
            wanted.append(pick)
        ids |= {entry.record.id for entry in wanted if measured_as(entry, group) is None}
    return ids


def runs_the_same(one: Entry, other: Entry) -> bool:
    """Returns whether two cases of a group ran the same thing, and so take the same energy."""
    return kernels_run(one) == kernels_run(other)


def measured_as(entry: Entry, group: Group) -> Entry | None:
    """Returns the case whose energy pass speaks for this one: itself, or one that runs the same."""
    if not entry.ok:
        return None
    measured = (each for each in (entry, *group.entries) if each.record.energy)
    return next((each for each in measured if runs_the_same(each, entry)), None)


def rails_read(records: Iterable[CaseRecord]) -> list[str]:
    """Returns every rail that any of these cases has a reading of."""
    read = (record.energy.rails for record in records if record.energy)
    return list(dict.fromkeys(rail for rails in read for rail in rails))


def iteration_energy(entry: Entry, group: Group, supply: Supply) -> Energy | None:
    """Returns the energy of one iteration of a case, or None unless each rail was read for it."""
    twin = measured_as(entry, group)
    record = twin.record.energy if twin else None
    if record is None or min(record.iterations, record.elapsed_ns) <= 0:
        return None
    if not set(supply.rails) <= set(record.rails):
        return None
    time_ns = record.elapsed_ns / record.iterations
    seconds = time_ns / 1e9
    running, idle = supply.power(record.running), supply.power(record.idle)
    return Energy(
        time_ns=time_ns,
        joules=running.watts * seconds,
        noise_j=running.noise_w * seconds,
        idle_j=idle.watts * seconds,
        idle_noise_j=idle.noise_w * seconds,
    )


@dataclass(frozen=True)
class EnergyTotal:
    """The energy of running some layers, each as often as its count, on one supply."""

    layers: Sequence[LayerShare]
    supply: Supply

    @cached_property
    def best(self) -> Energy | None:
        """The total with each layer's choice, over the layers that have one measured."""
        return _total([(layer.count, energy) for layer, energy in self._chosen])

    @cached_property
    def picks(self) -> Energy | None:
        """The total with cuDNN's own picks, or None unless it covers the same layers as `best`."""
        picked = [
            (layer.count, energy)
            for layer, _ in self._chosen
            if layer.pick and (energy := iteration_energy(layer.pick, layer.group, self.supply))
        ]
        return _total(picked) if len(picked) == len(self._chosen) else None

    @property
    def missing(self) -> list[LayerShare]:
        """The layers that the totals lack."""
        measured = {layer.group for layer, _ in self._chosen}
        return [layer for layer in self.layers if layer.group not in measured]

    @property
    def off_pace(self) -> list[LayerShare]:
        """The layers that ran at another pace in their energy pass than when they were timed."""
        return [
            layer
            for layer, energy in self._chosen
            if abs(layer.count * energy.time_ns - layer.best_ns) > OTHER_PACE * layer.best_ns
        ]

    @cached_property
    def _chosen(self) -> list[tuple[LayerShare, Energy]]:
        return [
            (layer, energy)
            for layer in self.layers
            if (energy := iteration_energy(layer.choice.best, layer.group, self.supply))
        ]


def _total(parts: Sequence[tuple[int, Energy]]) -> Energy | None:
    """Adds up energies, each with its count.

    Noises add in full: layers share a sensor and idle readings, so errors need not cancel.
    """
    if not parts:
        return None
    return Energy(
        time_ns=sum(count * each.time_ns for count, each in parts),
        joules=sum(count * each.joules for count, each in parts),
        noise_j=sum(count * each.noise_j for count, each in parts),
        idle_j=sum(count * each.idle_j for count, each in parts),
        idle_noise_j=sum(count * each.idle_noise_j for count, each in parts),
    )
