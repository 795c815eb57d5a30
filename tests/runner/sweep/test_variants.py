"""int8, a bias and the fused call, through the command line on the simulator."""

import csv

from bench.importers.load import load_plan
from bench.model.summary import Status
from tests.product import LAYER

PRECOMP = "IMPLICIT_PRECOMP_GEMM"
INT8 = {"precision": "int8", "algorithms": [PRECOMP]}


def layer(name, **keys):
    return LAYER | {"name": name} | keys


def test_each_variant_runs_right_or_says_why_not(product):
    layers = [
        layer("stem", input="1x3x12x12", filters=6, **INT8),
        layer("own-relu", sequence=["conv", "relu_kernel", "fill"], **INT8),
        layer("int8-fused", input="1x3x80x80", filters=5, sequence=["conv_bias_relu"], **INT8),
        layer("nchw", layout="NCHW", **INT8),
        layer("int8-bias", sequence=["conv", "bias"], **INT8),
        layer("depthwise", groups="depthwise", **INT8),
        layer("grouped", groups=4, **INT8),
        layer("half", precision="fp16", layout="NHWC", sequence=["conv", "relu", "bias", "relu"]),
        layer(
            "fusion",
            algorithms=["IMPLICIT_GEMM", PRECOMP],
            sequence=[["conv", "bias", "relu"], ["conv_bias_relu"]],
        ),
    ]
    outcome = product.sweep("--full", layers=layers, duration=None, iterations=4)
    rows = {record.layer: record for record in outcome.summary.cases}
    text = " ".join(outcome.stdout.split())
    refused = {name: row.reason for name, row in rows.items() if row.status is not Status.OK}
    assert outcome.status == 0
    assert list(refused) == ["nchw", "int8-bias", "grouped"]
    assert "use layout: NHWC" in refused["nchw"]
    assert "use conv_bias_relu" in refused["int8-bias"]
    assert "NOT_SUPPORTED" in refused["grouped"]

    stem = rows["stem"]
    assert "/1x3x12x12/f6-k3x3-s1x1-p1x1-d1x1-g1/int8/NHWC/" in stem.id
    assert (stem.padded_channels, stem.padded_filters, stem.error.elements) == (4, 8, 8 * 144)
    assert stem.error.max == rows["int8-fused"].error.max == 0
    assert rows["own-relu"].padded_channels is rows["depthwise"].padded_channels is None
    assert "(channels padded 3 → 4, filters padded 6 → 8); int8, NHWC" in text
    with (outcome.folder / "summary.csv").open() as file:
        assert next(csv.DictReader(file))["padded_channels"] == "4"

    fused = rows["fusion"].repeats[0]
    assert fused.step_ns == {"conv_bias_relu": fused.conv_ns}
    assert "The fused call against separate steps" in text
    rerun = load_plan(str(outcome.folder))
    assert [case.id for case in rerun.cases] == [record.id for record in outcome.summary.cases]


def test_a_step_that_does_nothing_makes_its_case_wrong(product):
    layers = [
        layer("bias", sequence=["conv", "bias"]),
        layer("fused", sequence=["conv_bias_relu"]),
        layer("relu", **INT8),
        layer("int8-fused", sequence=["conv_bias_relu"], **INT8),
    ]
    outcome = product.sweep(layers=layers, overrides="skip_pointwise=1")
    assert outcome.status == 1
    assert {record.status for record in outcome.summary.cases} == {Status.WRONG}
    bias, fused, relu, int8_fused = (record.reason for record in outcome.summary.cases)
    assert "the bias step" in bias
    assert "differs from the reference" in fused
    assert "try relu_kernel" in relu
    assert "differs from the exact reference" in int8_fused


def test_a_cudnn_with_no_int8_relu_is_unsupported_with_the_way_round(product):
    record = product.sweep(overrides="int8_relu=0", **INT8).rows[PRECOMP]
    assert record.status is Status.UNSUPPORTED
    assert record.reason.startswith("relu: ")
    assert record.reason.endswith("try relu_kernel")
