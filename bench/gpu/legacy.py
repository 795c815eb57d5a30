"""The provider for cuDNN's legacy API: it lists a layer's candidates and prepares their calls."""

import ctypes
from typing import Any

from bench.check.operands import output_scale
from bench.gpu import cudnn_api as api
from bench.gpu.context import GpuContext
from bench.gpu.cudnn import ALLOCATION_FAILED
from bench.gpu.descriptors import Descriptors
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call
from bench.gpu.resource import Resource
from bench.gpu.tensors import Tensors
from bench.gpu.workspace import WorkspaceLoan
from bench.model.axes import Layout
from bench.model.case import Case, StepKind
from bench.model.precision import DataType
from bench.model.summary import Resolved, Status

_MAX_CANDIDATES = 32  # an algorithm can be listed once for each math type
_ALGORITHMS = {number: algorithm for algorithm, number in api.ALGORITHMS.items()}
_MATH_TYPES = {number: math for math, number in api.MATH_TYPES.items()}

# cuDNN reads alpha and beta through host pointers, as floats for every type but double.
_ONE = ctypes.c_float(1.0)
_ZERO = ctypes.c_float(0.0)


class LegacyConvolution(Resource):
    """One layer at one precision and layout."""

    def __init__(self, context: GpuContext, case: Case) -> None:
        self._context = context
        self._precision = case.precision
        self._fused = case.fused
        if case.precision.storage is DataType.INT8:
            _check_int8(case)
        with self._acquiring() as stack:
            self._described = stack.enter_context(
                Descriptors(
                    context.cudnn, case.run_geometry, case.precision, case.layout, case.embedding
                )
            )
        self._alpha = ctypes.c_float(output_scale(case.run_geometry, case.precision.storage))

    def workspace_bytes(self, choice: Resolved) -> int:
        """The least that a candidate needs. Raises if cuDNN does not support it."""
        self._described.set_math(choice.math)
        size = ctypes.c_size_t()
        algorithm = api.ALGORITHMS[choice.algorithm]
        self._context.cudnn.call(
            "cudnnGetConvolutionForwardWorkspaceSize", *self._layer(), algorithm, ctypes.byref(size)
        )
        return size.value

    def heuristic(self) -> list[Resolved]:
        """cuDNN's ranking, made without running anything."""
        return self._rank("cudnnGetConvolutionForwardAlgorithm_v7", self._layer(), ())

    def find(self, tensors: Tensors, workspace: WorkspaceLoan) -> list[Resolved]:
        """cuDNN's ranking, made by running what fits in the workspace. Overwrites y.

        If nothing fits, it lists the candidates that wanted more.
        """
        handle, x, w, convolution, y = self._layer()
        buffers = (x, tensors.x.address, w, tensors.w.address, convolution, y, tensors.y.address)
        return self._rank(
            "cudnnFindConvolutionForwardAlgorithmEx",
            (handle, *buffers),
            (workspace.address, workspace.size_bytes),
        )

    def conv_call(self, choice: Resolved, tensors: Tensors, workspace: WorkspaceLoan) -> Call:
        """y = x * w or, fused, relu(x * w + bias).

        Valid until the next query, which may change the math type.
        """
        self._described.set_math(choice.math)
        handle, x, w, convolution, y = self._layer()
        arguments = (
            handle,
            *(ctypes.addressof(self._alpha), x, tensors.x.address),
            *(w, tensors.w.address),
            *(convolution, api.ALGORITHMS[choice.algorithm]),
            *(workspace.address, workspace.size_bytes),
            *(ctypes.addressof(_ZERO), y, tensors.y.address),
        )
        if not self._fused:
            return self._context.cudnn.prepared("conv", "cudnnConvolutionForward", *arguments)
        # The last three above are then the side input, which is required even at a weight of 0.
        return self._context.cudnn.prepared(
            "conv_bias_relu",
            "cudnnConvolutionBiasActivationForward",
            *arguments,
            *(self._described.bias, tensors.bias.address),
            self._described.relu,
            *(y, tensors.y.address),
        )

    def bias_call(self, tensors: Tensors) -> Call:
        """Adds each filter's bias to y, in place."""
        return self._context.cudnn.prepared(
            "bias",
            "cudnnAddTensor",
            self._context.handle,
            *(ctypes.addressof(_ONE), self._described.bias, tensors.bias.address),
            *(ctypes.addressof(_ONE), self._described.y, tensors.y.address),
        )

    def relu_call(self, tensors: Tensors) -> Call:
        """ReLU on y, in place."""
        return self._context.cudnn.prepared(
            "relu",
            "cudnnActivationForward",
            self._context.handle,
            self._described.relu,
            *(ctypes.addressof(_ONE), self._described.y, tensors.y.address),
            *(ctypes.addressof(_ZERO), self._described.y, tensors.y.address),
        )

    def _layer(self) -> tuple[int, int, int, int, int]:
        described = self._described
        return self._context.handle, described.x, described.w, described.convolution, described.y

    def _rank(self, function: str, head: tuple[int, ...], tail: tuple[int, ...]) -> list[Resolved]:
        self._described.set_math(self._precision.math)
        count = ctypes.c_int()
        results = (api.AlgorithmPerformance * _MAX_CANDIDATES)()
        self._context.cudnn.call(function, *head, len(results), ctypes.byref(count), results, *tail)
        entries = [entry for entry in results[: count.value] if entry.algo in _ALGORITHMS]
        usable = [entry for entry in entries if entry.status == 0]
        if not usable:
            # Too small a workspace reads as a failed allocation. The caller learns what they need.
            short_of_memory = ALLOCATION_FAILED[self._context.cudnn.major]
            usable = [entry for entry in entries if entry.status in short_of_memory]
        if entries and not usable:
            raise self._context.cudnn.decode(entries[0].status, function)
        return [self._within_precision(entry) for entry in usable]

    def _within_precision(self, entry: Any) -> Resolved:
        math = _MATH_TYPES.get(entry.mathType)
        if math is None or not self._precision.permits(math):
            math = self._precision.math
        return Resolved(_ALGORITHMS[entry.algo], math)


def _check_int8(case: Case) -> None:
    if case.layout is not Layout.NHWC:
        reason = "bench runs int8 only in NHWC, as cuDNN's legacy API asks; use layout: NHWC"
        raise CaseError(Status.UNSUPPORTED, reason)
    if any(step.kind is StepKind.BIAS for step in case.sequence):
        reason = "an int8 layer's bias is added before y is rounded; use conv_bias_relu"
        raise CaseError(Status.UNSUPPORTED, reason)
