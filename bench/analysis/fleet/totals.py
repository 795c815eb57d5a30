"""Adds up the same layers on every board, so that the boards' totals can be set side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bench.analysis.energy import EnergyTotal
from bench.analysis.estimate import Estimate
from bench.analysis.fleet.boards import FleetBoard, TotalPart
from bench.analysis.groups import Entry
from bench.analysis.network.totals import Network, layer_share, weighted_total
from bench.model.energy import Supply


@dataclass(frozen=True, eq=False)
class SharedTotal:
    """One sum of layers, on each board that has a time for all of them."""

    network: Network | None  # as the fullest board has it; None for shapes that make no network
    parts: tuple[TotalPart, ...]  # the most time first
    boards: tuple[FleetBoard, ...]
    left_out: tuple[str, ...]  # the layers that some board has, and that no board's sum includes

    @cached_property
    def times(self) -> Mapping[FleetBoard, Estimate]:
        """Each board's total with its own best choices, the fastest first."""
        totals = ((board, weighted_total(self.bests(board))) for board in self.boards)
        return dict(sorted(totals, key=lambda pair: pair[1].mean))

    @cached_property
    def energies(self) -> Mapping[FleetBoard, EnergyTotal]:
        """The energy of these layers on each board that read its power, on its widest supply."""
        found = {}
        for board in self.times:
            if supply := board.result.supply:
                choices = (board.choices[part] for part in self.parts)
                layers = [layer_share(choice.group, choice) for choice in choices]
                found[board] = EnergyTotal(layers, supply)
        return found

    @cached_property
    def supplies(self) -> list[Supply]:
        """The supplies that the boards' energies are stated for. Only like ones can be compared."""
        return list(dict.fromkeys(energy.supply for energy in self.energies.values()))

    @property
    def convolutions(self) -> int:
        """The number of layers, counting each occurrence."""
        return sum(part.occurrences for part in self.parts)

    def bests(self, board: FleetBoard) -> list[Entry]:
        """Returns the cases that make up a board's total."""
        return [board.choices[part].best for part in self.parts]

    def lacked_by(self, board: FleetBoard) -> list[str]:
        """Returns the layers that keep a board from having this total."""
        lacking = (part.work.layer for part in self.parts if part not in board.choices)
        return list(dict.fromkeys(lacking))


def shared_totals(boards: Sequence[FleetBoard]) -> list[SharedTotal]:
    """Returns a total for each setting and batch size, the one that most boards have first.

    Where the shapes make no network, as in a ladder, the one total is the sum of all of them.
    """
    by_variant: dict[Hashable, dict[FleetBoard, Network]] = {}
    for board in boards:
        for network in board.result.networks:
            variant = network.variant
            key = variant.shared, variant.position, variant.direction
            by_variant.setdefault(key, {})[board] = network
    totals = [_network_total(networks) for networks in by_variant.values()]
    timed = {board: list(board.choices) for board in boards if board.choices}
    if timed and not totals:
        return [_shared(timed, None, ())]

    def weight(total: SharedTotal) -> tuple[int, bool, int]:
        is_main = any(total.network is board.result.main_network for board in total.boards)
        return len(total.boards), is_main, len(total.parts)

    return sorted(totals, key=weight, reverse=True)


def _network_total(networks: Mapping[FleetBoard, Network]) -> SharedTotal:
    timed = {
        board: [TotalPart.of(layer.group) for layer in network.layers]
        for board, network in networks.items()
    }
    fullest = networks[_fullest(timed)]
    return _shared(timed, fullest, (*fullest.without_result, *fullest.variant.unmatched))


def _fullest(timed: Mapping[FleetBoard, Sequence[TotalPart]]) -> FleetBoard:
    return max(timed, key=lambda board: (board.finished, len(timed[board])))


def _shared(
    timed: Mapping[FleetBoard, Sequence[TotalPart]], network: Network | None, untimed: Sequence[str]
) -> SharedTotal:
    """Returns the total over the layers that the finished boards all timed.

    An unfinished board takes no layer from the others' totals, and neither does one that would
    leave them half of their layers or fewer. Such a board has no total.
    """
    fullest = timed[_fullest(timed)]
    common = set(fullest)
    for board, own in timed.items():
        kept = common.intersection(own)
        if board.finished and 2 * len(kept) > len(fullest):
            common = kept
    boards = tuple(board for board, own in timed.items() if common.issubset(own))
    dropped = (part.work.layer for board in boards for part in timed[board] if part not in common)
    return SharedTotal(
        network=network,
        parts=tuple(part for part in fullest if part in common),
        boards=boards,
        left_out=tuple(dict.fromkeys((*dropped, *untimed))),
    )
