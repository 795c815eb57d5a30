"""Finds out who else is using the GPU, as far as a user without root can tell."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from bench.board.sysfs import entries, read_text

# Names as the kernel keeps them, cut to 15 characters.
DISPLAY_SERVERS = frozenset(
    {"X", "Xorg", "Xwayland", "gnome-shell", "kwin_wayland", "kwin_x11", "weston", "sway"}
)
# These open the device and run nothing on it.
_MONITORS = frozenset(
    {"jtop", "nvfancontrol", "nvidia-persiste", "nvidia-smi", "nvpmodel", "nvtop", "tegrastats"}
)
_TEGRA_GPU_DEVICE = re.compile(r"/dev/(nvgpu/|nvhost-(\w+-)?gpu$|nvidia\d+$)")
_STAT = re.compile(r"\d+ \((.*)\) \S (\d+)", re.DOTALL)
_UNNAMED = "an unnamed process"


@dataclass(frozen=True)
class _Process:
    folder: Path
    name: str
    parent: int


def scanned_gpu_users(root: Path) -> set[str] | None:
    """Names a Jetson's display servers, and any visible process that has its GPU open."""
    processes = _processes(root)
    if not processes:
        return None
    ours = _family(processes)
    return {
        process.name
        for pid, process in processes.items()
        if pid not in ours
        and process.name not in _MONITORS
        and (process.name in DISPLAY_SERVERS or _has_gpu_open(process))
    }


def named_gpu_users(root: Path, pids: set[int]) -> set[str]:
    """Names the processes that NVML lists, leaving out this one and its descendants."""
    processes = _processes(root)
    ours = _family(processes)
    others = pids - ours
    names = {processes[pid].name for pid in others if pid in processes}
    # In a container NVML may give the host's ids, under which our own workers look like strangers.
    disguised = sum(_has_cuda_loaded(processes[pid]) for pid in ours - pids if pid in processes)
    if len(others - processes.keys()) > disguised:
        names.add(_UNNAMED)
    return names


def _processes(root: Path) -> dict[int, _Process]:
    processes = {}
    for folder in entries(root / "proc"):
        if folder.name.isdecimal() and (stat := _STAT.match(read_text(folder / "stat") or "")):
            processes[int(folder.name)] = _Process(folder, stat[1], int(stat[2]))
    return processes


def _family(processes: dict[int, _Process]) -> set[int]:
    family: set[int] = set()
    generation = {os.getpid()}
    while generation:
        family |= generation
        generation = {pid for pid, each in processes.items() if each.parent in generation} - family
    return family


def _has_gpu_open(process: _Process) -> bool:
    for descriptor in entries(process.folder / "fd"):
        try:
            if _TEGRA_GPU_DEVICE.match(os.readlink(descriptor)):
                return True
        except OSError:
            continue
    return False


def _has_cuda_loaded(process: _Process) -> bool:
    return "/libcuda.so" in (read_text(process.folder / "maps") or "")
