"""Declares the part of cuDNN's backend API that bench uses. Tests hold it against the headers.

The backend API is the C interface of the graph API. Each member below has the name that the
header gives it, less the prefix that its class stands for.
"""

import ctypes
from enum import IntEnum
from typing import Any

_STATUS = "cudnnStatus_t"
_DESCRIPTOR = "cudnnBackendDescriptor_t"
_ATTRIBUTE = (_DESCRIPTOR, "cudnnBackendAttributeName_t", "cudnnBackendAttributeType_t", "int64_t")

# Name: the return type, then the parameters, as C spells them.
PROTOTYPES: dict[str, tuple[str, ...]] = {
    "cudnnBackendCreateDescriptor": (_STATUS, "cudnnBackendDescriptorType_t", f"{_DESCRIPTOR} *"),
    "cudnnBackendDestroyDescriptor": (_STATUS, _DESCRIPTOR),
    "cudnnBackendSetAttribute": (_STATUS, *_ATTRIBUTE, "const void *"),
    "cudnnBackendFinalize": (_STATUS, _DESCRIPTOR),
    "cudnnBackendGetAttribute": (_STATUS, *_ATTRIBUTE, "int64_t *", "void *"),
    "cudnnBackendExecute": (_STATUS, "cudnnHandle_t", _DESCRIPTOR, _DESCRIPTOR),
}


class DescriptorType(IntEnum):
    """The kinds of descriptor, as `CUDNN_BACKEND_*_DESCRIPTOR`."""

    POINTWISE = 0
    CONVOLUTION = 1
    ENGINE = 2
    ENGINECFG = 3
    ENGINEHEUR = 4
    EXECUTION_PLAN = 5
    KNOB_CHOICE = 7
    OPERATION_CONVOLUTION_FORWARD = 10
    OPERATION_CONVOLUTION_BACKWARD_FILTER = 11
    OPERATION_CONVOLUTION_BACKWARD_DATA = 12
    OPERATION_POINTWISE = 13
    OPERATIONGRAPH = 15
    VARIANT_PACK = 16
    TENSOR = 17
    DEVICEPROP = 38


class ElementType(IntEnum):
    """The types of an attribute's elements, as `CUDNN_TYPE_*`."""

    HANDLE = 0
    DATA_TYPE = 1
    BOOLEAN = 2
    INT64 = 3
    FLOAT = 4
    VOID_PTR = 6
    CONVOLUTION_MODE = 7
    HEUR_MODE = 8
    KNOB_TYPE = 9
    NUMERICAL_NOTE = 11
    POINTWISE_MODE = 14
    BACKEND_DESCRIPTOR = 15
    CHAR = 24

    @property
    def ctype(self) -> Any:
        """The ctypes type of one element. Each of cuDNN's enums is an int."""
        return _CTYPES.get(self, ctypes.c_int)


_CTYPES = {
    ElementType.HANDLE: ctypes.c_void_p,
    ElementType.BOOLEAN: ctypes.c_bool,
    ElementType.INT64: ctypes.c_int64,
    ElementType.FLOAT: ctypes.c_float,
    ElementType.VOID_PTR: ctypes.c_void_p,
    ElementType.BACKEND_DESCRIPTOR: ctypes.c_void_p,
    ElementType.CHAR: ctypes.c_char,
}


