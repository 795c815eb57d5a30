"""Targets, start-up included: two runs of 10,000 cases are compared in under 3 s, and a history of
200 runs of 200 cases takes under 5 s. Without --benchmark-enable the runs are smaller."""

import subprocess
import sys

import msgspec
import numpy as np
from msgspec.structs import replace

from bench.model.summary import BoardReading, Pass, PassRecord
from tests.product import ROOT
from tests.views.summaries import full_group, repeat, summary

# As large as a real repeat, since most of the time goes into reading them.
FULL_REPEAT = repeat(
    100,
    first_call_ns=112667.0,
    host_call_max_ns=56394.0,
    queued_launches_ns=120633.6,
    stall_ns=3013.7,
    unattributed_ns=0.0,
    step_ns={"conv": 80336.0, "relu": 6112.0, "memset": 6048.0},
    passes=dict.fromkeys(
        Pass, PassRecord(iterations=147, elapsed_ns=6675936, gpu_mhz=1300.5, cpu_mhz=2201.6)
    ),
    board=BoardReading(gpu_mhz=1300.5, cpu_mhz=2201.6, temperature_c=51.5, throttling=[]),
)


def timed_cases(count):
    """Every one has five repeats, which is the most work."""
    template = [case for case in full_group(limits=(256 << 20,)) if case.repeats]
    cases = []
    for index in range(count):
        case, layer = template[index % len(template)], f"layer{index // len(template)}"
        cases.append(replace(case, layer=layer, id=case.id.replace("block", layer)))
    return cases


def write_run(path, cases, seed, slower):
    """One case in twenty takes `slower` times as long."""
    times_ns = 1e5 * np.random.default_rng(seed).lognormal(0, 0.01, (len(cases), 5))
    times_ns[::20] *= slower
    measured = [
        replace(case, repeats=[_repeat(time_ns) for time_ns in row])
        for case, row in zip(cases, times_ns.round(1).tolist(), strict=True)
    ]
    path.write_bytes(msgspec.json.encode(summary(*measured)))


def _repeat(time_ns):
    figures = dict.fromkeys(("stream_ns", "queued_ns", "conv_ns", "graph_ns"), time_ns)
    return replace(FULL_REPEAT, **figures)


def bench(*arguments):
    command = [sys.executable, "-m", "bench", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout


def test_comparing_two_large_runs(benchmark, tmp_path):
    cases = timed_cases(200 if benchmark.disabled else 10_000)
    write_run(tmp_path / "old.json", cases, 0, 1.0)
    write_run(tmp_path / "new.json", cases, 1, 1.2)
    shown = benchmark(bench, "compare", tmp_path / "old.json", tmp_path / "new.json")
    assert shown.startswith(f"FAIL: {len(cases) // 20} slower\n")


def test_history_of_many_runs(benchmark, tmp_path):
    cases, runs = timed_cases(200), 4 if benchmark.disabled else 200
    for run in range(runs):
        write_run(tmp_path / f"run{run}.json", cases, run, 1.0 if run < runs // 2 else 1.2)
    shown = benchmark(bench, "history", tmp_path, "--full")
    assert f"Run {runs // 2} → {runs // 2 + 1}:" in shown
    assert shown.count(" slower  stream ") == 10
