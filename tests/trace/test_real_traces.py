"""Traces from real GPUs, which are other people's files and so are not in this repository."""

import csv
import functools

import pytest

from bench.errors import InputError
from bench.model.timeline import Totals
from bench.readers.detect import read_trace
from bench.trace.analysis import analyse
from bench.trace.explain import explain, explain_totals
from tests.shared import EXPECTED, TRACES, needs_shared
from tests.trace.program import findings

FIGURES = (
    "kernels",
    "memcpys",
    "memsets",
    "first_start_ns",
    "span_ns",
    "busy_ns",
    "idle_ns",
    "gap_count",
)

pytestmark = needs_shared


def expected_rows():
    if not EXPECTED:
        return []
    return list(csv.DictReader((TRACES / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@functools.cache
def explanation_of(file):
    trace = read_trace(TRACES / file)
    return explain_totals(trace) if isinstance(trace, Totals) else explain(analyse(trace))


@pytest.mark.parametrize("row", expected_rows(), ids=lambda row: f"{row['file']}-{row['device']}")
def test_totals_are_right_to_the_nanosecond(row):
    (device,) = (
        each for each in explanation_of(row["file"]).devices if str(each.id) == row["device"]
    )
    for figure in FIGURES:
        assert getattr(device, figure) == (int(row[figure]) if row[figure] else None), figure
    assert device.graph_launches == int(row["graph_launch_ops"])
    assert max((gap.duration_ns for gap in device.gaps), default=0) == int(
        row["largest_gap_ns"] or 0
    )
    assert sum(device.causes.values()) == (device.idle_ns or 0)


def test_a_healthy_deep_queue_does_not_blame_its_sync():
    explanation = explanation_of("nsys_sqlite/a4000_resnet101_cudnn.sqlite")
    (device,) = explanation.devices
    gap = device.gaps[0]
    assert (gap.start_ns, gap.correlation, next(iter(gap.causes))) == (7_120_553, 3782, "launch")
    assert "computeOffsetsKernel" in gap.before
    about_idle_time = [each.kind for each in explanation.findings if not each.busy_ns]
    assert (device.drained_by, about_idle_time) == ({}, ["deep_queue"])
    assert device.launches.queue_wait.max_ns == 24_548_795
    assert "main cause" not in explanation.verdict


def test_data_loading_is_blamed_and_not_the_upload_after_it():
    explanation = explanation_of("kineto/v100_resnet50_workers0_2021.json.gz")
    gaps = explanation.devices[0].gaps[:5]
    assert {gap.correlation for gap in gaps} == {45886, 57355, 68824, 80293, 91762}
    assert sum(gap.duration_ns for gap in gaps) == 285_214_000
    for gap in gaps:
        assert "DataLoader" in gap.range
        assert gap.causes["host_work"] > 0.99 * gap.duration_ns
    assert "The main cause is host work" in explanation.verdict
    assert "num_workers" in findings(explanation)["host_work"].remedy


def test_first_use_is_told_from_allocation():
    gaps = explanation_of("kineto/a100_alexnet_2023.json.gz").devices[0].gaps[:4]
    assert [(gap.correlation, *next(iter(gap.causes.items()))) for gap in gaps] == [
        (5110, "first_use", pytest.approx(6_533_728_000 + 3_055_564_000, rel=1e-3)),
        (5178, "allocation", 1_041_630_000),
        (5144, "allocation", 824_375_000),
        (1473, "first_use", pytest.approx(734_880_000, rel=1e-2)),
    ]


def test_real_skew_on_a_xavier():
    explanation = explanation_of("nvprof_sqlite/xavier_darknet_v12.prof")
    assert explanation.clock_skew.size_ns == 134_378
    assert explanation.clock_skew.drift_ns_per_s == pytest.approx(-40_000, rel=0.05)
    assert explanation.findings[0].message.startswith("3,833 of")


def test_a_pageable_upload_on_an_orin_is_a_warning_and_not_a_gap():
    explanation = explanation_of("nsys_sqlite/orin_tensorrt_graphs.sqlite")
    assert "blocked the host for 367 ms" in findings(explanation)["pageable_async_copy"].message
    assert explanation.devices[0].causes["copy"] < 0.001 * explanation.devices[0].idle_ns
    assert explanation.clock_skew is None


def test_seconds_of_queue_time_on_an_h100():
    explanation = explanation_of("nsys_csv/h100_deep_queue_cuda_kern_exec_trace.csv")
    assert explanation.devices[0].launches.queue_wait.max_ns == 9_830_566_676
    assert list(findings(explanation)) == ["deep_queue"]


def test_a_wait_after_every_launch():
    first = explanation_of("nsys_sqlite/a100_cloverleaf_2024.5.sqlite").findings[0]
    assert first.kind == "sync_per_launch"
    assert "1,312 times for 1,312" in first.message


@pytest.mark.parametrize(
    "file", ["kineto/cpu_only_2024.json.gz", "nsys_sqlite/rtx4060_no_kernels_2025.5.sqlite"]
)
def test_traces_with_no_kernels_say_so(file):
    assert explanation_of(file).findings[0].kind == "no_gpu_activity"


def test_a_visual_profiler_session_is_refused():
    with pytest.raises(InputError, match="Visual Profiler session"):
        read_trace(TRACES / "nvprof_sqlite/not_a_trace_session_xml.nvvp")


def test_unchanged_replays_give_the_recorded_spans():
    files = {row["file"] for row in expected_rows()}
    devices = {(file, each.id): each for file in files for each in explanation_of(file).devices}
    replayed = {key: each for key, each in devices.items() if each.replay.span_ns is not None}
    errors = [
        abs(each.replay.span_ns / each.span_ns - 1)
        for each in replayed.values()
        if each.replay.trusted
    ]
    assert len(errors) >= 19
    assert len(replayed) - len(errors) <= 2
    assert sum(errors) / len(errors) <= 0.01


def test_a_busy_gpu_is_told_of_its_transposes_and_its_batch_norm():
    explanation = explanation_of("nsys_sqlite/a4000_resnet101_cudnn.sqlite")
    (device,) = explanation.devices
    for kind, share in (("layout_transposes", 0.05), ("unfused_batch_norm", 0.13)):
        assert findings(explanation)[kind].busy_ns / device.busy_ns == pytest.approx(
            share, abs=0.005
        )
        assert 1 - device.replay.of(kind).span_ns / device.span_ns == pytest.approx(share, abs=0.01)


def test_the_costliest_layers_come_from_new_and_old_shapes():
    (layer,) = explanation_of("kineto/h100_vit_2025.json.gz").devices[0].layers
    assert (layer.layer, layer.sweepable) == ("4x3x224x224/f768-k16x16-s16x16-p0x0-d1x1-g1", True)
    for file in ("v100_resnet50_workers0_2021", "resnet50_bare_array_2020"):
        layers = explanation_of(f"kineto/{file}.json.gz").devices[0].layers
        assert len(layers) == 23
        assert not any(each.sweepable for each in layers)
