"""Target: on `resnet50`, --quick makes the same choices in at most a third of the time.

Both sweeps are simulated. With benchmarks disabled, one small layer shows that it still runs.
"""

import time

from bench.analysis.sweep import SweepResult
from bench.store.reader import read_summary

SMALL = ("--only", "stage4-3x3/*/IMPLICIT_GEMM", "--set", "repeats=1", "--set", "duration=10ms")


def test_a_quick_sweep_beside_a_full_one(benchmark, product):
    def sweep(name, *flags):
        out, began_s = product.folder / name, time.monotonic()
        flags += SMALL if benchmark.disabled else ()
        variables = {"SIM_CUPTI": "ok", "SIM_LOG": ""}
        process = product.start("sweep", "resnet50", "--out", out, *flags, variables=variables)
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr
        took_s = time.monotonic() - began_s
        choices = SweepResult(read_summary(out)).choices
        return took_s, {group.layer: choice for group, choice in choices.items()}

    full_s, full = sweep("full")
    quick_s, quick = benchmark.pedantic(sweep, ("quick", "--quick"), rounds=1)
    differing = [layer for layer in full if full[layer].best.ran != quick[layer].best.ran]
    found = {
        "full_s": full_s,
        "quick_s": quick_s,
        "differing": differing,
        "uncertain": [sum(not each.certain for each in run.values()) for run in (full, quick)],
    }
    benchmark.extra_info.update(found, simulated=True)
    print("simulated:", found)
    assert not [layer for layer in differing if full[layer].certain and quick[layer].certain]
