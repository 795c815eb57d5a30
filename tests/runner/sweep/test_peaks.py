"""The peaks of a simulated GPU are held against the simulator's own parameters."""

import csv
import json

import pytest

from bench.errors import MachineError
from bench.model.peaks import NO_PEAK
from bench.model.summary import Status
from bench.runner.messages import Ended, MeasureLaunch, PeakSampling
from bench.runner.peaks import PeakMeter
from bench.runner.process import RestartingWorker
from bench.store.writer import encode_summary
from tests.config.typed import cases
from tests.product import TIMEOUT_NS

MIB = 1 << 20
BRIEF = PeakSampling(span_ns=4_000_000, warmup_ns=0, clock_moves=False)
# The simulator's IMPLICIT_PRECOMP_GEMM reaches half of its peaks, less the time of its traffic.
EFFICIENCY = 0.5


def measured(product, config, scenario="orin", overrides=""):
    meter = PeakMeter(BRIEF)
    variables = product.environment({"SIM_SCENARIO": scenario, "SIM_SET": overrides})
    with RestartingWorker(variables.items()) as worker:
        meter.add_launch_and_copies(worker)
        meter.add_arithmetic(worker, cases(config))
    assert product.log("violation") == []
    return meter


def batch_of(peak):
    return int(peak.case.split("/")[1].split("x")[0])


def test_the_peaks_are_the_simulators_own_even_beside_another_context(product):
    overrides = "bandwidth_gbps=80,l2_gbps=300,empty_ns=1700,hole_ns=300000,hole_period_ns=30000000"
    meter = measured(
        product, "precision: [fp32, tf32, fp16, int8]\nlayout: NHWC", "orin", overrides
    )
    peaks = meter.peaks
    assert meter.notes == []
    assert peaks.memory.gbps == pytest.approx(80, rel=0.02)
    assert peaks.l2.gbps == pytest.approx(300, rel=0.02)
    assert peaks.l2.buffer_bytes < 4 * MIB < peaks.memory.buffer_bytes / 8
    assert peaks.launch_ns == pytest.approx(2300 + 1700, rel=0.2)
    tflops = {"fp32": 5.3, "tf32": 21, "fp16": 42, "int8": 84}
    assert [each.precision for each in peaks.arithmetic] == list(tflops)
    for each in peaks.arithmetic:
        assert 0.65 < each.tflops / (EFFICIENCY * tflops[each.precision]) < 1
        assert each.algorithm == "IMPLICIT_PRECOMP_GEMM"


def test_a_slow_board_gets_little_work_and_a_fast_gpu_much(product):
    slow = measured(product, "precision: fp32", "orin", "clock_mhz=408,fp32_gflops=2650").peaks
    assert slow.arithmetic[0].tflops == pytest.approx(EFFICIENCY * 2.65 * 408 / 1300, rel=0.04)
    assert slow.arithmetic[0].gpu_mhz == pytest.approx(408, rel=0.01)
    assert batch_of(slow.arithmetic[0]) == 8
    fast = measured(product, "precision: fp16", "h200").peaks
    assert batch_of(fast.arithmetic[0]) >= 32
    assert fast.memory.buffer_bytes == 16 * 60 * MIB
    assert fast.l2.gbps == pytest.approx(5000 * 1980 / 1300, rel=0.02)


def test_the_work_shrinks_to_the_memory_that_the_driver_grants(product):
    overrides = f"largest_allocation_bytes={20 * MIB},tf32_gflops=400000,bandwidth_gbps=1000"
    meter = measured(product, "precision: tf32", "orin", overrides)
    assert meter.notes == []
    assert meter.peaks.memory.buffer_bytes == 16 * MIB
    assert batch_of(meter.peaks.arithmetic[0]) == 32


def test_each_layout_grows_its_own_batch(product):
    # NHWC's slow kernel is long enough at once, at a batch that would leave a large GPU half empty.
    overrides = "plain_nhwc_percent=2000,fp32_gflops=100000"
    (peak,) = measured(product, "precision: fp32", "h200", overrides).peaks.arithmetic
    assert "/NCHW/" in peak.case
    assert batch_of(peak) >= 32


