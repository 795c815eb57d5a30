"""Sets one board's power modes side by side, and finds the most frugal that meets a deadline."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from bench.analysis.energy import Energy, EnergyTotal
from bench.analysis.estimate import Estimate
from bench.analysis.history.run import CondensedRun
from bench.analysis.network.totals import Network
from bench.analysis.sweep import SweepResult
from bench.model.energy import Supply, widest_supply


class Unranked(str, Enum):
    """The reason why a mode's energy cannot be set against that of the others."""

    OTHER_LAYERS = "other_layers"  # Then neither can its time.
    NO_ENERGY = "no_energy"
    OTHER_RAILS = "other_rails"
    PARTIAL_ENERGY = "partial_energy"


@dataclass(frozen=True, eq=False)
class Mode:
    """One power mode, as one run measured it. Figures that are not like the others' are None."""

    run: CondensedRun
    number: int  # of that run among the board's
    time: Estimate | None = None
    energy: Energy | None = None
    unranked: Unranked | None = None
    unsteady: bool = False  # some layer was disturbed, or ran at two paces for time and energy
    outdated: bool = False  # a later run in this mode was passed over, since it has no energy

    @property
    def name(self) -> str:
        """The mode's name."""
        return self.run.mode or "unknown mode"


@dataclass(frozen=True)
class ModeComparison:
    """A board's power modes on one network and one supply, the fastest first."""

    network: Network
    supply: Supply | None
    modes: Sequence[Mode]
    deadline_ns: int | None

    def meets(self, mode: Mode) -> bool | None:
        """Returns whether a mode's mean time meets the deadline, or None if either is unknown."""
        if self.deadline_ns is None or mode.time is None:
            return None
        return mode.time.mean <= self.deadline_ns

    def is_borderline(self, mode: Mode) -> bool:
        """Returns whether the deadline lies within the noise of a mode's time."""
        if self.deadline_ns is None or mode.time is None:
            return False
        return abs(mode.time.mean - self.deadline_ns) < (mode.time.noise or 0.0)

    @property
    def costs(self) -> dict[Mode, Estimate]:
        """The joules of each mode that has some and does not miss the deadline, the least first.

        With a deadline, they include idling until it. A board that finishes early stays on, so
        leaving that out would favour fast modes.
        """
        found = {
            mode: mode.energy.over_period(self.deadline_ns or 0)
            for mode in self.modes
            if mode.energy and self.meets(mode) is not False
        }
        return dict(sorted(found.items(), key=lambda pair: pair[1].mean))

    @property
    def most_frugal(self) -> Mode | None:
        """The mode with the least cost, if any has one."""
        return next(iter(self.costs), None)

    @property
    def ties(self) -> list[Mode]:
        """The other modes whose cost is within noise of the least."""
        costs, best = self.costs, self.most_frugal
        if best is None:
            return []
        others = (mode for mode in costs if mode is not best)
        return [mode for mode in others if not costs[mode].surely_above(costs[best])]

    @property
    def best_back_to_back(self) -> Mode | None:
        """The mode that clearly beats the most frugal if the board never idles, if there is one."""
        joules = {mode: mode.energy.in_all for mode in self.costs if mode.energy}
        if (best := self.most_frugal) is None:
            return None
        least = min(joules, key=lambda mode: joules[mode].mean)
        return least if joules[best].surely_above(joules[least]) else None


def compare_modes(runs: Sequence[CondensedRun], deadline_ns: int | None) -> ModeComparison | None:
    """Compares the modes in one board's runs, which are given oldest first.

    Returns None if they have no total, or if there is only one mode and no deadline to ask about.
    """
    chosen = _run_of_each_mode(runs)
    if len(chosen) < 2 and deadline_ns is None:
        return None
    results = {run: SweepResult(run.whole) for run in chosen if run.whole}
    network = _common_network(list(results.values()))
    if network is None:
        return None
    supply = _common_supply(list(results.values()))
    modes = [
        _mode(run, runs.index(run), result, network, supply) for run, result in results.items()
    ]
    latest = {run.mode: run for run in runs}
    modes = [replace(mode, outdated=latest[mode.run.mode] is not mode.run) for mode in modes]
    modes.sort(key=lambda mode: mode.time.mean if mode.time else float("inf"))
    return ModeComparison(network, supply, modes, deadline_ns)


def _run_of_each_mode(runs: Sequence[CondensedRun]) -> list[CondensedRun]:
    """Returns each mode's latest run with energy, or else its latest. The newest comes first.

    Runs with no known mode count as one more, if they have energy or there are no others.
    """
    named = [run for run in runs if run.mode or run.has_energy] or runs
    latest = {run.mode: run for run in sorted(named, key=lambda run: run.has_energy)}
    return [run for run in reversed(named) if latest[run.mode] is run]


def _work(network: Network) -> Hashable:
    """Returns a key that is equal for networks that do the same work, whatever their names."""
    layers = ((each.group.geometry, each.group.setting, each.count) for each in network.layers)
    return frozenset(Counter(layers).items())


def _common_network(results: Sequence[SweepResult]) -> Network | None:
    """Returns the network with most layers, and among those the one that most modes measured."""
    found = [each for result in results for each in (result.main_network, *result.networks) if each]
    modes = Counter(work for result in results for work in set(map(_work, result.networks)))
    return max(found, key=lambda each: (len(each.layers), modes[_work(each)]), default=None)


def _common_supply(results: Sequence[SweepResult]) -> Supply | None:
    """Returns the widest supply that every mode with energy read, or else the commonest."""
    read = [set(result.rails) for result in results if result.rails]
    if read and (shared := widest_supply(set.intersection(*read))):
        return shared
    own = Counter(result.supply for result in results if result.supply)
    return max(own, key=own.__getitem__, default=None)


def _mode(
    run: CondensedRun, number: int, result: SweepResult, wanted: Network, supply: Supply | None
) -> Mode:
    """Returns a run's time and energy for the wanted network, as far as it has them."""
    network = next((each for each in result.networks if _work(each) == _work(wanted)), None)
    if network is None:
        return Mode(run, number, unranked=Unranked.OTHER_LAYERS)
    disturbed = any(layer.choice.best.record.always_disturbed for layer in network.layers)
    timed = Mode(run, number, network.best, unsteady=disturbed)
    if not result.rails:
        return replace(timed, unranked=Unranked.NO_ENERGY)
    if supply is None or not set(supply.rails) <= set(result.rails):
        return replace(timed, unranked=Unranked.OTHER_RAILS)
    total = EnergyTotal(network.layers, supply)
    if total.missing:
        return replace(timed, unranked=Unranked.PARTIAL_ENERGY)
    return replace(timed, energy=total.best, unsteady=disturbed or bool(total.off_pace))
