"""Runs convolutions through cuDNN's legacy API, as a `Provider`."""

import ctypes
from itertools import product
from typing import Any, TypeVar

from bench.check.operands import output_scale
from bench.gpu import cudnn_api as api
from bench.gpu.context import GpuContext
from bench.gpu.cudnn import ALLOCATION_FAILED
from bench.gpu.descriptors import Descriptors
from bench.gpu.loop import Call
from bench.gpu.memory import WorkspaceLoan
from bench.gpu.resource import Resource
from bench.gpu.tensors import Tensors
from bench.model.candidate import LEGACY_ALGORITHMS, NONDETERMINISTIC_ALGORITHMS, Algorithm
from bench.model.case import Case, StepKind
from bench.model.operation import TensorName
from bench.model.precision import MathType
from bench.model.summary import Resolved

T = TypeVar("T")

_MAX_CANDIDATES = 32  # an algorithm can be listed once for each math type
_MATH_TYPES = {number: math for math, number in api.MATH_TYPES.items()}

# cuDNN reads alpha and beta through host pointers, as floats for every type but double.
_ONE = ctypes.c_float(1.0)
_ZERO = ctypes.c_float(0.0)


class LegacyConvolution(Resource):
    """The provider of one case on the legacy API. `Provider` documents its methods."""

    def __init__(self, context: GpuContext, case: Case) -> None:
        self._context = context
        self._case = case
        self._operation = case.operation
        self._precision = case.precision
        self._algorithms = LEGACY_ALGORITHMS[case.direction]
        self._functions = api.FUNCTIONS[case.direction]
        with self._acquiring() as stack:
            self._described = stack.enter_context(
                Descriptors(
                    context.cudnn, case.operation, case.precision, case.layout, case.embedding
                )
            )
        self._alpha = ctypes.c_float(output_scale(case.operation, case.precision.storage))

    def named_candidate(self) -> Resolved | None:
        """Returns the algorithm that the case names, with its precision's math type."""
        algorithm = self._case.algorithm
        if algorithm not in self._algorithms:
            return None
        return Resolved(algorithm, self._precision.math)

    def search_space(self, most_bytes: int) -> list[Resolved]:
        """Returns every algorithm with every math type that the precision permits."""
        math_types = filter(self._precision.permits, MathType)
        return [Resolved(*pair) for pair in product(self._algorithms, math_types)]

    def workspace_bytes(self, choice: Resolved) -> int:
        """Asks cuDNN for the least workspace that an algorithm needs."""
        self._described.set_math(choice.math)
        size = ctypes.c_size_t()
        algorithm = self._algorithms.index(choice.algorithm)
        self._context.cudnn.call(
            self._functions.workspace, *self._layer(), algorithm, ctypes.byref(size)
        )
        return size.value

    def heuristic(self) -> list[Resolved]:
        """Asks cuDNN's heuristic to rank the algorithms."""
        return self._rank(self._functions.heuristic, self._layer(), ())

    def find(self, tensors: Tensors, workspace: WorkspaceLoan) -> list[Resolved]:
        """Has cuDNN time the algorithms that fit in the workspace, and returns its ranking.

        If nothing fits, it lists the candidates that wanted more.
        """
        first, second, result = self._described_buffers(tensors)
        return self._rank(
            self._functions.find,
            (self._context.handle, *first, *second, self._described.convolution, *result),
            (workspace.address, workspace.size_bytes),
        )

    def planning_ns(self, choice: Resolved) -> tuple[float | None, float | None]:
        """Measures nothing, since this API builds its plans inside the convolution call."""
        return None, None

    def conv_call(self, choice: Resolved, tensors: Tensors, workspace: WorkspaceLoan) -> Call:
        """Prepares the case's convolution, with any bias and ReLU that are fused into it.

        Valid until the next query, which may change the math type.
        """
        self._described.set_math(choice.math)
        described, kind = self._described, self._case.convolution
        first, second, result = self._described_buffers(tensors)
        arguments = (
            self._context.handle,
            *(ctypes.addressof(self._alpha), *first, *second),
            *(described.convolution, self._algorithms.index(choice.algorithm)),
            *(workspace.address, workspace.size_bytes),
            *(ctypes.addressof(_ZERO), *result),
        )
        if kind is StepKind.CONV:
            return self._context.cudnn.prepared(kind.value, self._functions.run, *arguments)
        # The last three above are then the side input, which is required even at a weight of 0.
        return self._context.cudnn.prepared(
            kind.value,
            "cudnnConvolutionBiasActivationForward",
            *arguments,
            *(described.bias, tensors.bias.address),
            described.relu if kind is StepKind.CONV_BIAS_RELU else described.identity,
            *result,
        )

    def bias_call(self, tensors: Tensors) -> Call:
        """Prepares `cudnnAddTensor` to add the bias to the result."""
        return self._context.cudnn.prepared(
            "bias",
            "cudnnAddTensor",
            self._context.handle,
            *(ctypes.addressof(_ONE), self._described.bias, tensors.bias.address),
            *(ctypes.addressof(_ONE), self._described.result, tensors.result.address),
        )

    def relu_call(self, tensors: Tensors) -> Call:
        """Prepares `cudnnActivationForward` to apply ReLU to the result."""
        return self._context.cudnn.prepared(
            "relu",
            "cudnnActivationForward",
            self._context.handle,
            self._described.relu,
            *(ctypes.addressof(_ONE), self._described.result, tensors.result.address),
            *(ctypes.addressof(_ZERO), self._described.result, tensors.result.address),
        )

    def _layer(self) -> tuple[int, int, int, int, int]:
        """Returns the arguments that every query begins with."""
        described = self._described
        first, second, result = self._in_call_order(described.x, described.w, described.y)
        return self._context.handle, first, second, described.convolution, result

    def _described_buffers(self, tensors: Tensors) -> list[tuple[int, int]]:
        """Returns the descriptor and the address of each operand, and then of the result."""
        described = self._described
        return self._in_call_order(
            (described.x, tensors.x.address),
            (described.w, tensors.w.address),
            (described.y, tensors.y.address),
        )

    def _in_call_order(self, x: T, w: T, y: T) -> list[T]:
        by_name = {TensorName.X: x, TensorName.W: w, TensorName.Y: y}
        return [by_name[name] for name in (*self._operation.operands, self._operation.result)]

    def _rank(self, function: str, head: tuple[int, ...], tail: tuple[int, ...]) -> list[Resolved]:
        self._described.set_math(self._precision.math)
        count = ctypes.c_int()
        results = (api.AlgorithmPerformance * _MAX_CANDIDATES)()
        self._context.cudnn.call(function, *head, len(results), ctypes.byref(count), results, *tail)
        entries = [entry for entry in results[: count.value] if self._may_choose(entry)]
        usable = [entry for entry in entries if entry.status == 0]
        if not usable:
            # Too small a workspace reads as a failed allocation. The caller learns what they need.
            short_of_memory = ALLOCATION_FAILED[self._context.cudnn.major]
            usable = [entry for entry in entries if entry.status in short_of_memory]
        if entries and not usable:
            raise self._context.cudnn.decode(entries[0].status, function)
        return [self._within_precision(entry) for entry in usable]

    def _may_choose(self, entry: Any) -> bool:
        """Says whether an entry of the ranking suits the case, in ways that cuDNN is not told."""
        if not 0 <= entry.algo < len(self._algorithms):
            return False
        algorithm = self._algorithms[entry.algo]
        if self._case.deterministic:
            # Only an entry that succeeded is sure to have its determinism filled in.
            varies = entry.status == 0 and entry.determinism != api.DETERMINISTIC
            if varies or algorithm in NONDETERMINISTIC_ALGORITHMS:
                return False
        # cuDNN documents the identity activation for this algorithm alone.
        bias_only = self._case.convolution is StepKind.CONV_BIAS
        return not bias_only or algorithm == Algorithm.IMPLICIT_PRECOMP_GEMM

    def _within_precision(self, entry: Any) -> Resolved:
        math = _MATH_TYPES.get(entry.mathType)
        if math is None or not self._precision.permits(math):
            math = self._precision.math
        return Resolved(self._algorithms[entry.algo], math)
