"""Builds made-up runs that have peaks. The rates are round, and none was measured anywhere."""

from msgspec.structs import replace

from bench.model.peaks import Arithmetic, Bandwidth, Peaks
from tests.views.summaries import GEMM, MIB, US, record, repeat, summary

PEAKS = Peaks(
    launch_ns=3 * US,
    memory=Bandwidth(gbps=100, buffer_bytes=64 * MIB),
    l2=Bandwidth(gbps=400, buffer_bytes=MIB),
    arithmetic=[Arithmetic(precision="tf32", tflops=10, gpu_mhz=1300)],
)


def timed(conv_us, algorithm=GEMM, stream_us=None, **fields):
    """Returns a case of `conv` alone. By default it is 64 3x3 filters on 1x64x56x56."""
    one = repeat(stream_us or conv_us, conv_us, conv_ns=conv_us * US)
    return record(algorithm, **{"sequence": ("conv",), "repeats": [one] * 3} | fields)


def pointwise(conv_us, size, **fields):
    """Returns a case of 8 1x1 filters on 8 channels, which does 2 operations for each byte."""
    shape = (1, 8, size, size)
    sizes = {"input": shape, "output": shape, "filters": 8, "kernel": (1, 1), "pad": (0, 0)}
    return replace(timed(conv_us, **fields), **sizes, tensor_bytes=64 * size * size + 256)


def with_peaks(*cases, peaks=PEAKS, **fields):
    """Returns a finished run on a GPU with 4 MiB of L2."""
    run = summary(*cases, peaks=peaks, **fields)
    run.environment["l2_bytes"] = 4 * MIB
    return run
