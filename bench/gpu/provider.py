"""Declares what a worker needs from a cuDNN API, and opens the provider that a case runs on.

A provider turns a case into prepared calls. The worker knows nothing else of the API behind them.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Protocol

from bench.gpu.context import GpuContext
from bench.gpu.engines import GraphConvolution
from bench.gpu.failure import CaseError
from bench.gpu.legacy import LegacyConvolution
from bench.gpu.loop import Call
from bench.gpu.memory import WorkspaceLoan
from bench.gpu.tensors import Tensors
from bench.model.axes import Layout
from bench.model.candidate import Algorithm, Api
from bench.model.case import Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import PRESETS
from bench.model.refusals import refusal
from bench.model.summary import Resolved, Status

# Every working cuDNN runs this case, with no workspace.
SIMPLEST_CASE = Case(
    layer="start-up",
    geometry=Geometry((1, 4, 8, 8), 4, (3, 3), (1, 1), (1, 1), (1, 1)),
    precision=PRESETS["tf32"],
    layout=Layout.NCHW,
    sequence=(Step(StepKind.CONV),),
    algorithm=Algorithm.IMPLICIT_GEMM,
    workspace=0,
)


class Provider(Protocol):
    """Lists the candidates of one case, and prepares their calls.

    Each method raises a `CaseError` for what cuDNN refuses.
    """

    def named_candidate(self) -> Resolved | None:
        """Returns the candidate that the case names, or None if it lets cuDNN choose."""

    def heuristic(self) -> Iterable[Resolved]:
        """Returns cuDNN's ranking of the candidates, made without running anything."""

    def search_space(self, most_bytes: int) -> list[Resolved]:
        """Returns every candidate that `find` may run with so much workspace, and perhaps more."""

    def find(self, tensors: Tensors, workspace: WorkspaceLoan) -> list[Resolved]:
        """Ranks the candidates by running those that fit in the workspace, which overwrites y.

        If none fits, it lists those that wanted more.
        """

    def workspace_bytes(self, choice: Resolved) -> int:
        """Returns the least workspace that a candidate needs."""

    def planning_ns(self, choice: Resolved) -> tuple[float | None, float | None]:
        """Measures the host's time to query the heuristic, and to build a candidate's plan."""

    def conv_call(self, choice: Resolved, tensors: Tensors, workspace: WorkspaceLoan) -> Call:
        """Prepares the case's convolution. The call is valid until the provider's next query."""

    def bias_call(self, tensors: Tensors) -> Call:
        """Prepares the call that adds each filter's bias to y, in place."""

    def relu_call(self, tensors: Tensors) -> Call:
        """Prepares the call that applies ReLU to y, in place."""


def open_provider(context: GpuContext, case: Case) -> AbstractContextManager[Provider]:
    """Describes a case to cuDNN, and returns its provider for use in a `with` statement."""
    if reason := refusal(case):
        raise CaseError(Status.UNSUPPORTED, reason)
    if case.direction is Direction.BACKWARD_FILTER:
        context.cudnn.load_training_libraries()
    if case.api is Api.GRAPH:
        return GraphConvolution(context, case)
    return LegacyConvolution(context, case)
