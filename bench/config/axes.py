"""The axes that the top level sets and that a layer may override."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from itertools import chain, product
from math import prod
from typing import Any

from bench.config import vocabulary
from bench.config.environment import Variables, read_variables
from bench.config.faults import Faults, Invalid
from bench.config.nodes import Node, Pairs, text_of
from bench.config.scalars import size_bytes, whole
from bench.config.section import Section, from_text
from bench.config.sequence import Steps, read_sequences
from bench.model.axes import SWITCHES, Layout, Switch
from bench.model.candidate import HEURISTIC, NAMED_ALGORITHMS, Candidate
from bench.model.case import Step, StepKind, Workspace, WorkspaceRule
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
    *(switch.name for switch in SWITCHES),
)
_PRECISION_KEYS = ("storage", "accumulation", "math")


@dataclass(frozen=True)
class Axes:
    """The values of each axis. With no batches, each input keeps its own."""

    algorithms: tuple[Candidate, ...] = (*NAMED_ALGORITHMS, HEURISTIC)
    workspaces: tuple[Workspace, ...] = (256 << 20,)
    precisions: tuple[Precision, ...] = (PRESETS["tf32"],)
    layouts: tuple[Layout, ...] = ()
    sequences: tuple[Steps, ...] = (
        (Step(StepKind.CONV), Step(StepKind.RELU), Step(StepKind.MEMSET)),
    )
    batches: tuple[int, ...] = ()
    variables: Variables = field(default_factory=dict)
    switches: Mapping[Switch, tuple[Enum, ...]] = field(
        default_factory=lambda: {switch: (switch.default,) for switch in SWITCHES}
    )

    def cases_per_shape(self, ranks: Iterable[int]) -> int:
        """Returns the most cases that they make of a shape with any such number of spatial axes."""
        axes = (self.algorithms, self.workspaces, self.precisions, self.sequences)
        variables = prod(map(len, self.variables.values()))
        switches = max((prod(map(len, self._switch_values(rank))) for rank in ranks), default=1)
        return prod(map(len, axes)) * max(1, len(self.layouts)) * variables * switches

    def switch_positions(self, rank: int) -> list[dict[str, Any]]:
        """Returns every combination of switches for a layer with that many spatial axes."""
        names = [switch.name for switch in self.switches]
        return [dict(zip(names, each, strict=True)) for each in product(*self._switch_values(rank))]

    def _switch_values(self, rank: int) -> list[tuple[Enum, ...]]:
        return [
            values if switch.applies(rank) else (switch.default,)
            for switch, values in self.switches.items()
        ]

    def formats(self) -> list[tuple[Precision, Layout]]:
        """Each precision in each layout. With none given that is NCHW, but int8 has only NHWC."""
        return [
            (precision, layout)
            for precision in self.precisions
            for layout in self.layouts
            or (Layout.NHWC if precision.storage is DataType.INT8 else Layout.NCHW,)
        ]


def read_axes(section: Section, inherited: Axes) -> Axes:
    """The inherited axes, with those that the section gives in their place."""
    if section.entries.keys().isdisjoint(AXIS_KEYS):
        return inherited
    faults, entries = section.faults, section.entries
    groups = section.axis("algorithms", from_text(vocabulary.algorithms)) or ()
    sequences = read_sequences(entries["sequence"], faults) if "sequence" in section else ()
    variables = read_variables(entries["env"], faults) if "env" in section else {}
    precisions = section.axis("precision", partial(_precision, faults=faults))
    return Axes(
        algorithms=tuple(dict.fromkeys(chain(*groups))) or inherited.algorithms,
        workspaces=section.axis("workspace", from_text(workspace)) or inherited.workspaces,
        precisions=precisions or inherited.precisions,
        layouts=section.axis("layout", from_text(vocabulary.layout)) or inherited.layouts,
        sequences=sequences or inherited.sequences,
        batches=section.axis("batch", from_text(whole)) or inherited.batches,
        variables={**inherited.variables, **variables},
        switches={
            switch: section.axis(switch.name, from_text(vocabulary.switches[switch.name])) or values
            for switch, values in inherited.switches.items()
        },
    )


def workspace(text: str) -> Workspace:
    """A size, `required` or `max`."""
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
    """The precision, if cuDNN has a convolution that sums that way."""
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
    """A preset, or `storage:accumulation:math` as ids spell it."""
    parts = text.split(":")
    if len(parts) != len(_PRECISION_KEYS):
        return vocabulary.preset(text)
    storage, accumulation = map(vocabulary.data_type, parts[:2])
    return checked_precision(Precision(storage, accumulation, vocabulary.math_type(parts[2])))
