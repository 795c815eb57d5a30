"""Writes a fleet for other programs, as JSON."""

from typing import Any

from msgspec.structs import asdict

from bench.analysis.energy import EnergyTotal
from bench.analysis.fleet.boards import FleetBoard
from bench.analysis.fleet.choices import ChoiceDifference
from bench.analysis.fleet.conditions import SlowBoard
from bench.analysis.fleet.result import FleetResult
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.fleet.twins import TwinGap
from bench.model.summary import Summary
from bench.views.fleet.wording import slow_reasons, total_name
from bench.views.names import api_name, apis_of, setting_name


def fleet_data(result: FleetResult) -> dict[str, Any]:
    """Returns what `--json` prints for a fleet, ready for `msgspec.json.encode`."""
    slow = {each.gap.board: each for each in result.slow_boards}
    kinds = {board: index for index, kind in enumerate(result.kinds) for board in kind.boards}
    return {
        "name": result.fleet.name,
        "complete": not result.troubled,
        "api": api_name(apis_of(*result.summaries)),
        "simulated": result.simulated,
        "boards": [
            {
                **_board(board),
                "kind": kinds.get(board),
                "warnings": board.summary.warnings if board.summary else [],
                "twins": _twins(result.gaps.get(board), slow.get(board)),
            }
            for board in result.boards
        ],
        "kinds": [kind.machine for kind in result.kinds],
        "totals": [_total(total) for total in result.totals],
        "differences": [_difference(each) for each in result.differences],
    }


def joined_data(result: FleetResult, joined: Summary) -> dict[str, Any]:
    """Returns the summary of a joined run with its boards added. It still reads as a summary."""
    return asdict(joined) | {"boards": [_board(board) for board in result.boards]}


def _board(board: FleetBoard) -> dict[str, Any]:
    return asdict(board.record) | {"complete": board.finished, "damage": board.damage}


def _twins(gap: TwinGap | None, slow: SlowBoard | None) -> dict[str, Any] | None:
    if gap is None:
        return None
    return {
        "against": gap.typical.host,
        "network": total_name(gap.total),
        "ratio": gap.ratio,
        "interval": gap.interval,
        "outcome": gap.outcome,
        "causes": slow.reasons if slow else (),
        "why": slow_reasons(slow) if slow else None,
    }


def _total(total: SharedTotal) -> dict[str, Any]:
    return {
        "network": total_name(total),
        "convolutions": total.convolutions,
        "left_out": total.left_out,
        "boards": [
            {
                "host": board.host,
                "total_ns": time.mean,
                "noise_ns": time.noise,
                "energy": _energy(total.energies.get(board)),
            }
            for board, time in total.times.items()
        ],
    }


def _energy(energy: EnergyTotal | None) -> dict[str, Any] | None:
    if energy is None:
        return None
    whole = None if energy.missing else energy.best
    return {
        "rails": energy.supply.rails,
        "covers": energy.supply.covers,
        "joules": whole.joules if whole else None,
        "noise_j": whole.noise_j if whole else None,
        "missing": [layer.group.layer for layer in energy.missing],
        "off_pace": [layer.group.layer for layer in energy.off_pace],
    }


def _difference(difference: ChoiceDifference) -> dict[str, Any]:
    work = difference.part.work
    return {
        "layer": work.layer,
        "input": work.geometry.input,
        "setting": setting_name(work.setting),
        "choices": [
            {
                "algorithm": camp.choice.best.ran.algorithm,
                "math": camp.choice.best.ran.math,
                "hosts": [board.host for board in camp.boards],
                "other_costs": camp.cost,
            }
            for camp in difference.camps
        ],
    }
