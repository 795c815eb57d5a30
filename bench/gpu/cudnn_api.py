"""Declares the cuDNN calls that bench makes. Tests hold each against NVIDIA's headers."""

import ctypes
from typing import Any, NamedTuple

from bench.model.axes import Layout
from bench.model.operation import Direction
from bench.model.precision import DataType, MathType


class AlgorithmPerformance(ctypes.Structure):
    """One entry of cuDNN's ranking, laid out as `cudnnConvolutionFwdAlgoPerf_t`.

    The entries of both backward directions have the same layout.
    """

    _fields_ = (
        ("algo", ctypes.c_int),
        ("status", ctypes.c_int),
        ("time", ctypes.c_float),
        ("memory", ctypes.c_size_t),
        ("determinism", ctypes.c_int),
        ("mathType", ctypes.c_int),
        ("reserved", ctypes.c_int * 3),
    )


class DirectionFunctions(NamedTuple):
    """The names of the functions that serve one direction. All directions call theirs alike."""

    run: str
    workspace: str
    heuristic: str
    find: str


FUNCTIONS = {
    direction: DirectionFunctions(
        run=f"cudnnConvolution{word}",
        workspace=f"cudnnGetConvolution{word}WorkspaceSize",
        heuristic=f"cudnnGetConvolution{word}Algorithm_v7",
        find=f"cudnnFindConvolution{word}AlgorithmEx",
    )
    for direction, word in (
        (Direction.FORWARD, "Forward"),
        (Direction.BACKWARD_DATA, "BackwardData"),
        (Direction.BACKWARD_FILTER, "BackwardFilter"),
    )
}
DATA_TYPES = {
    DataType.FP32: 0,
    DataType.FP16: 2,
    DataType.BF16: 9,
    DataType.INT8: 3,
    DataType.INT32: 4,
}
LAYOUTS = {Layout.NCHW: 0, Layout.NHWC: 1}
MATH_TYPES = {
    MathType.DEFAULT: 0,
    MathType.TENSOR_OP: 1,
    MathType.TENSOR_OP_ALLOW_CONVERSION: 2,
    MathType.FMA: 3,
}
CROSS_CORRELATION = 1
ACTIVATION_RELU = 1
ACTIVATION_IDENTITY = 5
NOT_PROPAGATE_NAN = 0
DETERMINISTIC = 1

_STATUS = "cudnnStatus_t"
_HANDLE = "cudnnHandle_t"
_TENSOR = "cudnnTensorDescriptor_t"
_FILTER = "cudnnFilterDescriptor_t"
_CONVOLUTION = "cudnnConvolutionDescriptor_t"
_ACTIVATION = "cudnnActivationDescriptor_t"
_ALGORITHM = "cudnnConvolutionFwdAlgo_t"
_RESULTS = "cudnnConvolutionFwdAlgoPerf_t *"
_DATA_ALGORITHM = "cudnnConvolutionBwdDataAlgo_t"
_DATA_RESULTS = "cudnnConvolutionBwdDataAlgoPerf_t *"
_FILTER_ALGORITHM = "cudnnConvolutionBwdFilterAlgo_t"
_FILTER_RESULTS = "cudnnConvolutionBwdFilterAlgoPerf_t *"
_DATA_TYPE = "cudnnDataType_t"
_FORMAT = "cudnnTensorFormat_t"
_SIZES = "const int *"
_IN = "const void *"
_OUT = "void *"

