"""Tests the energy that `report` gives for a fleet of made-up runs."""

import json
import re

import pytest
from rich.cells import cell_len

from tests.cli.in_process import bench
from tests.views.energies import network_in
from tests.views.fleets import board_run, write_runs
from tests.views.runs import page_markup

AGX = {"VDD_GPU_SOC": (20, 4), "VDD_CPU_CV": (5, 1), "VIN_SYS_5V0": (5, 3)}
RAILS = ({"VDD_IN": (15, 5)}, AGX, {"NVML": (300, 70)}, {"VIN": (60, 20)})


def report(tmp_path, *runs, flags=()):
    return bench("report", write_runs(tmp_path / "f", *runs), *flags).stdout


def row(text, host):
    return next(line for line in text.splitlines() if line.startswith(f"{host}  "))


def energies(tmp_path, *runs):
    (total,) = json.loads(report(tmp_path, *runs, flags=["--json"]))["totals"]
    return {board["host"]: board["energy"] for board in total["boards"]}


def test_each_board_has_its_joules_per_inference_on_a_named_rail(tmp_path):
    runs = network_in("15W", 100, "a"), network_in("7W", 300, "b", watts=7)
    text = report(tmp_path, *runs)
    assert "15 mJ ± 1" in row(text, "a")
    assert "21 mJ ± 1" in row(text, "b")
    caption = "Energy is per inference, idle power included, on VDD_IN (the whole module)."
    assert caption in text
    page = page_markup((tmp_path / "f/report.html").read_bytes())
    assert caption in page
    assert "21 mJ" in page
    energy = energies(tmp_path, *runs)["b"]
    assert (energy["rails"], energy["joules"]) == (["VDD_IN"], pytest.approx(0.021))


def test_unlike_rails_never_share_a_column(tmp_path):
    text = report(tmp_path, network_in("A", 100, "nano"), network_in("B", 200, "agx", rails=AGX))
    assert re.search(r"× +15 mJ +- ", row(text, "nano"))
    assert re.search(r"× +- +60 mJ ", row(text, "agx"))
    assert "compare only within a column" in " ".join(text.split())


def test_a_partial_energy_gets_no_figure_and_a_doubtful_one_is_marked(tmp_path):
    partial, none = network_in("A", 100, "partial"), network_in("A", 100, "none")
    for case in (partial.cases[0], *none.cases):
        case.energy = None
    runs = partial, none, network_in("A", 100, "hot", pace=150)
    text = report(tmp_path, *runs)
    assert "J" not in row(text, "partial") + row(text, "none")
    assert re.search(r"22.5 mJ ± \S+%\?", row(text, "hot"))
    found = energies(tmp_path, *runs)
    assert found["none"] is None
    assert (found["partial"]["joules"], found["partial"]["missing"]) == (None, ["first"])
    assert sorted(found["hot"]["off_pace"]) == ["first", "rest"]


def test_a_fleet_without_energy_says_nothing_of_it(tmp_path):
    assert "energy" not in report(tmp_path, board_run("a"), board_run("b")).lower().split()


def test_many_boards_with_long_names_and_four_supplies_fit_one_screen(tmp_path):
    runs = [
        network_in(f"mode {n % 4} " + "x" * 60, 100 + n, f"{'rack' * 20}-{n}", rails=RAILS[n % 4])
        for n in range(40)
    ]
    text = report(tmp_path, *runs)
    lines = text.splitlines()
    assert len(lines) <= 50
    assert max(cell_len(line) for line in lines if str(tmp_path) not in line) <= 100
    assert "15 mJ" in text
