import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bench.board.board import open_board
from bench.board.host import current_cpu_mhz
from bench.board.jetson import is_jetson
from bench.model.summary import BoardReading
from tests.board import trees
from tests.board.trees import ORIN_GPU, OVERCURRENT, THERMAL, cluster, devfreq, process, write


def describe(root, *keys):
    with open_board(None, root) as board:
        described = board.describe()
    return [described[key] for key in keys] if keys else described


def reading(root, meanwhile=None):
    with open_board(None, root) as board:
        before = board.read()
        write(root, meanwhile or {})
        return board.reading_since(before)


@pytest.fixture
def orin(tmp_path):
    return trees.orin_nano(tmp_path)


def test_an_orin_is_described(orin):
    expected = {
        "jetson": True,
        "model": "NVIDIA Jetson Orin Nano Developer Kit",
        "module": "p3767-0005",
        "l4t": "36.4.3",
        "jetpack": "6.2",
        "power_mode": "25W",
        "gpu_min_mhz": 306,
        "gpu_max_mhz": 918,
        "cpu_min_mhz": 730,
        "cpu_max_mhz": 1344,
        "cpu_governor": "schedutil",
        "memory_max_mhz": None,
        "clocks_locked": False,
        "other_gpu_users": [],
    }
    assert describe(orin, *expected) == list(expected.values())


def test_a_bare_machine_has_the_same_keys_and_guesses_nothing(orin, tmp_path_factory):
    bare = tmp_path_factory.mktemp("bare")
    described = describe(bare)
    assert described.keys() == describe(orin).keys()
    known = {key for key, value in described.items() if value is not None}
    assert known == {"jetson", "cpu_cores", "variables", "python", "machine"}
    assert reading(bare) == BoardReading()


@pytest.mark.parametrize("hidden", ["proc", "etc"])
def test_a_container_that_hides_one_sign_is_still_a_jetson(orin, hidden):
    shutil.rmtree(orin / hidden)
    assert is_jetson(orin)


def test_another_arm_board_is_not_a_jetson(tmp_path):
    assert not is_jetson(write(tmp_path, {"proc/device-tree/compatible": "brcm,bcm2712\0"}))


def test_an_unlisted_release_has_no_jetpack(tmp_path):
    trees.jetson(tmp_path, "Orin", "p3701-0005", "tegra234", "36.9.1")
    assert describe(tmp_path, "l4t", "jetpack") == ["36.9.1", None]


@pytest.mark.parametrize("node", ["17000000.gv11b", "17000000.ga10b", "17000000.gpu", "gpu-gpc-0"])
def test_each_generations_gpu_is_found_among_other_engines(tmp_path, node):
    trees.jetson(tmp_path, "Jetson", "p3834-0008", "tegra264", "38.2.1")
    write(tmp_path, devfreq(node, 315, 1386) | devfreq("gpu-nvd-0", 1, 2) | devfreq("0.vic", 3, 4))
    assert describe(tmp_path, "gpu_min_mhz", "gpu_max_mhz") == [315, 1386]


def test_clocks_are_locked_only_if_the_gpu_and_every_cluster_are(tmp_path):
    root = trees.orin_nano(tmp_path, locked=True)
    write(root, cluster(8, 1000, 1000) | devfreq("bwmgr", 204, 3199))
    (root / trees.CPUFREQ / "policy12").mkdir()  # switched off
    assert describe(root, "clocks_locked") == [True]
    assert describe(write(root, cluster(8, 730, 1000)), "clocks_locked") == [False]


@pytest.mark.parametrize("unreadable", [ORIN_GPU, trees.CPUFREQ])
def test_a_lock_that_is_half_visible_is_unknown(tmp_path, unreadable):
    shutil.rmtree(trees.orin_nano(tmp_path, locked=True) / unreadable)
    assert describe(tmp_path, "clocks_locked") == [None]


@pytest.mark.parametrize(
    ("files", "highest", "now"),
    [
        (devfreq("bwmgr", 204, 3199), 3199, 204),
        ({"sys/kernel/debug/bpmp/debug/clk/emc/rate": 2_133_000_000}, None, 2133),
        ({"sys/kernel/nvpmodel_emc_cap/emc_iso_cap": 2_133_000_000}, 2133, None),
        ({"sys/kernel/nvpmodel_emc_cap/emc_iso_cap": 0}, None, None),
        ({"sys/kernel/nvpmodel_clk_cap/emc": 2_133_000_000}, 2133, None),
        ({"sys/kernel/nvpmodel_clk_cap/emc": 3_199_000_000}, 3199, None),
        ({"sys/kernel/nvpmodel_clk_cap/emc": 2**63 - 1}, None, None),
    ],
)
def test_the_memory_clock_is_read_where_each_jetpack_keeps_it(orin, files, highest, now):
    assert describe(write(orin, files), "memory_max_mhz") == [highest]
    assert reading(orin).memory_mhz == now


