"""What a finished sweep leaves behind."""

import getpass
import json
import socket
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.model.summary import Pass, Status
from tests.product import LAYER, ROOT, Product


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return Product(tmp_path_factory.mktemp("fixed")).sweep(
        *("--label", "before", "--board", "left"),
        algorithms=["IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM"],
        sequence=["conv", "relu", {"memset": "4B"}, "relu"],
        duration=None,
        iterations=41,
        repeats=2,
    )


def test_a_fixed_count_is_met_by_every_pass(fixed):
    for record in fixed.summary.cases:
        assert len(record.repeats) == 2
        for repeat in record.repeats:
            counts = {name: each.iterations for name, each in repeat.passes.items()}
            assert counts.pop(Pass.GRAPH) >= 41  # whole replays
            assert list(counts.values()) == [41] * 4


def test_every_launch_loads_as_one_data_frame(fixed):
    launches = bench.load_launches(fixed.folder)
    assert len(launches) == 2 * 2 * 2 * 41 * 4
    assert list(launches["step"][:5]) == ["conv", "relu", "memset:4B", "relu", "conv"]
    assert (launches["end_ns"] > launches["start_ns"]).all()
    assert (launches["host_end_ns"] > launches["host_start_ns"]).all()
    assert (launches["end_ns"] + launches["clock_error_ns"] > launches["host_start_ns"]).all()
    for _, block in launches.groupby(["case", "repeat", "pass", "block"], observed=True):
        between = block["start_ns"].to_numpy()[1:] - block["end_ns"].to_numpy()[:-1]
        assert np.array_equal(block["gap_ns"].to_numpy()[1:], between)


def test_the_captured_call_names_the_kernels(fixed):
    assert len(fixed.rows["IMPLICIT_GEMM"].kernels) == 1
    helper, _ = fixed.rows["IMPLICIT_PRECOMP_GEMM"].kernels
    assert "computeOffsetsKernel" in helper


def test_an_old_driver_gives_the_same_kernel_names(product, fixed):
    major = fixed.summary.environment["cuda_bindings"].split(".")[0]
    oldest_jetpack = {"11": 11040, "12": 12020, "13": 13000}[major]
    outcome = product.sweep(
        overrides=f"driver_version={oldest_jetpack}", algorithms="IMPLICIT_PRECOMP_GEMM"
    )
    name = "IMPLICIT_PRECOMP_GEMM"
    assert outcome.rows[name].kernels == fixed.rows[name].kernels


def test_the_sweep_ends_by_naming_the_baseline(fixed):
    assert fixed.stdout.rstrip().endswith(str(fixed.folder / "summary.json"))
    assert (fixed.summary.label, fixed.summary.board) == ("before", "left")
    names = {path.name for path in fixed.folder.iterdir()}
    assert names >= {"summary.json", "summary.md", "summary.csv", "report.html", "launches"}
    assert "journal.jsonl" not in names


def test_results_name_no_user_host_or_home(fixed):
    text = "".join(path.read_text() for path in fixed.folder.glob("summary.*"))
    assert f"{Path.home()}/" not in text
    assert f"/{getpass.getuser()}/" not in text
    assert f'"{socket.gethostname()}"' not in text


def test_report_rebuilds_the_tables_with_no_gpu(product, fixed):
    markdown = fixed.folder / "summary.md"
    before = markdown.read_text()
    markdown.unlink()
    outcome = product.run("report", fixed.folder, variables={"LD_LIBRARY_PATH": ""})
    assert outcome.status == 0
    assert markdown.read_text() == before


def test_a_summary_reruns_exactly_its_cases(product, fixed):
    outcome = product.run("sweep", fixed.folder / "summary.json", "--dry-run", "--json")
    planned = json.loads(outcome.stdout)["cases"]
    assert [case["id"] for case in planned] == [record.id for record in fixed.summary.cases]


def test_a_dry_run_needs_no_gpu_and_writes_nothing(product):
    arguments = ("sweep", "orin", "--dry-run", "--only", "IMPLICIT_GEMM")
    outcome = product.run(*arguments, "--json", variables={"SIM_SET": "devices=0"})
    assert {case["algorithm"] for case in json.loads(outcome.stdout)["cases"]} == {"IMPLICIT_GEMM"}
    assert list(product.folder.iterdir()) == []


def test_json_is_the_only_thing_on_stdout(product):
    outcome = product.sweep("--json")
    assert json.loads(outcome.stdout) == json.loads((product.out / "summary.json").read_text())


def test_each_repeat_environment_and_cold_start_has_a_process_of_its_own(product):
    outcome = product.sweep(repeats=2, cold_start=True, env={"CUDA_LAUNCH_BLOCKING": [0, 1]})
    free, blocking = outcome.summary.cases
    assert len({span["pid"] for span in product.log("span")}) == 4
    assert all(repeat.queued_ns for repeat in free.repeats)
    assert not any(repeat.queued_ns for repeat in blocking.repeats)
    assert all(repeat.cold_ns >= 300_000 for repeat in free.repeats)  # the simulator's first use


def test_the_boards_state_is_recorded_and_its_taints_head_the_tables(product):
    outcome = product.sweep(variables={"CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": "stderr"})
    (warning,) = [each for each in outcome.summary.warnings if "logging" in each]
    assert warning in outcome.stderr
    assert "logging" in outcome.stdout
    tables = (outcome.folder / "summary.md").read_text(encoding="utf-8")
    assert tables.index("logging") < tables.index("IMPLICIT_GEMM")
    assert outcome.summary.environment["sm_count"] == 16
    assert outcome.summary.environment["power_mode"] is None
    assert outcome.rows["IMPLICIT_GEMM"].repeats[0].board is not None


def test_every_rank_precision_and_layout_computes_the_right_output(product):
    layers = [
        {"name": "1d", "input": "2x6x31", "filters": 4, "kernel": 4, "stride": 2, "dilation": 2},
        LAYER | {"input": "2x8x9x13", "kernel": "3x2", "stride": "2x1", "pad": "1x0", "groups": 2},
        {"name": "3d", "input": "1x4x5x6x7", "filters": 6, "kernel": "1x2x3", "pad": "0x1x1"},
    ]
    outcome = product.sweep(
        layers=layers,
        precision=["fp32", "fp16", "bf16"],
        layout=["NCHW", "NHWC"],
        algorithms="heuristic",
        sequence=["conv", "relu_kernel", "fill", {"fill": "100B"}],
        duration=None,
        iterations=1,
    )
    assert {record.status for record in outcome.summary.cases} <= {Status.OK, Status.UNSUPPORTED}
    ran = [record for record in outcome.summary.cases if record.status is Status.OK]
    assert len(ran) >= 15
    assert all(0 < record.error.rms < 0.01 for record in ran)


@pytest.mark.slow
def test_the_smoke_config_measures_every_layer(product):
    outcome = product.run("sweep", ROOT / "configs/smoke.yaml", "--out", product.out)
    assert outcome.status == 0
    assert product.log("violation") == []
    measured = {record.layer for record in outcome.summary.cases if record.status is Status.OK}
    assert measured == {record.layer for record in outcome.summary.cases}
    assert "SIMULATED" in outcome.stdout
    assert max(map(len, outcome.stdout.splitlines()[:-1])) <= 100
