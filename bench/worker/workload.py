"""Puts a case on the device, as calls that are ready to run."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from bench.check.compare import compare, wrong_reason
from bench.check.operands import make_operands
from bench.check.reference import ReferenceSample, expected_output, step_is_right
from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.graph import CaptureError, Graph
from bench.gpu.loop import Call, replay
from bench.gpu.memory import Buffer
from bench.gpu.provider import open_provider
from bench.gpu.resource import Resource
from bench.gpu.tensors import Tensors
from bench.model.axes import Cache
from bench.model.case import Case, Step, StepKind
from bench.model.precision import DataType
from bench.model.summary import OutputError, Status
from bench.runner.messages import ChosenAlgorithm
from bench.worker import budget

# Neighbouring cases mostly share a layer.
operands_of = functools.lru_cache(maxsize=1)(make_operands)


def open_tensors(context: GpuContext, case: Case) -> Tensors:
    """Allocates and fills a case's tensors, which come before any spare workspace."""
    operands = operands_of(case.operation, case.precision.storage)
    return context.workspace.giving_way_to(lambda: Tensors(case, operands, context.stream))


class Workload(Resource):
    """One case on the device, with its provider, its tensors and its loan of workspace."""

    def __init__(self, context: GpuContext, case: Case, choice: ChosenAlgorithm) -> None:
        self._context = context
        self._case = case
        self._choice = choice
        with self._acquiring() as stack:
            self.provider = stack.enter_context(open_provider(context, case))
            room_bytes = budget.make_room(context, case)
            budget.check_workspace(choice.required_bytes, room_bytes)
            self._tensors = stack.enter_context(open_tensors(context, case))
            zeros = functools.partial(Buffer, budget.flush_bytes(context.device, case))
            self._zeros = stack.enter_context(context.workspace.giving_way_to(zeros))
            self._workspace = stack.enter_context(
                context.workspace.lend(min(choice.given_bytes, room_bytes), choice.required_bytes)
            )

    @property
    def given_bytes(self) -> int:
        """The workspace that cuDNN is handed, which is less than was chosen if memory is short."""
        return self._workspace.size_bytes

    def conv(self) -> Call:
        """Prepares the convolution. Like any step, the call is valid until a capture fails."""
        return self.provider.conv_call(self._choice.resolved, self._tensors, self._workspace)

    def steps(self, sequence: Sequence[Step] | None = None) -> list[Call]:
        """Prepares one iteration of the case's sequence, or of one that needs no other buffers."""
        return [self._prepare(step) for step in sequence or self._case.sequence]

    def flush(self) -> Call | None:
        """Prepares the call that makes the cache cold, and runs it once. A warm case has none."""
        if self._case.cache is Cache.WARM:
            return None
        zeros, stream = self._zeros, self._context.stream
        if not zeros.size_bytes:
            raise CaseError(Status.UNSUPPORTED, "this GPU reports no L2 cache; use cache: warm")
        flush = self._context.kernels.flush(zeros, stream)
        self.run([zeros.memset_call("flush", 0, zeros.size_bytes, stream), flush])
        return flush

    def run(self, calls: Sequence[Call]) -> None:
        """Makes the calls once and waits for the GPU."""
        replay(calls)
        self._context.stream.synchronize()

    def output_of(self, conv: Call) -> NDArray[np.float32]:
        """Fills the result with wrong values, makes the call, and returns what it leaves there."""
        self._tensors.poison_output(self._context.stream)
        self.run([conv])
        return self._tensors.read_output(self._context.stream)

    def error_of(self, conv: Call, sample: ReferenceSample) -> OutputError:
        """Makes the call, and returns how far its output is from the reference sample."""
        case = self._case
        actual = self.output_of(conv)[sample.indices]
        expected = expected_output(case, sample.values, sample.indices)
        return compare(actual, expected, case.operation, case.precision, self._choice.resolved)

    def require_right(self, conv: Call, sample: ReferenceSample, how: str) -> None:
        """Ends the case as wrong unless the call's output is right.

        A refused call is fast and would win, so whatever is timed is also checked.
        """
        error = self.error_of(conv, sample)
        if not error.acceptable:
            raise CaseError(Status.WRONG, f"{how}, {wrong_reason(error)}")

    def require_right_steps(self, sample: ReferenceSample) -> None:
        """Checks the steps that a library could take amiss: a bias, and ReLU on int8."""
        case = self._case
        on_int8 = case.precision.storage is DataType.INT8
        doubtful = (StepKind.RELU, StepKind.RELU_KERNEL) if on_int8 else (StepKind.BIAS,)
        for step in dict.fromkeys(each for each in case.sequence if each.kind in doubtful):
            advice = "; at int8 try relu_kernel" if step.kind is StepKind.RELU else ""
            before = self.output_of(self.conv())[sample.indices]
            try:
                self.run([self._prepare(step)])
            except CaseError as error:
                raise CaseError(error.status, f"{error}{advice}") from None
            after = self._tensors.read_output(self._context.stream)[sample.indices]
            if not step_is_right(case, step.kind, before, after, sample.indices):
                raise CaseError(
                    Status.WRONG,
                    f"the {step.label} step leaves {case.operation.result.value} wrong{advice}",
                )

    @contextmanager
    def captured(self, calls: Sequence[Call], iterations: int = 1) -> Iterator[Graph]:
        """Captures the calls as a graph. After a `CaptureError`, prepare and warm them again."""
        try:
            with Graph(calls, iterations, self._context.stream) as graph:
                if not graph.nodes:
                    raise CaseError(Status.FAILED, "cuDNN reported success and launched nothing")
                yield graph
        except CaptureError:
            self._context.renew_stream()
            raise

    def _prepare(self, step: Step) -> Call:
        tensors, kernels, stream = self._tensors, self._context.kernels, self._context.stream
        cleared = tensors.result if step.size_bytes is None else tensors.scratch
        size_bytes = step.size_bytes or cleared.size_bytes
        match step.kind:
            case StepKind.CONV | StepKind.CONV_BIAS | StepKind.CONV_BIAS_RELU:
                return self.conv()
            case StepKind.BIAS:
                return self.provider.bias_call(tensors)
            case StepKind.RELU:
                return self.provider.relu_call(tensors)
            case StepKind.MEMSET:
                return cleared.memset_call(step.label, 0, size_bytes, stream)
            case StepKind.RELU_KERNEL:
                element_bytes = self._case.precision.storage.size_bytes
                return kernels.relu(step.label, tensors.result, element_bytes, stream)
            case StepKind.FILL:
                return kernels.fill(step.label, cleared, size_bytes, stream)
