"""Shows a board's power modes side by side: as sentences, as a table, and as data."""

from collections.abc import Iterator, Sequence
from typing import Any

from bench.analysis.history.modes import Mode, ModeComparison, Unranked
from bench.analysis.history.result import BoardHistory, History
from bench.render.document import Cell, Column, Lines, Paragraph, Role, Row, Table, text_columns
from bench.render.numbers import MISSING
from bench.render.screen import Part, elastic_list, elastic_table
from bench.text import counted, elide, listed, printable
from bench.units import format_joules, format_ns
from bench.views.energy import energy_cells, joules_text, supply_text, work_name
from bench.views.names import field_name, total_text
from bench.views.sweep.network import network_name, omissions

_UNRANKED = {
    Unranked.OTHER_LAYERS: "other layers or settings have a result there, so the totals are not "
    "alike. Sweep the same config in each mode",
    Unranked.NO_ENERGY: "no energy was measured. Sweep with --set energy=true",
    Unranked.OTHER_RAILS: "the rails that were read there do not cover the same parts",
    Unranked.PARTIAL_ENERGY: "the energy of some layers is missing. The run's notes say why",
}
_NO_TOTAL = "No mode can be held against the deadline, since there is no total."
# A difference in any of these could be taken for the effect of the mode.
_TO_MATCH = ("device", "clocks_locked", "jetpack", "cudnn", "driver")


def mode_parts(history: History, boards: Sequence[BoardHistory] | None = None) -> list[Part]:
    """Returns the answer for each of these boards (all, by default), and then their tables."""
    answers: list[Paragraph] = []
    remarks: list[Paragraph] = []
    tables: list[Part] = []
    for board in boards or history.boards:
        subject = f"On {_short(board.name)}: " if len(history.boards) > 1 else ""
        if found := board.modes:
            answers.append(Paragraph(subject + _answer(found), Role.STRONG))
            remarks += (Paragraph(subject + text, Role.WARNING) for text in mode_warnings(found))
            remarks += (Paragraph(subject + text) for text in _asides(found))
            tables.append(
                elastic_table(_table(found, board.name), "mode", least=0 if tables else 4)
            )
        elif history.deadline_ns:
            remarks.append(Paragraph(subject + _NO_TOTAL, Role.WARNING))
    lines = [*answers, *remarks]
    return [elastic_list(Lines(lines), "remark", least=5), *tables] if lines else []


def mode_warnings(found: ModeComparison) -> Iterator[str]:
    """Yields a sentence on each thing that weakens the answer."""
    for reason, why in _UNRANKED.items():
        if modes := [mode for mode in found.modes if mode.unranked is reason]:
            yield f"Not ranked: {_names(modes)}, since {why}."
    if close := [mode for mode in found.modes if found.is_borderline(mode)]:
        yield f"The deadline is within the noise of the time in {_names(close)}."
    if unsteady := [mode for mode in found.modes if mode.unsteady]:
        yield (
            f"The figures of {_names(unsteady)} are doubtful: a busy CPU or heat changed the pace "
            "of some layers. Measure again on a quiet, cool board."
        )
    if outdated := [mode for mode in found.modes if mode.outdated]:
        yield (
            f"The figures of {_names(outdated)} are not from the latest run, which has no energy. "
            "Its time may differ."
        )
    environments = [mode.run.summary.environment for mode in found.modes]
    unlike = [
        field_name(field)
        for field in _TO_MATCH
        if any(each.get(field) != environments[0].get(field) for each in environments)
    ]
    if unlike:
        yield f"The runs differ in more than their mode: {listed(unlike)}."
    yield from omissions(found.network)


def modes_data(found: ModeComparison | None) -> dict[str, Any] | None:
    """Returns the comparison as `history --json` prints it, and as the page's chart reads it."""
    if found is None:
        return None
    best, supply = found.most_frugal, found.supply
    return {
        "network": network_name(found.network),
        "per": work_name(found.network),
        "convolutions": found.network.convolutions,
        "rails": supply.rails if supply else None,
        "covers": supply.covers if supply else None,
        "deadline_ns": found.deadline_ns,
        "most_frugal": best.name if best else None,
        "ties": [mode.name for mode in found.ties],
        "warnings": list(mode_warnings(found)),
        "modes": [_mode_data(found, mode) for mode in found.modes],
    }


