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
OPTIMISED = Path(__file__).parent / "optimised"
RAN_IN_PYTORCH = json.loads((EXPORTED / "expected.json").read_text())
RESIZED = ("batch=4", "height=32", "width=20")


def model(*nodes, x=(1, 4, 9, 9), w=(6, 4, 3, 3), dtype="float32", constants=(), stored=None):
    weights = onnx.numpy_helper.from_array(np.zeros(w, dtype), "w")
    inputs = [helper.make_tensor_value_info("x", weights.data_type, x)]
    graph = helper.make_graph(nodes, "net", inputs, [], [weights, *constants])
    for name, shape in (stored or {}).items():
        graph.value_info.append(helper.make_tensor_value_info(name, weights.data_type, shape))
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
        assert "uneven padding (2x0 before, 3x1 after)" in result.remarks
    found = {(each.input, each.filter, each.output): count for each, count in result.counts.items()}
    for case in result.layers:  # PyTorch's record leaves the transposed layer out.
        if case.direction == "backward_data":
            layer = case.geometry
            assert found.pop((layer.input, layer.filter, layer.output)) == 1
            assert layer.input[2:] == tuple(2 * size for size in layer.output[2:])
    assert found == expected
    assert {case.precision.name for case in result.cases} == {precision}
    if ran.startswith("detector"):
        assert [case.direction for case in result.layers].count("backward_data") == 1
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
    assert "taken as 1. Set it with --dim batch=SIZE" in result.remarks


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
        ([conv(op="ConvTranspose")], {}, "no convolution turns its output"),
        ([conv(domain="com.microsoft.nchwc")], {}, "ORT_ENABLE_EXTENDED"),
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


@pytest.mark.parametrize(
    ("attributes", "size", "pad", "sides"),
    [
        ({"auto_pad": "SAME_LOWER", "dilations": [1, 1]}, 10, 0, "1x1 before, 0x0 after"),
        ({"pads": [1, 1, 3, 3]}, 11, 1, "1x1 before, 3x3 after"),
    ],
)
def test_the_padding_that_only_one_side_has_joins_the_input(tmp_path, attributes, size, pad, sides):
    result = imported(tmp_path, model(conv(**attributes), w=(6, 4, 2, 2)))
    assert [(each.input[2:], each.pad) for each in result.counts] == [((size, size), (pad, pad))]
    assert f"({sides}), so its input is padded beforehand" in result.remarks


@pytest.mark.parametrize(
    ("attributes", "size", "pad"),
    [
        ({}, 19, 0),
        ({"pads": [1] * 4, "output_padding": [1, 1]}, 18, 1),
        ({"output_shape": [17, 17]}, 17, 1),
        ({"output_shape": [20, 20]}, 20, 0),
        ({"auto_pad": "SAME_UPPER"}, 19, 0),  # It is cropped to 18 afterwards.
    ],
)
def test_a_transposed_layer_is_the_backward_data_of_another(tmp_path, attributes, size, pad):
    node = conv(op="ConvTranspose", strides=[2, 2], group=2, **attributes)
    [case] = imported(tmp_path, model(node, w=(4, 3, 3, 3))).layers
    assert (case.direction, case.geometry.pad) == ("backward_data", (pad, pad))
    assert (case.geometry.input, case.geometry.output) == ((1, 6, size, size), (1, 4, 9, 9))


def branch(**attributes):
    output = helper.make_tensor_value_info("inner-out", TensorProto.FLOAT, (7, 7, 7, 7))
    return helper.make_graph([conv("inner", **attributes)], "branch", [], [output])


def choice(condition, **other):
    return helper.make_node(
        "If", [condition], ["y"], then_branch=branch(), else_branch=branch(**other)
    )


def constant(name, value):
    return onnx.numpy_helper.from_array(np.array(value), name)


def sizes(result):
    return [(each.input[2], each.stride[0], count) for each, count in result.counts.items()]


def test_only_the_branch_that_a_computed_condition_takes_is_a_layer(tmp_path):
    nodes = [helper.make_node("Size", ["x"], ["n"]), helper.make_node("Less", ["n", "few"], ["is"])]
    nodes += [choice("is", strides=[2, 2]), conv(source="y")]
    result = imported(tmp_path, model(*nodes, w=(4, 4, 3, 3), constants=[constant("few", 5)]))
    assert sizes(result) == [(9, 2, 1), (4, 1, 1)]
    assert "Left out 'inner': it is in a branch of 'If' that is never taken" in result.remarks


