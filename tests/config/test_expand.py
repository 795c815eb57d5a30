import json
from itertools import product

import pytest

from bench.model.candidate import HEURISTIC, NAMED_ALGORITHMS, Algorithm
from bench.model.case import Sampling
from tests.config.typed import cases, config, distinct, faults, plan

ONE = "algorithms: gemm\n"


def test_the_least_config_gets_the_defaults():
    found = cases()
    assert [case.algorithm for case in found] == [*NAMED_ALGORITHMS, HEURISTIC]
    assert found[0].id == (
        "c8-16x16-f8-k3x3/1x8x16x16/f8-k3x3-s1x1-p0x0-d1x1-g1/tf32/NCHW/conv+relu+memset/"
        "IMPLICIT_GEMM/ws=256MiB"
    )
    assert found[0].sampling == Sampling()


def test_axes_nest_in_a_fixed_order_and_keep_the_order_typed():
    found = cases(
        "workspace: [max, 0]\nalgorithms: [find, FFT]\nenv: {CUDA_X: [8, 1]}\n"
        "sequence: [[conv, fill], [conv]]\nlayout: [NHWC, NCHW]\nprecision: [fp16, fp32]\n"
        "batch: [2, 1]",
        name="a",
    )
    expected = product(
        (2, 1),
        ("fp16", "fp32"),
        ("NHWC", "NCHW"),
        ("conv+fill", "conv"),
        (8, 1),
        ("find", "FFT"),
        ("max", "0"),
    )
    form = "a/{0}x8x16x16/f8-k3x3-s1x1-p0x0-d1x1-g1/{1}/{2}/{3}/{5}/ws={6}/CUDA_X={4}"
    assert [case.id for case in found] == [form.format(*values) for values in expected]


def test_duplicates_on_an_axis_collapse():
    found = cases("algorithms: [FFT, all, 4]\nworkspace: [1MiB, 1024k]\nprecision: [half, fp16]")
    assert len(found) == 8
    assert found[0].algorithm == Algorithm.FFT


def test_a_layer_overrides_axes_and_sampling_for_itself_alone():
    own, other = plan("""
        algorithms: GEMM
        iterations: 7
        env: {CUDA_A: 1, CUDA_B: 2, CUDA_C: 3}
        layers:
          - {name: a, input: 1x1x9, filters: 1, kernel: 1, count: 3, algorithms: find, batch: 4,
             workspace: required, precision: bf16, layout: nhwc, sequence: [conv, memset: 4B],
             env: {CUDA_A: 9, CUDA_B: null}, repeats: 2, duration: 1s, warmup: 0, timeout: 9s,
             cold_start: yes}
          - {name: b, input: 1x1x9, filters: 1, kernel: 1}
    """).cases
    assert own.id == (
        "a/4x1x9/f1-k1-s1-p0-d1-g1/bf16/NHWC/conv+memset:4B/find/ws=required/CUDA_A=9/CUDA_C=3"
    )
    assert (own.count, own.sampling) == (3, Sampling(2, 10**9, None, 0, 9 * 10**9, True))
    assert other.id.endswith("/NCHW/conv+relu+memset/GEMM/ws=256MiB/CUDA_A=1/CUDA_B=2/CUDA_C=3")
    assert (other.count, other.sampling) == (1, Sampling(iterations=7))


def test_null_adds_a_case_with_the_variable_unset():
    found = cases(ONE + "env: {cuda_module_loading: [null, EAGER]}")
    assert [case.env for case in found] == [(), (("CUDA_MODULE_LOADING", "EAGER"),)]


def test_a_grid_crosses_its_keys():
    found = cases(ONE, grid="{kernel: [1, 1x3], size: [7, 9x5]}")
    assert [(case.geometry.input[2:], case.geometry.kernel) for case in found] == list(
        product([(7, 7), (9, 5)], [(1, 1), (1, 3)])
    )
    assert distinct(found, lambda case: case.layer) == ["c8-f8"]


def test_a_list_of_grids_ties_values_together():
    grid = "[{channels: 4, size: 28}, {channels: 16, size: 14}]"
    found = cases(ONE, grid=grid, groups="depthwise", filters=None)
    assert [case.geometry.input for case in found] == [(1, 4, 28, 28), (1, 16, 14, 14)]
    assert [case.geometry.filter for case in found] == [(4, 1, 3, 3), (16, 1, 3, 3)]


def test_a_grid_can_supply_a_required_key():
    found = cases(ONE, input=None, grid="{input: [1x2x9, [1, 2, 9, 9, 9]]}")
    assert [case.geometry.output for case in found] == [(1, 8, 7), (1, 8, 7, 7, 7)]


def test_an_unnamed_layer_keeps_its_ids_when_the_config_grows():
    layer = "{input: 1x8x16x16, filters: 8, kernel: 3}"
    before = plan(f"layers: [{layer}]").cases
    after = plan(f"batch: [4, 1]\nlayers: [{{input: 1x1x9, filters: 1, kernel: 1}}, {layer}]").cases
    assert set(before) < set(after)


def test_identical_unnamed_layers_collapse_unless_they_disagree():
    layer = "- {input: 1x8x16x16, filters: 8, kernel: 3%s}\n"
    assert plan("layers:\n" + layer % "" * 2).cases == cases()
    [fault] = faults("layers:\n" + layer % "" + layer % ", count: 2")
    assert fault.startswith("net.yaml:3: this layer repeats")


@pytest.mark.parametrize("sampling", ["duration: 10min", "warmup: 10min", "iterations: 10_000_000"])
def test_the_default_timeout_grows_with_sampling(sampling):
    assert cases(sampling)[0].sampling.timeout_ns > 1200 * 10**9


def test_a_tensor_too_big_for_any_gpu_is_left_to_the_sweep():
    [case] = cases(ONE, input="65536x8x65536x65536")
    assert case.tensor_bytes > 2**50


def test_the_kept_config_is_json_and_reads_back_to_the_same_cases():
    first = plan(config("x-note: /home/me\nenv: {CUDA_A: [~, 010]}", pad="0x3", name="'007'"))
    text = json.dumps(first.config)
    assert first.config["name"] == first.name == "net"
    assert "/home" not in text
    assert plan(text) == first