def _mode_data(found: ModeComparison, mode: Mode) -> dict[str, Any]:
    time, energy = mode.time, mode.energy
    cost = found.costs.get(mode) if found.deadline_ns else None
    return {
        "name": mode.name,
        "run": mode.number,
        "time_ns": time.mean if time else None,
        "time_noise_ns": time.noise if time else None,
        "power_w": energy.watts if energy else None,
        "idle_power_w": energy.idle_w if energy else None,
        "energy_j": energy.joules if energy else None,
        "energy_noise_j": energy.noise_j if energy else None,
        "energy_above_idle_j": energy.above_idle.mean if energy else None,
        "energy_above_idle_noise_j": energy.above_idle.noise if energy else None,
        "meets_deadline": found.meets(mode),
        "energy_until_deadline_j": cost.mean if cost else None,
        "unranked": mode.unranked.value if mode.unranked else None,
    }


def _short(name: str) -> str:
    return elide(printable(name), 30)


def _names(modes: Sequence[Mode]) -> str:
    return listed((_short(mode.name) for mode in modes), most=3)


def _answer(found: ModeComparison) -> str:
    fastest, best, work = found.modes[0], found.most_frugal, work_name(found.network)
    assert fastest.time is not None  # The network is that of some mode.
    speed = f"{_names([fastest])}, at {format_ns(fastest.time.mean)}"
    if found.deadline_ns is None:
        if best is None:
            return f"The fastest power mode is {speed}."
        return (
            f"The fastest power mode is {speed}. {_names([best])} takes the least energy per "
            f"{work}: {joules_text(found.costs[best])}."
        )
    deadline = format_ns(found.deadline_ns)
    meeting = [mode for mode in found.modes if found.meets(mode)]
    if not meeting:
        return f"No power mode here meets {deadline}. The fastest is {speed}."
    if best is None:
        return f"{deadline} is met in {_names(meeting)}, with no energy to tell the most frugal by."
    if len(found.modes) == 1:
        return (
            f"The only power mode here meets {deadline}: {_cost(found, best)}. "
            "Sweep in other modes to find the most frugal."
        )
    among = "" if len(found.costs) == len(meeting) else ", of those that are ranked"
    return (
        f"{_names([best])} is the most frugal power mode that meets {deadline}{among}: "
        f"{_cost(found, best)}."
    )


def _cost(found: ModeComparison, mode: Mode) -> str:
    joules, work = joules_text(found.costs[mode]), work_name(found.network)
    return f"{joules} for one {work} and idling until the deadline"


def _asides(found: ModeComparison) -> Iterator[str]:
    if found.ties:
        yield f"Within noise of that: {_names(found.ties)}."
    if (other := found.best_back_to_back) and other.energy:
        yield (
            f"If the board never idles, {_names([other])} takes less: "
            f"{format_joules(other.energy.joules)} per {work_name(found.network)}."
        )


def _table(found: ModeComparison, board: str) -> Table:
    network = found.network
    titles = ["time"]
    caption = "A real network has other layers too"
    caption += ", so leave some of the deadline for them." if found.deadline_ns else "."
    if found.supply:
        titles += ["power", "idle", "energy", "above idle"]
        caption = f"Power and energy are on {supply_text(found.supply)}. {caption}"
    if found.deadline_ns:
        titles.append("until deadline")
    title = (
        f"Power modes of {_short(board)}, per {work_name(network)} of "
        f"{counted(network.convolutions, 'convolution')} ({elide(network_name(network), 80)}):"
    )
    columns = [*text_columns("mode", "run"), *map(Column, titles)]
    return Table(title, columns, [_row(found, mode) for mode in found.modes], caption)


def _row(found: ModeComparison, mode: Mode) -> Row:
    cells = [
        Cell(mode.name, Role.BEST if mode is found.most_frugal else Role.PLAIN),
        Cell(f"#{mode.number + 1}"),
        Cell(total_text(mode.time) if mode.time else MISSING),
    ]
    if energy := mode.energy:
        cells += energy_cells(energy)
    elif found.supply:
        cells += [Cell(MISSING)] * 4
    return [*cells, _deadline_cell(found, mode)] if found.deadline_ns else cells


def _deadline_cell(found: ModeComparison, mode: Mode) -> Cell:
    if cost := found.costs.get(mode):
        return Cell(format_joules(cost.mean))
    if (meets := found.meets(mode)) is None:
        return Cell(MISSING)
    return Cell("in time") if meets else Cell("too slow", Role.WARNING)
