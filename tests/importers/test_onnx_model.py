import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from bench.errors import InputError
from tests.importers.imported import Imported, imported

onnx = pytest.importorskip("onnx")
helper, TensorProto = onnx.helper, onnx.TensorProto

EXPORTED = Path(__file__).parent / "exported"
RAN_IN_PYTORCH = json.loads((EXPORTED / "expected.json").read_text())
RESIZED = ("batch=4", "height=32", "width=20")


def model(*nodes, x=(1, 4, 9, 9), w=(6, 4, 3, 3), dtype="float32", constants=()):
    weights = onnx.numpy_helper.from_array(np.zeros(w, dtype), "w")
    inputs = [helper.make_tensor_value_info("x", weights.data_type, x)]
    graph = helper.make_graph(nodes, "net", inputs, [], [weights, *constants])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()


def conv(name="conv", source="x", op="Conv", **attributes):
    return helper.make_node(op, [source, "w"], [f"{name}-out"], name, **attributes)


@pytest.mark.parametrize(
    ("file", "dimensions", "ran", "precision"),
    [
        ("traced", (), "detector", "tf32"),
        ("traced_dynamic", RESIZED, "detector_resized", "tf32"),
        ("traced_dynamic", ("x=4x3x32x20",), "detector_resized", "tf32"),
        ("dynamo", (), "detector", "tf32"),
        ("dynamo_dynamic", RESIZED, "detector_resized", "tf32"),
        ("audio", (), "audio", "tf32"),
        ("functions", (), "audio", "tf32"),
        ("video", (), "video", "fp16"),
    ],
)
def test_an_exported_model_gives_the_convolutions_that_pytorch_ran(
    file, dimensions, ran, precision
):
    result = Imported(EXPORTED / f"{file}.onnx", *dimensions)
    expected = Counter(tuple(map(tuple, call.values())) for call in RAN_IN_PYTORCH[ran])
    if file.startswith("dynamo"):  # That exporter folds the one-sided pad into the 5x1 layer.
        expected = {shapes: count for shapes, count in expected.items() if shapes[1][2] != 5}
        assert "uneven padding (2x0 before, 3x1 after)" in result.remarks
    found = {(each.input, each.filter, each.output): count for each, count in result.counts.items()}
    assert found == expected
    assert {case.precision.name for case in result.cases} == {precision}
    if ran.startswith("detector"):
        assert "a transposed convolution" in result.remarks
        assert [case.layer for case in result.layers[:3]] == ["stem", "blocks.0", "depthwise"]


def test_weights_in_another_file_are_not_needed():
    path = EXPORTED / "dynamo.onnx"
    weights = onnx.load(path, load_external_data=False).graph.initializer
    assert any(each.data_location == TensorProto.EXTERNAL for each in weights)
    assert list(EXPORTED.glob("*.data")) == []
    assert Imported(path).counts


def test_open_sizes_ask_for_the_flag_but_an_open_batch_is_taken_as_one():
    path = EXPORTED / "dynamo_dynamic.onnx"
    with pytest.raises(InputError, match=r"width\]. Add --dim height=SIZE --dim width=SIZE"):
        Imported(path)
    result = Imported(path, "height=8", "width=8")
    assert result.layers[0].geometry.input == (1, 3, 8, 8)
    assert "taken as 1. Set it with --dim batch=N" in result.remarks


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("n", "has no ="),
        ("m=2", "no such dimension"),
        ("n=0", "out of range"),
        ("x=2x4", "not fit"),
    ],
)
def test_a_faulty_dim_is_refused(tmp_path, setting, says):
    with pytest.raises(InputError, match=says):
        imported(tmp_path, model(conv(), x=("n", 4, 9, 9)), setting)


@pytest.mark.parametrize(
    ("attributes", "pad", "output"),
    [
        ({"auto_pad": "SAME_UPPER", "strides": [2, 2]}, (1, 1), (5, 5)),
        ({"auto_pad": "SAME_LOWER", "dilations": [1, 3]}, (1, 3), (9, 9)),
        ({"auto_pad": "SAME_UPPER", "strides": [3, 3]}, (0, 0), (3, 3)),
        ({"auto_pad": "VALID"}, (0, 0), (7, 7)),
        ({"pads": [2, 0, 2, 0]}, (2, 0), (11, 7)),
    ],
)
def test_padding_rules(tmp_path, attributes, pad, output):
    [geometry] = imported(tmp_path, model(conv(**attributes))).counts
    assert (geometry.pad, geometry.output[2:]) == (pad, output)


@pytest.mark.parametrize(
    ("nodes", "options", "reason"),
    [
        ([conv(auto_pad="SAME_LOWER")], {"w": (6, 4, 2, 2)}, "(1x1 before, 0x0 after)"),
        ([conv(op="ConvTranspose")], {"w": (4, 4, 3, 3)}, "a transposed convolution"),
        ([conv(op="NhwcConv", domain="custom")], {}, "not one of ONNX's plain"),
        ([conv()], {"dtype": "float64"}, "no precision for double"),
        ([conv(group=2)], {}, "takes 4 in each of 2 groups"),
        ([conv()], {"x": (1, 4, 2, 2, 2, 2), "w": (1, 4, 1, 1, 1, 1)}, "has 6 dimensions"),
        (
            [helper.make_node("Warp", ["x"], ["warped"], domain="custom"), conv(source="warped")],
            {},
            "unknown after the operator 'Warp'",
        ),
    ],
)
def test_what_is_left_out_is_listed_with_its_reason(tmp_path, nodes, options, reason):
    result = imported(tmp_path, model(*nodes, **options))
    assert result.counts == {}
    assert result.remarks.startswith("Left out 'conv': ")
    assert reason in result.remarks


def test_a_layer_in_a_branch_is_not_passed_over_in_silence(tmp_path):
    output = helper.make_tensor_value_info("inner-out", TensorProto.FLOAT, None)
    branch = helper.make_graph([conv("inner")], "branch", [], [output])
    choice = helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)
    flag = onnx.numpy_helper.from_array(np.array(True), "flag")
    result = imported(tmp_path, model(conv(), choice, constants=[flag]))
    assert "Left out 'inner' (2 times): it is inside 'If'" in result.remarks


def test_quantised_layers_are_int8(tmp_path):
    scale = onnx.numpy_helper.from_array(np.array(1, "float32"), "scale")
    nodes = [helper.make_node("DequantizeLinear", [name, "scale"], [name * 2]) for name in "xw"]
    nodes += [helper.make_node("Conv", ["xx", "ww"], ["y"]), conv(op="ConvInteger")]
    [case] = imported(tmp_path, model(*nodes, dtype="int8", constants=[scale])).layers
    assert (case.precision.name, case.layout.value, case.count) == ("int8", "NHWC", 2)


def test_a_model_that_is_cut_short_gets_a_message(tmp_path):
    whole = (EXPORTED / "traced.onnx").read_bytes()
    for size in (2, 40, len(whole) // 2):
        with pytest.raises(InputError, match="damaged or cut short"):
            imported(tmp_path, whole[:size])
