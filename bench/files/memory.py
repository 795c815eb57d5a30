"""Tells how much memory is left, so that a file that will not fit is refused before it is read."""

import re
import resource
from collections.abc import Iterator
from pathlib import Path

from bench.errors import InputError
from bench.units import format_bytes

_CAPS = {resource.RLIMIT_AS: "VmSize", resource.RLIMIT_DATA: "VmData"}


def require_memory(name: str, needed_bytes: int, advice: str) -> None:
    """Refuses the file of that name unless the memory that it needs is available."""
    free_bytes = available_bytes()
    if free_bytes is not None and needed_bytes > free_bytes:
        raise InputError(
            f"{name} needs at least {format_bytes(needed_bytes)} of memory to read, and "
            f"{format_bytes(free_bytes)} is available. {advice} Or use a machine with more memory."
        )


def available_bytes(root: Path = Path("/")) -> int | None:
    """Returns the least that the machine, a container and `ulimit` leave, or None if unknown."""
    room = list(_room_bytes(root))
    return max(0, min(room)) if room else None


def _room_bytes(root: Path) -> Iterator[int]:
    machine = _numbers(root / "proc/meminfo")
    if "MemAvailable" in machine:
        yield (machine["MemAvailable"] + machine.get("SwapFree", 0)) << 10
    container = _text(root / "sys/fs/cgroup/memory.max").strip()
    if container.isdigit():  # The rest of its use is cache, which gives way.
        yield int(container) - _numbers(root / "sys/fs/cgroup/memory.stat").get("anon", 0)
    used = _numbers(root / "proc/self/status")
    for kind, field in _CAPS.items():
        cap_bytes, _ = resource.getrlimit(kind)
        if cap_bytes != resource.RLIM_INFINITY:
            yield cap_bytes - (used.get(field, 0) << 10)


def _numbers(path: Path) -> dict[str, int]:
    lines = re.findall(r"^(\w+):?[ \t]+([0-9]+)", _text(path), re.MULTILINE)
    return {name: int(number) for name, number in lines}


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
