"""Describes the machine around a run. It needs no root, changes nothing and loads no CUDA."""

import os
import platform
import re
from pathlib import Path

from bench.board import host, jetson, processes
from bench.board.host import total_host_bytes
from bench.board.meter import Meter
from bench.board.nvml import CounterMeter, NvmlSensors
from bench.board.privacy import scrub
from bench.board.rails import RailMeter
from bench.board.sensors import GpuSnapshot, Sensors, all_locked, span
from bench.board.sysfs import read_text
from bench.board.tegra import TegraSensors
from bench.board.variables import relevant_variables
from bench.model.summary import BoardReading

EnvironmentValue = str | float | bool | list[str] | None


class Board:
    """The machine, read through sysfs on a Jetson and through NVML elsewhere.

    Whatever cannot be read is None.
    """

    def __init__(self, gpu_uuid: str | None, root: Path) -> None:
        self._root = root
        self._jetson = jetson.is_jetson(root)
        # Of the Jetsons, only Thor has an NVML that answers queries.
        has_nvml = not self._jetson or jetson.soc(root) not in (None, "tegra194", "tegra234")
        self._nvml = NvmlSensors(gpu_uuid if has_nvml else None)
        self._sensors: Sensors = TegraSensors(root) if self._jetson else self._nvml

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases NVML. It can be called twice."""
        self._nvml.close()

    def describe(self) -> dict[str, EnvironmentValue]:
        """Returns the entries for a run's environment. Every machine gives the same keys."""
        root = self._root
        settings = self._sensors.settings()
        clusters = host.cpu_ranges(root)
        cpu_limits = span(clusters)
        mode = jetson.current_mode(root)
        # The memory clock is left out: jetson_clocks can pin it while its limits stay apart.
        locked = all_locked([settings.gpu, *(clusters or [cpu_limits])]) if self._jetson else None
        return {
            "jetson": self._jetson,
            "model": jetson.model(root),
            "module": jetson.module(root),
            "l4t": jetson.l4t(root),
            "jetpack": jetson.jetpack(root),
            "driver": self._driver(),
            "power_mode": mode.label if mode else None,
            "power_limit_w": settings.power_limit_w,
            "gpu_min_mhz": settings.gpu.min_mhz,
            "gpu_max_mhz": settings.gpu.max_mhz,
            "gpu_governor": settings.gpu_governor,
            "cpu_min_mhz": cpu_limits.min_mhz,
            "cpu_max_mhz": cpu_limits.max_mhz,
            "cpu_governor": host.cpu_governor(root),
            "cpu_cores": len(os.sched_getaffinity(0)),
            "memory_min_mhz": settings.memory.min_mhz,
            "memory_max_mhz": settings.memory.max_mhz,
            "host_memory_bytes": total_host_bytes(root),
            "clocks_locked": locked,
            "variables": [scrub(variable) for variable in relevant_variables(os.environ)],
            "other_gpu_users": self._other_gpu_users(),
            "python": platform.python_version(),
            "machine": platform.machine(),
        }

    def read(self) -> GpuSnapshot:
        """Returns the GPU's state before some work, to be passed to `reading_since` after it."""
        return self._sensors.snapshot()

    def reading_since(self, before: GpuSnapshot) -> BoardReading:
        """Returns the clocks and the heat, with any throttling or over-current since `before`."""
        now = self.read()
        seen = [moment.throttling for moment in (before, now) if moment.throttling is not None]
        events = None
        if before.overcurrent_total is not None and now.overcurrent_total is not None:
            events = now.overcurrent_total - before.overcurrent_total
        return BoardReading(
            gpu_mhz=now.gpu_mhz,
            cpu_mhz=host.fastest_cpu_mhz(self._root),
            memory_mhz=now.memory_mhz,
            temperature_c=now.temperature_c,
            throttling=sorted(frozenset().union(*seen)) if seen else None,
            overcurrent_events=events if events is None or events >= 0 else None,
        )

    def meter(self) -> Meter:
        """Returns a Jetson's rails or another GPU's energy counter, or raises `NoMeterError`."""
        return RailMeter(self._root) if self._jetson else CounterMeter(self._nvml)

    def _driver(self) -> str | None:
        version = self._nvml.driver()
        if version is None and self._jetson:
            # The rest of this file names the account and the host that built the module.
            banner = read_text(self._root / "proc/driver/nvidia/version") or ""
            found = re.search(r"NVRM version:.*?\s(\d+\.\d+(?:\.\d+)?)\s", banner)
            return found[1] if found else None
        return version

    def _other_gpu_users(self) -> list[str] | None:
        pids = self._nvml.process_ids()
        names = None
        if pids is not None:
            names = processes.named_gpu_users(self._root, pids)
        elif self._jetson:
            names = processes.scanned_gpu_users(self._root)
        return None if names is None else sorted(map(scrub, names))


def open_board(gpu_uuid: str | None, root: Path = Path("/")) -> Board:
    """Opens the machine under `root` and the GPU with this UUID, for use in `with`."""
    return Board(gpu_uuid, root)
