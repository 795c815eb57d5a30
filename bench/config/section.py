"""One mapping of a config, with its keys checked."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from bench.config.faults import Faults
from bench.config.nodes import Node, Pair, Pairs, items_of, text_of
from bench.text import closest, quote, suggest

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

_ALIASES = {
    "out_channels": "filters",
    "kernel_size": "kernel",
    "padding": "pad",
    "in_channels": "channels",
    "batch_size": "batch",
}


def key_name(typed: str) -> str:
    """A key under its own name, whatever its letter case and whichever alias was typed."""
    key = typed.strip().lower().replace("-", "_")
    return _ALIASES.get(key, key)


class Section:
    """Reads values by key. A value at fault is noted and comes back as None."""

    def __init__(
        self,
        table: Pairs,
        keys: Sequence[str],
        faults: Faults,
        advice: Mapping[str, str] | None = None,
    ) -> None:
        """`advice` says what to do about keys that people try, but that do not belong here."""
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
        """The key's one value; None if it is absent."""
        entry = self.entries.get(key)
        return self.faults.attempt(entry.line, key, read, entry.value) if entry else None

    def text(self, key: str, read: Callable[[str], T]) -> T | None:
        """The same, for a value that is never a list or mapping."""
        return self.value(key, from_text(read)) if key in self.entries else None

    def axis(self, key: str, read: Callable[[Node], H | None]) -> tuple[H, ...] | None:
        """The key's distinct values, less any at fault; None if it is absent."""
        if key not in self.entries:
            return None
        return read_axis(self.entries[key], key, read, self.faults)


def read_axis(
    entry: Pair, subject: str, read: Callable[[Node], H | None], faults: Faults
) -> tuple[H, ...]:
    """The distinct values of a list, or of one value that stands for a list."""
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
