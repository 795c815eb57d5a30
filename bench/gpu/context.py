"""Opens everything on the GPU that a worker keeps from one case to the next."""

from contextlib import ExitStack
from typing import Any

from bench.board.jetson import is_jetson
from bench.gpu import driver, libraries, nvrtc
from bench.gpu.cudnn import load_cudnn
from bench.gpu.device import Device
from bench.gpu.kernels import Kernels
from bench.gpu.loop import launch_loop
from bench.gpu.memory import SharedWorkspace
from bench.gpu.resource import Resource
from bench.gpu.stream import Stream
from bench.units import format_cuda_version


class GpuContext(Resource):
    """The device, bench's kernels, the workspace, one stream, and a cuDNN handle bound to it."""

    def __init__(self) -> None:
        with self._acquiring() as stack:
            self.device = stack.enter_context(Device())
            launch_loop()
            # JetPack's cuBLAS is loaded now, before CuPy can find a wheel built for servers.
            self._cublas = libraries.load_cublas(driver.bindings_major()) if is_jetson() else []
            self.cudnn = load_cudnn()
            self.kernels = stack.enter_context(Kernels(self.device))
            self.workspace = stack.enter_context(SharedWorkspace())
            self._stream_and_handle = stack.enter_context(ExitStack())
            self.renew_stream()

    def renew_stream(self) -> None:
        """Replaces the stream and the handle, which a failed capture can leave in any state."""
        self._stream_and_handle.close()
        self.stream = self._stream_and_handle.enter_context(Stream())
        self.handle = self.cudnn.create("", self._stream_and_handle)
        self.cudnn.call("cudnnSetStream", self.handle, int(self.stream.handle))

    def describe(self) -> dict[str, Any]:
        """Returns the GPU and the software that is really loaded, as a run's environment."""
        return {
            "device": self.device.name,
            "architecture": self.device.architecture,
            "sm_count": self.device.sm_count,
            "l2_bytes": self.device.l2_bytes,
            "memory_bytes": self.device.memory_bytes,
            "cuda": format_cuda_version(driver.driver_version()),
            "cuda_bindings": format_cuda_version(driver.bindings().CUDA_VERSION),
            "cudnn": self.cudnn.version,
            "cudnn_cuda": format_cuda_version(self.cudnn.cuda_version),
            "cudnn_path": str(self.cudnn.path.resolve()),
            "cublas_path": str(self._cublas[-1].resolve()) if self._cublas else None,
            "nvrtc": nvrtc.version(),
            "nvrtc_path": str(libraries.path_of(nvrtc.library()).resolve()),
        }