# Name: the return type, then the parameters, as C spells them.
# fmt: off
PROTOTYPES: dict[str, tuple[str, ...]] = {
    "cudnnGetVersion": ("size_t",),
    "cudnnGetCudartVersion": ("size_t",),
    "cudnnGetErrorString": ("const char *", _STATUS),
    "cudnnGetLastErrorString": ("void", "char *", "size_t"),
    "cudnnCreate": (_STATUS, f"{_HANDLE} *"),
    "cudnnDestroy": (_STATUS, _HANDLE),
    "cudnnSetStream": (_STATUS, _HANDLE, "cudaStream_t"),
    "cudnnCreateTensorDescriptor": (_STATUS, f"{_TENSOR} *"),
    "cudnnDestroyTensorDescriptor": (_STATUS, _TENSOR),
    "cudnnSetTensorNdDescriptor": (_STATUS, _TENSOR, _DATA_TYPE, "int", _SIZES, _SIZES),
    "cudnnCreateFilterDescriptor": (_STATUS, f"{_FILTER} *"),
    "cudnnDestroyFilterDescriptor": (_STATUS, _FILTER),
    "cudnnSetFilterNdDescriptor": (_STATUS, _FILTER, _DATA_TYPE, _FORMAT, "int", _SIZES),
    "cudnnCreateConvolutionDescriptor": (_STATUS, f"{_CONVOLUTION} *"),
    "cudnnDestroyConvolutionDescriptor": (_STATUS, _CONVOLUTION),
    "cudnnSetConvolutionNdDescriptor": (
        _STATUS, _CONVOLUTION, "int", _SIZES, _SIZES, _SIZES, "cudnnConvolutionMode_t", _DATA_TYPE,
    ),
    "cudnnSetConvolutionGroupCount": (_STATUS, _CONVOLUTION, "int"),
    "cudnnSetConvolutionMathType": (_STATUS, _CONVOLUTION, "cudnnMathType_t"),
    "cudnnGetConvolutionNdForwardOutputDim": (
        _STATUS, _CONVOLUTION, _TENSOR, _FILTER, "int", "int *",
    ),
    "cudnnGetConvolutionForwardWorkspaceSize": (
        _STATUS, _HANDLE, _TENSOR, _FILTER, _CONVOLUTION, _TENSOR, _ALGORITHM, "size_t *",
    ),
    "cudnnGetConvolutionForwardAlgorithm_v7": (
        _STATUS, _HANDLE, _TENSOR, _FILTER, _CONVOLUTION, _TENSOR, "int", "int *", _RESULTS,
    ),
    "cudnnFindConvolutionForwardAlgorithmEx": (
        _STATUS, _HANDLE, _TENSOR, _IN, _FILTER, _IN, _CONVOLUTION, _TENSOR, _OUT,
        "int", "int *", _RESULTS, _OUT, "size_t",
    ),
    "cudnnConvolutionForward": (
        _STATUS, _HANDLE, _IN, _TENSOR, _IN, _FILTER, _IN, _CONVOLUTION, _ALGORITHM,
        _OUT, "size_t", _IN, _TENSOR, _OUT,
    ),
    "cudnnConvolutionBiasActivationForward": (
        _STATUS, _HANDLE, _IN, _TENSOR, _IN, _FILTER, _IN, _CONVOLUTION, _ALGORITHM,
        _OUT, "size_t", _IN, _TENSOR, _IN, _TENSOR, _IN, _ACTIVATION, _TENSOR, _OUT,
    ),
    "cudnnGetConvolutionBackwardDataWorkspaceSize": (
        _STATUS, _HANDLE, _FILTER, _TENSOR, _CONVOLUTION, _TENSOR, _DATA_ALGORITHM, "size_t *",
    ),
    "cudnnGetConvolutionBackwardDataAlgorithm_v7": (
        _STATUS, _HANDLE, _FILTER, _TENSOR, _CONVOLUTION, _TENSOR, "int", "int *", _DATA_RESULTS,
    ),
    "cudnnFindConvolutionBackwardDataAlgorithmEx": (
        _STATUS, _HANDLE, _FILTER, _IN, _TENSOR, _IN, _CONVOLUTION, _TENSOR, _OUT,
        "int", "int *", _DATA_RESULTS, _OUT, "size_t",
    ),
    "cudnnConvolutionBackwardData": (
        _STATUS, _HANDLE, _IN, _FILTER, _IN, _TENSOR, _IN, _CONVOLUTION, _DATA_ALGORITHM,
        _OUT, "size_t", _IN, _TENSOR, _OUT,
    ),
    "cudnnGetConvolutionBackwardFilterWorkspaceSize": (
        _STATUS, _HANDLE, _TENSOR, _TENSOR, _CONVOLUTION, _FILTER, _FILTER_ALGORITHM, "size_t *",
    ),
    "cudnnGetConvolutionBackwardFilterAlgorithm_v7": (
        _STATUS, _HANDLE, _TENSOR, _TENSOR, _CONVOLUTION, _FILTER, "int", "int *", _FILTER_RESULTS,
    ),
    "cudnnFindConvolutionBackwardFilterAlgorithmEx": (
        _STATUS, _HANDLE, _TENSOR, _IN, _TENSOR, _IN, _CONVOLUTION, _FILTER, _OUT,
        "int", "int *", _FILTER_RESULTS, _OUT, "size_t",
    ),
    "cudnnConvolutionBackwardFilter": (
        _STATUS, _HANDLE, _IN, _TENSOR, _IN, _TENSOR, _IN, _CONVOLUTION, _FILTER_ALGORITHM,
        _OUT, "size_t", _IN, _FILTER, _OUT,
    ),
    "cudnnAddTensor": (_STATUS, _HANDLE, _IN, _TENSOR, _IN, _IN, _TENSOR, _OUT),
    "cudnnCreateActivationDescriptor": (_STATUS, f"{_ACTIVATION} *"),
    "cudnnDestroyActivationDescriptor": (_STATUS, _ACTIVATION),
    "cudnnSetActivationDescriptor": (
        _STATUS, _ACTIVATION, "cudnnActivationMode_t", "cudnnNanPropagation_t", "double",
    ),
    "cudnnActivationForward": (
        _STATUS, _HANDLE, _ACTIVATION, _IN, _TENSOR, _IN, _IN, _TENSOR, _OUT,
    ),
}
# fmt: on
ONLY_IN_CUDNN_9 = frozenset({"cudnnGetLastErrorString"})

_PLAIN_TYPES = {
    "void": None,
    "size_t": ctypes.c_size_t,
    "int64_t": ctypes.c_int64,
    "double": ctypes.c_double,
    "const char *": ctypes.c_char_p,
}
_OPAQUE_POINTERS = {_HANDLE, _TENSOR, _FILTER, _CONVOLUTION, _ACTIVATION}
_OPAQUE_POINTERS |= {"cudaStream_t", "cudnnBackendDescriptor_t"}


def ctypes_type(c_type: str) -> Any:
    """Returns the ctypes type in which a C type of `PROTOTYPES` is passed."""
    if c_type in _PLAIN_TYPES:
        return _PLAIN_TYPES[c_type]
    if c_type.endswith("*") or c_type in _OPAQUE_POINTERS:
        return ctypes.c_void_p
    return ctypes.c_int  # an int or an enum
