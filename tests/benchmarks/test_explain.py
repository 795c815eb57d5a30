"""`bench explain` as a whole process, beside its peers.

nsys is found on PATH. BENCH_HTA_PYTHON names a Python that has HolisticTraceAnalysis.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.product import ROOT
from tests.shared import TRACES, needs_shared
from tests.trace import stories
from tests.trace.files import ACTIVITY, write_nsys

RESNET_50 = TRACES / "kineto" / "v100_resnet50_workers0_2021.json.gz"
RESNET_101 = TRACES / "nsys_sqlite" / "a4000_resnet101_cudnn.sqlite"
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir="/")
analysis.get_temporal_breakdown(visualize=False)
print(analysis.get_idle_time_breakdown(ranks=[0], visualize=False))
"""
# A child's peak memory starts at its parent's, so a small process stands between it and pytest.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "w"), check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, used.ru_maxrss])
"""


def measure(benchmark, folder, *command):
    """Returns the output, and notes the least CPU time and the peak memory."""
    usages = []

    def run():
        metered = [sys.executable, "-S", "-c", METER, folder / "output", *command]
        usages.append(json.loads(subprocess.check_output(metered, cwd=ROOT)))

    benchmark.pedantic(run, rounds=3)
    benchmark.extra_info["cpu_s"] = round(min(cpu_s for cpu_s, _ in usages), 2)
    benchmark.extra_info["peak_mb"] = max(peak_kb for _, peak_kb in usages) // 1024
    with (folder / "output").open() as output:
        return output.read(10_000)


def explain(benchmark, folder, trace):
    return measure(benchmark, folder, sys.executable, "-m", "bench", "explain", trace)


def repeated(folder, kernels):
    """A real trace where there is one, else a made-up one, repeated to this many kernels."""
    path = folder / "trace.sqlite"
    if RESNET_101.exists():
        shutil.copyfile(RESNET_101, path)
    else:
        write_nsys(stories.healthy().timeline(), path)
    with closing(sqlite3.connect(path)) as connection, connection:
        (once,) = connection.execute(f"SELECT count(*) FROM {ACTIVITY}KERNEL").fetchone()
        times = -(-kernels // once)
        shifts = {"start": "start + i * 50000000", "end": "end + i * 50000000"}
        shifts["correlationId"] = "correlationId + i * 100000"
        for table in (f"{ACTIVITY}KERNEL", f"{ACTIVITY}RUNTIME"):
            columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            connection.executescript(
                f"CREATE TEMP TABLE once AS SELECT * FROM {table};"
                "WITH RECURSIVE n(i) AS"
                f" (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times - 1})"
                f" INSERT INTO {table} SELECT {', '.join(shifts.get(c, c) for c in columns)}"
                " FROM n CROSS JOIN once; DROP TABLE once"
            )
    return path, once * times


@pytest.mark.benchmark(group="explain kernels")
@pytest.mark.parametrize("kernels", [100_000, 1_000_000])
def test_explain_on_many_kernels(benchmark, kernels, tmp_path):
    trace, count = repeated(tmp_path, kernels if benchmark.enabled else kernels // 100)
    assert f"{count:,} kernels" in " ".join(explain(benchmark, tmp_path, trace).split())


@needs_shared
@pytest.mark.skipif(not shutil.which("nsys"), reason="nsys is not on PATH")
@pytest.mark.benchmark(group="explain kernels")
def test_nsys_on_a_million_kernels(benchmark, tmp_path):
    """By default the rule looks only at gaps of 500 ms or more."""
    trace, _ = repeated(tmp_path, 1_000_000 if benchmark.enabled else 1000)
    command = ("nsys", "analyze", "-q", "-r", "gpu_gaps:gap=0:rows=-1", "-f", "csv", trace)
    assert "Duration" in measure(benchmark, tmp_path, *command)


@needs_shared
@pytest.mark.benchmark(group="explain ResNet-50")
def test_explain_on_resnet_50(benchmark, tmp_path):
    assert "DataLoader" in explain(benchmark, tmp_path, RESNET_50)


@needs_shared
@pytest.mark.skipif("BENCH_HTA_PYTHON" not in os.environ, reason="BENCH_HTA_PYTHON is not set")
@pytest.mark.benchmark(group="explain ResNet-50")
def test_hta_on_resnet_50(benchmark, tmp_path):
    command = (os.environ["BENCH_HTA_PYTHON"], "-c", HTA, RESNET_50)
    assert "host_wait" in measure(benchmark, tmp_path, *command)
