"""Holds a config as it was typed, with the line of every value, and reads values out of it."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from bench.config.faults import Faults, Invalid
from bench.text import closest, quote, suggest

_JSON_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

_ALIASES = {
    "out_channels": "filters",
    "kernel_size": "kernel",
    "padding": "pad",
    "in_channels": "channels",
    "batch_size": "batch",
}


@dataclass(frozen=True, slots=True)
class Scalar:
    """A value as raw text. What it means is up to the key that it belongs to."""

    line: int
    text: str
    quoted: bool = False

    @property
    def is_null(self) -> bool:
        """Tells whether the value is YAML's null."""
        return not self.quoted and self.text.lower() in ("", "~", "null")


@dataclass(frozen=True, slots=True)
class Items:
    """A YAML list."""

    line: int
    items: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """A key and its value. A merged pair came through `<<`, and yields to any other."""

    line: int
    key: str
    value: "Node"
    merged: bool = False


@dataclass(frozen=True, slots=True)
class Pairs:
    """A YAML mapping, with any repeated keys still in it."""

    line: int
    entries: tuple[Pair, ...]


Node = Scalar | Items | Pairs


def text_of(node: Node) -> str:
    """Returns the text of a node that has to be a single value."""
    if not isinstance(node, Scalar):
        kind = "a list" if isinstance(node, Items) else "a mapping"
        raise Invalid(f"this is {kind}. Write one value here.")
    if not node.text.strip():
        raise Invalid("the value is missing. Write one, or remove this.")
    return node.text.strip()


def items_of(node: Node) -> tuple[Node, ...]:
    """Returns the items of a list. Any other node stands for a list of one."""
    if not isinstance(node, Items):
        return (node,)
    if not node.items:
        raise Invalid("the list is empty. Give it a value, or remove it.")
    return node.items


def as_json(node: Node) -> Any:
    """Converts a node to plain data. Only integers that read back as typed stop being text."""
    if isinstance(node, Scalar):
        if node.is_null:
            return None
        return int(node.text) if _JSON_INTEGER.fullmatch(node.text) else node.text
    if isinstance(node, Items):
        return [as_json(item) for item in node.items]
    values: dict[str, Any] = {}
    for entry in node.entries:
        if entry.key not in values:
            values[entry.key] = as_json(entry.value)
    return values


def key_name(typed: str) -> str:
    """Returns a key's proper name, whatever its letter case and whichever alias was typed."""
    key = typed.strip().lower().replace("-", "_")
    return _ALIASES.get(key, key)


class Section:
    """A mapping whose keys have been checked. A faulty value is noted and read as None."""

    def __init__(
        self,
        table: Pairs,
        keys: Sequence[str],
        faults: Faults,
        advice: Mapping[str, str] | None = None,
    ) -> None:
        """Checks the keys. `advice` answers keys that people try, but that do not belong here."""
        self.line = table.line
        self.faults = faults
        self.entries: dict[str, Pair] = {}
        self.misspelt: set[str] = set()  # keys that need no second fault for being absent
        for entry in table.entries:
            key = key_name(entry.key)
            if key not in keys:
                hint = (advice or {}).get(key) or _hint(entry.key, keys)
                faults.add(entry.line, f"{quote(entry.key)} is not a key here. {hint}")
                self.misspelt.add(key_name(closest(key, [*keys, *_ALIASES]) or ""))
            elif key not in self.entries:
                self.entries[key] = entry
            elif not entry.merged:
                first = self.entries[key].line
                faults.add(entry.line, f"{key} is given twice, first on line {first}. Keep one.")

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def value(self, key: str, read: Callable[[Node], T]) -> T | None:
        """Reads a key's one value, or returns None if the key is absent."""
        entry = self.entries.get(key)
        return self.faults.attempt(entry.line, key, read, entry.value) if entry else None

    def text(self, key: str, read: Callable[[str], T]) -> T | None:
        """Reads a key's one value, which must not be a list or a mapping."""
        return self.value(key, from_text(read)) if key in self.entries else None

    def axis(self, key: str, read: Callable[[Node], H | None]) -> tuple[H, ...] | None:
        """Reads a key's distinct values but for faulty ones, or returns None if it is absent."""
        if key not in self.entries:
            return None
        return read_axis(self.entries[key], key, read, self.faults)


def read_axis(
    entry: Pair, subject: str, read: Callable[[Node], H | None], faults: Faults
) -> tuple[H, ...]:
    """Reads the distinct values of a list, or of one value that stands for a list."""
    items = faults.attempt(entry.line, subject, items_of, entry.value) or ()
    values = (faults.attempt(item.line, subject, read, item) for item in items)
    return tuple(dict.fromkeys(value for value in values if value is not None))


def from_text(read: Callable[[str], T]) -> Callable[[Node], T]:
    """Turns a reader of text into a reader of nodes."""
    return lambda node: read(text_of(node))


def _hint(typed: str, keys: Sequence[str]) -> str:
    if ":" in typed or "=" in typed:
        return "Write key: value, with a space after the colon."
    if any(char.isspace() and char != " " for char in typed):
        return "It holds a space that is not a plain one: retype it."
    return suggest(typed, keys, (alias for alias, key in _ALIASES.items() if key in keys))
