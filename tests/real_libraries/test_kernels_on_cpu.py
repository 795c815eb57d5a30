"""The kernels' logic, built for the CPU and run under AddressSanitizer."""

import os
import subprocess
from pathlib import Path

import pytest

from bench.gpu.kernels import SOURCES
from tests.real_libraries.sources import source_of, with_fault

HARNESS = Path(__file__).with_name("kernels_on_cpu.cpp")
# Older sanitizer runtimes crash at random in position-independent programs on recent kernels.
FLAGS = ("-std=c++14", "-no-pie", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
CHECKS = (
    *("relu32", "relu16", "relu8", "fill", "flush", "copy", "clock_probe"),
    *("open_gate", "released_gate", "expired_gate", "preempted_gate"),
    *("watcher_alone", "preempted_watcher", "empty"),
)
# File, right, wrong, the check that must notice, and its words.
FAULTS = {
    "overrun": (
        *("steps.cu", "tail + first_index(); i < count", "tail + first_index(); i <= count"),
        *("relu16", "heap-buffer-overflow"),
    ),
    "tail left out": ("steps.cu", "bytes[i] = 0;", ";", "fill", "untrue: after[i]"),
    "silent expiry": ("timing.cu", "flags[1] = 1;", "", "expired_gate", "untrue: run_gate"),
    "expiry despite release": (
        *("timing.cu", "expired = global_timer_ns()", "flags[1] = expired = global_timer_ns()"),
        *("preempted_gate", "untrue: !run_gate"),
    ),
    "watcher counts ticks": (
        *("timing.cu", "step_ns > least_jump_ns", "step_ns > 0"),
        *("watcher_alone", "untrue: out[0]"),
    ),
    "probe starts between ticks": (
        *("timing.cu", "while (began == entered)", "while (false)"),
        *("clock_probe", "untrue: out[1]"),
    ),
}


def build(folder, changed):
    for name in SOURCES:
        (folder / name).write_text(changed.get(name) or source_of(name))
    program = folder / "kernels"
    command = ["c++", *FLAGS, f"-I{folder}", HARNESS, "-o", program]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return program


def run(program, check):
    variables = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
    return subprocess.run(
        [program, check], env=variables, capture_output=True, text=True, timeout=60
    )


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("kernels"), {})


@pytest.mark.parametrize("check", CHECKS)
def test_kernel_is_right_and_stays_inside_its_buffer(program, check):
    result = run(program, check)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault, tmp_path):
    name, right, wrong, check, words = FAULTS[fault]
    result = run(build(tmp_path, {name: with_fault(name, right, wrong)}), check)
    assert result.returncode != 0
    assert words in result.stderr
