"""Inside braces and brackets YAML cuts `(1, 3, 224, 224)` at each comma.

These functions say so, and put the value together again so that its pieces cause no more faults.
"""

import re

from bench.config.faults import Faults
from bench.config.nodes import Node, Scalar
from bench.text import quote

_PIECE = re.compile(r"[0-9]+\s*\)?|\)")
_MAX_PIECES = 8


def rejoin_items(items: list[Node], faults: Faults) -> list[Node]:
    """The items of `[(3, 3), (5, 5)]` as they were meant."""
    whole: list[Node] = []
    cut: set[int] = set()
    for item in items:
        if whole and _is_unclosed(whole[-1]) and (joined := _join(whole[-1], item)):
            whole[-1] = joined
            cut.add(len(whole) - 1)
        else:
            whole.append(item)
    for index in sorted(cut):
        _explain(whole[index], faults)
    return whole


def rejoin_pairs(pairs: list[tuple[Node, Node]], faults: Faults) -> list[tuple[Node, Node]]:
    """The pairs of `{kernel: (3, 3)}` as they were meant. Each piece came as a bare key."""
    whole: list[tuple[Node, Node]] = []
    cut: set[int] = set()
    for key, value in pairs:
        is_bare = isinstance(value, Scalar) and not value.text
        if whole and is_bare and (joined := _join(whole[-1][1], key)):
            whole[-1] = (whole[-1][0], joined)
            cut.add(len(whole) - 1)
        else:
            whole.append((key, value))
    for index in sorted(cut):
        _explain(whole[index][1], faults)
    return whole


def _is_unclosed(node: Node) -> bool:
    return isinstance(node, Scalar) and node.text.startswith("(") and ")" not in node.text


def _join(head: Node, piece: Node) -> Scalar | None:
    if not isinstance(head, Scalar) or not isinstance(piece, Scalar):
        return None
    if head.quoted or head.text.count(",") >= _MAX_PIECES or not _PIECE.fullmatch(piece.text):
        return None
    return Scalar(head.line, f"{head.text}, {piece.text}")


def _explain(node: Node, faults: Faults) -> None:
    if isinstance(node, Scalar):
        as_list = ", ".join(re.findall("[0-9]+", node.text)[:_MAX_PIECES])
        faults.add(
            node.line,
            f"inside braces or brackets YAML splits {quote(node.text)} at its commas. "
            f"Put it in quotes, or write [{as_list}].",
        )
