"""Backward passes, determinism and conv_bias, through the command line on the simulator."""

import json
import shutil

import pytest

from bench.importers.load import load_plan
from bench.model.candidate import LEGACY_ALGORITHMS
from bench.model.operation import Direction
from bench.model.summary import Status
from bench.store.archive import read_case_timeline
from tests.product import LAYER, Product
from tests.simulator import build

BACKWARD = ["backward_data", "backward_filter"]
BRIEF = {"duration": None, "iterations": 4}
ODD = {"input": "3x6x31x17", "filters": 9, "kernel": "3x2", "stride": 2, "groups": 3}


def layer(name, **keys):
    return LAYER | {"name": name} | keys


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    layers = [
        layer("every", algorithms=["all", "heuristic", "find"], filters=16),
        layer("row", input="2x4x50", algorithms=["FFT_TILING"], embedding=["1xL", "Lx1"]),
        layer("odd", **ODD, dilation=2, precision=["fp32", "fp16-true", "bf16"], layout="NHWC"),
        layer("volume", input="2x4x5x6x7", sequence=["conv", "relu_kernel", "fill"]),
        layer("sampled", input="2x48x16x16", filters=48),
        layer("same-bits", algorithms=["ALGO_0", "find"], deterministic=True),
        layer("refused", sequence=[["conv_bias_relu"], ["conv", "bias"]]),
        layer("int8", precision="int8"),
        layer("biased", direction="forward", sequence=["conv_bias"], algorithms=[0, "find"]),
    ]
    product = Product(tmp_path_factory.mktemp("backward"))
    return product.sweep(layers=layers, direction=BACKWARD, algorithms=["ALGO_1"], **BRIEF)


def rows(outcome, name, direction=None):
    cases = outcome.summary.cases
    return [each for each in cases if each.layer == name and direction in (None, each.direction)]


@pytest.mark.parametrize("direction", BACKWARD)
def test_every_algorithm_runs_right_or_gives_cudnns_reason(swept, direction):
    found = {each.algorithm: each for each in rows(swept, "every", direction)}
    assert list(found) == [*LEGACY_ALGORITHMS[Direction(direction)], "heuristic", "find"]
    refused = {name: each.reason for name, each in found.items() if each.status is not Status.OK}
    assert list(refused) == ([] if direction == "backward_data" else ["WINOGRAD", "FFT_TILING"])
    assert all("CUDNN_STATUS_NOT_SUPPORTED" in reason for reason in refused.values())
    one = found["ALGO_1"]
    assert one.output == (1, 16, 12, 12)
    assert one.error.elements == (8 * 12 * 12 if direction == "backward_data" else 16 * 8 * 9)
    assert ("dgrad" if direction == "backward_data" else "wgrad") in one.kernels[-1]
    assert list(one.repeats[0].step_ns) == ["conv", "relu", "memset"]


def test_any_rank_layout_and_precision_passes_its_check(swept):
    assert swept.status == 0
    for name, count in (("row", 4), ("odd", 6), ("volume", 2), ("sampled", 2)):
        assert [each.status for each in rows(swept, name)] == [Status.OK] * count
    assert all(each.error.elements < 48 * 48 * 9 for each in rows(swept, "sampled"))


def test_deterministic_keeps_out_the_algorithms_that_add_with_atomics(swept):
    free = [each for each in rows(swept, "every") if each.algorithm == "find"]
    assert {each.resolved.algorithm for each in free} == {"ALGO_0"}
    for direction in BACKWARD:
        named, found = rows(swept, "same-bits", direction)
        assert (named.status, "not deterministic" in named.reason) == (Status.UNSUPPORTED, True)
        assert (found.status, found.resolved.algorithm) == (Status.OK, "ALGO_1")


def test_a_mix_that_cannot_run_is_a_row_with_its_reason(swept):
    *fused, transposed, of_filter = rows(swept, "refused")
    assert all("conv_bias_relu runs only forward" in each.reason for each in fused)
    assert transposed.status is Status.OK
    assert "takes no bias" in of_filter.reason
    assert all("CUDNN_STATUS_NOT_SUPPORTED" in each.reason for each in rows(swept, "int8"))


def test_conv_bias_runs_with_the_one_algorithm_that_has_it(swept):
    other, found = rows(swept, "biased")
    assert other.reason.startswith("conv_bias: CUDNN_STATUS_NOT_SUPPORTED")
    assert (found.status, found.resolved.algorithm) == (Status.OK, "IMPLICIT_PRECOMP_GEMM")
    assert found.repeats[0].step_ns == {"conv_bias": found.repeats[0].conv_ns}


def test_the_run_is_format_2_and_can_be_run_again(swept):
    stored = json.loads((swept.folder / "summary.json").read_text())
    assert stored["format"] == 2
    assert rows(swept, "same-bits")[0].id.endswith("/deterministic=true/direction=backward_data")
    assert {type(case["deterministic"]) for case in stored["cases"]} == {bool}
    rerun = load_plan(str(swept.folder))
    assert [case.id for case in rerun.cases] == [case["id"] for case in stored["cases"]]


def test_a_wrong_gradient_is_found(product):
    outcome = product.sweep(
        direction="backward_data", algorithms=["WINOGRAD"], overrides="winograd=wrong", **BRIEF
    )
    assert (outcome.status, outcome.statuses) == (1, {"WINOGRAD": "wrong"})


@pytest.mark.slow
def test_a_backward_case_is_traced_and_diagnosed(product):
    config = product.config(direction="backward_filter", algorithms=["ALGO_3"])
    outcome = product.run("diagnose", config, "--out", product.out, variables={"SIM_CUPTI": "ok"})
    assert (outcome.status, product.log("violation")) == (0, [])
    (record,) = outcome.summary.cases
    assert any("wgrad" in name for name in read_case_timeline(product.out, record.id).names)
    diagnosis = json.loads((product.out / "diagnosis.json").read_text())
    assert diagnosis["format"] == 2
    assert "larger" in diagnosis["cases"][0]["trials"]["rounds"][0]["readings"]


def test_cudnn_8_without_its_training_libraries_runs_all_but_the_filters_gradient(product):
    copy = shutil.copytree(build.build(), product.folder / "lib", symlinks=True)
    if not (library := copy / "libcudnn_cnn_train.so.8").exists():
        pytest.skip("only cuDNN 8 has libraries for training")
    library.write_bytes(b"")
    variables = {"LD_LIBRARY_PATH": str(copy)}
    settings = {"algorithms": [1], "variables": variables, **BRIEF}
    outcome = product.sweep(direction=["forward", "backward_data"], **settings)
    assert [each.status for each in outcome.summary.cases] == [Status.OK, Status.OK]
    shutil.rmtree(product.out)
    outcome = product.sweep(direction="backward_filter", **settings)
    assert library.name in outcome.stderr
