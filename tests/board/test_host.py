import pytest

from bench.board.host import available_host_bytes
from tests.board.trees import write

MEMINFO = {"proc/meminfo": "MemTotal: 8000 kB\nMemFree: 100 kB\nMemAvailable:    4000 kB"}
V2 = {"proc/self/cgroup": "0::/outer/inner", "sys/fs/cgroup/outer/inner/memory.max": "max"}
V1 = {"proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/1f"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 4_096_000),
        (V2, 4_096_000),
        (V2 | {"sys/fs/cgroup/outer/memory.max": 10**9}, 4_096_000),
        (
            V2
            | {
                "sys/fs/cgroup/outer/memory.max": 1000,
                "sys/fs/cgroup/outer/memory.current": 900,
                "sys/fs/cgroup/outer/memory.stat": "active_file 1\ninactive_file 300",
            },
            400,
        ),
        (V2 | {"sys/fs/cgroup/memory.max": 1000, "sys/fs/cgroup/memory.current": 1200}, 0),
        (
            V1
            | {
                "sys/fs/cgroup/memory/memory.limit_in_bytes": 1000,
                "sys/fs/cgroup/memory/memory.usage_in_bytes": 250,
            },
            750,
        ),
    ],
    ids=["no cgroup", "no limit", "high limit", "parent's limit", "over the limit", "version 1"],
)
def test_the_tightest_limit_applies(tmp_path, files, expected):
    assert available_host_bytes(write(tmp_path, MEMINFO | files)) == expected


def test_a_machine_without_meminfo_still_answers(tmp_path):
    assert available_host_bytes(tmp_path) > 0
