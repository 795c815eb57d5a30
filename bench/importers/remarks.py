"""Says what an import found, changed and left out: in full for the config, and in short."""

from collections.abc import Iterable, Iterator

from bench.importers.inventory import Inventory
from bench.text import counted, listed

MOST_REMARKS = 200
_MOST_SHORT_REMARKS = 5
_MOST_NAMED = 2


def tally(inventory: Inventory) -> str:
    """Sums up an inventory, as in `an ONNX model: imported 52 of 53 convolutions, 23 distinct.`"""
    imported = inventory.counts.total()
    found = counted(imported + inventory.left_out.total(), "convolution")
    return (
        f"{inventory.kind}: imported {imported:,} of {found}, {len(inventory.counts):,} distinct."
    )


def remarks(inventory: Inventory) -> list[str]:
    """Returns a line for each thing that was left out, for each note, and for each change."""
    lines = [
        *(f"Left out {what}: {reason}." for what, reason in _left_out(inventory)),
        *inventory.notes,
        *(f"Adjusted {what}: {how}." for what, how in inventory.adjusted),
    ]
    if len(lines) > MOST_REMARKS:
        lines[MOST_REMARKS:] = [f"{len(lines) - MOST_REMARKS:,} more such lines are not shown."]
    return lines


def short_remarks(inventory: Inventory, where: str) -> list[str]:
    """Returns a few lines for a terminal. `where` follows the words "3 more remarks"."""
    lines = [
        *_grouped("Left out", _left_out(inventory)),
        *inventory.notes,
        *_grouped("Adjusted", inventory.adjusted),
    ]
    if len(lines) > _MOST_SHORT_REMARKS + 1:
        more = len(lines) - _MOST_SHORT_REMARKS
        lines[_MOST_SHORT_REMARKS:] = [f"{more:,} more remarks {where}"]
    return lines


def _left_out(inventory: Inventory) -> Iterator[tuple[str, str]]:
    for (what, reason), count in inventory.left_out.items():
        yield what + (f" ({count:,} times)" if count > 1 else ""), reason


def _grouped(verb: str, entries: Iterable[tuple[str, str]]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for what, reason in entries:
        by_reason.setdefault(reason, []).append(what)
    for reason, names in by_reason.items():
        yield f"{verb} {listed(names, most=_MOST_NAMED)}: {reason}."
