"""Sequences: the steps of one iteration."""

from collections.abc import Sequence

from bench.config import vocabulary
from bench.config.faults import Faults, Invalid
from bench.config.nodes import Items, Node, Pair, Pairs, items_of, text_of
from bench.config.scalars import size_bytes
from bench.model.case import CONVOLUTIONS, Step, StepKind
from bench.text import quote

MAX_STEPS = 64

Steps = tuple[Step, ...]


def step(text: str) -> Step:
    """`relu`, or with a size `memset:4B`."""
    word, colon, size = text.partition(":")
    kind = vocabulary.step_kind(word)
    if not colon:
        return Step(kind)
    if kind not in (StepKind.MEMSET, StepKind.FILL):
        raise Invalid(f"only memset and fill take a size. Write {kind.value} alone.")
    cleared_bytes = size_bytes(size.strip())
    if cleared_bytes == 0:
        raise Invalid(f"{quote(text)} clears nothing. Give a size such as 4B, or none to clear y.")
    return Step(kind, cleared_bytes)


def checked_steps(steps: Sequence[Step]) -> Steps:
    """The steps, if they make a sequence that can be measured."""
    if len(steps) > MAX_STEPS:
        raise Invalid(f"it has {len(steps)} steps. Give it at most {MAX_STEPS}.")
    convolutions = {each.kind for each in steps if each.kind in CONVOLUTIONS}
    if not convolutions:
        raise Invalid("it has no conv, so there is no algorithm to measure. Add conv.")
    if len(convolutions) > 1:
        raise Invalid(
            "it has both conv and conv_bias_relu. To compare them, give each a sequence: "
            "[[conv, bias, relu], [conv_bias_relu]]."
        )
    return tuple(steps)


def read_sequences(entry: Pair, faults: Faults) -> tuple[Steps, ...]:
    """One sequence, or the distinct ones of a list of them."""
    node = entry.value
    several = isinstance(node, Items) and any(isinstance(item, Items) for item in node.items)
    sequences = (_sequence(item, faults) for item in (items_of(node) if several else (node,)))
    return tuple(dict.fromkeys(steps for steps in sequences if steps))


def _sequence(node: Node, faults: Faults) -> Steps | None:
    items = faults.attempt(node.line, "sequence", items_of, node) or ()
    read = (faults.attempt(item.line, "sequence", _step, item) for item in items)
    steps = [each for each in read if each]
    if not items or len(steps) < len(items):
        return None
    return faults.attempt(node.line, "sequence", checked_steps, steps)


def _step(node: Node) -> Step:
    if not isinstance(node, Pairs):
        return step(text_of(node))
    if len(node.entries) != 1:
        raise Invalid("steps go in a list. Write [conv, relu, memset: 4B].")
    return step(f"{node.entries[0].key}:{text_of(node.entries[0].value)}")
