"""Target: ResNet-50 in three directions on two cached cuDNNs, in 10 s and 600 MB a process."""

import json
import os
import subprocess
import sys

from bench.runner.wheels import cached_cudnn
from tests.product import ROOT
from tests.wheels import needs_wheels

MOST_BYTES = 600e6
COMMAND = (
    *(sys.executable, "-m", "bench", "preview", "resnet50", "--device", "agx-orin", "--json"),
    *("--set", "direction=forward,backward_data,backward_filter"),
    *("--cudnn", "9.10", "--cudnn", "9.24.0"),
)


def preview():
    """Returns the cases, and the peak memory of the largest process."""
    with subprocess.Popen(COMMAND, cwd=ROOT, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return json.loads(output)["cases"], usage.ru_maxrss * 1024


@needs_wheels
def test_resnet50_in_three_directions_on_two_cudnns_as_a_whole_process(benchmark):
    cached_cudnn((9, 10), 12)
    cached_cudnn((9, 24, 0), 13)
    cases, peak_bytes = benchmark(preview)
    benchmark.extra_info["peak_bytes"] = peak_bytes
    assert len(cases) == 23 * 3 * 2
    assert all(case["engine"] for case in cases)
    assert peak_bytes < MOST_BYTES
