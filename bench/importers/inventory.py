"""Collects what an imported file holds: its distinct layers, and what had to be left out."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import gcd

from bench.config.faults import Invalid
from bench.model.axes import Embedding, Layout
from bench.model.candidate import Api, Candidate
from bench.model.case import at_least_2d
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import DataType, Precision


@dataclass(frozen=True)
class Convolution:
    """One distinct layer. A setting that the file does not give is None."""

    geometry: Geometry
    precision: Precision | None = None
    layout: Layout | None = None
    algorithm: Candidate | None = None
    steps: tuple[str, ...] = ("conv",)
    embedding: Embedding | None = None
    direction: Direction = Direction.FORWARD
    api: Api = Api.LEGACY
    deterministic: bool = False

    def __post_init__(self) -> None:
        is_int8 = self.precision and self.precision.storage is DataType.INT8
        if is_int8 and self.direction is not Direction.FORWARD:
            raise Invalid("cuDNN has no transposed or backward convolution in int8")

    def unembedded(self) -> "Convolution":
        """Turns a 2-D layer one pixel high or wide into a 1-D one with that embedding."""
        flat = self.geometry
        if flat.rank != 2:
            return self
        for axis, embedding in ((1, Embedding.ROW), (0, Embedding.COLUMN)):
            line = replace(
                flat,
                input=(*flat.input[:2], flat.input[2 + axis]),
                kernel=(flat.kernel[axis],),
                stride=(flat.stride[axis],),
                pad=(flat.pad[axis],),
                dilation=(flat.dilation[axis],),
            )
            if line.input[2] > 1 and at_least_2d(line, embedding) == flat:
                return replace(self, geometry=line, embedding=embedding)
        return self


@dataclass
class Inventory:
    """The layers, omissions and notes of one file, each in order of first appearance."""

    kind: str  # "an ONNX model"
    counts: Counter[Convolution] = field(default_factory=Counter)
    names: dict[Convolution, str] = field(default_factory=dict)
    observed_ns: dict[Convolution, int] = field(default_factory=dict)  # GPU time of one call
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # what, and why
    adjusted: dict[tuple[str, str], None] = field(default_factory=dict)  # what, and how
    notes: dict[str, None] = field(default_factory=dict)
    workspace_bytes: int = 0  # the most that the application gave any call

    def add(self, convolution: Convolution, name: str = "", count: int = 1) -> None:
        """Counts a layer. One that repeats keeps its first name."""
        self.counts[convolution] += count
        self.names.setdefault(convolution, name)

    def leave_out(self, what: str, reason: str, count: int = 1) -> None:
        """Records a convolution that the config will lack."""
        self.left_out[what, reason] += count

    def adjust(self, what: str, how: str | None) -> None:
        """Records how a layer of the config differs from the file's, if it does."""
        if how:
            self.adjusted[what, how] = None

    def note(self, text: str) -> None:
        """Adds a note, which is shown once however often it applies."""
        self.notes[text] = None

    def note_passes(self, recording: str) -> None:
        """Points out counts that suggest several passes in one recording, such as a "log"."""
        counts = self.counts.values()
        if len(counts) > 1 and (passes := gcd(*counts)) > 1:
            self.note(
                f"Every count is a multiple of {passes:,}, so the {recording} may hold that many "
                "passes of the network. Totals will cover them all."
            )