def test_a_reading_counts_only_the_events_since_its_snapshot(orin):
    during = {f"{OVERCURRENT}/oc3_event_cnt": 705, f"{ORIN_GPU}/cur_freq": 918_000_000}
    assert reading(orin, during) == BoardReading(
        gpu_mhz=918, cpu_mhz=730, temperature_c=48.5, throttling=[], overcurrent_events=5
    )


@pytest.mark.parametrize(("before", "after"), [(0, 3), (3, 0)])
def test_throttling_at_either_end_counts_and_the_fan_does_not(orin, before, after):
    state = f"{THERMAL}/cooling_device1/cur_state"
    throttling = reading(write(orin, {state: before}), {state: after}).throttling
    assert throttling == ["devfreq-17000000.gpu"]


@pytest.mark.parametrize("content", [-256_000, "", "n/a"])
def test_a_sensor_that_is_off_is_unknown(orin, content):
    assert reading(orin, {f"{THERMAL}/thermal_zone1/temp": content}).temperature_c is None


def test_a_sensor_whose_read_fails_is_unknown(orin):
    sensor = orin / THERMAL / "thermal_zone1/temp"
    sensor.unlink()
    sensor.mkdir()
    assert reading(orin).temperature_c is None


def test_nothing_is_written_and_no_file_with_effects_is_opened(orin, monkeypatch):
    write(orin, {f"{ORIN_GPU}/device/counters_reset": 0, f"{ORIN_GPU}/device/load": 0})
    opened, real_open = [], os.open

    def spy(path, flags):
        opened.append((Path(path).name, flags))
        return real_open(path, flags)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", spy)
        describe(orin)
        reading(orin)
    assert {flags for _, flags in opened} == {os.O_RDONLY}
    assert {name for name, _ in opened}.isdisjoint({"counters_reset", "load"})


def test_competitors_are_named_and_our_own_workers_are_not(orin):
    gpu = ["/dev/null", "/dev/nvgpu/igpu0/ctrl"]
    process(orin, 9_000_001, "Xorg")
    process(orin, 9_000_002, "odd) R 7 (name", opened=["/dev/nvhost-ctrl-gpu"])
    process(orin, 9_000_003, "worker", parent=os.getpid(), opened=gpu)
    process(orin, 9_000_004, "grandchild", parent=9_000_003, opened=gpu)
    process(orin, 9_000_005, "sshd", opened=["/dev/null"])
    process(orin, 9_000_006, "jtop", opened=gpu)
    process(orin, 9_000_007, "ollama", opened=gpu)
    assert describe(orin, "other_gpu_users") == [["Xorg", "odd) R 7 (name", "ollama"]]


def test_variables_are_recorded_without_homes_or_secrets(orin, monkeypatch):
    variables = {
        "CUDA_MODULE_LOADING": "EAGER",
        "CUDA_CACHE_PATH": "/home/account/cache",
        "CUDA_MIRROR_TOKEN": "x",
        "EDITOR": "vi",
    }
    monkeypatch.setattr(os, "environ", variables)
    assert describe(orin, "variables") == [["CUDA_CACHE_PATH=~/cache", "CUDA_MODULE_LOADING=EAGER"]]


def test_the_driver_is_recorded_without_its_builder(orin):
    banner = "NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  540.4.0  Release (a@b)"
    assert describe(write(orin, {"proc/driver/nvidia/version": banner}), "driver") == ["540.4.0"]


def test_the_cpu_clock_is_that_of_this_threads_core(tmp_path):
    allowed = os.sched_getaffinity(0)
    clock = "sys/devices/system/cpu/cpu{}/cpufreq/scaling_cur_freq"
    assert current_cpu_mhz(tmp_path) is None
    write(tmp_path, {clock.format(core): (1000 + core) * 1000 for core in allowed})
    os.sched_setaffinity(0, {max(allowed)})
    try:
        assert current_cpu_mhz(tmp_path) == 1000 + max(allowed)
    finally:
        os.sched_setaffinity(0, allowed)


def test_reading_the_board_imports_nothing_of_cuda():
    program = (
        "import sys; from bench.board import board, taints; board.open_board(None).describe(); "
        "print([name for name in sys.modules if name.startswith(('cuda.b', 'cupy', 'bench.gpu'))])"
    )
    repository = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", program], cwd=repository, text=True)
    assert output.strip() == "[]"
