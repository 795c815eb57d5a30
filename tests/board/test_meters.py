"""A Jetson's rails on made-up trees, and NVML's counter on made-up samples."""

from types import SimpleNamespace

import pytest

from bench.board.board import open_board
from bench.board.meter import NoMeterError, Sample
from bench.board.nvml import CounterMeter
from bench.model.energy import SETTLE_NS, WINDOW_NS, supply_of, widest_supply
from bench.runner.energy import powers_within
from bench.runner.messages import SteadyWindow
from tests.board import trees

MS = 1_000_000
CHIP = "sys/class/hwmon/hwmon1"
NANO = [("VDD_IN", 10), ("VDD_CPU_GPU_CV", 4), ("VDD_SOC", 2)]


def meter(root, rails, **changes):
    files = trees.power_monitors(rails) | {f"{CHIP}/{n}": v for n, v in changes.items()}
    with open_board(None, trees.write(trees.orin_nano(root), files)) as board:
        return board.meter()


def test_a_rail_that_cannot_be_read_is_left_out_and_the_widest_that_remains_is_used(tmp_path):
    read = meter(tmp_path, NANO, curr1_input="").read()
    assert read == {"VDD_CPU_GPU_CV": 4, "VDD_SOC": 2}
    assert widest_supply(read).rails == ("VDD_CPU_GPU_CV",)


@pytest.mark.parametrize(
    ("rails", "changes", "reason"),
    [([], {}, "no INA3221"), (NANO[:1], {"curr1_input": ""}, "with sudo")],
)
def test_a_board_with_nothing_to_read_says_why(tmp_path, rails, changes, reason):
    with pytest.raises(NoMeterError, match=reason):
        meter(tmp_path, rails, **changes)


def test_rails_of_unknown_kind_are_kept_apart_and_never_added(tmp_path):
    # Only on Thor is an unlabelled INA238 known to measure the board's input.
    read = meter(tmp_path, [*NANO, ("VDD_IN", 3), ("CAMERA", 1), ("VIN", 20)]).read()
    assert read == dict(NANO) | {"VDD_IN #2": 3, "CAMERA": 1, "ina238 channel 1": 20}
    assert widest_supply(read).rails == ("VDD_IN",)
    assert widest_supply(["CAMERA", "VDD_SOC"]) is None
    assert [rail for rail in read if supply_of(rail).covers == "the GPU alone"] == []


def test_only_the_window_counts_and_a_steady_reading_is_no_finer_than_its_step(tmp_path):
    rails = meter(tmp_path, NANO, shunt1_resistor=500)  # 80 mA at 5 V
    samples = [Sample(ms * MS, {"VDD_IN": 10 if ms >= 1000 else 4}) for ms in range(0, 2500, 100)]
    power = powers_within(SteadyWindow(1000 * MS, 2500 * MS), rails, samples)["VDD_IN"]
    assert (power.watts, power.noise_w) == (10, 0.2)
    assert powers_within(SteadyWindow(1000 * MS, 1300 * MS), rails, samples) == {}


def test_an_ina3221_has_forgotten_a_load_by_the_time_that_idle_power_is_read(tmp_path):
    # By its data sheet, each round of six conversions moves it 1/512 of the way to the true value.
    def shown_w(ms):
        return 5 + 15 * (1 - 1 / 512) ** (ms / (6 * 0.14))

    samples = [Sample(ms * MS, {"VDD_IN": shown_w(ms)}) for ms in range(0, 10_000, 100)]
    window = SteadyWindow(SETTLE_NS, SETTLE_NS + WINDOW_NS)
    idle = powers_within(window, meter(tmp_path, NANO), samples)["VDD_IN"]
    assert idle.watts == pytest.approx(5, rel=0.01)


def counted(joules_at):
    counter = CounterMeter(SimpleNamespace(energy_mj=lambda: 0))
    samples = [Sample(ms * MS, {"NVML": joules_at(ms)}) for ms in range(5, 1000, 20)]
    return powers_within(SteadyWindow(0, 1000 * MS), counter, samples)


def test_a_counter_is_read_from_update_to_update():
    # From the first sample to the last, these 900 ms of energy would be spread over 980 ms.
    assert counted(lambda ms: 7e6 + 30 * (ms // 100))["NVML"].watts == pytest.approx(300)


@pytest.mark.parametrize("joules_at", [lambda ms: 5.0, lambda ms: ms // 100 % 7])
def test_a_counter_that_is_stuck_or_reset_gives_no_reading(joules_at):
    assert counted(joules_at) == {}
