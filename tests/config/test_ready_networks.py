"""The ready networks, held against their architectures, built here block by block."""

from collections import Counter
from dataclasses import replace
from math import prod

import pytest

from bench.config.estimate import estimate
from bench.importers.load import load_plan
from bench.model.geometry import Geometry


def conv(channels, size, filters, kernel, stride=1, groups=1):
    pad = kernel // 2
    shape = (1, channels, size, size)
    return Geometry(shape, filters, (kernel,) * 2, (stride,) * 2, (pad,) * 2, (1, 1), groups)


def resnet50():
    yield conv(3, 224, 64, 7, stride=2)
    channels, size = 64, 56
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            yield conv(channels, size, width, 1)
            yield conv(width, size, width, 3, stride)
            yield conv(width, size // stride, 4 * width, 1)
            if block == 0:
                yield conv(channels, size, 4 * width, 1, stride)
            channels, size = 4 * width, size // stride


def resnet18():
    yield conv(3, 224, 64, 7, stride=2)
    yield from [conv(64, 56, 64, 3)] * 4
    for channels, size in ((64, 56), (128, 28), (256, 14)):
        yield from (conv(channels, size, 2 * channels, kernel, stride=2) for kernel in (3, 1))
        yield from [conv(2 * channels, size // 2, 2 * channels, 3)] * 3


def mobilenetv2():
    yield conv(3, 224, 32, 3, stride=2)
    channels, size = 32, 112
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for filters, blocks, first_stride in stages:
        for stride in (first_stride, *[1] * (blocks - 1)):
            wide = channels if filters == 16 else 6 * channels
            if wide > channels:
                yield conv(channels, size, wide, 1)
            yield conv(wide, size, wide, 3, stride, groups=wide)
            yield conv(wide, size // stride, filters, 1)
            channels, size = filters, size // stride
    yield conv(channels, size, 1280, 1)


def yolo():
    channels, boxes = 3, 3 * (80 + 5)
    for level in range(7):
        yield conv(channels, 416 >> min(level, 5), 16 << level, 3)
        channels = 16 << level
    yield from (conv(1024, 13, 256, 1), conv(256, 13, 512, 3), conv(512, 13, boxes, 1))
    yield from (conv(256, 13, 128, 1), conv(128 + 256, 26, 256, 3), conv(256, 26, boxes, 1))


# The figures usually quoted are 4.09, 0.30 and 2.78 billion multiply-adds, and 25.6, 3.5 and 8.85
# million parameters. They include the classifier, whose size is given here, and the normalisation.
@pytest.mark.parametrize(
    ("architecture", "layers", "distinct", "classifier", "multiply_adds", "parameters"),
    [
        (resnet50, 53, 23, 2048 * 1000, 4.09e9, 25.6e6),
        (mobilenetv2, 52, 30, 1280 * 1000, 0.30e9, 3.5e6),
        (yolo, 13, 12, 0, 2.78e9, 8.85e6),
    ],
)
def test_a_ready_network_holds_each_layer_of_its_architecture_once_with_its_count(
    architecture, layers, distinct, classifier, multiply_adds, parameters
):
    cases = {case.layer: case for case in load_plan(architecture.__name__).cases}.values()
    counts = {case.geometry: case.count for case in cases}
    assert counts == Counter(architecture())
    assert (sum(counts.values()), len(cases)) == (layers, distinct)
    flops = sum(shape.flops * count for shape, count in counts.items())
    weights = sum(prod(shape.filter) * count for shape, count in counts.items())
    assert flops / 2 + classifier == pytest.approx(multiply_adds, rel=0.005)
    assert weights + classifier == pytest.approx(parameters, rel=0.015)


def test_the_regression_set_crosses_the_axes_that_its_reports_turned_on():
    ids = [case.id for case in load_plan("regressions").cases]
    for layer, part in (
        ("camera-stem", "/int8/NHWC/"),
        ("depthwise-or-dense", "-g64/fp16/NHWC/"),
        ("capped-workspace", "/ws=8MiB"),
        ("speech-1d", "/embedding=Lx1"),
        ("fused-bias", "/cache=cold"),
        ("odd-filters", "/find/"),
        ("fused-bias", "/conv_bias_relu/"),
        ("fused-bias", "/conv_bias/"),
        ("wide-filter-engines", "/find/ws=2GiB/api=graph"),
        ("depthwise-plans", "-g144/fp16/NHWC/conv/heuristic/ws=256MiB/api=graph"),
    ):
        assert any(each.startswith(layer) and part in each for each in ids), layer


def test_pytorch_is_resnet50_on_both_apis_and_a_third_of_its_time_is_five_minutes():
    cases = load_plan("pytorch").cases
    assert {case.geometry: case.count for case in cases} == Counter(resnet50())
    roles = {(case.api.value, case.algorithm) for case in cases}
    assert {role for api, role in roles if api == "graph"} == {"heuristic", "find"}
    assert ("legacy", "IMPLICIT_PRECOMP_GEMM") in roles
    assert len({(case.precision, case.layout) for case in cases}) == 4
    assert 270e9 < estimate(cases).likely_ns / 3 < 310e9


def test_training_is_resnet18_in_every_direction_that_a_step_runs():
    cases = load_plan("training").cases
    layers = [replace(each, input=(32, *each.input[1:])) for each in resnet18()]
    assert sum(each.flops for each in layers) / 2 / 32 == pytest.approx(1.81e9, rel=0.005)
    for api in ("legacy", "graph"):
        for direction, first in (("forward", 0), ("backward_data", 1), ("backward_filter", 0)):
            own = (case for case in cases if (case.api, case.direction) == (api, direction))
            assert {case.geometry: case.count for case in own} == Counter(layers[first:])