class Attribute(IntEnum):
    """The attributes of descriptors, as `CUDNN_ATTR_*`, each with the type of its elements."""

    element_type: ElementType

    def __new__(cls, number: int, element_type: ElementType) -> "Attribute":
        """Makes a member whose value is its number alone."""
        member = int.__new__(cls, number)
        member._value_, member.element_type = number, element_type
        return member

    POINTWISE_MODE = 0, ElementType.POINTWISE_MODE
    POINTWISE_MATH_PREC = 1, ElementType.DATA_TYPE
    CONVOLUTION_COMP_TYPE = 100, ElementType.DATA_TYPE
    CONVOLUTION_CONV_MODE = 101, ElementType.CONVOLUTION_MODE
    CONVOLUTION_DILATIONS = 102, ElementType.INT64
    CONVOLUTION_FILTER_STRIDES = 103, ElementType.INT64
    CONVOLUTION_POST_PADDINGS = 104, ElementType.INT64
    CONVOLUTION_PRE_PADDINGS = 105, ElementType.INT64
    CONVOLUTION_SPATIAL_DIMS = 106, ElementType.INT64
    ENGINEHEUR_MODE = 200, ElementType.HEUR_MODE
    ENGINEHEUR_OPERATION_GRAPH = 201, ElementType.BACKEND_DESCRIPTOR
    ENGINEHEUR_RESULTS = 202, ElementType.BACKEND_DESCRIPTOR
    ENGINEHEUR_DEVICEPROP = 204, ElementType.BACKEND_DESCRIPTOR
    ENGINECFG_ENGINE = 300, ElementType.BACKEND_DESCRIPTOR
    ENGINECFG_KNOB_CHOICES = 302, ElementType.BACKEND_DESCRIPTOR
    EXECUTION_PLAN_HANDLE = 400, ElementType.HANDLE
    EXECUTION_PLAN_ENGINE_CONFIG = 401, ElementType.BACKEND_DESCRIPTOR
    EXECUTION_PLAN_WORKSPACE_SIZE = 402, ElementType.INT64
    EXECUTION_PLAN_DEVICEPROP = 407, ElementType.BACKEND_DESCRIPTOR
    KNOB_CHOICE_KNOB_TYPE = 600, ElementType.KNOB_TYPE
    KNOB_CHOICE_KNOB_VALUE = 601, ElementType.INT64
    OPERATION_CONVOLUTION_FORWARD_ALPHA = 700, ElementType.FLOAT
    OPERATION_CONVOLUTION_FORWARD_BETA = 701, ElementType.FLOAT
    OPERATION_CONVOLUTION_FORWARD_CONV_DESC = 702, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_FORWARD_W = 703, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_FORWARD_X = 704, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_FORWARD_Y = 705, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_DATA_ALPHA = 706, ElementType.FLOAT
    OPERATION_CONVOLUTION_BWD_DATA_BETA = 707, ElementType.FLOAT
    OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC = 708, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_DATA_W = 709, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_DATA_DX = 710, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_DATA_DY = 711, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_FILTER_ALPHA = 712, ElementType.FLOAT
    OPERATION_CONVOLUTION_BWD_FILTER_BETA = 713, ElementType.FLOAT
    OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC = 714, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_FILTER_DW = 715, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_FILTER_X = 716, ElementType.BACKEND_DESCRIPTOR
    OPERATION_CONVOLUTION_BWD_FILTER_DY = 717, ElementType.BACKEND_DESCRIPTOR
    OPERATION_POINTWISE_PW_DESCRIPTOR = 750, ElementType.BACKEND_DESCRIPTOR
    OPERATION_POINTWISE_XDESC = 751, ElementType.BACKEND_DESCRIPTOR
    OPERATION_POINTWISE_BDESC = 752, ElementType.BACKEND_DESCRIPTOR
    OPERATION_POINTWISE_YDESC = 753, ElementType.BACKEND_DESCRIPTOR
    OPERATION_POINTWISE_ALPHA1 = 754, ElementType.FLOAT
    OPERATION_POINTWISE_ALPHA2 = 755, ElementType.FLOAT
    OPERATIONGRAPH_HANDLE = 800, ElementType.HANDLE
    OPERATIONGRAPH_OPS = 801, ElementType.BACKEND_DESCRIPTOR
    TENSOR_BYTE_ALIGNMENT = 900, ElementType.INT64
    TENSOR_DATA_TYPE = 901, ElementType.DATA_TYPE
    TENSOR_DIMENSIONS = 902, ElementType.INT64
    TENSOR_STRIDES = 903, ElementType.INT64
    TENSOR_UNIQUE_ID = 906, ElementType.INT64
    TENSOR_IS_VIRTUAL = 907, ElementType.BOOLEAN
    VARIANT_PACK_UNIQUE_IDS = 1000, ElementType.INT64
    VARIANT_PACK_DATA_POINTERS = 1001, ElementType.VOID_PTR
    VARIANT_PACK_WORKSPACE = 1003, ElementType.VOID_PTR
    ENGINE_OPERATION_GRAPH = 1300, ElementType.BACKEND_DESCRIPTOR
    ENGINE_GLOBAL_INDEX = 1301, ElementType.INT64
    ENGINE_NUMERICAL_NOTE = 1303, ElementType.NUMERICAL_NOTE
    ENGINE_DEVICEPROP = 1307, ElementType.BACKEND_DESCRIPTOR
    DEVICEPROP_HANDLE = 2701, ElementType.HANDLE
    DEVICEPROP_JSON_REPRESENTATION = 2702, ElementType.CHAR


class HeuristicMode(IntEnum):
    """The rankings that cuDNN can give, as `CUDNN_HEUR_MODE_*`."""

    INSTANT = 0
    B = 1
    FALLBACK = 2


class PointwiseMode(IntEnum):
    """The operations on single elements, as `CUDNN_POINTWISE_*`."""

    ADD = 0
    RELU_FWD = 100


# A position here is the note's number, as `CUDNN_NUMERICAL_NOTE_*`. Older versions have fewer.
NUMERICAL_NOTES = (
    "TENSOR_CORE",
    "DOWN_CONVERT_INPUTS",
    "REDUCED_PRECISION_REDUCTION",
    "FFT",
    "NONDETERMINISTIC",
    "WINOGRAD",
    "WINOGRAD_TILE_4x4",
    "WINOGRAD_TILE_6x6",
    "WINOGRAD_TILE_13x13",
    "STRICT_NAN_PROP",
    "FULL_PRECISION_MATH",
)
