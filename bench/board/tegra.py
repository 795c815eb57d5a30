"""Reads a Jetson's GPU, memory and thermal state from sysfs.

Files are read by name, never by listing a device's folder: reading some of nvgpu's has effects.
"""

import re
from pathlib import Path

from bench.board.sensors import ClockRange, GpuSettings, GpuSnapshot
from bench.board.sysfs import entries, read_int, read_mhz, read_text

_HZ_PER_MHZ = 1_000_000
# Xavier; Orin on JetPack 5; Orin since; Thor, whose gpu-nvd-0 is the video engine.
_GPU_NODE = re.compile(r"\w+\.(gv11b|ga10b|gpu)|gpu-gpc-0")
# Not the fan, which slows nothing, nor the alert for a hot surface.
_THROTTLER = re.compile(r"devfreq|cpufreq|-throttle-alert$|-balanced$", re.IGNORECASE)
_SENSOR_OFF_MILLICELSIUS = -256_000
# The power mode's cap on the memory clock, in Hz: on JetPack 6, and on JetPack 5.
_MEMORY_CAPS = ("sys/kernel/nvpmodel_clk_cap/emc", "sys/kernel/nvpmodel_emc_cap/emc_iso_cap")
_NO_CAP_MHZ = 1_000_000  # A power mode asks for no cap with the largest 64-bit number.


class TegraSensors:
    """The sensors of a Xavier, an Orin or a Thor."""

    def __init__(self, root: Path) -> None:
        self._root = root
        devfreq = root / "sys/class/devfreq"
        self._gpu = next(
            (node for node in entries(devfreq) if _GPU_NODE.fullmatch(node.name)), None
        )
        self._memory = devfreq / "bwmgr"  # JetPack 7
        self._memory_debug = root / "sys/kernel/debug/bpmp/debug/clk/emc"  # before it; needs root

        thermal = root / "sys/class/thermal"
        zones = _named(entries(thermal, "thermal_zone"), "type")
        self._gpu_zones = [zone for zone, name in zones if name.lower().startswith("gpu")]
        coolers = _named(entries(thermal, "cooling_device"), "type")
        self._throttlers = [(cooler, name) for cooler, name in coolers if _THROTTLER.search(name)]
        monitors = _named(entries(root / "sys/class/hwmon"), "name")
        self._overcurrent_counters = [
            monitor / f"oc{line}_event_cnt"
            for monitor, name in monitors
            if name == "soctherm_oc"
            for line in (1, 2, 3)
        ]

    def settings(self) -> GpuSettings:
        """Returns the limits that the power mode and jetson_clocks have set."""
        memory = _limits(self._memory)
        if memory.max_mhz is None:
            memory = ClockRange(max_mhz=self._memory_cap_mhz())
        if self._gpu is None:
            return GpuSettings(memory=memory)
        governor = read_text(self._gpu / "governor")
        return GpuSettings(gpu=_limits(self._gpu), memory=memory, gpu_governor=governor)

    def snapshot(self) -> GpuSnapshot:
        """Returns the present clocks, heat, throttling and count of over-current events."""
        counts = [count for count in map(read_int, self._overcurrent_counters) if count is not None]
        return GpuSnapshot(
            gpu_mhz=read_mhz(self._gpu / "cur_freq", _HZ_PER_MHZ) if self._gpu else None,
            memory_mhz=read_mhz(self._memory / "cur_freq", _HZ_PER_MHZ)
            or read_mhz(self._memory_debug / "rate", _HZ_PER_MHZ),
            temperature_c=self._temperature_c(),
            throttling=self._throttling(),
            overcurrent_total=sum(counts) if counts else None,
        )

    def _memory_cap_mhz(self) -> float | None:
        caps = (read_mhz(self._root / name, _HZ_PER_MHZ) for name in _MEMORY_CAPS)
        return next((cap for cap in caps if cap and 0 < cap < _NO_CAP_MHZ), None)

    def _temperature_c(self) -> float | None:
        readings = (read_int(zone / "temp") for zone in self._gpu_zones)
        live = [
            value for value in readings if value is not None and value > _SENSOR_OFF_MILLICELSIUS
        ]
        return max(live) / 1000 if live else None

    def _throttling(self) -> frozenset[str] | None:
        states = [(name, read_int(cooler / "cur_state")) for cooler, name in self._throttlers]
        if all(state is None for _, state in states):
            return None
        return frozenset(name for name, state in states if state)


def _limits(node: Path) -> ClockRange:
    return ClockRange(
        read_mhz(node / "min_freq", _HZ_PER_MHZ), read_mhz(node / "max_freq", _HZ_PER_MHZ)
    )


def _named(folders: list[Path], name_file: str) -> list[tuple[Path, str]]:
    """Pairs each device's folder with its name, since numbers differ between boards and boots."""
    return [(folder, read_text(folder / name_file) or "") for folder in folders]
