"""Words the top of the screen: what was measured, what to use, and how long it takes."""

from collections.abc import Iterator

from bench.analysis.network.formats import FormatRanking, FormatTotal
from bench.analysis.network.pytorch import Way
from bench.analysis.network.totals import Network, WorkspaceStep
from bench.analysis.sweep import SweepResult
from bench.render.document import Block, Cell, Column, Lines, Paragraph, Role, Table
from bench.render.numbers import MISSING, bytes_rounded_up, percent, times
from bench.render.screen import Elastic, Part, elastic_table
from bench.text import counted, elide, listed, printable
from bench.units import format_needed_bytes, format_ns
from bench.views.names import SIMULATED, setting_name, shape_names, total_text, workspace_text
from bench.views.sweep.network import directions_text, network_name, omissions
from bench.views.sweep.remarks import commonest_failure
from bench.views.sweep.verdict import comparisons, verdict


def short(text: object, width: int = 40) -> str:
    """Returns a user's text at a length that leaves room for the sentence around it."""
    return elide(printable(str(text)), width)


def title(result: SweepResult) -> Block:
    """Returns lines such as `resnet18 on agx-1 (MAXN, clocks locked), cuDNN 9.3.0`."""
    summary, environment = result.summary, result.summary.environment
    text = short(summary.config.get("name") or "Sweep")
    if machine := summary.board or environment.get("device"):
        text += f" on {short(machine)}"
    locked = "clocks locked" if environment.get("clocks_locked") else None
    if state := [short(each, 20) for each in (environment.get("power_mode"), locked) if each]:
        text += f" ({', '.join(state)})"
    if cudnn := " and ".join(summary.cudnns) or environment.get("cudnn"):
        text += f", cuDNN {short(cudnn)}"
    if summary.label:
        text += f": {short(summary.label)}"
    simulated = [Paragraph(SIMULATED, Role.WARNING)] if summary.simulated else []
    return Lines([Paragraph(text, Role.STRONG), *simulated])


def answer(result: SweepResult, most_formats: int | None = 3) -> list[Part]:
    """Returns the verdict, which is always shown, and then the sentences that add most to it."""
    pytorch = result.pytorch_answer  # Its own section says what it covers.
    if network := result.main_network:
        first, *rest = _on_network(network, picks=not (pytorch and pytorch.network is network))
    else:
        first, *rest = _on_heaviest_layer(result)
    if result.formats and not (pytorch and pytorch.has(Way.FORMAT) and most_formats):
        rest.insert(0, Paragraph(_ranking(result.formats, result, most_formats), Role.STRONG))
    return [Elastic(lambda n: [Lines([first, *rest[:n]])], len(rest), least=4, urgent=True)]


def other_totals(result: SweepResult) -> list[Part]:
    """Returns a table of the total at each setting, if the network was measured at several."""
    if result.main_network is None or len(result.networks) == 1:
        return []
    rows = [
        [
            Cell(short(network_name(network), 80)),
            Cell(_convolutions(network, result.main_network)),
            Cell(total_text(network.best)),
            Cell(bytes_rounded_up(network.workspace_bytes)),
            Cell(_heuristic_excess(network)),
        ]
        for network in result.networks
    ]
    titles = ("convolutions", "total", "workspace", "heuristic")
    table = Table("", [Column("setting", figures=False), *map(Column, titles)], rows)
    return [elastic_table(table, "setting", least=0)]


def _convolutions(network: Network, main: Network) -> str:
    """Returns how many convolutions a total covers, and which layers of the main one it lacks."""
    own = {layer.group.layer for layer in network.layers}
    lacking = list({layer.group.layer for layer in main.layers} - own)
    if not lacking:
        return f"{network.convolutions:,}"
    which = short(lacking[0], 16) if len(lacking) == 1 else counted(len(lacking), "layer")
    return f"{network.convolutions:,}, without {which}"


