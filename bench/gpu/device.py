"""Opens the first visible GPU and its primary context."""

import uuid

from bench.board.host import available_host_bytes
from bench.errors import MachineError
from bench.gpu import driver
from bench.gpu.failure import CaseError
from bench.gpu.resource import Resource
from bench.invocation import command


class Device(Resource):
    """The GPU, with its primary context made current. cuDNN and CuPy use that same context."""

    def __init__(self) -> None:
        self._handle = _first_device()
        with self._acquiring() as stack:
            context = driver.call("cuDevicePrimaryCtxRetain", self._handle)
            stack.callback(driver.release, "cuDevicePrimaryCtxRelease", self._handle)
            driver.call("cuCtxSetCurrent", context)
            name: bytes = driver.call("cuDeviceGetName", 256, self._handle)
            self.name = name.split(b"\0")[0].decode(errors="replace").strip()
            self.memory_bytes = int(driver.call("cuDeviceTotalMem", self._handle))
            self.sm_count = self._attribute("MULTIPROCESSOR_COUNT")
            self.l2_bytes = self._attribute("L2_CACHE_SIZE")
            self.shares_host_memory = bool(self._attribute("INTEGRATED"))
            major = self._attribute("COMPUTE_CAPABILITY_MAJOR")
            self.architecture = f"sm_{major}{self._attribute('COMPUTE_CAPABILITY_MINOR')}"

    def available_bytes(self, returned_bytes: int = 0) -> int:
        """Returns how much could be allocated if `returned_bytes` of device memory were freed."""
        if self.shares_host_memory:
            # CUDA's own figure leaves out the page cache, which the kernel would give up.
            return min(self.memory_bytes, available_host_bytes(returned_bytes=returned_bytes))
        free_bytes, _ = driver.call("cuMemGetInfo")
        return int(free_bytes) + returned_bytes

    def _attribute(self, name: str) -> int:
        attribute = getattr(driver.bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(driver.call("cuDeviceGetAttribute", attribute, self._handle))


def device_uuid() -> str:
    """Returns the GPU's UUID as NVML spells it. Reading it puts nothing on the GPU."""
    return f"GPU-{uuid.UUID(bytes=driver.call('cuDeviceGetUuid', _first_device()).bytes)}"


def _first_device() -> object:
    try:
        driver.call("cuInit", 0)
        return driver.call("cuDeviceGet", 0)
    except CaseError as error:
        raise MachineError(
            f"No usable GPU: {error}. Check CUDA_VISIBLE_DEVICES; on a Jetson, that you are in "
            f"the `video` and `render` groups. `{command('doctor')}` checks the rest."
        ) from None
