import json

import pytest
from msgspec.structs import replace

from bench.analysis.sweep import SweepResult
from bench.cli.shipping import save_choices
from bench.errors import InputError
from bench.model.axes import Cache, Embedding
from bench.model.precision import MathType
from bench.model.summary import Status
from bench.views.shipping.choices import choices_of
from bench.views.shipping.header import choices_header
from tests.views.summaries import GEMM, PRECOMP, full_group, on_graph, record, refused, summary

RUN = summary(
    *full_group(count=3),
    record("FFT", 1, layer="other", status=Status.WRONG),
    record("find", 9, layer="other", picks=PRECOMP, picked_math=MathType.TENSOR_OP, need=77),
    refused(GEMM, layer="none"),
    board="bench-3",
)


def test_the_json_holds_what_really_ran_and_the_machine_that_it_holds_for(tmp_path):
    save_choices(SweepResult(RUN), tmp_path / "choices.json")
    saved = json.loads((tmp_path / "choices.json").read_text())
    fields = ("layer", "count", "algorithm", "math", "workspace_bytes")
    assert [tuple(map(layer.get, fields)) for layer in saved["layers"]] == [
        ("block", 3, "WINOGRAD", "DEFAULT", 410_112),
        ("other", 1, PRECOMP, "TENSOR_OP", 77),
    ]
    assert (saved["board"], saved["cudnn"], saved["simulated"]) == ("bench-3", "9.3.0", True)
    assert saved["workspace_bytes"] == 410_112
    assert [name.partition(":")[0] for name in saved["without_choice"]] == ["none"]


def test_the_header_gives_sizes_as_cudnn_got_them():
    line = {"input": (1, 3, 50), "kernel": (5,), "stride": (2,), "pad": (1,), "dilation": (1,)}
    case = record(GEMM, 5, precision="int8", layout="NHWC", sequence=["conv_bias_relu"], **line)
    case = replace(case, embedding=Embedding.COLUMN, cache=Cache.COLD, padded_channels=4)
    header = choices_header(choices_of(SweepResult(summary(case))))
    assert "2, {1, 4, 50, 1}, {64, 4, 5, 1}, {2, 1}, {1, 0}, {1, 1}, 1," in header
    assert "CUDNN_DATA_INT8, CUDNN_DATA_INT32, CUDNN_TENSOR_NHWC, 1," in header
    assert "cache=cold" in header
    assert "#define BENCH_CHOICES_SIMULATED 1" in header


@pytest.mark.parametrize("name", ["choices.json", "choices.h"])
def test_only_an_earlier_file_of_choices_is_replaced(tmp_path, name):
    path = tmp_path / name
    save_choices(SweepResult(RUN), path)
    save_choices(SweepResult(summary(record("FFT", 5))), path)
    assert "WINOGRAD" not in path.read_text()
    path.write_text('{"format": 1}')
    with pytest.raises(InputError, match="left as it is"):
        save_choices(SweepResult(RUN), path)


def test_choices_hold_for_one_cudnn():
    cases = [record(GEMM, 5, cudnn=label) for label in ("9.3.0", "8.9.7")]
    cudnns = {case.cudnn: {"cudnn": case.cudnn} for case in cases}
    with pytest.raises(InputError, match=r"--only 'cudnn=9\.3\.0'"):
        choices_of(SweepResult(summary(*cases, cudnns=cudnns)))
    assert choices_of(SweepResult(summary(cases[1], cudnns=cudnns))).cudnn_number == 8907


@pytest.mark.parametrize(
    ("run", "name", "says"),
    [(RUN, "choices.txt", "names no format"), (summary(refused(GEMM)), "c.h", "nothing to choose")],
)
def test_nothing_is_written_where_there_is_an_error(tmp_path, run, name, says):
    with pytest.raises(InputError, match=says):
        save_choices(SweepResult(run), tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_an_uncertain_choice_is_shipped_as_uncertain(tmp_path, capsys):
    unsure = record(GEMM, 89), record(PRECOMP, [44, 291, 44], queued=30)
    result = SweepResult(summary(*unsure, record(GEMM, 5, layer="sure")))
    save_choices(result, tmp_path / "c.json")
    layers = json.loads((tmp_path / "c.json").read_text())["layers"]
    assert [layer["certain"] for layer in layers] == [False, True]
    assert "Warning: the choice for block is uncertain" in capsys.readouterr().err
    header = choices_header(choices_of(result))
    assert header.count("// Uncertain: ") == 1
    assert "from 44 us to 291 us" in header
    assert header.index('"tf32", 0,') < header.index('"tf32", 1,')


def test_engines_and_gradients_stay_out_of_the_list_of_forward_algorithms(tmp_path):
    others = record("FFT", 5, direction="backward_data"), record(PRECOMP, 5, sequence=["conv_bias"])
    run = summary(record(GEMM, 5), on_graph("find", 5, need=99), *others)
    save_choices(SweepResult(run), tmp_path / "c.json")
    saved = json.loads((tmp_path / "c.json").read_text())
    assert [layer["algorithm"] for layer in saved["layers"]] == [GEMM]
    assert [call["algorithm"] for call in saved["calls"]] == [GEMM, "eng47_k2=3", "FFT", PRECOMP]
    engine = saved["calls"][1]
    assert (engine["engine"], engine["knobs"], engine["notes"]) == (47, [[2, 3]], ["TENSOR_CORE"])
    assert saved["workspace_bytes"] == 99


@pytest.mark.parametrize(
    "case", [record(GEMM, 5, direction="backward_data"), record("FFT", 5, api="graph")]
)
def test_a_name_that_its_api_and_direction_lack_is_not_shipped(case):
    with pytest.raises(InputError, match="does not say what ran"):
        choices_of(SweepResult(summary(case)))