def _heuristic_excess(network: Network) -> str:
    """Returns what cuDNN's picks add to a total, and at how many layers if not all were timed."""
    if network.heuristic:
        return f"+{percent(network.heuristic_excess)}"
    if not network.picked_layers:
        return MISSING
    excess = percent(network.heuristic_loss_ns / network.best.mean)
    return f"+{excess} at {counted(len(network.picked_layers), 'layer')}"


def _on_network(network: Network, *, picks: bool) -> Iterator[Paragraph]:
    yield Paragraph(
        f"{counted(network.convolutions, 'convolution')} take {total_text(network.best)} with "
        f"{workspace_text(network.workspace_bytes)} ({short(network_name(network), 80)}).",
        Role.STRONG,
    )
    if network.parts:
        yield Paragraph(directions_text(network))
    if picks:
        yield from _on_picks(network)
    if network.savings and not network.best.noisy:
        offers = ", ".join(_offer(step, network) for step in network.savings)
        yield Paragraph(f"With less workspace: {offers}.")
    yield from (Paragraph(short(text, 190), Role.WARNING) for text in omissions(network))


def _on_picks(network: Network) -> Iterator[Paragraph]:
    if network.heuristic and network.heuristic_loses:
        excess = percent(network.heuristic_excess)
        yield Paragraph(f"cuDNN's own picks take {total_text(network.heuristic)}, {excess} longer.")
    elif picked := network.picked_layers:
        loss_ns = network.heuristic_loss_ns
        cost = f"add {format_ns(loss_ns)}" if loss_ns else "lose nothing measurable"
        where = f", at the {counted(len(picked), 'layer')} where they were timed"
        yield Paragraph(f"cuDNN's own picks {cost}{'' if network.heuristic else where}.")


def _offer(step: WorkspaceStep, network: Network) -> str:
    size = format_needed_bytes(step.size_bytes) if step.size_bytes else "none"
    if network.ties_with_best(step):
        return f"{size} (no measurable loss)"
    return f"{size} +{percent(network.excess(step))}"


def _on_heaviest_layer(result: SweepResult) -> Iterator[Paragraph]:
    if not result.heaviest_first:
        why = short(commonest_failure(result.summary), 300)
        yield Paragraph(f"No recommendation: no case ended well with a time. {why}", Role.WARNING)
        return
    group, choice = next(iter(result.heaviest_first.items()))
    subject = f"{short(group.layer)} ({short(shape_names(result)[group])}; "
    subject += f"{short(setting_name(group.setting), 80)})"
    if len(result.groups) > 1:
        subject += " takes longest"
    yield Paragraph(f"{subject}. {short(verdict(group, choice).text, 700)}", Role.STRONG)
    yield from (Paragraph(short(text, 190)) for text in comparisons(group, choice))
    if len({group.layer for group in result.groups}) > 1:
        yield Paragraph("There is no total, since too few layers have a result at one setting.")


def _ranking(ranking: FormatRanking, result: SweepResult, most: int | None) -> str:
    """Returns a sentence such as `fp16 NHWC is 2.4× faster than tf32 NCHW`."""

    def name(each: FormatTotal) -> str:
        return f"{short(each.precision)} {each.layout.value}"

    first, *others = ranking.totals
    leads = []
    for other in others[:most]:
        factor = ranking.speed_up(other)
        lead = "within noise of" if factor is None else f"{times(factor)} faster than"
        leads.append(f"{lead} {name(other)}")
    if rest := others[len(leads) :]:
        leads.append(f"no slower than {counted(len(rest), 'other')}")
    scope = ""
    if len(ranking.layers) == 1 and len(result.groups) > len(ranking.totals):
        scope = f", on {short(ranking.layers[0])}"
    elif result.main_network and len(ranking.layers) < len(result.main_network.layers):
        scope = f", on the {len(ranking.layers):,} layers that ran in each"
    return f"{name(first)} is {listed(leads)}{scope}."