@pytest.mark.parametrize(("refused", "notes"), [(1, 0), (3, 1)])
def test_an_engine_that_builds_and_does_not_run_leaves_the_peak_to_the_others(
    product, refused, notes
):
    config = "api: graph\nprecision: fp16\nalgorithms: [heuristic]"
    meter = measured(product, config, "orin", f"refused_executions={refused},kernel_percent=300")
    assert len(meter.notes) == notes
    assert all("through the graph API" in note and "NOT_SUPPORTED" in note for note in meter.notes)


def test_a_sweep_stores_its_peaks_once_and_stays_format_1(product):
    outcome = product.sweep(peaks=None, sequence=["conv"])
    stored = json.loads((product.out / "summary.json").read_text())
    assert (outcome.status, stored["format"], len(stored["cases"])) == (0, 1, 1)
    assert [each["precision"] for each in stored["peaks"]["arithmetic"]] == ["tf32"]
    assert "of the simulated peak" in outcome.stdout
    (row,) = csv.DictReader((product.out / "summary.csv").read_text().splitlines())
    # One kernel takes 3 µs and a little, where an empty one takes 1. Both have 3 µs of gaps.
    assert float(row["peak_share"]) == pytest.approx(4 / 6.2, rel=0.15)
    assert row["limited_by"] == "launches"

    unfinished = outcome.summary
    unfinished.complete, unfinished.peaks.launch_ns = False, 12345.0
    (product.out / "summary.json").write_bytes(encode_summary(unfinished))
    resumed = product.run("sweep", product.out, "--resume")
    assert resumed.summary.complete
    assert resumed.summary.peaks == unfinished.peaks


def test_peaks_that_cannot_be_measured_are_notes_and_cost_nothing_else(product):
    overrides = f"largest_allocation_bytes={2 * MIB}"
    outcome = product.sweep("--quick", overrides=overrides, peaks=True, workspace=0)
    assert (outcome.status, outcome.statuses) == (0, {"IMPLICIT_GEMM": "ok"})
    peaks = outcome.summary.peaks
    assert (peaks.memory, peaks.arithmetic, bool(peaks.l2)) == (None, [], True)
    memory, arithmetic = (note for note in outcome.summary.notes if note.startswith(NO_PEAK))
    assert "for memory: the driver refused 16 MiB for the copy" in memory
    assert "for tf32 arithmetic" in arithmetic
    assert "No layer shows its share" in outcome.stdout


def test_a_config_can_turn_the_peaks_off(product):
    assert product.sweep(peaks=False).summary.peaks is None
    refused = product.run("sweep", product.config(peaks="maybe"), "--dry-run")
    assert refused.status == 2
    assert "neither true nor false" in refused.stderr


def test_a_dry_run_counts_the_peaks(product):
    def estimate_s(peaks):
        plan = product.run("sweep", product.config(peaks=peaks), "--dry-run", "--json")
        return json.loads(plan.stdout)["estimate_ns"] / 1e9

    assert 5 < estimate_s(None) - estimate_s(False) < 6


class FailingWorker:
    def __init__(self, failure):
        self.failure, self.asked = failure, 0

    def ask(self, request, timeout_ns):
        self.asked += 1
        if isinstance(self.failure, Exception):
            raise self.failure
        return self.failure


@pytest.mark.parametrize(
    ("failure", "asked"),
    [
        (Ended(Status.CRASHED, "the worker died of SIGSEGV"), 4),
        (Ended(Status.TIMEOUT, "no answer"), 1),
        (MachineError("A worker cannot open the GPU"), 1),
    ],
)
def test_a_crash_costs_one_peak_and_a_hang_or_a_broken_machine_ends_the_stage(failure, asked):
    meter, worker = PeakMeter(BRIEF), FailingWorker(failure)
    meter.add_launch_and_copies(worker)
    meter.add_arithmetic(worker, cases(""))
    assert worker.asked == len(meter.notes) == asked


def test_a_slow_host_does_not_shorten_the_blocks_and_so_raise_the_cost_of_a_launch(product):
    def launch_ns(overrides):
        variables = product.environment({"SIM_SET": overrides})
        with RestartingWorker(variables.items()) as worker:
            return worker.ask(MeasureLaunch(BRIEF), TIMEOUT_NS)

    assert launch_ns("event_ns=1000000") == pytest.approx(launch_ns(""), rel=0.02)
