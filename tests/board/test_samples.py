"""Output that owners of real boards published, where a copy lies beside the checkout."""

import re

import pytest

from bench.board import jetson
from bench.board.board import open_board
from bench.model.energy import Power, widest_supply
from tests.board import trees
from tests.shared import SHARED, needs_shared

SAMPLES = SHARED / "jetson"
pytestmark = needs_shared


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text()


@pytest.mark.parametrize(
    ("l4t", "jetpack"),
    [
        ("34.1.1", "5.0.1 DP"),
        ("35.3.1", "5.1.1"),
        ("35.4.1", "5.1.2"),
        ("36.4.3", "6.2"),
        ("36.4.4", "6.2.1"),
        ("36.5.2", "6.2.3"),
        ("38.2.1", "7.0"),
        ("39.2.0", "7.2"),
        ("39.2.1", "7.2.1"),
    ],
)
def test_real_release_files(tmp_path, l4t, jetpack):
    trees.write(tmp_path, {"etc/nv_tegra_release": sample(f"nv_tegra_release.r{l4t}")})
    assert (jetson.l4t(tmp_path), jetson.jetpack(tmp_path)) == (l4t, jetpack)


def test_the_power_mode_is_the_one_that_nvpmodel_prints(tmp_path):
    files = {
        "etc/nvpmodel.conf": sample("nvpmodel_conf_headers.orin-nano.r39.2.1"),
        "var/lib/nvpmodel/status": sample("nvpmodel_status.orin-nano.r39.2.1"),
    }
    mode = jetson.current_mode(trees.write(tmp_path, files))
    assert sample("nvpmodel_q.orin-nano.r39.2.1").split()[-2:] == [mode.name, str(mode.number)]
    assert jetson.fastest_mode(tmp_path) == jetson.PowerMode(2, "MAXN_SUPER")


def test_real_thermal_zones_with_dead_sensors(tmp_path):
    trees.jetson(tmp_path, "Orin Nano", "p3767-0005", "tegra234", "36.5.2")
    for number, line in enumerate(sample("thermal_zones.orin-nano.r36.5.2").splitlines()):
        zone = f"{trees.THERMAL}/thermal_zone{number}"
        name, _, temperature = line.partition(" ")
        trees.write(tmp_path, {f"{zone}/type": name, f"{zone}/temp": temperature})
    with open_board(None, tmp_path) as board:
        assert board.read().temperature_c == 58.25


@pytest.mark.parametrize(
    "name",
    [
        "agx-orin.r39.2.0.locked",
        "thor.jp7.locked",
        "orin-nano.r39.2.1.unlocked",
        "orin-misleading-names.r36.4.4.unlocked",
    ],
)
def test_the_lock_is_inferred_from_the_limits_that_jetson_clocks_shows(tmp_path, name):
    trees.jetson(tmp_path, "Jetson", "p3701-0005", "tegra234", "39.2.0")
    limits = r"^([\w-]+).* MinFreq=(\d+) MaxFreq=(\d+)"
    for unit, low, high in re.findall(limits, sample(f"jetson_clocks_show.{name}"), re.MULTILINE):
        if unit.startswith("cpu"):
            files = trees.cluster(unit.removeprefix("cpu"), int(low) / 1e3, int(high) / 1e3)
        else:
            node = {"GPU": "17000000.gpu", "EMC": "bwmgr"}.get(unit, unit)
            files = trees.devfreq(node, int(low) / 1e6, int(high) / 1e6)
        trees.write(tmp_path, files)
    with open_board(None, tmp_path) as board:
        assert board.describe()["clocks_locked"] is name.endswith(".locked")


@pytest.mark.parametrize(
    ("name", "rails", "watts"),
    [
        ("agx-orin.gpu-off", "VDD_GPU_SOC + VDD_CPU_CV + VIN_SYS_5V0", 6.755),
        ("agx-orin.r39.2.0.root", "VDD_GPU_SOC + VDD_CPU_CV + VIN_SYS_5V0", 13.907),
        ("orin-nano.r36.5.2.noroot", "VDD_IN", 5.052),
        ("orin-nano.r39.2.1.root", "VDD_IN", 3.582),
        ("orin-nx.root.loaded", "VDD_IN", 17.946),
        ("thor.no-clocks", "VIN", 16.670),
        ("thor.with-clocks", "VDD_GPU + VDD_CPU_SOC_MSS + VIN_SYS_5V0", 8.291),
    ],
)
def test_the_rails_that_tegrastats_shows_are_read_and_none_is_counted_twice(
    tmp_path, name, rails, watts
):
    line = sample(f"tegrastats.{name}").splitlines()[0]
    shown = [(rail, int(mw) / 1000) for rail, mw in re.findall(r"(\w+) (\d+)mW", line)]
    trees.jetson(
        tmp_path, "Jetson", "p3701-0005", "tegra264" if "thor" in name else "tegra234", "39.2.0"
    )
    with open_board(None, trees.write(tmp_path, trees.power_monitors(shown))) as board:
        read = board.meter().read()
    assert read == pytest.approx({rail: w for rail, w in shown if rail != "NC"}, abs=0.003)
    supply = widest_supply(read)
    total = supply.power({rail: Power(each, 0) for rail, each in read.items()})
    assert (supply.name, total.watts) == (rails, pytest.approx(watts, abs=0.01))
