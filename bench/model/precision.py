"""Declares how numbers are stored, how they are summed, and which rounding cuDNN may add."""

from dataclasses import dataclass
from enum import Enum


class DataType(str, Enum):
    """A number format. int32 only ever holds the sums of int8."""

    FP32 = "fp32"
    FP16 = "fp16"
    BF16 = "bf16"
    INT8 = "int8"
    INT32 = "int32"

    @property
    def size_bytes(self) -> int:
        """The size of one element."""
        return _SIZES_BYTES[self]

    @property
    def bias_type(self) -> "DataType":
        """How the bias of such tensors is stored. cuDNN adds int8's in float, before it rounds."""
        return DataType.FP32 if self is DataType.INT8 else self


_SIZES_BYTES = {
    DataType.FP32: 4,
    DataType.FP16: 2,
    DataType.BF16: 2,
    DataType.INT8: 1,
    DataType.INT32: 4,
}


class MathType(str, Enum):
    """cuDNN's math types, by the names it gives them."""

    DEFAULT = "DEFAULT"
    TENSOR_OP = "TENSOR_OP"
    TENSOR_OP_ALLOW_CONVERSION = "TENSOR_OP_ALLOW_CONVERSION"
    FMA = "FMA"


@dataclass(frozen=True)
class Precision:
    """The types in which a layer is stored and summed, and the math type that it runs with."""

    storage: DataType
    accumulation: DataType
    math: MathType

    @property
    def name(self) -> str:
        """A preset's name, or `storage:accumulation:math`."""
        parts = (self.storage, self.accumulation, self.math)
        return _NAMES.get(self) or ":".join(part.value for part in parts)

    @property
    def is_preset(self) -> bool:
        """Whether it is one of `PRESETS`. The graph API has no math types, and runs only those."""
        return self in _NAMES

    def permits(self, math: MathType) -> bool:
        """Returns whether a math type that cuDNN suggests rounds no more than this allows."""
        if self.math is MathType.FMA:
            return math is MathType.FMA
        if math is MathType.TENSOR_OP_ALLOW_CONVERSION and self.storage is DataType.FP32:
            return self.math is math
        return True


PRESETS = {
    "fp32": Precision(DataType.FP32, DataType.FP32, MathType.FMA),
    "tf32": Precision(DataType.FP32, DataType.FP32, MathType.DEFAULT),
    "fp16": Precision(DataType.FP16, DataType.FP32, MathType.TENSOR_OP),
    "fp16-true": Precision(DataType.FP16, DataType.FP16, MathType.TENSOR_OP),
    "bf16": Precision(DataType.BF16, DataType.FP32, MathType.TENSOR_OP),
    "int8": Precision(DataType.INT8, DataType.INT32, MathType.TENSOR_OP),
}
_NAMES = {precision: name for name, precision in PRESETS.items()}
