"""Programs with a planted cause of idle time."""

from bench.model.timeline import CopyDirection, RangeKind
from tests.trace.program import MS, US, Program

OFFSETS = "_ZN5cudnn4gemm20computeOffsetsKernelENS0_20ComputeOffsetsParamsE"
CONVOLUTION = "ampere_scudnn_128x64_relu_medium_nn_v1"
RELU = "void relu_kernel<float>(float *, int)"


def healthy(launches=200):
    program = Program()
    for _ in range(launches):
        program.launch(CONVOLUTION, 200 * US)
    program.sync("cudaDeviceSynchronize")
    return program


def profiling_sync(sync=True, frames=6):
    """The backbone's long kernels would hide the head's slow launches, but for a sync."""
    program = Program()
    for _ in range(frames):
        with program.range("backbone"):
            for _ in range(8):
                program.launch(OFFSETS, 5 * US)
                program.launch(CONVOLUTION, 500 * US)
        with program.range("head"):
            if sync:
                program.sync("cudaDeviceSynchronize")
            for _ in range(30):
                program.work(40 * US)
                program.launch(RELU, 10 * US)
            program.launch(CONVOLUTION, 500 * US)
    return program


def pageable_download():
    """A copy blocks the host for 4 ms, but most idle time comes from a pause later on."""
    program = Program()
    for _ in range(3):
        program.launch(CONVOLUTION, 3 * MS)
        program.copy(CopyDirection.TO_HOST, 8 << 20, MS - 10 * US, pageable=True)
        program.launch(RELU, MS)
        with program.range("decode"):
            program.work(11 * MS)
    program.launch(RELU, MS)
    return program


def tiny_readbacks(copies=2000):
    program = Program()
    with program.range("network"):
        for _ in range(copies // 10):
            program.launch(CONVOLUTION, 500 * US)
        program.sync()
    with program.range("filter boxes"):
        for _ in range(copies):
            program.launch(RELU, 14 * US)
            with program.range("aten::item", RangeKind.OPERATOR):
                program.copy(CopyDirection.TO_HOST, 4, US)
                program.sync()
            program.work(22 * US)
    return program


def cold_start():
    """The first iteration loads and allocates, and the rest are healthy."""
    program = Program()
    program.copy(CopyDirection.TO_DEVICE, 1 << 20, 100 * US)
    for iteration in range(40):
        with program.range(f"step#{iteration}"):
            if iteration == 0:
                program.call("cudaMalloc", 20 * MS)
            program.launch(CONVOLUTION, 400 * US, call_ns=5 * US if iteration else 80 * MS)
            program.launch(RELU, 100 * US)
    return program


def every_record():
    """A little of everything that a file format can hold."""
    program = Program()
    program.copy(CopyDirection.TO_DEVICE, 1 << 20, 90 * US + 123, pageable=True)
    with program.range("step, the first"):
        program.launch(OFFSETS, 5 * US + 1)
        program.launch(CONVOLUTION, 300 * US + 7)
        program.sync()
        program.work(2 * MS)
        program.call("cudaMalloc", 700 * US)
        program.launch(RELU, 20 * US)
    program.copy(CopyDirection.TO_HOST, 2000, 2 * US, call="cudaMemcpy")
    program.work(50 * US)
    program.launch(RELU, 20 * US)
    return program
