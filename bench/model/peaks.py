"""Declares the peaks that a run measures: the best rates that its GPU attained, in its mode."""

from msgspec import Struct

from bench.model.candidate import Candidate

NO_PEAK = "There is no measured peak"  # how a note that says why begins


class Bandwidth(Struct, kw_only=True, frozen=True):
    """The rate of a copy from one half of a buffer to the other."""

    gbps: float  # 10^9 bytes a second, counting both the read and the write
    buffer_bytes: int
    gpu_mhz: float | None = None


class Arithmetic(Struct, kw_only=True, frozen=True):
    """The rate of a large convolution at one precision, by the direct method."""

    precision: str
    cudnn: str | None = None  # a key of the summary's `cudnns`
    tflops: float  # 10^12 operations a second, of integers at int8
    case: str = ""  # the id of the convolution that reached it
    algorithm: Candidate | None = None  # the algorithm or engine that ran it
    gpu_mhz: float | None = None


class Peaks(Struct, kw_only=True):
    """All the peaks of a run. One that could not be measured is null, or left out of its list."""

    launch_ns: float | None = None  # the GPU's time for each of many empty kernels behind the gate
    memory: Bandwidth | None = None
    l2: Bandwidth | None = None
    arithmetic: list[Arithmetic] = []

    def arithmetic_at(self, precision: str, cudnn: str | None) -> Arithmetic | None:
        """Returns the peak of one precision on one cuDNN, if it was measured."""
        wanted = (precision, cudnn)
        return next((a for a in self.arithmetic if (a.precision, a.cudnn) == wanted), None)
