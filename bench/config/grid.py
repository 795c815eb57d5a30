"""Expands a layer into its shapes, by crossing its own keys with its grid and its batches."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from bench.config import shapes
from bench.config.faults import Faults
from bench.config.nodes import Node, Pairs, Section, items_of
from bench.config.shapes import Derived, ShapeFaults, TypedShape, build_geometry
from bench.model.geometry import Geometry

# In the order in which they nest: the last changes fastest.
_READERS: dict[str, Callable[[Node], Hashable]] = {
    "input": shapes.input_sizes,
    "batch": shapes.number,
    "channels": shapes.number,
    "size": shapes.sizes,
    "filters": shapes.number,
    "kernel": shapes.sizes,
    "stride": shapes.sizes,
    "pad": shapes.padding,
    "dilation": shapes.sizes,
    "groups": shapes.group_count,
}
GRID_KEYS = tuple(_READERS)
SHAPE_KEYS = tuple(key for key in GRID_KEYS if key not in ("batch", "size"))

_EXAMPLES = {"input": "1x64x56x56", "filters": "64", "kernel": "3"}


@dataclass(frozen=True)
class GridValues:
    """The values that one key takes in a grid. A faulty key has none."""

    line: int
    values: tuple[Hashable, ...]


@dataclass(frozen=True)
class Grid:
    """A set of keys with their values, in which every combination is a shape."""

    line: int
    choices: dict[str, GridValues]

    @property
    def size(self) -> int:
        """Returns the number of combinations."""
        return prod(len(choice.values) for choice in self.choices.values())

    @property
    def ranks(self) -> set[int]:
        """Returns the numbers of spatial axes that the grid's inputs have."""
        return {len(each) - 2 for each in self.choices["input"].values if isinstance(each, tuple)}

    def geometries(self, faults: Faults) -> Iterator[Geometry]:
        """Yields the shapes that are possible. Each key is blamed for one shape at most."""
        keys = [key for key in GRID_KEYS if key in self.choices]
        blamed: set[str] = set()
        for values in product(*(self.choices[key].values for key in keys)):
            fields: dict[str, Any] = dict(zip(keys, values, strict=True))
            try:
                yield build_geometry(TypedShape(**fields))
            except ShapeFaults as impossible:
                for key, message in impossible.faults:
                    if key not in blamed:
                        faults.add(self.choices.get(key, self).line, f"{key}: {message}")
                blamed.update(key for key, _ in impossible.faults)


def read_grids(layer: Section, batches: tuple[int, ...]) -> Iterator[Grid]:
    """Yields a layer's grids. A layer with none is a grid of one shape."""
    own = _own_choices(layer)
    if batches:
        own["batch"] = GridValues(layer.line, batches)
    for varied in _varied_choices(layer):
        choices = own | varied
        if _is_complete(choices, layer):
            _warn_of_images(choices["input"], layer)
            yield Grid(layer.line, choices)


def _warn_of_images(inputs: GridValues, layer: Section) -> None:
    if "embedding" in layer:  # Whoever names one means a 1-D layer.
        return
    for shape in inputs.values:
        if isinstance(shape, tuple) and (doubt := shapes.doubt_about_input(shape)):
            layer.faults.warn(inputs.line, f"input: {doubt}")


def _own_choices(layer: Section) -> dict[str, GridValues]:
    values: dict[str, Any] = {
        key: layer.value(key, _READERS[key]) for key in SHAPE_KEYS if key in layer
    }
    # Outside a grid, PyTorch's in_channels only repeats what the input says.
    channels, shape = values.pop("channels", None), values.get("input")
    if channels and shape and channels != shape[1]:
        layer.faults.add(
            layer.entries["channels"].line,
            f"channels: it is {channels}, but the input's second size is {shape[1]}. "
            "Make them agree, or remove it.",
        )
    return {
        key: GridValues(layer.entries[key].line, () if value is None else (value,))
        for key, value in values.items()
    }


def _varied_choices(layer: Section) -> Iterator[dict[str, GridValues]]:
    if "grid" not in layer:
        yield {}
        return
    for node in layer.value("grid", items_of) or ():
        if not isinstance(node, Pairs):
            layer.faults.add(
                node.line,
                "grid: this is not a mapping. Name what varies, such as {size: [7, 14, 28]}.",
            )
            continue
        grid = Section(node, GRID_KEYS, layer.faults)
        yield {
            key: GridValues(entry.line, grid.axis(key, _READERS[key]) or ())
            for key, entry in grid.entries.items()
        }


def _is_complete(choices: dict[str, GridValues], layer: Section) -> bool:
    missing = [key for key in _EXAMPLES if key not in choices]
    depthwise = "groups" in choices and set(choices["groups"].values) <= {Derived.DEPTHWISE}
    if depthwise and "filters" in missing:
        missing.remove("filters")
    for key in missing:
        if key not in layer.misspelt:
            message = f"the layer has no {key}. Add it, such as {key}: {_EXAMPLES[key]}."
            layer.faults.add(layer.line, message)
    return not missing
