"""The real pynvml's names, constants and errors, with its calls answered by a made-up card."""

import os
import sys
from types import SimpleNamespace

import pynvml
import pytest

from bench.board.board import open_board
from bench.board.meter import NoMeterError
from bench.model.summary import BoardReading
from tests.board import trees
from tests.board.trees import process

UUID = "01234567-89ab-cdef-0123-456789abcdef"


def refuse(status):
    def refusing(*_):
        raise pynvml.NVMLError(status)

    return refusing


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(pids=[], reasons=0, calls=[])

    def find(uuid):
        return card if uuid == f"GPU-{UUID}" else refuse(pynvml.NVML_ERROR_NOT_FOUND)()

    def clocks(sm, memory):
        return lambda _, kind: {pynvml.NVML_CLOCK_SM: sm, pynvml.NVML_CLOCK_MEM: memory}[kind]

    functions = {
        "Init": lambda: card.calls.append("init"),
        "Shutdown": lambda: card.calls.append("shutdown"),
        "SystemGetDriverVersion": lambda: "570.1",
        "DeviceGetHandleByUUID": find,
        "DeviceGetMaxClockInfo": clocks(1900, 2600),
        "DeviceGetClockInfo": clocks(1700, 2500),
        "DeviceGetEnforcedPowerLimit": lambda _: 350_000,
        "DeviceGetTemperature": lambda *_: 55,
        "DeviceGetCurrentClocksThrottleReasons": lambda _: card.reasons,
        "DeviceGetComputeRunningProcesses": lambda _: [SimpleNamespace(pid=p) for p in card.pids],
        "DeviceGetGraphicsRunningProcesses": refuse(pynvml.NVML_ERROR_NOT_SUPPORTED),
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    return card


def state(root, uuid=UUID):
    with open_board(uuid, root) as board:
        return board.describe(), board.reading_since(board.read())


@pytest.mark.parametrize("uuid", [UUID, f"GPU-{UUID}", UUID.replace("-", "").upper()])
def test_the_card_with_this_uuid_is_read(card, tmp_path, uuid):
    described, reading = state(tmp_path, uuid)
    keys = ("driver", "gpu_max_mhz", "memory_max_mhz", "power_limit_w", "clocks_locked")
    assert [described[key] for key in keys] == ["570.1", 1900, 2600, 350, None]
    assert reading == BoardReading(gpu_mhz=1700, memory_mhz=2500, temperature_c=55, throttling=[])


@pytest.mark.parametrize("uuid", ["f" * 32, None])
def test_another_cards_state_is_never_given(card, tmp_path, uuid):
    card.pids = [9_000_001]
    described, reading = state(tmp_path, uuid)
    assert [described[key] for key in ("driver", "gpu_max_mhz", "other_gpu_users")] == [None] * 3
    assert reading == BoardReading()


def test_a_missing_library_leaves_everything_unknown(card, tmp_path, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", refuse(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert state(tmp_path)[1] == BoardReading()
    assert card.calls == []


@pytest.mark.parametrize(
    ("uuid", "failing", "reason"),
    [
        (UUID, "nvmlInit", "does not start"),
        ("f" * 32, "nvmlDeviceGetTotalEnergyConsumption", "MIG instance"),
        (UUID, "nvmlDeviceGetTotalEnergyConsumption", "Volta or newer"),
    ],
)
def test_a_gpu_with_no_energy_counter_says_why(card, tmp_path, monkeypatch, uuid, failing, reason):
    monkeypatch.setattr(pynvml, failing, refuse(pynvml.NVML_ERROR_NOT_SUPPORTED))
    with open_board(uuid, tmp_path) as board, pytest.raises(NoMeterError, match=reason):
        board.meter()


def test_a_missing_package_leaves_everything_unknown(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert state(tmp_path)[1] == BoardReading()


def test_a_driver_older_than_pynvml_costs_a_sweep_only_what_it_cannot_answer(product):
    outcome = product.sweep(variables={"SIM_NVML": "old"})
    environment = outcome.summary.environment
    assert (outcome.status, environment["driver"]) == (0, "470.0")
    assert environment["jetson"] or environment["other_gpu_users"] is None


def test_nvml_is_released_once(card, tmp_path):
    with open_board(UUID, tmp_path) as board:
        board.close()
    assert card.calls == ["init", "shutdown"]


def test_idleness_is_not_throttling(card, tmp_path):
    card.reasons = (
        pynvml.nvmlClocksThrottleReasonGpuIdle | pynvml.nvmlClocksThrottleReasonSwPowerCap
    )
    assert state(tmp_path)[1].throttling == ["power cap"]


def test_our_own_worker_is_no_competitor(card, tmp_path):
    process(tmp_path, 9_000_001, "worker", parent=os.getpid(), maps="/usr/lib/libcuda.so.1")
    process(tmp_path, 9_000_002, "trainer")
    card.pids = [9_000_001, 9_000_002, 9_000_003]
    assert state(tmp_path)[0]["other_gpu_users"] == ["an unnamed process", "trainer"]


def test_our_own_worker_is_no_competitor_under_the_hosts_id(card, tmp_path):
    process(tmp_path, 9_000_001, "worker", parent=os.getpid(), maps="/usr/lib/libcuda.so.1")
    card.pids = [9_000_500]
    assert state(tmp_path)[0]["other_gpu_users"] == []
    card.pids.append(9_000_501)
    assert state(tmp_path)[0]["other_gpu_users"] == ["an unnamed process"]


def test_thor_takes_clocks_from_sysfs_and_processes_from_nvml(card, tmp_path):
    trees.jetson(tmp_path, "Thor", "p3834-0008", "tegra264", "38.2.1")
    trees.write(tmp_path, trees.devfreq("gpu-gpc-0", 315, 1386))
    process(tmp_path, 9_000_002, "trainer")
    card.pids = [9_000_002]
    described, _ = state(tmp_path)
    assert (described["gpu_max_mhz"], described["other_gpu_users"]) == (1386, ["trainer"])


def test_an_orins_empty_nvml_does_not_hide_its_desktop(card, tmp_path):
    process(trees.orin_nano(tmp_path), 9_000_001, "Xorg")
    assert state(tmp_path)[0]["other_gpu_users"] == ["Xorg"]
