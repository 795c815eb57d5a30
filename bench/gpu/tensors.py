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

_NAN_BYTE = 0xFF  # all ones is a NaN in fp32, fp16 and bf16. In int8 it is -1.
# The fused call takes y as its side input too, and a kernel may multiply that by 0, which would
# keep a NaN. This is finite and negative in every format, so no ReLU writes it.
_NEGATIVE_BYTE = 0xF7


class Tensors(Resource):
    """The buffers of one case: x, w and any bias, already filled; y; and the memsets' scratch."""

    def __init__(self, case: Case, operands: Operands, stream: Stream) -> None:
        self._case = case
        geometry, storage = case.run_geometry, case.precision.storage
        with self._acquiring() as stack:
            self.x, self.w, self.y = (
                stack.enter_context(Buffer(prod(shape) * storage.size_bytes))
                for shape in (geometry.input, geometry.filter, geometry.output)
            )
            self.scratch = stack.enter_context(Buffer(case.scratch_bytes))
            self.x.upload(encode(operands.x, storage, case.layout), stream)
            self.w.upload(encode(operands.w, storage, case.layout), stream)
            self.bias = stack.enter_context(Buffer(case.bias_bytes))
            if case.bias_bytes:
                bias = make_bias(geometry, storage)
                self.bias.upload(encode(bias, storage.bias_type, Layout.NCHW), stream)

    def poison_output(self, stream: Stream) -> None:
        """Fills y with wrong values, so that a call that writes nothing cannot pass."""
        byte = _NEGATIVE_BYTE if self._case.fused else _NAN_BYTE
        replay([self.y.memset_call("poison", byte, self.y.size_bytes, stream)])

    def read_output(self, stream: Stream) -> NDArray[np.float32]:
        """Returns y as a flat array, in the order N, K, spatial."""
        case = self._case
        raw = self.y.download(stream)
        shape = case.run_geometry.output
        return decode(raw, shape, case.precision.storage, case.layout).reshape(-1)
