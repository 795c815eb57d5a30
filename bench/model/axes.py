"""Declares the axes of a sweep, and the key that tells one case from every other.

Ids, groups, reruns, the columns of summary.csv and the names in tables all follow from this file.
docs/architecture.md says how to add an axis.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, Protocol

from bench.model.candidate import Api, Candidate
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.units import format_shape

Environment = tuple[tuple[str, str], ...]  # Variables and their values are sorted by name.


class Layout(str, Enum):
    """Whether channels come first or last, whatever the number of spatial axes."""

    NCHW = "NCHW"
    NHWC = "NHWC"


def packed_layouts(sizes: Sequence[int], strides: Sequence[int]) -> list[Layout]:
    """Returns the layouts in which a tensor with these strides is packed. It may be both."""
    axes = list(range(len(sizes)))
    orders = {Layout.NCHW: axes, Layout.NHWC: [0, *axes[2:], 1]}
    return [
        layout
        for layout, order in orders.items()
        if all(
            sizes[axis] == 1 or strides[axis] == prod(sizes[inner] for inner in order[place + 1 :])
            for place, axis in enumerate(order)
        )
    ]


class Embedding(str, Enum):
    """The height and width that cuDNN is given for a 1-D layer of length L."""

    ROW = "1xL"
    COLUMN = "Lx1"


class Cache(str, Enum):
    """What L2 holds when an iteration starts: what the last one left, or nothing of use."""

    WARM = "warm"
    COLD = "cold"


@dataclass(frozen=True)
class Switch:
    """An axis whose values are the members of an enum, or false and true.

    An id leaves the default out, so that adding a switch renames no earlier case.
    """

    name: str  # This is its config key, its column, and its field in every class that holds it.
    default: Enum | bool
    noun: str  # A config's error says that a bad value "is not" this.
    only_rank: int | None = None  # If set, only layers with so many spatial axes have the switch.
    after_variables: bool = False  # An id names it after the environment's variables.

    @property
    def values(self) -> tuple[Enum | bool, ...]:
        """Every value that the switch can take."""
        return (False, True) if isinstance(self.default, bool) else tuple(type(self.default))

    def applies(self, rank: int) -> bool:
        """Returns whether a layer with that many spatial axes can leave the default."""
        return self.only_rank in (None, rank)


def spell_switch(value: Enum | bool) -> str:
    """Returns a switch's value as configs and ids spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value.value)


SWITCHES = (
    Switch("embedding", Embedding.ROW, "an embedding", only_rank=1),
    Switch("cache", Cache.WARM, "a state of the cache"),
    Switch("deterministic", False, "true or false"),
    Switch("api", Api.LEGACY, "an API", after_variables=True),
    Switch("direction", Direction.FORWARD, "a direction", after_variables=True),
)


def switches_of(holder: object) -> dict[str, Any]:
    """Returns the value of each switch of a case or of a stored row, whose null is the default."""
    return {switch.name: getattr(holder, switch.name) or switch.default for switch in SWITCHES}


class StoredSetting(Protocol):
    """A stored row that holds a setting. It also has a field for each switch."""

    @property
    def precision(self) -> str: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def sequence(self) -> tuple[str, ...]: ...
    @property
    def env(self) -> Mapping[str, str]: ...


class Setting(NamedTuple):
    """How a layer is run: its value on every axis but the candidate and the workspace."""

    precision: str
    layout: Layout
    sequence: tuple[str, ...]  # These are the labels of its steps.
    embedding: Embedding
    cache: Cache
    env: Environment
    cudnn: str | None  # This says which install, where a run measures several.
    deterministic: bool = False
    api: Api = Api.LEGACY
    direction: Direction = Direction.FORWARD

    @classmethod
    def of(cls, row: StoredSetting, cudnn: str | None = None) -> "Setting":
        """Returns the setting of a stored row."""
        env = tuple(sorted(row.env.items()))
        return cls(
            row.precision, row.layout, row.sequence, **switches_of(row), env=env, cudnn=cudnn
        )

    def spelt(self) -> dict[str, str]:
        """Returns each axis's value as text, by the axis's name. An unused axis has no text."""
        return {
            "precision": self.precision,
            "layout": self.layout.value,
            "sequence": "+".join(self.sequence),
            **{switch.name: spell_switch(getattr(self, switch.name)) for switch in SWITCHES},
            "env": " ".join(f"{name}={value}" for name, value in self.env),
            "cudnn": self.cudnn or "",
        }

    def labels(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the values that are always named, and then NAME=VALUE for each unusual one."""
        return _labels(self)


@lru_cache(maxsize=1024)  # The thousands of cases of a sweep share a few settings.
def _labels(setting: Setting) -> tuple[tuple[str, ...], tuple[str, ...]]:
    spelt = setting.spelt()
    moved = [each for each in SWITCHES if getattr(setting, each.name) is not each.default]
    unusual = [
        *((each.name, spelt[each.name]) for each in moved if not each.after_variables),
        *setting.env,
        *((each.name, spelt[each.name]) for each in moved if each.after_variables),
        *([] if setting.cudnn is None else [("cudnn", setting.cudnn)]),
    ]
    always = spelt["precision"], spelt["layout"], spelt["sequence"]
    return always, tuple(f"{name}={value}" for name, value in unusual)


def cudnn_suffix(label: str | None) -> str:
    """Returns the end of the id of a case that runs on one of several cuDNNs."""
    return "" if label is None else f"/cudnn={label}"


class Work(NamedTuple):
    """One layer at one shape and setting. Cases that share it can be ranked against each other."""

    layer: str
    geometry: Geometry
    setting: Setting


class CaseKey(NamedTuple):
    """Everything that tells a case from the others of a sweep."""

    work: Work
    candidate: Candidate
    workspace: str  # This is the limit's label, such as 16MiB or required.

    @property
    def id(self) -> str:
        """The key as text, which is the same on every machine and in every version."""
        layer, geometry, setting = self.work
        always, unusual = setting.labels()
        shape = format_shape(geometry.input), geometry.filter_label
        return "/".join((layer, *shape, *always, self.candidate, f"ws={self.workspace}", *unusual))
