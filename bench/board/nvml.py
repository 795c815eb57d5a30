"""Reads one GPU's state through NVML, which does not load CUDA."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from bench.board.meter import NoMeterError, PowerSpan, Sample
from bench.board.sensors import ClockRange, GpuSettings, GpuSnapshot
from bench.model.energy import NVML_RAIL

# Of NVML's reasons for a low clock, those that are not idleness or a user's own setting.
_THROTTLES = {
    "nvmlClocksThrottleReasonSwPowerCap": "power cap",
    "nvmlClocksThrottleReasonHwSlowdown": "hardware slowdown",
    "nvmlClocksThrottleReasonSwThermalSlowdown": "thermal slowdown",
    "nvmlClocksThrottleReasonHwThermalSlowdown": "hardware thermal slowdown",
    "nvmlClocksThrottleReasonHwPowerBrakeSlowdown": "power brake",
}


class NvmlSensors:
    """The sensors of the GPU with this UUID. With no NVML or no such GPU, everything is unknown."""

    def __init__(self, gpu_uuid: str | None) -> None:
        self._nvml: Any = None
        self._device: Any = None
        if gpu_uuid is None:
            return
        try:
            import pynvml

            pynvml.nvmlInit()
        except Exception:  # The package, the library or the driver is missing.
            return
        self._nvml = pynvml
        # CUDA and NVML number their devices differently, so an index could name another card.
        self._device = self._call("nvmlDeviceGetHandleByUUID", _nvml_spelling(gpu_uuid))

    def close(self) -> None:
        """Releases NVML. It can be called twice."""
        self._call("nvmlShutdown")
        self._nvml = self._device = None

    def driver(self) -> str | None:
        """Returns the kernel driver's version."""
        return None if self._device is None else self._call("nvmlSystemGetDriverVersion")

    def process_ids(self) -> set[int] | None:
        """Returns the id of every process with a compute or graphics context."""
        compute = self._query("nvmlDeviceGetComputeRunningProcesses")
        graphics = self._query("nvmlDeviceGetGraphicsRunningProcesses")
        if compute is None and graphics is None:
            return None
        return {process.pid for process in (compute or []) + (graphics or [])}

    def settings(self) -> GpuSettings:
        """Returns the highest clocks and the power limit. NVML does not tell a locked range."""
        if self._device is None:
            return GpuSettings()
        highest = "nvmlDeviceGetMaxClockInfo"
        limit_mw = self._query("nvmlDeviceGetEnforcedPowerLimit")
        return GpuSettings(
            gpu=ClockRange(max_mhz=self._query(highest, self._nvml.NVML_CLOCK_SM)),
            memory=ClockRange(max_mhz=self._query(highest, self._nvml.NVML_CLOCK_MEM)),
            power_limit_w=limit_mw / 1000 if limit_mw else None,
        )

    def snapshot(self) -> GpuSnapshot:
        """Returns the present clocks, heat and throttling."""
        if self._device is None:
            return GpuSnapshot()
        nvml = self._nvml
        return GpuSnapshot(
            gpu_mhz=self._query("nvmlDeviceGetClockInfo", nvml.NVML_CLOCK_SM),
            memory_mhz=self._query("nvmlDeviceGetClockInfo", nvml.NVML_CLOCK_MEM),
            temperature_c=self._query("nvmlDeviceGetTemperature", nvml.NVML_TEMPERATURE_GPU),
            throttling=self._throttling(),
        )

    def energy_mj(self) -> int | None:
        """Returns the millijoules that the card has used since its driver was loaded."""
        millijoules: int | None = self._query("nvmlDeviceGetTotalEnergyConsumption")
        return millijoules

    def why_no_energy(self) -> str:
        """Returns the reason that `energy_mj` has no answer."""
        if self._nvml is None:
            return "NVML does not start. It needs the package nvidia-ml-py and the driver's library"
        if self._device is None:
            return "NVML does not know this GPU's UUID, as with a MIG instance. Use a whole GPU"
        return "NVML gives no energy counter for this GPU. That needs a whole Volta or newer"

    def _throttling(self) -> frozenset[str] | None:
        mask = self._query("nvmlDeviceGetCurrentClocksThrottleReasons")
        if mask is None:
            return None
        return frozenset(
            name for flag, name in _THROTTLES.items() if mask & getattr(self._nvml, flag)
        )

    def _query(self, function: str, *arguments: int) -> Any:
        return None if self._device is None else self._call(function, self._device, *arguments)

    def _call(self, function: str, *arguments: object) -> Any:
        if self._nvml is None:
            return None
        try:
            return getattr(self._nvml, function)(*arguments)
        except Exception:
            # Not all of pynvml's errors are NVMLError. A driver older than the package gives
            # NVMLLibraryMismatchError, and a package may lack a function altogether.
            return None


class CounterMeter:
    """The `Meter` of a GPU with NVML's energy counter. Its raw values are joules so far."""

    # The counter moves only every 10 to 100 ms, and these samples have to show when it did.
    interval_s = 0.02

    def __init__(self, sensors: NvmlSensors) -> None:
        """Raises `NoMeterError` if the GPU has no counter."""
        self._sensors = sensors
        if not self.read():
            raise NoMeterError(sensors.why_no_energy())

    def read(self) -> dict[str, float]:
        """Returns the counter in joules, or nothing if it does not answer."""
        millijoules = self._sensors.energy_mj()
        return {} if millijoules is None else {NVML_RAIL: millijoules / 1000}

    def spans(self, rail: str, samples: Sequence[Sample]) -> list[PowerSpan]:
        """Returns the power from each update of the counter to the next, or none if it was reset.

        Time before the first update and after the last is left out, since its energy is unknown.
        """
        updates = [
            ((before.time_ns + after.time_ns) // 2, after.values[rail])
            for before, after in pairwise(samples)
            if after.values[rail] != before.values[rail]
        ]
        found = [
            PowerSpan(1e9 * (end_j - start_j) / (end_ns - start_ns), end_ns - start_ns)
            for (start_ns, start_j), (end_ns, end_j) in pairwise(updates)
        ]
        return found if all(each.watts > 0 for each in found) else []

    def step_w(self, rail: str) -> float:
        """Returns 0, since a millijoule is too fine a step to matter."""
        return 0.0


def _nvml_spelling(gpu_uuid: str) -> str:
    """Writes a UUID as NVML expects it: `GPU-` and then 8-4-4-4-12 hexadecimal digits."""
    if gpu_uuid.startswith("MIG-"):
        return gpu_uuid
    digits = gpu_uuid.removeprefix("GPU-").replace("-", "").lower()
    return f"GPU-{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
