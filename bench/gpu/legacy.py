"""Runs convolutions through cuDNN's legacy API, as a `Provider`."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from math import prod
from typing import Any

from bench.check.operands import output_scale
from bench.gpu import cudnn_api as api
from bench.gpu.context import GpuContext
from bench.gpu.cudnn import ALLOCATION_FAILED, Cudnn
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call
from bench.gpu.memory import WorkspaceLoan
from bench.gpu.resource import Resource
from bench.gpu.tensors import Tensors
from bench.model.axes import Embedding, Layout
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.case import Case, StepKind, at_least_2d
from bench.model.geometry import Geometry
from bench.model.precision import DataType, MathType, Precision
from bench.model.summary import Resolved, Status
from bench.units import format_shape

MAX_ELEMENTS = 2**31 - 1  # strides are C ints

_MAX_CANDIDATES = 32  # an algorithm can be listed once for each math type
_ALGORITHMS = {number: algorithm for algorithm, number in api.ALGORITHMS.items()}
_MATH_TYPES = {number: math for math, number in api.MATH_TYPES.items()}

# cuDNN reads alpha and beta through host pointers, as floats for every type but double.
_ONE = ctypes.c_float(1.0)
_ZERO = ctypes.c_float(0.0)


class Descriptors(Resource):
    """cuDNN's descriptors of x, w, y, the bias, the convolution and the ReLU.

    They need no GPU. A 1-D layer is described as a 2-D one.
    """

    def __init__(
        self,
        cudnn: Cudnn,
        geometry: Geometry,
        precision: Precision,
        layout: Layout,
        embedding: Embedding = Embedding.ROW,
    ) -> None:
        _check_size(geometry)
        geometry = at_least_2d(geometry, embedding)
        self._cudnn = cudnn
        self._layout = layout
        self._storage = api.DATA_TYPES[precision.storage]
        with self._acquiring() as stack:
            self.x = self._tensor(geometry.input, precision.storage, stack)
            self.y = self._tensor(geometry.output, precision.storage, stack)
            per_filter = (1, geometry.filters, *(1 for _ in geometry.kernel))
            self.bias = self._tensor(per_filter, precision.storage.bias_type, stack)
            self.w = self._filter(geometry.filter, stack)
            self.convolution = self._convolution(geometry, precision, stack)
            self.set_math(precision.math)
            self.relu = cudnn.create("ActivationDescriptor", stack)
            relu = (api.ACTIVATION_RELU, api.NOT_PROPAGATE_NAN, 0.0)
            cudnn.call("cudnnSetActivationDescriptor", self.relu, *relu)
            self._check_output(geometry.output)

    def set_math(self, math: MathType) -> None:
        """Sets the math type. Do so before every query: support and workspace depend on it."""
        self._cudnn.call("cudnnSetConvolutionMathType", self.convolution, api.MATH_TYPES[math])

    def _tensor(self, sizes: Sequence[int], storage: DataType, stack: ExitStack) -> int:
        strides = _packed_strides(sizes, self._layout)
        tensor = self._cudnn.create("TensorDescriptor", stack)
        description = (api.DATA_TYPES[storage], len(sizes), _ints(sizes), _ints(strides))
        self._cudnn.call("cudnnSetTensorNdDescriptor", tensor, *description)
        return tensor

    def _filter(self, sizes: Sequence[int], stack: ExitStack) -> int:
        weights = self._cudnn.create("FilterDescriptor", stack)
        description = (self._storage, api.LAYOUTS[self._layout], len(sizes), _ints(sizes))
        self._cudnn.call("cudnnSetFilterNdDescriptor", weights, *description)
        return weights

    def _convolution(self, geometry: Geometry, precision: Precision, stack: ExitStack) -> int:
        convolution = self._cudnn.create("ConvolutionDescriptor", stack)
        self._cudnn.call(
            "cudnnSetConvolutionNdDescriptor",
            convolution,
            len(geometry.kernel),
            _ints(geometry.pad),
            _ints(geometry.stride),
            _ints(geometry.dilation),
            api.CROSS_CORRELATION,
            api.DATA_TYPES[precision.accumulation],
        )
        self._cudnn.call("cudnnSetConvolutionGroupCount", convolution, geometry.groups)
        return convolution

    def _check_output(self, ours: tuple[int, ...]) -> None:
        theirs = _ints([0] * len(ours))
        query = (self.convolution, self.x, self.w, len(ours), theirs)
        self._cudnn.call("cudnnGetConvolutionNdForwardOutputDim", *query)
        if tuple(theirs) != ours:
            reason = f"cuDNN expects an output of {format_shape(theirs)}, not {format_shape(ours)}"
            raise CaseError(Status.FAILED, reason)


def _check_size(geometry: Geometry) -> None:
    shapes = {"input": geometry.input, "filter": geometry.filter, "output": geometry.output}
    for name, shape in shapes.items():
        if prod(shape) > MAX_ELEMENTS:
            raise CaseError(
                Status.UNSUPPORTED,
                f"the {name} has {prod(shape):,} elements, and cuDNN's legacy API takes at most "
                f"{MAX_ELEMENTS:,}; use a smaller batch",
            )


def _packed_strides(sizes: Sequence[int], layout: Layout) -> list[int]:
    axes = range(len(sizes))
    order = list(axes) if layout is Layout.NCHW else [0, *axes[2:], 1]
    return [prod(sizes[inner] for inner in order[order.index(axis) + 1 :]) for axis in axes]


def _ints(values: Sequence[int]) -> "ctypes.Array[ctypes.c_int]":
    return (ctypes.c_int * len(values))(*values)


class LegacyConvolution(Resource):
    """The provider of one case on the legacy API. `Provider` documents its methods."""

    def __init__(self, context: GpuContext, case: Case) -> None:
        self._context = context
        self._algorithm = case.algorithm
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

    def named_candidate(self) -> Resolved | None:
        """Returns the algorithm that the case names, with its precision's math type."""
        if self._algorithm not in NAMED_ALGORITHMS:
            return None
        return Resolved(self._algorithm, self._precision.math)

    def search_space(self) -> list[Resolved]:
        """Returns every algorithm with every math type that the precision permits."""
        math_types = filter(self._precision.permits, MathType)
        return [Resolved(*pair) for pair in product(NAMED_ALGORITHMS, math_types)]

    def workspace_bytes(self, choice: Resolved) -> int:
        """Asks cuDNN for the least workspace that an algorithm needs."""
        self._described.set_math(choice.math)
        size = ctypes.c_size_t()
        algorithm = api.ALGORITHMS[choice.algorithm]
        self._context.cudnn.call(
            "cudnnGetConvolutionForwardWorkspaceSize", *self._layer(), algorithm, ctypes.byref(size)
        )
        return size.value

    def heuristic(self) -> list[Resolved]:
        """Asks cuDNN's heuristic to rank the algorithms."""
        return self._rank("cudnnGetConvolutionForwardAlgorithm_v7", self._layer(), ())

    def find(self, tensors: Tensors, workspace: WorkspaceLoan) -> list[Resolved]:
        """Has cuDNN time the algorithms that fit in the workspace, and returns its ranking.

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
        """Prepares y = x * w or, for a fused case, y = relu(x * w + bias).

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
        """Prepares `cudnnAddTensor` to add the bias to y."""
        return self._context.cudnn.prepared(
            "bias",
            "cudnnAddTensor",
            self._context.handle,
            *(ctypes.addressof(_ONE), self._described.bias, tensors.bias.address),
            *(ctypes.addressof(_ONE), self._described.y, tensors.y.address),
        )

    def relu_call(self, tensors: Tensors) -> Call:
        """Prepares `cudnnActivationForward` to apply ReLU to y."""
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