@pytest.mark.parametrize(
    ("other", "expected"),
    [({}, [(9, 1, 2), (7, 1, 1)]), ({"strides": [2, 2]}, [(9, 1, 1), (9, 2, 1)])],
)
def test_what_follows_an_open_choice_is_a_layer_if_the_branches_agree(tmp_path, other, expected):
    result = imported(tmp_path, model(choice("x", **other), conv(source="y"), w=(4, 4, 3, 3)))
    assert sizes(result) == expected
    assert "alternatives" in result.remarks
    assert ("unknown after the operator 'If'" in result.remarks) == bool(other)


def test_a_layer_in_a_loop_is_not_passed_over_in_silence(tmp_path):
    result = imported(
        tmp_path, model(conv(), helper.make_node("Loop", ["", ""], ["y"], body=branch()))
    )
    assert "Left out 'inner': it is inside 'Loop'" in result.remarks
    assert "imported 1 of 2 convolutions" in result.text


@pytest.mark.parametrize(
    ("stored", "dimensions", "batches"),
    [
        ({"warped": (1, 4, 5, 5)}, (), [1]),
        ({"warped": ("n", 4, 5, 5)}, ("n=8",), [8]),
        ({"warped": (1, 4, 5, 5)}, ("n=8",), []),
        ({"warped": (1, 4, 5, 5), "kept": (1, 4, 6, 6)}, (), []),
    ],
)
def test_a_stored_shape_gets_past_an_unknown_operator_unless_it_may_be_stale(
    tmp_path, stored, dimensions, batches
):
    nodes = [helper.make_node("Relu", ["x"], ["kept"])]
    nodes += [
        helper.make_node("Warp", ["kept"], ["warped"], domain="custom"),
        conv(source="warped"),
    ]
    result = imported(tmp_path, model(*nodes, x=("n", 4, 9, 9), stored=stored), *dimensions)
    assert [each.input[0] for each in result.counts] == batches
    assert ("cannot be checked" in result.remarks) == bool(batches)


def test_a_reshape_that_fixes_the_batch_refuses_another(tmp_path):
    nodes = [helper.make_node("Reshape", ["x", "to"], ["y"], "view"), conv(source="y")]
    content = model(*nodes, constants=[constant("to", [1, 4, 9, 9])])
    with pytest.raises(InputError, match="Reshape 'view' has a fixed shape"):
        imported(tmp_path, content, "x=8x4x9x9")


def test_functions_that_call_themselves_are_refused(tmp_path):
    call = helper.make_node("f", ["x"], ["y"], domain="custom")
    content = onnx.load_from_string(model(call))
    content.functions.append(helper.make_function("custom", "f", ["x"], ["y"], [call], []))
    with pytest.raises(InputError, match="without end"):
        imported(tmp_path, content.SerializeToString())


@pytest.mark.parametrize(
    ("form", "precision"),
    [("fused", "tf32"), ("quantised", "int8"), ("channels_last", "int8"), ("dynamic", "int8")],
)
def test_onnx_runtimes_forms_of_a_model_give_the_layers_of_the_original(tmp_path, form, precision):
    content = onnx.load(OPTIMISED / f"{form}.onnx")
    assert any(node.domain == "com.microsoft" for node in content.graph.node)
    del content.graph.value_info[:]
    result = imported(tmp_path, content.SerializeToString())
    assert result.counts == Imported(OPTIMISED / "original.onnx").counts
    assert "imported 11 of 11 convolutions" in result.text
    assert result.layers[0].precision.name == precision


def test_a_channels_last_layer_has_its_weights_so_too(tmp_path):
    node = conv(op="NhwcConv", domain="com.microsoft")
    [case] = imported(tmp_path, model(node, x=(1, 9, 7, 4), w=(6, 3, 1, 4))).layers
    assert (case.geometry.input, case.geometry.filter) == ((1, 4, 9, 7), (6, 4, 3, 1))
    assert case.layout == "NHWC"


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
