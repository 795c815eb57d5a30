"""Previews against the real cuDNN, a real GPU's record and a public report."""

import csv
import json

from bench.analysis.preview import Pick
from bench.gpu.planner import PYTORCHS_MODES
from bench.model.candidate import engine_of
from bench.model.devices import shipped_device
from bench.runner.cudnns import library_at, variables_for
from bench.runner.wheels import cached_cudnn
from tests.child import on_real_libraries
from tests.cli.in_process import bench
from tests.cli.test_preview import needs_cudnn
from tests.real_libraries import on_preview
from tests.shared import SHARED, needs_shared
from tests.views.previews import cases_of
from tests.wheels import needs_wheels

SMALL = "layers: [{input: 4x3x64x64, filters: 16, kernel: 3, pad: 1, precision: tf32}]"
YOLO = "layers: [{input: 1x32x416x416, filters: 64, kernel: 3, stride: 2, pad: 1, precision: tf32}]"


@needs_cudnn
def test_a_log_in_other_words_leaves_no_pick_certain():
    [case] = cases_of(SMALL)
    known, reworded = on_real_libraries(
        on_preview.rankings_with_the_log_known_and_reworded, case, shipped_device("a100").profile
    )
    assert known.complete
    assert [each for each in known.places if each.checked] == list(reworded.places)
    assert len(known.places) > len(reworded.places)
    assert not Pick(case, reworded).certain


@needs_cudnn
def test_a_log_that_does_not_repeat_itself_cannot_place_the_dropped_engines():
    [case] = cases_of(SMALL)
    profile = shipped_device("a100").profile
    ranking = on_real_libraries(on_preview.ranking_with_a_log_that_speaks_once, case, profile)
    assert not Pick(case, ranking).certain


@needs_cudnn
def test_a_list_whose_every_entry_is_dropped_is_accounted_for():
    [case] = cases_of(SMALL.replace("tf32", "bf16"))  # A T4 has no bf16.
    profile = shipped_device("t4").profile
    ranking = on_real_libraries(on_preview.ranking, case, profile, PYTORCHS_MODES)
    assert (ranking.complete, Pick(case, ranking).place) == (True, None)


@needs_cudnn
def test_a_list_that_fails_for_this_machines_sake_is_not_certainly_empty():
    [case] = cases_of(SMALL)
    bad_shape, no_prerequisite, no_library = 3002, 3008, 3009
    rankings = on_real_libraries(
        on_preview.rankings_when_the_heuristic_fails,
        case,
        shipped_device("a100").profile,
        [bad_shape, no_prerequisite, no_library],
    )
    assert [each.complete for each in rankings] == [True, False, False]


@needs_cudnn
def test_this_machines_own_gpu_is_hidden_from_cudnn():
    assert on_real_libraries(on_preview.visible_devices, CUDA_VISIBLE_DEVICES="0") == ""


@needs_cudnn
def test_a_missing_cublas_is_named_before_cudnn_can_abort():
    assert "without cuBLASLt" in on_real_libraries(on_preview.complaint_without_cublas)


@needs_wheels
@needs_shared
def test_the_forward_ranking_is_that_of_a_real_rtx_5060(tmp_path):
    folder = SHARED / "cudnn-plans"
    with (folder / "rtx5060-laptop.cudnn-9.24.0.REAL.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    real = list(dict.fromkeys(engine_of(row["config"]) for row in rows))
    config = tmp_path / "layer.yaml"
    config.write_text(SMALL)
    device = folder / "devices" / "rtx5060-laptop.REAL.json"
    result = bench("preview", config, "--device", device, "--cudnn", "9.24.0", "--json")
    [case] = json.loads(result.stdout)["cases"]

    assert len(case["ranking"]) == len(real) > 20
    assert len(case["unchecked"]) <= 5
    for name, engine in zip(case["ranking"], real, strict=True):
        assert name == (f"eng{engine.number}" if name in case["unchecked"] else engine.name)
    assert (case["engine"], case["certain"]) == (rows[0]["config"], True)
    assert case["workspace_bytes"] == int(rows[0]["workspace"])


@needs_wheels
def test_onnx_runtimes_yolo_layer_has_no_engine_on_9_8_and_has_one_on_9_10():
    """The report is microsoft/onnxruntime#26274."""
    [case] = cases_of(YOLO)
    old, new = (
        on_real_libraries(
            on_preview.mode_b_with_no_padding_after,
            case,
            shipped_device("t4").profile,
            **variables_for(library_at(str(cached_cudnn(release, 12)))),
        )
        for release in ((9, 8), (9, 10))
    )
    assert (Pick(case, old).place, Pick(case, old).certain) == (None, True)
    assert old.refusal.startswith("eng30: ")
    assert "pad" in old.refusal.lower()
    assert Pick(case, new).place is not None
