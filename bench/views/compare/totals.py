"""Shows how the networks' totals changed, for a comparison and for a history."""

from collections.abc import Iterator, Sequence
from typing import Any

from bench.analysis.comparison.result import NetworkChange, Outcome, TotalChange
from bench.render.document import Cell, Column, Paragraph, Role, Table, text_columns
from bench.render.numbers import MISSING
from bench.text import counted, listed
from bench.views.compare.reasons import signed
from bench.views.names import total_text
from bench.views.sweep.network import network_name

TOTALS_TITLE = "Total of the convolutions, with the best algorithm for each layer:"

_LAYERS_NAMED = 3
_ROLES = {Outcome.SLOWER: Role.BAD, Outcome.FASTER: Role.GOOD, Outcome.UNCHANGED: Role.PLAIN}
_OUTCOMES = {
    Outcome.SLOWER: "slower",
    Outcome.FASTER: "faster",
    Outcome.UNCHANGED: "no clear change",
    Outcome.UNPROVEN: "unsure: the CPU was busy",
    Outcome.NOISY: "unsure: too much noise",
    Outcome.TOO_FEW: "unsure: one usable repeat",
}


def total_sentences(network: NetworkChange) -> Iterator[Paragraph]:
    """Yields one network's best total, that of cuDNN's own picks, and what they add up."""
    yield Paragraph(f"Total with the best algorithms: {_old_to_new(network.best)}.", Role.STRONG)
    if network.own_pick:
        yield Paragraph(f"Total with cuDNN's own picks: {_old_to_new(network.own_pick)}.")
    convolutions = counted(network.convolutions, "convolution")
    yield Paragraph(f"That covers {convolutions} at {network_name(network.latest)}.")


def totals_table(networks: Sequence[NetworkChange]) -> Table:
    """Returns a table with a row for each network."""
    rows = [[Cell(network_name(each.latest)), *total_cells(each)] for each in networks]
    return Table(TOTALS_TITLE, [*text_columns("network"), *total_columns("old", "new")], rows)


def total_columns(old: str, new: str) -> list[Column]:
    """Returns the columns of `total_cells`, given titles for the two totals."""
    return [Column(old), Column(new), *text_columns("change"), Column("cuDNN's picks")]


def total_cells(network: NetworkChange) -> list[Cell]:
    """Returns a network's old and new total, its change, and the change with cuDNN's own picks."""
    best, picks = network.best, network.own_pick
    return [
        Cell(total_text(best.old)),
        Cell(total_text(best.new)),
        Cell(_change(best), _role(best)),
        Cell(signed(picks.ratio), _role(picks)) if picks else Cell(MISSING),
    ]


def total_remarks(networks: Sequence[NetworkChange]) -> Iterator[Paragraph]:
    """Yields a sentence on the layers whose best changed, and one on those the totals lack."""
    if switched := [name for each in networks for name in each.switched]:
        yield Paragraph(f"The best algorithm changed for {listed(switched, most=_LAYERS_NAMED)}.")
    if left_out := [name for each in networks for name in each.left_out]:
        yield Paragraph(
            f"Left out of both totals: {listed(left_out, most=_LAYERS_NAMED)}. A layer counts only "
            "if both runs timed it, at one shape and setting.",
            Role.WARNING,
        )


def total_data(network: NetworkChange) -> dict[str, Any]:
    """Returns an entry of `totals` in the JSON."""
    return {
        **_change_data(network.best),
        "network": network_name(network.latest),
        "convolutions": network.convolutions,
        "own_pick": _change_data(network.own_pick) if network.own_pick else None,
        "switched": network.switched,
        "left_out": network.left_out,
    }


def _change_data(total: TotalChange) -> dict[str, Any]:
    return {
        "old_ns": total.old.mean,
        "new_ns": total.new.mean,
        "ratio": total.ratio,
        "old_noise_ns": total.old.noise,
        "new_noise_ns": total.new.noise,
        "outcome": total.outcome,
        "disturbed": total.disturbed,
    }


def _old_to_new(total: TotalChange) -> str:
    return f"{total_text(total.old)} → {total_text(total.new)}, {_change(total)}"


def _change(total: TotalChange) -> str:
    return f"{signed(total.ratio)} ({_OUTCOMES[total.outcome]})"


def _role(total: TotalChange) -> Role:
    return _ROLES.get(total.outcome, Role.WARNING)
