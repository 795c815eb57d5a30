"""Asks Linux's scheduler whether other programs are competing for the CPU."""

import os
import resource
import time
from collections.abc import Callable
from pathlib import Path

from bench.text import counted

_OWN_STATISTICS = Path("/proc/thread-self/schedstat")
_LOOK_S = 0.12  # The kernel counts in steps of 10 ms.
_FREE_CORES_NEEDED = 0.9  # A worker keeps one core busy.
_BUSY_CORES_WORTH_NAMING = 0.5


def start_counting_cpu_wait(statistics: Path = _OWN_STATISTICS) -> Callable[[], int | None]:
    """Returns a function that says how long this thread has since been runnable with no CPU.

    That function returns None if it cannot tell. Time in which the thread slept, as inside a
    driver's call, is no such wait.
    """
    if (before_ns := _waited_ns(statistics)) is not None:
        return lambda: None if (now_ns := _waited_ns(statistics)) is None else now_ns - before_ns

    # A kernel without CONFIG_SCHED_INFO still counts why the thread left its core.
    before = resource.getrusage(resource.RUSAGE_THREAD)
    off_cpu_before_ns = time.perf_counter_ns() - time.thread_time_ns()

    def waited_ns() -> int | None:
        off_cpu_ns = time.perf_counter_ns() - time.thread_time_ns() - off_cpu_before_ns
        now = resource.getrusage(resource.RUSAGE_THREAD)
        if now.ru_nivcsw == before.ru_nivcsw:
            return 0
        return max(0, off_cpu_ns) if now.ru_nvcsw == before.ru_nvcsw else None

    return waited_ns


def _waited_ns(statistics: Path) -> int | None:
    try:
        _, waited_ns, turns = map(int, statistics.read_bytes().split())
    except (OSError, ValueError):
        return None
    return waited_ns if turns else None  # Where counting is switched off, all three are 0.


def busy_cores(root: Path = Path("/")) -> tuple[float, int] | None:
    """Watches for a moment, and returns how many of this process's cores were busy, of how many."""
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    before = _ticks(root, cores)
    time.sleep(_LOOK_S)
    after = _ticks(root, cores)
    shares = [
        (after[core][0] - busy) / (after[core][1] - total)
        for core, (busy, total) in before.items()
        if core in after and after[core][1] > total
    ]
    return (sum(shares), len(shares)) if shares else None


def busy_cpu_warning(busy: float, cores: int) -> str | None:
    """Returns a warning if other programs leave a worker no core of its own."""
    if cores - busy >= _FREE_CORES_NEEDED or busy < _BUSY_CORES_WORTH_NAMING:
        return None
    return (
        f"The CPU is busy: other programs use {busy:.1f} of {counted(cores, 'core')}. They delay "
        "launches, which makes choices uncertain. Find them with `top`, and stop them."
    )


def _ticks(root: Path, cores: set[str]) -> dict[str, tuple[int, int]]:
    """Returns each core's busy and total time since the machine started."""
    found = {}
    try:
        for name, *fields in map(str.split, (root / "proc/stat").read_text().splitlines()):
            if name in cores:
                ticks = [int(each) for each in fields[:8]]  # Later fields repeat earlier ones.
                found[name] = sum(ticks) - sum(ticks[3:5]), sum(ticks)  # Idle and iowait are free.
    except (OSError, ValueError):
        return {}
    return found
