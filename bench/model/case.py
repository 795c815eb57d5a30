"""Declares a case, which is one thing to measure, and how long it is sampled."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from bench.model.axes import (
    Cache,
    CaseKey,
    Embedding,
    Environment,
    Layout,
    Setting,
    Work,
    switches_of,
)
from bench.model.candidate import DEFAULT_ENGINES, Api, Candidate
from bench.model.geometry import Geometry
from bench.model.operation import Direction, Operation
from bench.model.precision import DataType, Precision
from bench.units import exact_bytes

INT8_CHANNEL_MULTIPLE = 4


class WorkspaceRule(str, Enum):
    """A workspace limit that is not a size."""

    REQUIRED = "required"
    MAX = "max"


Workspace = int | WorkspaceRule


def workspace_label(workspace: Workspace) -> str:
    """Returns a limit as ids spell it, such as `0`, `16MiB`, `required` or `max`."""
    return workspace.value if isinstance(workspace, WorkspaceRule) else exact_bytes(workspace)


class StepKind(str, Enum):
    """The kinds of launch that a sequence can hold."""

    CONV = "conv"
    RELU = "relu"
    MEMSET = "memset"
    RELU_KERNEL = "relu_kernel"
    FILL = "fill"
    BIAS = "bias"
    CONV_BIAS = "conv_bias"
    CONV_BIAS_RELU = "conv_bias_relu"


CONVOLUTIONS = (StepKind.CONV, StepKind.CONV_BIAS, StepKind.CONV_BIAS_RELU)


@dataclass(frozen=True)
class Step:
    """One launch of an iteration. The steps beside the convolution work on its result.

    With a size, `memset` and `fill` clear scratch memory instead.
    """

    kind: StepKind
    size_bytes: int | None = None

    @property
    def label(self) -> str:
        """The step as ids spell it, such as `conv` or `memset:4B`."""
        if self.size_bytes is None:
            return self.kind.value
        return f"{self.kind.value}:{exact_bytes(self.size_bytes)}"


@dataclass(frozen=True)
class Sampling:
    """How much evidence to gather. It changes no case's identity."""

    repeats: int = 5
    duration_ns: int = 400_000_000
    iterations: int | None = None  # per pass; replaces duration_ns
    warmup_ns: int = 50_000_000
    timeout_ns: int = 60_000_000_000
    cold_start: bool = False
    extra_repeats: int | None = None  # None allows as many as `repeats`
    energy: bool = False  # whether to measure it, if the case is a choice or cuDNN's own pick

    @property
    def most_repeats(self) -> int:
        """The repeats that a case can get if it is disturbed, or contends for first place."""
        return self.repeats + (self.repeats if self.extra_repeats is None else self.extra_repeats)


@dataclass(frozen=True)
class Case:
    """One point of the sweep. Its sequence holds one of `CONVOLUTIONS`, at least once."""

    layer: str
    geometry: Geometry
    precision: Precision
    layout: Layout
    sequence: tuple[Step, ...]
    algorithm: Candidate
    workspace: Workspace
    env: Environment = ()
    count: int = 1  # how often the layer occurs in its network
    sampling: Sampling = Sampling()
    cudnn: str | None = None  # which copy, where a run measures several
    embedding: Embedding = Embedding.ROW  # only a 1-D layer has another
    cache: Cache = Cache.WARM
    deterministic: bool = False  # only candidates that give the same bits every time may run
    api: Api = Api.LEGACY
    direction: Direction = Direction.FORWARD
    engines: int = DEFAULT_ENGINES  # how many of the graph API's ranking are candidates
    observed_ns: int | None = None  # the GPU time that one call took in the user's own program

    @property
    def key(self) -> CaseKey:
        """What tells this case from the others of its sweep."""
        setting = Setting(
            self.precision.name,
            self.layout,
            tuple(step.label for step in self.sequence),
            **switches_of(self),
            env=self.env,
            cudnn=self.cudnn,
        )
        work = Work(self.layer, self.geometry, setting)
        return CaseKey(work, self.algorithm, workspace_label(self.workspace))

    @cached_property
    def id(self) -> str:
        """The key as text."""
        return self.key.id

    @property
    def run_geometry(self) -> Geometry:
        """The shape that cuDNN is given.

        At int8, channels and filters are padded to the multiple that it needs.

        Padding each group would multiply a grouped layer's work, so cuDNN gets that as it is.
        """
        geometry = self.geometry
        if self.precision.storage is not DataType.INT8 or geometry.groups > 1:
            return geometry
        images, channels, *sizes = geometry.input
        channels, filters = (n + -n % INT8_CHANNEL_MULTIPLE for n in (channels, geometry.filters))
        return replace(geometry, input=(images, channels, *sizes), filters=filters)

    @property
    def operation(self) -> Operation:
        """What cuDNN computes: the shape that it is given, in the case's direction."""
        return Operation(self.run_geometry, self.direction)

    @property
    def convolution(self) -> StepKind:
        """The step that runs the algorithm."""
        kinds = (step.kind for step in self.sequence if step.kind in CONVOLUTIONS)
        return next(kinds, StepKind.CONV)

    @property
    def fused(self) -> bool:
        """Whether the convolution's own call adds the bias, with or without a ReLU."""
        return self.convolution is not StepKind.CONV

    @property
    def bias_bytes(self) -> int:
        """The size of the bias, which is 0 unless a step adds one."""
        if self.fused or any(step.kind is StepKind.BIAS for step in self.sequence):
            channels = self.operation.result_shape[1]
            return channels * self.precision.storage.bias_type.size_bytes
        return 0

    @property
    def scratch_bytes(self) -> int:
        """The size of the buffer that sized `memset` and `fill` steps clear."""
        return max(step.size_bytes or 0 for step in self.sequence)

    @property
    def tensor_bytes(self) -> int:
        """The device memory that everything but the workspace takes."""
        operand_bytes = self.run_geometry.elements * self.precision.storage.size_bytes
        return operand_bytes + self.bias_bytes + self.scratch_bytes


def at_least_2d(geometry: Geometry, embedding: Embedding) -> Geometry:
    """Adds a height or a width of one to a 1-D layer, and returns any other as it is."""
    if geometry.rank > 1:
        return geometry

    def widened(length: int, added: int) -> tuple[int, int]:
        return (added, length) if embedding is Embedding.ROW else (length, added)

    return replace(
        geometry,
        input=(*geometry.input[:2], *widened(geometry.input[2], 1)),
        kernel=widened(geometry.kernel[0], 1),
        stride=widened(geometry.stride[0], 1),
        pad=widened(geometry.pad[0], 0),
        dilation=widened(geometry.dilation[0], 1),
    )
