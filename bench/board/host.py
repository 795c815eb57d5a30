"""Reads the host's CPU clocks and free memory. On a Jetson the GPU draws on the same memory."""

import ctypes
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bench.board.sensors import ClockRange
from bench.board.sysfs import entries, read_int, read_mhz, read_text

_CPUS = "sys/devices/system/cpu"
_KHZ_PER_MHZ = 1000


def current_cpu_mhz(root: Path = Path("/")) -> float | None:
    """Returns the clock of the core that this thread is on. It costs one small read."""
    core = _libc().sched_getcpu()
    return read_mhz(root / f"{_CPUS}/cpu{core}/cpufreq/scaling_cur_freq", _KHZ_PER_MHZ)


def fastest_cpu_mhz(root: Path) -> float | None:
    """Returns the highest present clock of any CPU cluster."""
    clocks = (read_mhz(policy / "scaling_cur_freq", _KHZ_PER_MHZ) for policy in _policies(root))
    return max(filter(None, clocks), default=None)


def cpu_ranges(root: Path) -> list[ClockRange]:
    """Returns the clock limits of each CPU cluster that is online."""
    ranges = (
        ClockRange(
            read_mhz(policy / "scaling_min_freq", _KHZ_PER_MHZ),
            read_mhz(policy / "scaling_max_freq", _KHZ_PER_MHZ),
        )
        for policy in _policies(root)
    )
    # A power mode can switch a cluster off. Its folder stays, and its files fail to read.
    return [limits for limits in ranges if limits != ClockRange()]


def cpu_governor(root: Path) -> str | None:
    """Returns the names of the CPU governors in use, of which there is nearly always one."""
    governors = (read_text(policy / "scaling_governor") for policy in _policies(root))
    return ", ".join(sorted(set(filter(None, governors)))) or None


def _policies(root: Path) -> list[Path]:
    return entries(root / _CPUS / "cpufreq", "policy")


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


class _Controller(NamedTuple):
    """The files in which one version of cgroups keeps its memory figures."""

    mount: str
    limit: str
    usage: str
    reclaimable: str  # a key of memory.stat


_V1 = _Controller(
    "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
)
_V2 = _Controller("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file")


def available_host_bytes(root: Path = Path("/"), returned_bytes: int = 0) -> int:
    """Returns the kernel's MemAvailable, or what this process's cgroups leave if that is less.

    `returned_bytes` is GPU memory that could be freed. A cgroup may never have been charged for it.
    """
    available_kib = _field(root / "proc/meminfo", "MemAvailable:")
    if available_kib is None:
        available_bytes = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        available_bytes = available_kib * 1024
    return min([available_bytes + returned_bytes, *_cgroup_headroom_bytes(root)])


def total_host_bytes(root: Path) -> int | None:
    """Returns the kernel's MemTotal."""
    total_kib = _field(root / "proc/meminfo", "MemTotal:")
    return None if total_kib is None else total_kib * 1024


def _cgroup_headroom_bytes(root: Path) -> Iterator[int]:
    memberships = read_text(root / "proc/self/cgroup") or ""
    for names, path in re.findall(r"^\d+:([^:]*):/(.*)$", memberships, re.MULTILINE):
        if names and "memory" not in names.split(","):
            continue
        controller = _V1 if names else _V2
        # Every ancestor's limit applies, and a container sees its own group as the top one.
        for group in (Path(path), *Path(path).parents):
            folder = root / controller.mount / group
            limit_bytes = read_int(folder / controller.limit)
            if limit_bytes is not None:
                used_bytes = read_int(folder / controller.usage) or 0
                cached_bytes = _field(folder / "memory.stat", controller.reclaimable) or 0
                yield max(0, limit_bytes - max(0, used_bytes - cached_bytes))


def _field(path: Path, key: str) -> int | None:
    found = re.search(rf"^{key}\s+(\d+)", read_text(path) or "", re.MULTILINE)
    return int(found[1]) if found else None
