import json

import pytest

from bench.errors import InputError
from tests.cases import CASES
from tests.importers.imported import imported

[LAYER] = json.loads((CASES / "trt_layers.json").read_text())["Layers"]
POOLING = {"Name": "pool", "LayerType": "CaskPooling", "Stride": 2}


def engine(x=(1, 8, 20, 20), y=(1, 16, 20, 20), form="Row major linear FP32", **fields):
    tensors = {
        "Inputs": [{"Dimensions": x, "Format/Datatype": form}],
        "Outputs": [{"Dimensions": y}],
    }
    return json.dumps({"Layers": [POOLING, LAYER | tensors | fields]})


@pytest.mark.parametrize(
    ("form", "setting"),
    [
        ("Row major linear FP32", ("tf32", "NCHW")),
        ("Thirty-two wide channel vectorized row major Int8 format", ("int8", "NHWC")),
        ("BFloat16", ("bf16", "NCHW")),
        ("Half", ("fp16", "NCHW")),
    ],
)
def test_the_format_gives_the_precision_and_the_layout(tmp_path, form, setting):
    [case] = imported(tmp_path, engine(form=form, Name="stem + relu")).layers
    assert (case.precision.name, case.layout, case.layer) == (*setting, "stem")


def test_same_padding_is_worked_out(tmp_path):
    text = engine(y=(1, 16, 10, 10), Stride=[2, 2], PaddingMode="kSAME_UPPER")
    [geometry] = imported(tmp_path, text).counts
    assert (geometry.input, geometry.pad) == ((1, 8, 21, 21), (0, 0))


def test_a_deconvolution_is_backward_data(tmp_path):
    text = engine(y=(1, 16, 40, 40), Stride=[2, 2], LayerType="CaskDeconvolutionV2")
    [case] = imported(tmp_path, text).layers
    assert (case.geometry.input, case.geometry.output) == ((1, 16, 40, 40), (1, 8, 20, 20))
    assert case.direction == "backward_data"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"x": (-1, 8, 20, 20)}, "its shape is dynamic"),
        ({"y": (1, 16, 10, 10)}, "the file says 1x16x10x10"),
        ({"Kernel": []}, "does not give its kernel"),
        ({"form": "FP8"}, "no precision for the format 'FP8'"),
    ],
)
def test_what_is_left_out_is_listed_with_its_reason(tmp_path, fields, reason):
    assert reason in imported(tmp_path, engine(**fields)).remarks


def test_a_list_of_names_says_how_to_get_the_details(tmp_path):
    with pytest.raises(InputError, match="--profilingVerbosity=detailed"):
        imported(tmp_path, json.dumps({"Layers": ["conv1 + relu"], "Bindings": ["x"]}))
