import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from bench.board import scheduler
from bench.board.scheduler import busy_cores, busy_cpu_warning, start_counting_cpu_wait


@contextmanager
def sharing_one_core_with_a_busy_program():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    command = [sys.executable, "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as competitor:
        try:
            competitor.stdout.readline()
            yield
        finally:
            competitor.kill()
            os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("statistics", ["/proc/thread-self/schedstat", "/absent"])
def test_waiting_for_a_core_is_counted_with_or_without_the_kernels_statistics(statistics):
    with sharing_one_core_with_a_busy_program():
        for _ in range(20):  # A sleep, as for a page fault, leaves the fallback with no answer.
            waited_ns = start_counting_cpu_wait(Path(statistics))
            until_s = time.thread_time() + 0.05
            while time.thread_time() < until_s:
                pass
            if (found_ns := waited_ns()) is not None:
                break
    assert found_ns > 15_000_000


def test_only_the_schedulers_count_of_waiting_is_read(tmp_path):
    statistics = tmp_path / "schedstat"
    statistics.write_text("1000 70 3\n")
    waited_ns = start_counting_cpu_wait(statistics)
    statistics.write_text("9000 100 5\n")
    assert waited_ns() == 30


def test_busy_cores_are_counted_among_those_that_this_process_may_use(tmp_path, monkeypatch):
    stat = tmp_path / "proc/stat"
    assert busy_cores(tmp_path) is None
    stat.parent.mkdir()
    stat.write_text("".join(f"cpu{n} 0 0 0 0 0 0 0 0 0 0\n" for n in ("", 0, 1, 2)))
    later = "cpu0 8 0 2 0 0 0 0 0 8 0\ncpu1 5 0 0 3 2 0 0 0 0 0\ncpu2 10 0 0 0 0 0 0 0 0 0\n"
    monkeypatch.setattr(scheduler.time, "sleep", lambda _: stat.write_text(later))
    monkeypatch.setattr(scheduler.os, "sched_getaffinity", lambda _: {0, 1})
    assert busy_cores(tmp_path) == (1.5, 2)


@pytest.mark.parametrize(
    ("busy", "cores", "warns"),
    [(1.5, 2, True), (1.0, 2, False), (6.0, 8, False), (0.2, 1, False), (0.9, 1, True)],
)
def test_the_cpu_is_busy_when_no_core_is_left_for_a_worker(busy, cores, warns):
    assert (busy_cpu_warning(busy, cores) is not None) == warns
