"""What an H200 really gave, as kept under results/h200."""

import gzip
import json
import shutil
from collections import Counter

import pytest
from msgspec.structs import replace

import bench
from bench.analysis.diagnosis.conclude import conclude
from bench.analysis.idle import time_lost
from bench.gpu.ticks import find_tick_ns
from bench.importers.load import load_plan
from bench.model.axes import Layout
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.summary import Status
from bench.runner.messages import Probe
from bench.runner.process import RestartingWorker
from bench.store.reader import read_diagnosis, read_summary
from bench.trace.names import shorten
from tests.cli.in_process import bench as command
from tests.gpu_check.cases import case_of
from tests.product import ROOT, TIMEOUT_NS

H200 = ROOT / "results/h200"


@pytest.mark.parametrize("name", ["block2", "diagnosis", "ultraface"])
def test_each_run_can_be_reported_and_repeated_and_is_not_called_simulated(tmp_path, name):
    run = shutil.copytree(H200 / name, tmp_path / name)
    result = command("report", run)
    assert (result.exit_code, "warning:" in result.output) == (0, False)
    assert "NVIDIA H200" in result.output
    assert "simulated" not in result.output.lower()
    ids = [record.id for record in read_summary(run).cases]
    assert [case.id for case in load_plan(str(run)).cases] == ids


def test_the_networks_total_covers_all_its_52_convolutions():
    output = " ".join(command("report", H200 / "ultraface/summary.json").output.split())
    assert "52 convolutions take 1.4 ms" in output


def test_no_real_kernel_is_named_after_its_return_type():
    records = read_summary(H200 / "ultraface").cases
    names = {shorten(kernel) for record in records for kernel in record.kernels or ()}
    assert "gemvx::kernel" in names
    assert not names & {"enable_if", "type", "void", "kernel"}


def test_the_launches_show_the_tick_that_the_repeats_recorded():
    launches = bench.load_launches(H200 / "block2")
    free = launches[launches["pass"] == "stream_launches"]
    assert find_tick_ns((free["end_ns"] - free["start_ns"]).to_numpy()[:500]) == 32
    assert {r.tick_ns for case in read_summary(H200 / "block2").cases for r in case.repeats} == {32}


def test_events_and_the_kernel_trace_agree_that_the_host_starves_precomp():
    _, precomp = read_summary(H200 / "block2").cases
    assert time_lost(precomp).kind.value == "host_bound"
    explained = json.loads(
        command("explain", H200 / "block2", "--only", "*PRECOMP*", "--json").stdout
    )
    assert explained["findings"][0]["kind"] == "launch_bound"


def test_one_quick_round_does_not_raise_the_share_of_time_that_a_diagnosis_calls_idle():
    stored = read_diagnosis(H200 / "diagnosis/diagnosis.json")
    trials = {case.id: case.trials for case in stored.cases}

    def percent_idle():
        (_, precomp), _ = conclude(read_summary(H200 / "diagnosis").cases, trials)
        assert precomp.causes[0].value == "host_bound"
        (words,) = [each.conclusion for each in precomp.experiments if each.name == "smaller"]
        return int(words.removeprefix("At this size the GPU waits ").partition("%")[0])

    before = percent_idle()
    rounds = [each.readings for each in stored.cases[1].trials.rounds]
    quickest = min(rounds, key=lambda readings: readings["smaller"].usual_ns)
    quickest["smaller"] = replace(quickest["smaller"], usual_ns=quickest["smaller"].usual_ns / 2)
    assert 65 < before < 80  # The GPU's own pace is 18 µs, and the host's about 70.
    assert percent_idle() == pytest.approx(before, abs=3)


def test_the_pytorch_traces_totals_are_those_of_its_events():
    path = H200 / "pytorch-trace.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    on_gpu = [each for each in events if each.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    (device,) = json.loads(command("explain", path, "--json").stdout)["devices"]
    assert device["kernels"] == Counter(each["cat"] for each in on_gpu)["kernel"] == 320
    assert device["busy_ns"] == pytest.approx(1000 * sum(each["dur"] for each in on_gpu), rel=0.001)


@pytest.mark.slow
def test_the_simulators_h200_supports_exactly_what_the_real_one_did(product):
    checks = json.loads((H200 / "gpu-check/report.json").read_text())["checks"]
    (support,) = [check for check in checks if check["name"] == "support"]
    rows = support["tables"]["Support (-: unsupported)"]
    differences = []
    with RestartingWorker(
        product.environment({"SIM_SCENARIO": "h200", "SIM_LOG": ""}).items()
    ) as worker:
        for row in rows:
            for algorithm in NAMED_ALGORITHMS:
                case = case_of(
                    row["layer"], algorithm, row["precision"], layout=Layout(row["layout"])
                )
                # A limit of 0 ends most probes at the question of support.
                status = worker.ask(Probe(case, 0), TIMEOUT_NS).status
                if (status is Status.UNSUPPORTED) != (row[algorithm] == "-"):
                    differences.append(case.id)
    assert (len(rows), differences) == (108, [])
