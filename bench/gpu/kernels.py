"""Loads bench's own kernels, and prepares their launches."""

import ctypes

from bench.gpu import driver, nvrtc
from bench.gpu.device import Device
from bench.gpu.loop import Call
from bench.gpu.memory import Buffer
from bench.gpu.resource import Resource
from bench.gpu.stream import Stream

SOURCES = {
    "timing.cu": ("bench_gate", "bench_clock_probe", "bench_watcher", "bench_empty"),
    "steps.cu": (
        "bench_relu32",
        "bench_relu16",
        "bench_relu8",
        "bench_fill",
        "bench_flush",
        "bench_copy",
    ),
}
LAUNCH_PARAM_END, LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE = 0, 1, 2

MAX_COPIES = 65_535  # A grid has at most so many rows.

_THREADS = 256
_BYTES_PER_THREAD = 16
_MAX_BLOCKS_PER_SM = 32
_PACKETS_PER_COPYING_THREAD = 4  # With only one, starting the blocks could set the pace.


class Kernels(Resource):
    """The loaded kernels. Each method returns a prepared call, and launches nothing itself."""

    def __init__(self, device: Device) -> None:
        self._max_blocks = device.sm_count * _MAX_BLOCKS_PER_SM
        self._functions: dict[str, int] = {}
        with self._acquiring() as stack:
            for source, names in SOURCES.items():
                module = driver.call("cuModuleLoadData", nvrtc.cubin(source, device.architecture))
                stack.callback(driver.release, "cuModuleUnload", module)
                for name in names:
                    function = driver.call("cuModuleGetFunction", module, name.encode())
                    self._functions[name] = int(function)

    def gate(self, flags_address: int, limit_ns: int, stream: Stream) -> Call:
        """Prepares a kernel that holds the stream until its flag is set."""
        return self._launch("gate", "bench_gate", (flags_address, limit_ns), 1, 1, stream)

    def clock_probe(self, out_address: int, span_ns: int, stream: Stream) -> Call:
        """Prepares a kernel that counts cycles for a known time."""
        return self._launch("clock", "bench_clock_probe", (out_address, span_ns), 1, 1, stream)

    def watcher(self, out_address: int, span_ns: int, stream: Stream) -> Call:
        """Prepares a kernel that counts the jumps in the GPU's timer for a known time."""
        return self._launch("watcher", "bench_watcher", (out_address, span_ns), 1, 1, stream)

    def empty(self, stream: Stream) -> Call:
        """Prepares a kernel that does nothing."""
        return self._launch("empty", "bench_empty", (0, 0), 1, 1, stream)

    def relu(self, label: str, y: Buffer, element_bytes: int, stream: Stream) -> Call:
        """Prepares a kernel that applies ReLU to y, in place."""
        name = f"bench_relu{8 * element_bytes}"
        parameters = (y.address, y.size_bytes // element_bytes)
        return self._launch(label, name, parameters, self._blocks(y.size_bytes), _THREADS, stream)

    def fill(self, label: str, target: Buffer, size_bytes: int, stream: Stream) -> Call:
        """Prepares a kernel that zeroes the buffer's first bytes."""
        parameters = (target.address, size_bytes)
        blocks = self._blocks(size_bytes)
        return self._launch(label, "bench_fill", parameters, blocks, _THREADS, stream)

    def flush(self, zeros: Buffer, stream: Stream) -> Call:
        """Prepares a kernel that reads a buffer of zeros, to push everything else out of L2."""
        parameters = (zeros.address, zeros.size_bytes)
        blocks = self._blocks(zeros.size_bytes)
        return self._launch("flush", "bench_flush", parameters, blocks, _THREADS, stream)

    def copy(self, address: int, size_bytes: int, times: int, stream: Stream) -> Call:
        """Prepares a kernel that copies the first half of some memory to the second, many times."""
        blocks = self._blocks(size_bytes // 2 // _PACKETS_PER_COPYING_THREAD)
        parameters = (address, size_bytes)
        return self._launch("copy", "bench_copy", parameters, blocks, _THREADS, stream, rows=times)

    def _blocks(self, size_bytes: int) -> int:
        return min(self._max_blocks, -(-size_bytes // (_THREADS * _BYTES_PER_THREAD)))

    def _launch(
        self,
        label: str,
        name: str,
        parameters: tuple[int, ...],
        blocks: int,
        threads: int,
        stream: Stream,
        rows: int = 1,
    ) -> Call:
        packed = (ctypes.c_uint64 * len(parameters))(*parameters)
        size = ctypes.c_size_t(ctypes.sizeof(packed))
        extra = (ctypes.c_uint64 * 5)(
            LAUNCH_PARAM_BUFFER_POINTER,
            ctypes.addressof(packed),
            LAUNCH_PARAM_BUFFER_SIZE,
            ctypes.addressof(size),
            LAUNCH_PARAM_END,
        )
        shared_bytes = no_pointer_list = 0
        return driver.prepared(
            label,
            "cuLaunchKernel",
            self._functions[name],
            *(blocks, rows, 1),
            *(threads, 1, 1),
            shared_bytes,
            int(stream.handle),
            no_pointer_list,
            ctypes.addressof(extra),
            owned=(packed, size, extra),
        )
