"""Describes a case to the graph API as a list of operations, in the way that PyTorch does."""

from collections.abc import Sequence
from enum import IntEnum

from bench.check.operands import output_scale
from bench.gpu import cudnn_api
from bench.gpu.backend import Backend, Descriptor
from bench.gpu.backend_api import Attribute, DescriptorType, PointwiseMode
from bench.gpu.descriptors import packed_strides
from bench.model.case import Case, StepKind, at_least_2d
from bench.model.operation import Direction
from bench.model.precision import DataType

# PyTorch declares each tensor's true alignment up to this. Every buffer of bench has more.
ALIGNMENT_BYTES = 32


class TensorId(IntEnum):
    """The ids by which a variant pack names tensors. A gradient has the id of its tensor."""

    X = ord("x")
    W = ord("w")
    Y = ord("y")
    SIDE_INPUT = ord("z")
    BIAS = ord("b")
    # These are virtual: they join fused operations, and are never in memory.
    CONVOLVED = ord("C")
    SCALED = ord("A")
    BIASED = ord("B")


# Each direction's descriptor, and its attributes for alpha, beta, the convolution, x, w and y.
_CONVOLUTIONS = {
    Direction.FORWARD: (
        DescriptorType.OPERATION_CONVOLUTION_FORWARD,
        ("FORWARD", "X", "W", "Y"),
    ),
    Direction.BACKWARD_DATA: (
        DescriptorType.OPERATION_CONVOLUTION_BACKWARD_DATA,
        ("BWD_DATA", "DX", "W", "DY"),
    ),
    Direction.BACKWARD_FILTER: (
        DescriptorType.OPERATION_CONVOLUTION_BACKWARD_FILTER,
        ("BWD_FILTER", "X", "DW", "DY"),
    ),
}


class OperationList:
    """A builder of the operations of one case. A 1-D layer is described as a 2-D one."""

    def __init__(self, backend: Backend, case: Case) -> None:
        self._backend = backend
        self._case = case
        self._geometry = at_least_2d(case.run_geometry, case.embedding)
        self._storage = case.precision.storage
        self._scale = output_scale(case.operation, self._storage)

    def build(self) -> list[Descriptor]:
        """Returns the convolution, followed by whatever is fused with it."""
        y = self._like_y(TensorId.Y, self._storage)
        return self._fused(y) if self._case.fused else [self._convolution(y, self._scale)]

    def _fused(self, y: Descriptor) -> list[Descriptor]:
        """Returns y = scale * conv(x, w) + 0 * z + bias, and any ReLU.

        cuDNN's precompiled fused engines are written for this pattern, side input included. They
        want the convolution unscaled, and its result in the type that it was summed in.
        """
        with_relu = self._case.convolution is StepKind.CONV_BIAS_RELU
        convolved = self._like_y(TensorId.CONVOLVED, self._case.precision.accumulation, True)
        scaled = self._like_y(TensorId.SCALED, DataType.FP32, True)
        biased = self._like_y(TensorId.BIASED, DataType.FP32, True) if with_relu else y
        per_filter = (1, self._geometry.filters, *(1 for _ in self._geometry.kernel))
        side_input = {
            Attribute.OPERATION_POINTWISE_BDESC: self._like_y(TensorId.SIDE_INPUT, self._storage),
            Attribute.OPERATION_POINTWISE_ALPHA1: self._scale,
            Attribute.OPERATION_POINTWISE_ALPHA2: 0.0,
        }
        bias = self._tensor(TensorId.BIAS, per_filter, self._storage.bias_type)
        operations = [
            self._convolution(convolved, 1.0),
            self._pointwise(PointwiseMode.ADD, convolved, scaled, side_input),
            self._pointwise(
                PointwiseMode.ADD, scaled, biased, {Attribute.OPERATION_POINTWISE_BDESC: bias}
            ),
        ]
        if with_relu:
            operations.append(self._pointwise(PointwiseMode.RELU_FWD, biased, y, {}))
        return operations

    def _convolution(self, y: Descriptor, alpha: float) -> Descriptor:
        geometry = self._geometry
        accumulation = cudnn_api.DATA_TYPES[self._case.precision.accumulation]
        # There is no count of groups: it follows from the channels of x and w.
        convolution = self._backend.build(
            DescriptorType.CONVOLUTION,
            {
                Attribute.CONVOLUTION_COMP_TYPE: accumulation,
                Attribute.CONVOLUTION_CONV_MODE: cudnn_api.CROSS_CORRELATION,
                Attribute.CONVOLUTION_SPATIAL_DIMS: len(geometry.kernel),
                Attribute.CONVOLUTION_PRE_PADDINGS: geometry.pad,
                Attribute.CONVOLUTION_POST_PADDINGS: geometry.pad,
                Attribute.CONVOLUTION_DILATIONS: geometry.dilation,
                Attribute.CONVOLUTION_FILTER_STRIDES: geometry.stride,
            },
        )
        kind, (prefix, x_name, w_name, y_name) = _CONVOLUTIONS[self._case.direction]
        parts = {
            x_name: self._tensor(TensorId.X, geometry.input, self._storage),
            w_name: self._tensor(TensorId.W, geometry.filter, self._storage),
            y_name: y,
            "CONV_DESC": convolution,
            "ALPHA": alpha,
            "BETA": 0.0,
        }
        return self._backend.build(
            kind,
            {Attribute[f"OPERATION_CONVOLUTION_{prefix}_{name}"]: parts[name] for name in parts},
        )

    def _pointwise(
        self,
        mode: PointwiseMode,
        source: Descriptor,
        result: Descriptor,
        others: dict[Attribute, float],
    ) -> Descriptor:
        in_fp32 = cudnn_api.DATA_TYPES[DataType.FP32]
        pointwise = self._backend.build(
            DescriptorType.POINTWISE,
            {Attribute.POINTWISE_MODE: mode, Attribute.POINTWISE_MATH_PREC: in_fp32},
        )
        return self._backend.build(
            DescriptorType.OPERATION_POINTWISE,
            {
                Attribute.OPERATION_POINTWISE_PW_DESCRIPTOR: pointwise,
                Attribute.OPERATION_POINTWISE_XDESC: source,
                Attribute.OPERATION_POINTWISE_YDESC: result,
                **others,
            },
        )

    def _like_y(self, name: TensorId, storage: DataType, virtual: bool = False) -> Descriptor:
        return self._tensor(name, self._geometry.output, storage, virtual)

    def _tensor(
        self, name: TensorId, sizes: Sequence[int], storage: DataType, virtual: bool = False
    ) -> Descriptor:
        return self._backend.build(
            DescriptorType.TENSOR,
            {
                Attribute.TENSOR_DATA_TYPE: cudnn_api.DATA_TYPES[storage],
                Attribute.TENSOR_DIMENSIONS: sizes,
                Attribute.TENSOR_STRIDES: packed_strides(sizes, self._case.layout),
                Attribute.TENSOR_UNIQUE_ID: name,
                Attribute.TENSOR_BYTE_ALIGNMENT: ALIGNMENT_BYTES,
                Attribute.TENSOR_IS_VIRTUAL: virtual,
            },
        )
