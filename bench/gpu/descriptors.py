"""Describes a layer to cuDNN's legacy API."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from math import prod

from bench.gpu import cudnn_api as api
from bench.gpu.cudnn import Cudnn
from bench.gpu.failure import CaseError
from bench.gpu.resource import Resource
from bench.model.axes import Embedding, Layout
from bench.model.case import at_least_2d
from bench.model.geometry import Geometry
from bench.model.operation import Operation
from bench.model.precision import DataType, MathType, Precision
from bench.model.summary import Status
from bench.units import format_shape


class Descriptors(Resource):
    """cuDNN's descriptors of x, w, y, the bias, the convolution and the activations.

    `result` describes what the operation writes as a plain tensor, even where that is a filter.
    They need no GPU. A 1-D layer is described as a 2-D one.
    """

    def __init__(
        self,
        cudnn: Cudnn,
        operation: Operation,
        precision: Precision,
        layout: Layout,
        embedding: Embedding = Embedding.ROW,
    ) -> None:
        geometry = at_least_2d(operation.geometry, embedding)
        result_shape = Operation(geometry, operation.direction).result_shape
        self._cudnn = cudnn
        self._layout = layout
        self._storage = api.DATA_TYPES[precision.storage]
        with self._acquiring() as stack:
            self.x = self._tensor(geometry.input, precision.storage, stack)
            self.y = self._tensor(geometry.output, precision.storage, stack)
            self.result = self._tensor(result_shape, precision.storage, stack)
            per_channel = (1, result_shape[1], *(1 for _ in geometry.kernel))
            self.bias = self._tensor(per_channel, precision.storage.bias_type, stack)
            self.w = self._filter(geometry.filter, stack)
            self.convolution = self._convolution(geometry, precision, stack)
            self.set_math(precision.math)
            self.relu = self._activation(api.ACTIVATION_RELU, stack)
            self.identity = self._activation(api.ACTIVATION_IDENTITY, stack)
            self._check_output(geometry.output)

    def set_math(self, math: MathType) -> None:
        """Sets the math type. Do so before every query: support and workspace depend on it."""
        self._cudnn.call("cudnnSetConvolutionMathType", self.convolution, api.MATH_TYPES[math])

    def _tensor(self, sizes: Sequence[int], storage: DataType, stack: ExitStack) -> int:
        strides = packed_strides(sizes, self._layout)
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

    def _activation(self, mode: int, stack: ExitStack) -> int:
        activation = self._cudnn.create("ActivationDescriptor", stack)
        description = (mode, api.NOT_PROPAGATE_NAN, 0.0)
        self._cudnn.call("cudnnSetActivationDescriptor", activation, *description)
        return activation

    def _check_output(self, ours: tuple[int, ...]) -> None:
        theirs = _ints([0] * len(ours))
        query = (self.convolution, self.x, self.w, len(ours), theirs)
        self._cudnn.call("cudnnGetConvolutionNdForwardOutputDim", *query)
        if tuple(theirs) != ours:
            reason = f"cuDNN expects an output of {format_shape(theirs)}, not {format_shape(ours)}"
            raise CaseError(Status.FAILED, reason)


def packed_strides(sizes: Sequence[int], layout: Layout) -> list[int]:
    """Returns the strides, in elements, of a tensor in that layout with no holes."""
    axes = range(len(sizes))
    order = list(axes) if layout is Layout.NCHW else [0, *axes[2:], 1]
    return [prod(sizes[inner] for inner in order[order.index(axis) + 1 :]) for axis in axes]


def _ints(values: Sequence[int]) -> "ctypes.Array[ctypes.c_int]":
    return (ctypes.c_int * len(values))(*values)
