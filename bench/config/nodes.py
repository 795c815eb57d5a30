"""A config as it was typed: text, lists and mappings, each with its line."""

import re
from dataclasses import dataclass
from typing import Any

from bench.config.faults import Invalid

_JSON_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")


@dataclass(frozen=True, slots=True)
class Scalar:
    """Raw text. What it means is up to the key that it belongs to."""

    line: int
    text: str
    quoted: bool = False

    @property
    def is_null(self) -> bool:
        """Whether it is YAML's "nothing"."""
        return not self.quoted and self.text.lower() in ("", "~", "null")


@dataclass(frozen=True, slots=True)
class Items:
    """A list."""

    line: int
    items: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """A key and its value. A merged entry came through `<<`, and yields to any other."""

    line: int
    key: str
    value: "Node"
    merged: bool = False


@dataclass(frozen=True, slots=True)
class Pairs:
    """A mapping, with any repeated keys still in it."""

    line: int
    entries: tuple[Pair, ...]


Node = Scalar | Items | Pairs


def text_of(node: Node) -> str:
    """The text of a node that has to be one value."""
    if not isinstance(node, Scalar):
        kind = "a list" if isinstance(node, Items) else "a mapping"
        raise Invalid(f"this is {kind}. Write one value here.")
    if not node.text.strip():
        raise Invalid("the value is missing. Write one, or remove this.")
    return node.text.strip()


def items_of(node: Node) -> tuple[Node, ...]:
    """The items of a list. Anything else stands for a list of one."""
    if not isinstance(node, Items):
        return (node,)
    if not node.items:
        raise Invalid("the list is empty. Give it a value, or remove it.")
    return node.items


def as_json(node: Node) -> Any:
    """The node as plain data. Only integers that read back as typed stop being text."""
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
