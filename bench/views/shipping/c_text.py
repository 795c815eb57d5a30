"""Spells values in C and C++, so that no text from a run can end a string or a comment."""

import re
from collections.abc import Iterable

from bench.model.axes import Layout
from bench.model.candidate import LEGACY_ALGORITHMS, Candidate
from bench.model.operation import Direction
from bench.model.precision import DataType, MathType

_DATA_TYPES = {
    DataType.FP32: "FLOAT",
    DataType.FP16: "HALF",
    DataType.BF16: "BFLOAT16",
    DataType.INT8: "INT8",
    DataType.INT32: "INT32",
}
_DIRECTIONS = {
    Direction.FORWARD: "FWD",
    Direction.BACKWARD_DATA: "BWD_DATA",
    Direction.BACKWARD_FILTER: "BWD_FILTER",
}
# A question mark could start a trigraph, and ??/ is a backslash.
_UNSAFE_IN_A_STRING = re.compile(rb'[^ -~]|["\\?]')
_UNSAFE_IN_A_COMMENT = re.compile(r"[^ -~]|[\\*?]")


def string(text: str) -> str:
    """Returns a string literal that holds the text's UTF-8."""
    data = text.encode(errors="backslashreplace")
    return f'"{_UNSAFE_IN_A_STRING.sub(lambda match: _octal(match[0]), data).decode()}"'


def comment(text: str) -> str:
    """Returns a one-line comment, with `_` in place of whatever a compiler might act on."""
    text = text.replace("µ", "u")
    return f"// {_UNSAFE_IN_A_COMMENT.sub('_', text)}".rstrip()


def array(numbers: Iterable[int]) -> str:
    """Returns an initialiser such as `{1, 2}`."""
    return f"{{{', '.join(map(str, numbers))}}}"


def constant(value: MathType | DataType | Layout) -> str:
    """Returns the value's name in cudnn.h."""
    match value:
        case MathType.TENSOR_OP_ALLOW_CONVERSION:
            return "CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION"
        case MathType():
            return f"CUDNN_{value.value}_MATH"
        case DataType():
            return f"CUDNN_DATA_{_DATA_TYPES[value]}"
        case Layout():
            return f"CUDNN_TENSOR_{value.value}"


def algorithm_constant(algorithm: Candidate, direction: Direction = Direction.FORWARD) -> str:
    """Returns the name in cudnn.h of one of a direction's legacy algorithms."""
    assert algorithm in LEGACY_ALGORITHMS[direction]  # Any other text from a run could be code.
    return f"CUDNN_CONVOLUTION_{_DIRECTIONS[direction]}_ALGO_{algorithm.removeprefix('ALGO_')}"


def _octal(byte: bytes) -> bytes:
    """Returns a byte's octal escape, which unlike a hexadecimal one ends after three digits."""
    return b"\\%03o" % byte[0]
