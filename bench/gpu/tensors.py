"""Keeps a case's tensors on the device."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from bench.check.operands import Operands, decode, encode, make_bias
from bench.gpu.loop import replay
from bench.gpu.memory import Buffer
from bench.gpu.resource import Resource
from bench.gpu.stream import Stream
from bench.model.axes import Layout
from bench.model.case import Case
from bench.model.operation import TensorName

_NAN_BYTE = 0xFF  # all ones is a NaN in fp32, fp16 and bf16. In int8 it is -1.
# The fused call takes y as its side input too, and a kernel may multiply that by 0, which would
# keep a NaN. This is finite and negative in every format, so no ReLU writes it.
_NEGATIVE_BYTE = 0xF7


class Tensors(Resource):
    """The buffers of one case: x, w and y, any bias, and the memsets' scratch.

    A gradient lies in the buffer of the tensor that it belongs to. Of x, w and y, the operation's
    two operands are already filled, and the third is also called `result`.
    """

    def __init__(self, case: Case, operands: Operands, stream: Stream) -> None:
        self._case = case
        operation, storage = case.operation, case.precision.storage
        with self._acquiring() as stack:
            buffers = {
                name: stack.enter_context(Buffer(prod(operation.shape(name)) * storage.size_bytes))
                for name in TensorName
            }
            self.x, self.w, self.y = buffers.values()
            self.result = buffers[operation.result]
            self.scratch = stack.enter_context(Buffer(case.scratch_bytes))
            for name in operation.operands:
                buffers[name].upload(encode(operands[name], storage, case.layout), stream)
            self.bias = stack.enter_context(Buffer(case.bias_bytes))
            if case.bias_bytes:
                bias = make_bias(operation, storage)
                self.bias.upload(encode(bias, storage.bias_type, Layout.NCHW), stream)

    def poison_output(self, stream: Stream) -> None:
        """Fills the result with wrong values, so that a call that writes nothing cannot pass."""
        byte = _NEGATIVE_BYTE if self._case.fused else _NAN_BYTE
        replay([self.result.memset_call("poison", byte, self.result.size_bytes, stream)])

    def read_output(self, stream: Stream) -> NDArray[np.float32]:
        """Returns the result as a flat array, with its axes in logical order."""
        case = self._case
        raw = self.result.download(stream)
        shape = case.operation.result_shape
        return decode(raw, shape, case.precision.storage, case.layout).reshape(-1)
