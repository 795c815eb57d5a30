"""Shows a network: its totals, the layers that matter most, and what workspace buys."""

from collections.abc import Iterator, Sequence

from bench.analysis.estimate import Estimate
from bench.analysis.network.totals import LayerShare, Network, WorkspaceStep
from bench.model.operation import Direction
from bench.model.summary import CaseRecord
from bench.render.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Heading,
    Paragraph,
    Role,
    Table,
    Tile,
)
from bench.render.numbers import TimeScale, bytes_rounded_up, percent, time_scale
from bench.text import counted, in_words, listed
from bench.units import format_ns
from bench.views.names import algorithm_name, choice_name, setting_name, total_text, workspace_text

MOST_LAYERS = 10
MOST_NAMES = 3
_CAVEAT = (
    "A total is a sum of layers measured alone, each multiplied by its count. The real network "
    "takes a different time, since it has other layers too, and other data in its caches."
)


def network_sections(found: Sequence[Network]) -> list[Block]:
    """Returns a section for each network of more than one convolution."""
    blocks: list[Block] = []
    for network in found:
        if network.convolutions == 1:
            continue
        blocks += [Heading(f"Network: {network_name(network)}"), Bullets(list(_findings(network)))]
        blocks += [_layers_table(network), _steps_table(network)]
        if len(network.limits) > 1:
            blocks.append(_limits_table(network))
    return blocks


def network_tile(network: Network) -> Tile:
    """Returns the network's total, as a page shows it at the top."""
    layers = counted(len(network.layers), "layer")
    size = bytes_rounded_up(network.workspace_bytes) if network.workspace_bytes else "no"
    remarks = [f"{layers} × count, with {size} workspace"]
    if network.heuristic is not None:
        excess = percent(network.heuristic_excess)
        remarks.append(f"cuDNN's heuristic: {format_ns(network.heuristic.mean)} (+{excess})")
    total = total_text(network.best)
    return Tile(f"Total: {network_name(network)}", total, remarks + omissions(network))


def network_name(network: Network) -> str:
    """Names a network by its setting, and by its batch if the run has several."""
    variant, example = network.variant, network.variant.example
    settings = [group.setting.spelt() for group in variant.groups]
    setting = example.setting._replace(direction=variant.direction or Direction.FORWARD)
    if len({each["sequence"] for each in settings}) > 1:
        setting = setting._replace(sequence=("each layer's own steps",))
    parts = [setting_name(setting)]
    if "batch" in variant.axes:
        parts.append(f"batch {example.geometry.input[0]}")
    if network.parts:
        parts.append("training step")
    return ", ".join(parts)


def directions_text(network: Network) -> str:
    """Returns a sentence on what each direction of a training step takes."""
    parts = (
        f"{in_words(direction.value)} {total_text(part.best)}"
        for direction, part in zip(Direction, network.parts, strict=True)
    )
    return f"That is {listed(parts)}."


def omissions(network: Network) -> list[str]:
    """Returns sentences that name the layers that a network's totals lack."""
    kinds = (
        (network.without_result, "no case ended well"),
        (network.variant.unmatched, "several shapes, or other settings"),
    )
    return [f"Not in the totals: {_some(names)} ({why})." for names, why in kinds if names]


def _findings(network: Network) -> Iterator[Paragraph]:
    size = f"{counted(network.convolutions, 'convolution')} ({len(network.layers):,} distinct)"
    yield Paragraph(
        f"With the best choice for each layer, {size} take {total_text(network.best)} and "
        f"{workspace_text(network.workspace_bytes)}.",
        Role.STRONG,
    )
    if network.parts:
        yield Paragraph(directions_text(network))
    yield Paragraph(_heuristic_finding(network))
    if network.enough.size_bytes < network.workspace_bytes:
        yield Paragraph(
            f"They are as fast, within noise, with {workspace_text(network.enough.size_bytes)}."
        )
    if host_bound := network.host_bound_layers:
        yield Paragraph(
            f"The time of {counted(host_bound, 'layer')} is the host's, not the GPU's. In a real "
            "network the host may catch up during longer layers. If so, choose by queued time."
        )
    yield from (Paragraph(sentence, Role.WARNING) for sentence in omissions(network))
    yield Paragraph(_CAVEAT, Role.MUTED)


