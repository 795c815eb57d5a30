"""The launch loop beside a hand-written C loop and a Python one, on functions that do nothing."""

import ctypes
import subprocess
import time
from pathlib import Path

import pytest

from bench.gpu.build import compiler
from bench.gpu.loop import Call, address_of, replay

ITERATIONS = 20_000
STEPS = {"conv": 13, "relu": 8, "clear": 4}
LAUNCHES = ITERATIONS * len(STEPS)

pytestmark = pytest.mark.benchmark(group=f"{LAUNCHES} launches")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("loop") / "do_nothing.so"
    source = Path(__file__).with_name("do_nothing.c")
    subprocess.run([*compiler(), "-O2", "-shared", "-fPIC", source, "-o", path], check=True)
    return ctypes.CDLL(str(path))


def test_hand_written_c_with_no_stamps(benchmark, library):
    library.by_hand.restype = ctypes.c_int64
    assert benchmark(library.by_hand, ITERATIONS) > 0


def test_the_launch_loop(benchmark, library):
    calls = [
        Call(name, address_of(library, name), tuple(range(count)), RuntimeError)
        for name, count in STEPS.items()
    ]
    assert len(benchmark(replay, calls, ITERATIONS)) == LAUNCHES + 1


def test_the_launch_loop_with_an_engine_in_place_of_the_convolution(benchmark, library):
    calls = [
        Call(name, address_of(library, name), tuple(range(count)), RuntimeError)
        for name, count in {"execute": 3, "relu": 8, "clear": 4}.items()
    ]
    assert len(benchmark(replay, calls, ITERATIONS)) == LAUNCHES + 1


def test_the_same_loop_in_python(benchmark, library):
    calls = []
    for name, count in STEPS.items():
        function = library[name]
        function.argtypes = [ctypes.c_uint64] * count
        calls.append((function, tuple(range(count))))

    def loop():
        stamps = [time.monotonic_ns()]
        for _ in range(ITERATIONS):
            for function, arguments in calls:
                status = function(*arguments)
                stamps.append(time.monotonic_ns())
                if status:
                    raise RuntimeError(status)
        return stamps

    assert len(benchmark(loop)) == LAUNCHES + 1
