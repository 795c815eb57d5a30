"""Shows a sweep's energy: a few lines for the screen, tables for the rest, and CSV columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bench.analysis.choice import own_pick
from bench.analysis.energy import (
    OTHER_PACE,
    Energy,
    EnergyTotal,
    iteration_energy,
    runs_the_same,
)
from bench.analysis.groups import Entry, Group
from bench.analysis.network.totals import LayerShare, layer_share
from bench.analysis.sweep import SweepResult
from bench.model.energy import GPU_RAIL, NO_ENERGY, Supply, supply_of
from bench.render.document import (
    Band,
    Block,
    Cell,
    Column,
    Heading,
    Lines,
    Paragraph,
    Role,
    Row,
    Table,
    text_columns,
)
from bench.render.screen import Elastic, Part
from bench.text import counted, listed
from bench.units import format_joules, format_watts
from bench.views.energy import (
    energy_cells,
    joules_text,
    supply_text,
    within_noise,
    work_name,
)
from bench.views.names import algorithm_name, setting_name
from bench.views.sweep.network import network_name, omissions
from bench.views.sweep.screen.answer import short

_FIGURES = [Column(title) for title in ("power", "idle", "energy", "above idle")]
_COLUMNS = (
    *("energy_rails", "power_w", "idle_power_w", "energy_j", "energy_noise_j"),
    *("energy_above_idle_j", "energy_above_idle_noise_j"),
)
_UNKNOWN_RAILS = "bench knows of no rail here that feeds the GPU, so it gives each rail by itself"
_RAILS_CAPTION = "Some rails contain others, so do not add the rows."


def energy_section(result: SweepResult) -> list[Part]:
    """Returns the screen's lines on energy, or the reason why a run that asked for it has none."""
    notes = [note for note in result.summary.notes if note.startswith(NO_ENERGY)]
    lines = list(_answer(result))
    if result.rails and not result.supply:
        lines = [Paragraph(f"Energy: {_UNKNOWN_RAILS} (see --full).", Role.WARNING)]
    if not lines or any(total.missing for total, _ in _main_total(result)):
        lines += [Paragraph(short(note, 290), Role.WARNING) for note in notes[:1]]
    if not lines:
        return []
    return [Elastic(lambda n: [Lines(lines[:n])] if n else [], len(lines), len(lines), urgent=True)]


def energy_report(result: SweepResult, shapes: Mapping[Group, str]) -> list[Block]:
    """Returns all that a run knows of energy, or nothing. Its notes say why any is missing."""
    if not result.rails:
        return []
    supply = result.supply
    lines = list(_answer(result)) if supply else [Paragraph(f"{_UNKNOWN_RAILS}.", Role.WARNING)]
    if supply and result.main_network and len(result.networks) > 1:
        lines.insert(0, Paragraph(f"At {network_name(result.main_network)}:"))
    supplies = [supply] if supply else list(map(supply_of, result.rails))
    tables = [*_network_tables(result), *(_layers_table(result, shapes, s) for s in supplies)]
    return [Heading("Energy"), *([Lines(lines)] if lines else []), *(t for t in tables if t.rows)]


def energy_columns(result: SweepResult, group: Group, entry: Entry) -> dict[str, Any]:
    """Returns a case's energy as columns. Its joules are those of one iteration."""
    supply = result.supply
    energy = iteration_energy(entry, group, supply) if supply else None
    if supply is None or energy is None:
        return dict.fromkeys(_COLUMNS)
    above = energy.above_idle
    figures = (energy.watts, energy.idle_w, energy.joules, energy.noise_j, above.mean, above.noise)
    return dict(zip(_COLUMNS, (supply.name, *figures), strict=True))


def _main_layers(result: SweepResult) -> tuple[Sequence[LayerShare], str]:
    """Returns the main network's layers and a name for running them, or else the heaviest layer."""
    if network := result.main_network:
        return network.layers, work_name(network)
    for group, choice in result.heaviest_first.items():
        layer = layer_share(group, choice)
        once = replace(layer, count=1, best_ns=layer.best_ns / layer.count)
        return [once], f"iteration of {short(group.layer, 30)}"
    return [], ""


def _main_total(result: SweepResult) -> Iterator[tuple[EnergyTotal, str]]:
    if result.supply:
        layers, work = _main_layers(result)
        yield EnergyTotal(layers, result.supply), work


