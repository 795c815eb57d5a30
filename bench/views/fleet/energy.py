"""Shows the boards' energy beside their totals, with a column for each supply."""

from bench.analysis.energy import OTHER_PACE, EnergyTotal
from bench.analysis.fleet.boards import FleetBoard
from bench.analysis.fleet.totals import SharedTotal
from bench.render.document import Cell, Column, Role
from bench.render.numbers import MISSING
from bench.text import listed
from bench.units import format_joules
from bench.views.energy import joules_cell, supply_text, work_name


def supply_columns(total: SharedTotal) -> list[Column]:
    """Returns a column for each supply, so that no column holds figures from unlike rails."""
    if len(total.supplies) == 1:
        return [Column("energy")]
    return [Column(f"energy on {listed(supply.rails, most=1)}") for supply in total.supplies]


def supply_cells(total: SharedTotal, board: FleetBoard, *, on_screen: bool) -> list[Cell]:
    """Returns a board's cells in those columns. A screen has no room for several with noises."""
    energy = total.energies.get(board)
    with_noise = not on_screen or len(total.supplies) == 1
    return [
        _cell(energy, with_noise)
        if energy and energy.supply == supply
        else Cell(MISSING, Role.MUTED)
        for supply in total.supplies
    ]


def energy_caption(total: SharedTotal) -> str:
    """Returns the sentences that say what those columns hold, or nothing if there are none."""
    if not total.supplies:
        return ""
    work = work_name(total.network) if total.network else "pass through all the shapes"
    supplies = listed(map(supply_text, total.supplies), "or")
    sentences = [f"Energy is per {work}, idle power included, on {supplies}."]
    if len(total.supplies) > 1:
        sentences.append("Unlike rails feed unlike parts, so compare only within a column.")
    if any(energy.missing for energy in total.energies.values()):
        sentences.append("A partial energy lacks some layers; the board's own report names them.")
    if any(energy.off_pace and not energy.missing for energy in total.energies.values()):
        sentences.append(
            f"A “?” means that a layer ran over {OTHER_PACE:.0%} off its timed pace while the "
            "power was read."
        )
    return " ".join(sentences)


def _cell(energy: EnergyTotal, with_noise: bool) -> Cell:
    if energy.best is None or energy.missing:
        return Cell("partial", Role.WARNING)  # A sum of fewer layers would look frugal.
    cell = joules_cell(energy.best.in_all)
    if not with_noise:
        cell = cell._replace(text=format_joules(energy.best.joules))
    return cell._replace(text=f"{cell.text}?", role=Role.WARNING) if energy.off_pace else cell