def _heuristic_finding(network: Network) -> str:
    if network.heuristic is None:
        lacking = [layer.group.layer for layer in network.layers if layer.pick is None]
        if len(lacking) == len(network.layers):
            return "cuDNN's heuristic has no result here. To measure it, list it in algorithms."
        return f"cuDNN's heuristic has no total, since it has no result for {_some(lacking)}."
    total = f"With cuDNN's heuristic they take {total_text(network.heuristic)}"
    if not network.heuristic_loses:
        return f"{total}, which is no measurable loss."
    return f"{total}, which is {percent(network.heuristic_excess)} longer."


def _layers_table(network: Network) -> Table:
    """Lists the layers that take most time, and those where the heuristic loses most."""
    scale = time_scale(layer.best_ns for layer in network.layers)
    shown = network.leading_layers(by_time=MOST_LAYERS, by_loss=MOST_NAMES)
    columns = [Column("layer", figures=False), Column("count"), Column("use", figures=False)]
    columns += [Column(title) for title in ("best", "share", "heuristic")]
    rows = [_layer_row(layer, network, scale) for layer in shown]
    caption = ""
    if rest := [layer for layer in network.layers if layer not in shown]:
        share = percent(network.share(rest))
        caption = f"The rest, {counted(len(rest), 'layer')}, come to {share}."
    return Table(f"The layers that matter most: time × count, {scale.unit}", columns, rows, caption)


def _layer_row(layer: LayerShare, network: Network, scale: TimeScale) -> list[Cell]:
    return [
        Cell(_layer_name(layer.choice.best.record, network)),
        Cell(f"{layer.count:,}"),
        Cell(choice_name(layer.choice)),
        Cell(scale.format(layer.best_ns)),
        Cell(percent(network.share([layer]))),
        Cell(scale.format(layer.heuristic.mean if layer.heuristic else None)),
    ]


def _steps_table(network: Network) -> Table:
    scale = time_scale(step.total.mean for step in network.steps)
    columns = [Column(title) for title in ("from bytes", "about", "total ", "±", "over best")]
    columns.append(Column("what changes", figures=False))
    rows = [_step_row(step, network, scale) for step in network.steps]
    title = f"The best total at each size of one shared workspace, {scale.unit}"
    return Table(title, columns, rows, "= ties with the best total. Only measured cases count.")


def _step_row(step: WorkspaceStep, network: Network, scale: TimeScale) -> list[Cell]:
    changes = [
        f"{_layer_name(entry.record, network)} → {algorithm_name(entry)}" for entry in step.switches
    ]
    return [
        Cell(f"{step.size_bytes:,}"),
        Cell(bytes_rounded_up(step.size_bytes)),
        Cell(scale.format(step.total.mean) + ("=" if network.ties_with_best(step) else " ")),
        Cell(percent(step.total.relative_noise), Role.MUTED),
        Cell(percent(network.excess(step))),
        Cell(_some(changes) if changes else "the least that every layer runs in"),
    ]


def _limits_table(network: Network) -> Table:
    scale = time_scale(total.best.mean for total in network.limits)

    def with_noise(total: Estimate) -> list[Cell]:
        return [Cell(scale.format(total.mean)), Cell(percent(total.relative_noise), Role.MUTED)]

    rows = [
        [Cell(total.limit), *with_noise(total.heuristic), *with_noise(total.best)]
        for total in network.limits
    ]
    caption = " ".join(
        f"The heuristic is slower with {more.limit} than with {less.limit}."
        for less, more in network.heuristic_reversals
    )
    columns = [Column(title) for title in ("limit", "heuristic", "±", "best", "±")]
    return Table(f"Totals under each workspace limit, {scale.unit}", columns, rows, caption)


def _layer_name(record: CaseRecord, network: Network) -> str:
    return f"{record.layer} {record.direction.value}" if network.parts else record.layer


def _some(names: Sequence[str]) -> str:
    return listed(names, most=MOST_NAMES)
