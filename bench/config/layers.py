"""Reads one layer of a config, and makes its cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from bench.config.axes import AXIS_KEYS, Axes, read_axes
from bench.config.environment import environments
from bench.config.faults import Faults, Invalid
from bench.config.grid import SHAPE_KEYS, Grid, read_grids
from bench.config.nodes import Pairs, Section
from bench.config.sampling import (
    MAX_DURATION_NS,
    SAMPLING_KEYS,
    SamplingChoice,
    check_timeout_can_be_met,
    read_sampling,
)
from bench.config.scalars import free_name, time_ns, whole
from bench.config.shapes import Sizes, input_sizes
from bench.model.candidate import DEFAULT_ENGINES, Api
from bench.model.case import Case
from bench.model.geometry import Geometry
from bench.text import quote
from bench.units import format_shape

LAYER_KEYS = ("name", *SHAPE_KEYS, "count", "observed", "grid", *AXIS_KEYS, *SAMPLING_KEYS)
_ADVICE = {
    "size": "It belongs under grid.",
    "bias": "It is a step: write sequence: [conv, bias, relu], or remove it.",
    "padding_mode": "cuDNN pads with zeros only: remove it.",
    "depthwise": "Write groups: depthwise.",
    "dtype": "Did you mean precision?",
}


@dataclass(frozen=True)
class Layer:
    """A layer with what it inherits filled in."""

    line: int
    name: str | None
    count: int
    observed_ns: int | None
    observed_input: Sizes | None  # A `batch` above the layer may replace a part of this.
    grids: tuple[Grid, ...]
    axes: Axes
    sampling: SamplingChoice

    @property
    def case_count(self) -> int:
        """How many cases it makes at most, found without making them."""
        return sum(grid.size * self.axes.cases_per_shape(grid.ranks) for grid in self.grids)

    def cases(self, faults: Faults) -> Iterator[Case]:
        """Yields the layer's cases, in the order of the sweep."""
        axes = self.axes
        shapes = list(
            dict.fromkeys(each for grid in self.grids for each in grid.geometries(faults))
        )
        name = self.name or name_from(shapes)
        if not shapes:
            return
        for geometry, (precision, layout), steps, env in product(
            shapes, axes.formats(), axes.sequences, environments(axes.variables)
        ):
            sampling = self.sampling.for_shape(geometry, len(steps))
            runs = (
                (switches, algorithm)
                for switches in axes.switch_positions(geometry.rank)
                if switches["api"] is Api.LEGACY or precision.is_preset
                for algorithm in axes.candidates(switches["api"], switches["direction"])
            )
            for (switches, algorithm), workspace in product(runs, axes.workspaces):
                yield Case(
                    layer=name,
                    geometry=geometry,
                    precision=precision,
                    layout=layout,
                    sequence=steps,
                    algorithm=algorithm,
                    workspace=workspace,
                    env=env,
                    count=self.count,
                    observed_ns=self._observed_at(geometry),
                    sampling=sampling,
                    engines=axes.engines if switches["api"] is Api.GRAPH else DEFAULT_ENGINES,
                    **switches,
                )

    def _observed_at(self, geometry: Geometry) -> int | None:
        """Returns the observed time, unless this is another shape than the one that took it."""
        return self.observed_ns if geometry.input == self.observed_input else None


def _observed_ns(text: str) -> int:
    observed_ns = time_ns(text)
    if not 0 < observed_ns <= MAX_DURATION_NS:
        raise Invalid(f"{quote(text)} is out of range. Give one call's GPU time, such as 410us.")
    return observed_ns


def read_layer(table: Pairs, axes: Axes, sampling: SamplingChoice, faults: Faults) -> Layer:
    """Reads a layer, which inherits the top level's axes and sampling."""
    section = Section(table, LAYER_KEYS, faults, _ADVICE)
    name = section.text("name", free_name)
    axes = read_axes(section, axes)
    # The observed time is that of one shape in one direction.
    is_single = "grid" not in section and len(axes.switches["direction"]) == 1
    is_observed = "observed" in section and is_single
    own = read_sampling(section, sampling)
    if own.timeout_line is not None:
        subject = "timeout"
        if own is not sampling and "timeout" not in section:
            subject += f" of {quote(name)}" if name else f" of the layer on line {table.line}"
        faults.attempt(own.timeout_line, subject, check_timeout_can_be_met, own.sampling)
    return Layer(
        line=table.line,
        name=name,
        count=section.text("count", whole) or 1,
        observed_ns=section.text("observed", _observed_ns),
        observed_input=section.value("input", input_sizes) if is_observed else None,
        grids=tuple(read_grids(section, axes.batches)),
        axes=axes,
        sampling=own,
    )


def name_from(shapes: Sequence[Geometry]) -> str:
    """Names a layer by what its shapes share, so that adding a batch size renames nothing."""
    columns = zip(*map(_name_parts, shapes), strict=True)
    return "-".join(parts[0] for parts in columns if parts[0] and len(set(parts)) == 1) or "grid"


def _name_parts(geometry: Geometry) -> tuple[str, ...]:
    return (
        f"c{geometry.input[1]}",
        format_shape(geometry.input[2:]),
        f"f{geometry.filters}",
        f"k{format_shape(geometry.kernel)}",
        f"s{format_shape(geometry.stride)}" if max(geometry.stride) > 1 else "",
        f"p{format_shape(geometry.pad)}" if max(geometry.pad) > 0 else "",
        f"d{format_shape(geometry.dilation)}" if max(geometry.dilation) > 1 else "",
        f"g{geometry.groups}" if geometry.groups > 1 else "",
    )
