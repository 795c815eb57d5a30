"""The energy stage of the unmodified product, held against the simulator's own power model."""

import json
import signal
import subprocess
import sys
import time

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.energy import NO_ENERGY
from bench.views.sweep.rows import case_rows
from tests.board import trees
from tests.product import LAYER

IDLE_W, BUSY_W = 5, 25
# With this lag, a window that began with the load would read 37% too little above idle.
SLOW_SENSOR = "sensor_lag_ns=600000000"

# Runs bench as if on a Jetson, whose VDD_IN a thread keeps equal to the simulated sensor.
ON_A_JETSON = """
import os, sys, threading, time
from pathlib import Path
import pynvml
from bench.__main__ import main
from bench.board.board import open_board

root = Path(sys.argv.pop(1))
open_board.__defaults__ = (root,)
pynvml.nvmlInit()
gpu = pynvml.nvmlDeviceGetHandleByUUID("GPU-53494d55-4c41-5445-442d-4750552d3030")

def follow():
    while True:
        (root / "next").write_text(str(pynvml.nvmlDeviceGetPowerUsage(gpu) // 5))
        os.replace(root / "next", root / "sys/class/hwmon/hwmon1/curr1_input")
        time.sleep(0.05)

threading.Thread(target=follow, daemon=True).start()
main()
"""


def assert_true_to_the_simulator(product, row):
    """Above idle, an iteration costs its busy time, however much the host delays it."""
    queued = (span for span in product.log("span") if span["gated"])
    whole = (span for span in queued if span["ops"] == 3 * span["convs"])  # conv, ReLU, memset
    spans = [span for span in whole if span["algorithm"] == "IMPLICIT_GEMM"]
    busy_s = sum(span["busy_ns"] for span in spans) / sum(span["convs"] for span in spans) / 1e9
    assert row["idle_power_w"] == pytest.approx(IDLE_W, rel=0.1)
    assert row["energy_above_idle_j"] == pytest.approx(BUSY_W * busy_s, rel=0.15)


def test_a_counter_is_read_once_it_has_settled_and_an_interrupted_stage_resumes(product):
    config = product.config(algorithms=["IMPLICIT_GEMM"], layers=[LAYER, LAYER | {"name": "b"}])
    variables = {"SIM_SCENARIO": "gpu-bound", "SIM_SET": SLOW_SENSOR}
    flags = ("--out", product.out, "--quick", "--set", "energy=true")
    process = product.start("sweep", config, *flags, variables=variables)
    while process.poll() is None and not any(b'"running"' in text for text in saved(product.out)):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    stopped = product.finish(process)
    assert stopped.status == 130
    (kept,) = (record.energy for record in stopped.summary.cases if record.energy)

    outcome = product.run("sweep", product.out, "--resume", variables=variables)
    assert "Measuring the energy of 1 case" in outcome.stderr
    assert kept in [record.energy for record in outcome.summary.cases]
    assert "Energy per inference" in outcome.stdout
    assert len(outcome.stdout.splitlines()) <= 50
    assert outcome.summary.format == 1
    for row in case_rows(SweepResult(outcome.summary)):
        assert row["energy_rails"] == "NVML"
        assert_true_to_the_simulator(product, row)


def saved(run):
    for path in run.glob("*.json*"):
        try:
            yield path.read_bytes()
        except FileNotFoundError:  # The journal has just gone into the summary.
            continue


def run_through(product, script, *arguments):
    process = subprocess.Popen(
        [sys.executable, "-c", script, *arguments, "--out", product.out],
        env=product.environment({"SIM_SCENARIO": "gpu-bound", "SIM_SET": SLOW_SENSOR}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    return product.finish(process)


def test_a_jetsons_rails_are_read_once_they_have_settled(product, tmp_path):
    rails = trees.power_monitors([("VDD_IN", IDLE_W), ("VDD_SOC", 2)])
    root = trees.write(trees.orin_nano(tmp_path / "root", locked=True), rails)
    outcome = run_through(product, ON_A_JETSON, root, "sweep", product.config(energy=True))
    (row,) = case_rows(SweepResult(outcome.summary))
    assert (row["energy_rails"], row["power_mode"]) == ("VDD_IN", "25W")
    assert outcome.summary.cases[0].energy.running["VDD_SOC"].watts == 2
    assert_true_to_the_simulator(product, row)


# Runs bench with a GPU that no worker can open once the cases have been timed.
LOSING_THE_GPU = """
import os
from bench.__main__ import main
from bench.board.board import Board

def meter(board, found=Board.meter):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return found(board)

Board.meter = meter
main()
"""


def test_a_worker_that_cannot_start_costs_a_run_only_its_energy(product):
    arguments = ("sweep", product.config(energy=True), "--quick")
    outcome = run_through(product, LOSING_THE_GPU, *arguments)
    assert (outcome.status, outcome.summary.complete) == (0, True)
    (note,) = (note for note in outcome.summary.notes if note.startswith(NO_ENERGY))
    assert "for 1 case: A worker cannot open the GPU" in note


def test_with_no_sensor_it_says_so_once_and_a_repeat_of_the_run_asks_again(product):
    outcome = product.sweep("--quick", energy=True, variables={"SIM_NVML": "none"})
    assert outcome.status == 0
    assert (outcome.stdout + outcome.stderr).count("Energy was not measured") == 1
    assert (product.out / "summary.md").read_text().count("Energy") == 1
    assert outcome.summary.cases[0].energy is None
    plan = json.loads(product.run("sweep", product.out, "--dry-run", "--json").stdout)
    assert plan["cases"][0]["sampling"]["energy"] is True
