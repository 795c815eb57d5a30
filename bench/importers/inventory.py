"""Collects what an imported file holds: its distinct layers, and what had to be left out."""

from collections import Counter
from dataclasses import dataclass, field

from bench.config.faults import Invalid
from bench.config.scalars import INT_MAX
from bench.config.shapes import ShapeFaults, Sizes, TypedShape, build_geometry
from bench.model.axes import Embedding, Layout
from bench.model.candidate import Candidate
from bench.model.geometry import Geometry
from bench.model.precision import Precision
from bench.units import format_shape


@dataclass(frozen=True)
class Convolution:
    """One distinct layer. A setting that the file does not give is None."""

    geometry: Geometry
    precision: Precision | None = None
    layout: Layout | None = None
    algorithm: Candidate | None = None
    steps: tuple[str, ...] = ("conv",)
    embedding: Embedding | None = None


@dataclass
class Inventory:
    """The layers, omissions and notes of one file, each in order of first appearance."""

    kind: str  # "an ONNX model"
    counts: Counter[Convolution] = field(default_factory=Counter)
    names: dict[Convolution, str] = field(default_factory=dict)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # what, and why
    notes: dict[str, None] = field(default_factory=dict)
    workspace_bytes: int = 0  # the most that the application gave any call

    def add(self, convolution: Convolution, name: str = "", count: int = 1) -> None:
        """Counts a layer. One that repeats keeps its first name."""
        self.counts[convolution] += count
        self.names.setdefault(convolution, name)

    def leave_out(self, what: str, reason: str, count: int = 1) -> None:
        """Records something that the config will lack."""
        self.left_out[what, reason] += count

    def note(self, text: str) -> None:
        """Adds a note, which is shown once however often it applies."""
        self.notes[text] = None


def geometry_of(
    x: Sizes,
    w: Sizes,
    stride: Sizes,
    pads: tuple[Sizes, Sizes],
    dilation: Sizes,
    groups: int,
) -> Geometry:
    """Returns the geometry of tensors as libraries describe them.

    Raises Invalid with the reason to leave the layer out.
    """
    rank = len(x) - 2
    before, after = pads
    if not 1 <= rank <= 3:
        raise Invalid(f"its input has {len(x)} dimensions, and cuDNN takes 3 to 5")
    if any(len(sizes) != rank for sizes in (w[2:], stride, before, after, dilation)):
        raise Invalid("its input, filter, stride, padding and dilation differ in rank")
    if not all(1 <= size <= INT_MAX for size in (*x, *w, *stride, *dilation, groups)):
        raise Invalid(f"one of its sizes is outside 1 to {INT_MAX}")
    if min(*before, *after) < 0:
        raise Invalid("its padding is negative")
    if before != after:
        raise Invalid(
            f"uneven padding ({format_shape(before)} before, {format_shape(after)} after), "
            "and cuDNN's legacy API pads both sides alike"
        )
    if w[1] * groups != x[1]:
        raise Invalid(
            f"its input has {x[1]} channels, but its filter takes {w[1]} in each of {groups} groups"
        )
    try:
        return build_geometry(TypedShape(x, w[2:], w[0], stride, before, dilation, groups))
    except ShapeFaults as impossible:
        raise Invalid(impossible.faults[0][1].partition(". ")[0]) from None
