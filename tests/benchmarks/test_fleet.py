"""Target: four boards that mostly wait take at most 1.3 times as long as one.

The boards are simulated, behind real sshds on this machine, so they share its cores. Each sleeps,
as a host does while its GPU works, and then sweeps one small case. With benchmarks disabled, one
board shows that it still runs.
"""

import time
from contextlib import closing

import pytest

from tests.runner.fleet.boards import BENCH, Lab

WAIT_S = 60


@pytest.mark.slow
def test_four_boards_beside_one(benchmark, tmp_path):
    wait_s = 0 if benchmark.disabled else WAIT_S
    waiting = f'[ "$1" != sweep ] || sleep {wait_s}; {BENCH}'

    def sweep(count):
        lab.out, began_s = tmp_path / f"{count}-boards", time.monotonic()
        inventory = lab.inventory(bench_command=waiting)
        outcome = lab.sweep("--limit", ",".join(list(lab.boards)[:count]), on=inventory)
        assert (outcome.status, list(lab.states().values())) == (0, ["done"] * count)
        return time.monotonic() - began_s

    with closing(Lab(tmp_path)) as lab:
        for number in range(4):
            lab.add(f"board{number}")
        if benchmark.disabled:
            benchmark(sweep, 1)
            return
        sweep(4)  # Each board compiles its kernels once.
        lab.out.rename(tmp_path / "first")
        one_s = sweep(1)
        four_s = benchmark.pedantic(sweep, (4,), rounds=1)
    found = {"one_s": one_s, "four_s": four_s, "ratio": four_s / one_s}
    benchmark.extra_info.update(found, simulated=True)
    print("simulated:", found)