def _answer(result: SweepResult) -> Iterator[Paragraph]:
    for total, work in _main_total(result):
        if (best := total.best) is None:
            yield Paragraph(f"There is no energy per {work}; see each layer's.", Role.WARNING)
            return
        least = "at least " if total.missing else ""
        yield Paragraph(
            f"Energy per {work}: {least}{joules_text(best.in_all)} at {format_watts(best.watts)}, "
            f"on {supply_text(total.supply)}.",
            Role.STRONG,
        )
        yield Paragraph(" ".join((_above_idle(best), *_gpu_alone(total), _picks(total, best))))
        yield from (Paragraph(text, Role.WARNING) for text in _doubts(total))


def _above_idle(energy: Energy) -> str:
    above = energy.above_idle
    text = f"Above the idle {format_watts(energy.idle_w)}: {joules_text(above)}"
    if within_noise(above):
        return f"{text}, which is within noise."
    return f"{text}." if above.mean > 0 else f"{text}, so something else was busy at idle."


def _gpu_alone(total: EnergyTotal) -> Iterator[str]:
    gpu = EnergyTotal(total.layers, supply_of(GPU_RAIL))
    if gpu.best and gpu.supply != total.supply and len(gpu.missing) == len(total.missing):
        yield f"On {supply_text(gpu.supply)}: {format_joules(gpu.best.joules)} in all."


def _picks(total: EnergyTotal, best: Energy) -> str:
    if (picks := total.picks) is None:
        if not any(layer.pick for layer in total.layers):
            return "For cuDNN's own picks, add `heuristic` to the algorithms."
        return "cuDNN's own picks were not measured at every layer."
    if picks == best:
        return "cuDNN's own picks run the same."
    differs = picks.in_all.surely_above(best.in_all) or best.in_all.surely_above(picks.in_all)
    remark = f"{picks.joules / best.joules - 1:+.0%}" if differs and best.joules else "within noise"
    return f"cuDNN's own picks: {format_joules(picks.joules)} in all ({remark})."


def _doubts(total: EnergyTotal) -> Iterator[str]:
    if missing := total.missing:
        share = f"{len(missing):,} of {len(total.layers):,} layers"
        yield f"The energy lacks {share}: {_names(missing)}."
    if off_pace := total.off_pace:
        yield (
            f"{_names(off_pace)} ran over {OTHER_PACE:.0%} off the timed pace while the power was "
            "read. Heat or a busy CPU can do that, and it moves the energy too."
        )


def _names(layers: Sequence[LayerShare]) -> str:
    return listed((short(layer.group.layer, 24) for layer in layers), most=2)


def _network_tables(result: SweepResult) -> Iterator[Table]:
    """Yields a table for each network, with its totals on every rail."""
    supplies = list(dict.fromkeys(filter(None, (result.supply, *map(supply_of, result.rails)))))
    totalled: list[tuple[Sequence[LayerShare], str, list[str]]] = [
        (network.layers, f"{work_name(network)}: {network_name(network)}", omissions(network))
        for network in result.networks
        if network.convolutions > 1
    ]
    for layers, work, left_out in totalled or [(*_main_layers(result), [])]:
        rows = [row for supply in supplies for row in _total_rows(EnergyTotal(layers, supply))]
        remarks = [_RAILS_CAPTION] if len(supplies) > 1 else []
        columns = [*text_columns("with"), *_FIGURES]
        yield Table(f"Energy per {work}", columns, rows, " ".join((*remarks, *left_out)))


def _total_rows(total: EnergyTotal) -> Iterator[Row]:
    if total.best is None:
        return
    missing = total.missing
    lacks = f", without {counted(len(missing), 'layer')}: {_names(missing)}" if missing else ""
    yield Band(supply_text(total.supply) + lacks)
    yield [Cell("the choices"), *energy_cells(total.best)]
    if total.picks:
        yield [Cell("cuDNN's own picks"), *energy_cells(total.picks)]


def _layers_table(result: SweepResult, shapes: Mapping[Group, str], supply: Supply) -> Table:
    rows: list[Row] = []
    for group, choice in result.choices.items():
        measured: list[Row] = [
            [Cell(role), Cell(algorithm_name(entry)), *energy_cells(energy)]
            for role, entry in (_roles(group, choice.best) if choice else ())
            if (energy := iteration_energy(entry, group, supply))
        ]
        if measured:
            rows += [
                Band(f"{group.layer} {shapes[group]}; {setting_name(group.setting)}"),
                *measured,
            ]
    columns = [*text_columns("case", "runs"), *_FIGURES]
    return Table(f"Energy per iteration, on {supply_text(supply)}", columns, rows)


def _roles(group: Group, best: Entry) -> list[tuple[str, Entry]]:
    pick = own_pick(group)
    if pick is None:
        return [("choice", best)]
    if runs_the_same(pick, best):
        return [("choice, pick", best)]
    return [("choice", best), ("cuDNN's pick", pick)]
