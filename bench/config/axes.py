"""Reads the axes that the top level of a config sets and that a layer may override."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, product
from math import prod
from typing import Any

from bench.config import vocabulary
from bench.config.candidates import (
    AlgorithmName,
    default_candidates,
    engine_count,
    read_algorithm_name,
)
from bench.config.environment import Variables, read_variables
from bench.config.faults import Faults, Invalid
from bench.config.nodes import Items, Node, Pair, Pairs, Section, from_text, items_of, text_of
from bench.config.scalars import size_bytes, whole
from bench.model.axes import SWITCHES, Layout
from bench.model.candidate import DEFAULT_ENGINES, Api, Candidate
from bench.model.case import CONVOLUTIONS, Step, StepKind, Workspace, WorkspaceRule
from bench.model.operation import Direction
from bench.model.precision import PRESETS, DataType, Precision
from bench.text import quote, suggest

AXIS_KEYS = (
    "algorithms",
    "workspace",
    "precision",
    "layout",
    "sequence",
    "batch",
    "env",
    "engines",
    *(switch.name for switch in SWITCHES),
)
_PRECISION_KEYS = ("storage", "accumulation", "math")
MAX_STEPS = 64

Steps = tuple[Step, ...]


@dataclass(frozen=True)
class Axes:
    """The values that each axis takes. With no batches, each input keeps its own."""

    algorithms: tuple[AlgorithmName, ...] = ()  # with none, each API runs its default candidates
    engines: int = DEFAULT_ENGINES
    engines_line: int | None = None  # None if nobody chose the number
    precision_line: int = 1
    workspaces: tuple[Workspace, ...] = (256 << 20,)
    precisions: tuple[Precision, ...] = (PRESETS["tf32"],)
    layouts: tuple[Layout, ...] = ()
    sequences: tuple[Steps, ...] = (
        (Step(StepKind.CONV), Step(StepKind.RELU), Step(StepKind.MEMSET)),
    )
    batches: tuple[int, ...] = ()
    variables: Variables = field(default_factory=dict)
    switches: Mapping[str, tuple[Any, ...]] = field(
        default_factory=lambda: {switch.name: (switch.default,) for switch in SWITCHES}
    )

    @property
    def apis(self) -> tuple[Api, ...]:
        """The APIs that are chosen."""
        return self.switches["api"]

    @property
    def apis_and_directions(self) -> list[tuple[Api, Direction]]:
        """Each chosen API in each chosen direction."""
        return list(product(self.apis, self.switches["direction"]))

    def candidates(self, api: Api, direction: Direction) -> tuple[Candidate, ...]:
        """Returns the listed candidates that a chosen API has in a chosen direction."""
        return self._candidates[api, direction]

    @cached_property
    def _candidates(self) -> dict[tuple[Api, Direction], tuple[Candidate, ...]]:
        found = {}
        for pair in self.apis_and_directions:
            meant = chain(*(name.candidates(*pair, self.engines) for name in self.algorithms))
            found[pair] = (
                tuple(dict.fromkeys(meant)) if self.algorithms else default_candidates(*pair)
            )
        return found

    def cases_per_shape(self, ranks: Iterable[int]) -> int:
        """Returns the most cases that they make of a shape with any such number of spatial axes."""
        axes = (self.workspaces, self.precisions, self.sequences)
        variables = prod(map(len, self.variables.values()))
        candidates = max(map(self._candidates_in_all_positions, ranks), default=1)
        return prod(map(len, axes)) * max(1, len(self.layouts)) * variables * candidates

    def switch_positions(self, rank: int) -> list[dict[str, Any]]:
        """Returns every combination of switches for a layer with that many spatial axes."""
        values = {
            switch.name: self.switches[switch.name] if switch.applies(rank) else (switch.default,)
            for switch in SWITCHES
        }
        return [dict(zip(values, each, strict=True)) for each in product(*values.values())]

    def _candidates_in_all_positions(self, rank: int) -> int:
        positions = self.switch_positions(rank)
        return sum(len(self.candidates(each["api"], each["direction"])) for each in positions)

    def formats(self) -> list[tuple[Precision, Layout]]:
        """Returns each precision in each layout.

        With no layout given that is NCHW, except for int8, which has only NHWC.
        """
        return [
            (precision, layout)
            for precision in self.precisions
            for layout in self.layouts
            or (Layout.NHWC if precision.storage is DataType.INT8 else Layout.NCHW,)
        ]


def read_axes(section: Section, inherited: Axes) -> Axes:
    """Returns the inherited axes, with those that the section gives in their place."""
    if section.entries.keys().isdisjoint(AXIS_KEYS):
        return inherited
    faults, entries = section.faults, section.entries
    engines = section.text("engines", engine_count)
    sequences = read_sequences(entries["sequence"], faults) if "sequence" in section else ()
    variables = read_variables(entries["env"], faults) if "env" in section else {}
    precisions = section.axis("precision", partial(_precision, faults=faults))
    return Axes(
        algorithms=section.axis("algorithms", read_algorithm_name) or inherited.algorithms,
        engines=engines or inherited.engines,
        engines_line=entries["engines"].line if engines else inherited.engines_line,
        precision_line=entries["precision"].line if precisions else inherited.precision_line,
        workspaces=section.axis("workspace", from_text(workspace)) or inherited.workspaces,
        precisions=precisions or inherited.precisions,
        layouts=section.axis("layout", from_text(vocabulary.layout)) or inherited.layouts,
        sequences=sequences or inherited.sequences,
        batches=section.axis("batch", from_text(whole)) or inherited.batches,
        variables={**inherited.variables, **variables},
        switches={
            name: section.axis(name, from_text(vocabulary.switches[name])) or values
            for name, values in inherited.switches.items()
        },
    )


def workspace(text: str) -> Workspace:
    """Reads a workspace limit, which is a size, `required` or `max`."""
    word = text.lower()
    rules = [rule.value for rule in WorkspaceRule]
    if word in rules:
        return WorkspaceRule(word)
    if word in ("none", "null", "~", "no", "off", "false"):
        raise Invalid(f"{quote(text)} could mean no workspace or no limit. Write 0 or max.")
    if word in ("unlimited", "inf", ".inf", "-1"):
        raise Invalid(f"{quote(text)} is not a size. Write max for as much as fits.")
    if word.isalpha():
        raise Invalid(f"{quote(text)} is not a size. {suggest(word, ['0', '64MiB', *rules])}")
    return size_bytes(text)


def checked_precision(precision: Precision) -> Precision:
    """Returns the precision, or refuses it if no convolution of cuDNN sums that way."""
    if precision.storage is DataType.INT32:
        raise Invalid("int32 only holds the sums of int8. Store int8.")
    allowed = [DataType.INT32 if precision.storage is DataType.INT8 else DataType.FP32]
    if precision.storage is DataType.FP16:
        allowed.append(DataType.FP16)
    if precision.accumulation not in allowed:
        raise Invalid(
            f"cuDNN cannot accumulate {precision.storage.value} in {precision.accumulation.value}."
            f" Accumulate in {' or '.join(each.value for each in allowed)}."
        )
    return precision


def _precision(node: Node, faults: Faults) -> Precision | None:
    if not isinstance(node, Pairs):
        return _named_precision(text_of(node))
    section = Section(node, _PRECISION_KEYS, faults)
    storage = section.text("storage", vocabulary.data_type)
    accumulation = section.text("accumulation", vocabulary.data_type)
    math = section.text("math", vocabulary.math_type)
    if missing := [key for key in _PRECISION_KEYS if key not in section]:
        raise Invalid(f"it has no {' or '.join(missing)}. Give all three parts, or a preset.")
    if storage and accumulation and math:
        return checked_precision(Precision(storage, accumulation, math))
    return None


def _named_precision(text: str) -> Precision:
    """Reads a preset, or `storage:accumulation:math` as ids spell it."""
    parts = text.split(":")
    if len(parts) != len(_PRECISION_KEYS):
        return vocabulary.preset(text)
    storage, accumulation = map(vocabulary.data_type, parts[:2])
    return checked_precision(Precision(storage, accumulation, vocabulary.math_type(parts[2])))


def step(text: str) -> Step:
    """Reads a step such as `relu`, or one with a size such as `memset:4B`."""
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
    """Returns the steps, or refuses them if they make no sequence that can be measured."""
    if len(steps) > MAX_STEPS:
        raise Invalid(f"it has {len(steps)} steps. Give it at most {MAX_STEPS}.")
    convolutions = [kind.value for kind in CONVOLUTIONS if Step(kind) in steps]
    if not convolutions:
        raise Invalid("it has no conv, so there is no algorithm to measure. Add conv.")
    if len(convolutions) > 1:
        raise Invalid(
            f"it has both {convolutions[0]} and {convolutions[1]}. To compare them, give each a "
            "sequence: [[conv, bias, relu], [conv_bias_relu]]."
        )
    return tuple(steps)


def read_sequences(entry: Pair, faults: Faults) -> tuple[Steps, ...]:
    """Reads one sequence, or the distinct ones of a list of them."""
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
