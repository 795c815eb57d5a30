"""One convolution layer through cuDNN's C interface, for the simulator's own tests."""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

import numpy as np

IMPLICIT_GEMM, PRECOMP, GEMM, DIRECT, FFT, FFT_TILING, WINOGRAD, NONFUSED = range(8)
FLOAT, HALF, BFLOAT16 = 0, 2, 9
DEFAULT_MATH, TENSOR_MATH, CONVERSION_MATH, FMA_MATH = range(4)
ONE, ZERO = byref(c_float(1)), byref(c_float(0))


class Performance(ctypes.Structure):
    _fields_ = (
        *(("algorithm", c_int), ("status", c_int), ("ms", c_float), ("memory", c_size_t)),
        *(("determinism", c_int), ("math", c_int), ("reserved", c_int * 3)),
    )


def ints(values):
    return (c_int * len(values))(*values)


def encode(values, dtype):
    if dtype == BFLOAT16:
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(np.float16 if dtype == HALF else np.float32)


def decode(data, dtype):
    if dtype == BFLOAT16:
        data = (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).tobytes()
    return np.frombuffer(data, np.float16 if dtype == HALF else np.float32).astype(np.float64)


class Layer:
    def __init__(
        self,
        rig,
        x=(1, 8, 10, 10),
        w=(8, 8, 3, 3),
        *,
        pad=(1, 1),
        stride=None,
        dilation=None,
        dtype=FLOAT,
        compute=FLOAT,
        math=DEFAULT_MATH,
        channels_last=False,
    ):
        self.rig, self.dtype, self.channels_last = rig, dtype, channels_last
        self.dnn = ctypes.CDLL("libcudnn.so")
        self.dnn.cudnnGetErrorString.restype = ctypes.c_char_p
        self.handle = self.create("")
        self.call("SetStream", self.handle, c_void_p(int(rig.stream)))
        rank, ones = len(x), [1] * len(pad)
        self.conv = self.create("ConvolutionDescriptor")
        steps = ints(pad), ints(stride or ones), ints(dilation or ones)
        self.call("SetConvolutionNdDescriptor", self.conv, rank - 2, *steps, 1, compute)
        self.call("SetConvolutionGroupCount", self.conv, x[1] // w[1])
        self.call("SetConvolutionMathType", self.conv, math)
        self.x_desc, self.w_desc = self.tensor(x), self.create("FilterDescriptor")
        self.call("SetFilterNdDescriptor", self.w_desc, dtype, int(channels_last), rank, ints(w))
        y = ints(x)
        self.call("GetConvolutionNdForwardOutputDim", self.conv, self.x_desc, self.w_desc, rank, y)
        self.y_shape, self.y_desc = tuple(y), self.tensor(y)
        self.descriptors = self.x_desc, self.w_desc, self.conv, self.y_desc

        random = np.random.default_rng(0)
        (self.x_values, self.x), (self.w_values, self.w) = (self.fill(s, random) for s in (x, w))
        self.y_bytes = int(np.prod(y)) * (4 if dtype == FLOAT else 2)
        self.y = c_void_p(rig.allocate(self.y_bytes))
        self.workspace, self.workspace_bytes = c_void_p(rig.allocate(4 << 30)), 4 << 30

    def status(self, name, *arguments):
        code = getattr(self.dnn, f"cudnn{name}")(*arguments)
        return self.dnn.cudnnGetErrorString(code).decode().removeprefix("CUDNN_STATUS_")

    def call(self, name, *arguments):
        status = self.status(name, *arguments)
        assert status == "SUCCESS", (name, status)

    def create(self, kind):
        handle = c_void_p()
        self.call(f"Create{kind}", byref(handle))
        return handle

    def tensor(self, shape):
        handle, layout = self.create("TensorDescriptor"), int(self.channels_last)
        self.call("SetTensorNdDescriptorEx", handle, layout, self.dtype, len(shape), ints(shape))
        return handle

    def fill(self, shape, random):
        stored = encode(random.standard_normal(shape), self.dtype)
        laid_out = np.moveaxis(stored, 1, -1).copy() if self.channels_last else stored
        values = decode(stored.tobytes(), self.dtype).reshape(shape)
        return values, c_void_p(self.rig.upload(laid_out))

    def need(self, algorithm):
        size = c_size_t()
        arguments = self.handle, *self.descriptors, algorithm, byref(size)
        self.call("GetConvolutionForwardWorkspaceSize", *arguments)
        return size.value

    def forward(self, algorithm=IMPLICIT_GEMM):
        inputs = self.x_desc, self.x, self.w_desc, self.w, self.conv
        workspace = self.workspace, c_size_t(self.workspace_bytes)
        output = ZERO, self.y_desc, self.y
        return self.status(
            "ConvolutionForward", self.handle, ONE, *inputs, algorithm, *workspace, *output
        )

    def backward(self, function, algorithm):
        """Runs `BackwardData` or `BackwardFilter`, with y as the gradient, over x or w."""
        x, w = (self.x_desc, self.x), (self.w_desc, self.w)
        operand, result = (w, x) if function == "BackwardData" else (x, w)
        inputs = *operand, self.y_desc, self.y, self.conv, algorithm
        rest = self.workspace, c_size_t(self.workspace_bytes), ZERO, *result
        return self.status(f"Convolution{function}", self.handle, ONE, *inputs, *rest)

    def step(self, algorithm=IMPLICIT_GEMM):
        """A warmed-up function that runs the convolution and insists on success."""

        def run():
            assert self.forward(algorithm) == "SUCCESS"

        run()
        self.rig.synchronise()
        return run

    def relu(self):
        activation = self.create("ActivationDescriptor")
        self.call("SetActivationDescriptor", activation, 1, 1, ctypes.c_double(0))
        y = self.y_desc, self.y
        self.call("ActivationForward", self.handle, activation, ONE, *y, ZERO, *y)

    def heuristic(self):
        results, count = (Performance * 16)(), c_int()
        arguments = self.handle, *self.descriptors, 16, byref(count), results
        self.call("GetConvolutionForwardAlgorithm_v7", *arguments)
        return results[: count.value]

    def find(self):
        results, count = (Performance * 16)(), c_int()
        buffers = self.x_desc, self.x, self.w_desc, self.w, self.conv, self.y_desc, self.y
        rest = 16, byref(count), results, self.workspace, c_size_t(self.workspace_bytes)
        self.call("FindConvolutionForwardAlgorithmEx", self.handle, *buffers, *rest)
        return results[: count.value]

    def output(self):
        values = decode(self.rig.download(self.y.value, self.y_bytes), self.dtype)
        if not self.channels_last:
            return values.reshape(self.y_shape)
        n, k, *spatial = self.y_shape
        return np.moveaxis(values.reshape(n, *spatial, k), -1, 1)
