"""Applies `--set KEY=VALUE`, which stands for an edit of one top-level key of a config."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.config.document import parse
from bench.config.faults import Faults
from bench.config.nodes import Items, Node, Pair, Pairs, Scalar, key_name
from bench.errors import InputError
from bench.text import printable, quote

# Both say how long to sample, so setting one removes the other.
_RIVALS = {"duration": "iterations", "iterations": "duration"}
_BARE_LIST = re.compile(r"""[^\[{"'].*,.*""")
_TEXT_KEYS = ("name",)


def read_overrides(assignments: Sequence[str], faults: Faults) -> list[Pair]:
    """Parses each value as YAML. Of two that set one thing, the later wins."""
    entries: list[Pair] = []
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals and value):
            raise InputError(
                f"--set {quote(assignment)} is not KEY=VALUE. Write, for example, --set repeats=3."
            )
        place = f"--set {printable(key)}"
        if _BARE_LIST.fullmatch(value) and key_name(key) not in _TEXT_KEYS:
            value = f"[{value}]"
        own_faults = Faults(place, numbered=False)
        node = parse(value, own_faults).root
        own_faults.raise_any()
        line = faults.line_for(place)
        for doubt in own_faults.doubts:
            faults.warn(line, doubt)
        entries = overridden(entries, [Pair(line, key, _on_line(node, line))])
    return entries


def overridden(entries: Sequence[Pair], overrides: Sequence[Pair]) -> list[Pair]:
    """Returns the entries with the overrides in place of those that they replace."""
    replaced = {key for override in overrides for key in _same_setting(override)}
    return [*(entry for entry in entries if key_name(entry.key) not in replaced), *overrides]


def shadowed(overrides: Sequence[Pair], layers: Sequence[Node]) -> Iterator[str]:
    """Yields a sentence for each override that some layers do not follow."""
    tables = [layer for layer in layers if isinstance(layer, Pairs)]
    for override in overrides:
        keys = _same_setting(override) - {"name", "env"}  # Variables add up, and names differ.
        own = sum(any(key_name(each.key) in keys for each in table.entries) for table in tables)
        if own:
            yield (
                f"--set {key_name(override.key)} does not reach {own:,} of the config's "
                f"{len(tables):,} layers, which set that themselves. To change those, edit it."
            )


def _same_setting(entry: Pair) -> set[str]:
    key = key_name(entry.key)
    return {key, _RIVALS.get(key, key)}


def _on_line(node: Node, line: int) -> Node:
    if isinstance(node, Scalar):
        return replace(node, line=line)
    if isinstance(node, Items):
        return Items(line, tuple(_on_line(item, line) for item in node.items))
    entries = (replace(each, line=line, value=_on_line(each.value, line)) for each in node.entries)
    return Pairs(line, tuple(entries))
