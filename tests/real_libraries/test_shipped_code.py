"""The code that `bench report` writes, built against the real headers of this lane's cuDNN."""

import itertools
import subprocess

import pytest

from bench.analysis.sweep import SweepResult
from bench.gpu import cudnn_api as api
from bench.model.axes import Layout
from bench.model.candidate import LEGACY_ALGORITHMS, NAMED_ALGORITHMS, engine_of
from bench.model.precision import DataType, MathType
from bench.views.shipping.c_text import algorithm_constant, constant
from bench.views.shipping.choices import choices_of
from bench.views.shipping.header import choices_header
from tests.gpu_check import reproducer
from tests.real_libraries.compiler import cc, macro, untrue
from tests.views.shipping.reproduced import (
    ENOUGH,
    STRICT,
    assert_repeats,
    built,
    printed_by,
    simulated_libraries,
)
from tests.views.summaries import GEMM, full_group, on_graph, record, refused, summary

BREAKS_OUT = 'a"b\\ */ ??/\n#error escaped\r%s é\x001\\'
READER = """
#include "choices.h"
#include "choices.h"
#include <stdio.h>
int main(void) {
    const bench_choice *first = &bench_choices[0], *last = &bench_choices[BENCH_CHOICES_COUNT - 1];
    printf("%d %d %zu %d %d %d|", first->algorithm, first->math_type, first->workspace_bytes,
           first->input[3], first->filter[2], BENCH_CHOICES_CUDNN_VERSION == CUDNN_VERSION);
    return !fwrite(last->layer, 1, sizeof BENCH_CHOICES_BOARD - 1, stdout);
}
"""
CALLER = r"""
#include "choices.h"
#include <stdio.h>
static const int input[] = {1, 64, 56, 56}, filter[] = {64, 64, 3, 3}, ones[] = {1, 1};
#define SHAPE 2, input, filter, ones, ones, ones
static void show(bench_api api, bench_direction direction, bench_fusion fusion) {
    const bench_call *c = bench_find_call(api, direction, "tf32", CUDNN_TENSOR_NCHW, fusion, SHAPE);
    if (!c) { puts("none"); return; }
    printf("%d %lld %zu", c->algorithm, c->engine, c->workspace_bytes);
    for (int i = 0; i < c->knob_count; i++)
        printf(" k%d=%lld", c->knobs[i].type, c->knobs[i].value);
    puts("");
}
int main(void) {
    show(BENCH_GRAPH, BENCH_FORWARD, BENCH_CONV);
    show(BENCH_GRAPH, BENCH_BACKWARD_DATA, BENCH_CONV);
    show(BENCH_LEGACY, BENCH_BACKWARD_FILTER, BENCH_CONV);
    show(BENCH_LEGACY, BENCH_FORWARD, BENCH_CONV_BIAS);
    show(BENCH_LEGACY, BENCH_BACKWARD_DATA, BENCH_CONV);
    show(BENCH_LEGACY, BENCH_FORWARD, BENCH_CONV);
#if BENCH_CHOICES_COUNT
    printf("%d of %d\n", bench_find_choice(NULL, CUDNN_TENSOR_NCHW, 0, SHAPE)->algorithm,
           BENCH_CHOICES_COUNT);
#endif
}
"""


def test_each_constant_is_cudnns_name_for_that_value():
    algorithms = {algorithm: number for number, algorithm in enumerate(NAMED_ALGORITHMS)}
    numbers = algorithms | api.MATH_TYPES | api.DATA_TYPES | api.LAYOUTS
    names = {value: constant(value) for value in itertools.chain(MathType, DataType, Layout)}
    names |= {algorithm: algorithm_constant(algorithm) for algorithm in NAMED_ALGORITHMS}
    claims = [f"{name} == {numbers[value]}" for value, name in names.items()]
    assert untrue(claims, "cudnn.h") == []


def test_a_program_reads_its_choices_from_the_header_whatever_the_names(tmp_path):
    parts = (macro("cudnn.h", f"CUDNN_{part}") for part in ("MAJOR", "MINOR", "PATCHLEVEL"))
    run = summary(
        *full_group(precision="fp16"),
        refused("FFT", layer=f"no {BREAKS_OUT}"),
        record(GEMM, 5, layer=BREAKS_OUT),
        board=BREAKS_OUT,
        warnings=[BREAKS_OUT, "ends in a trigraph ??/"],
        environment={"device": BREAKS_OUT, "cuda": BREAKS_OUT, "cudnn": ".".join(map(str, parts))},
    )
    (tmp_path / "choices.h").write_text(choices_header(choices_of(SweepResult(run))))
    result = cc(READER, "-std=c99", f"-I{tmp_path}", "-o", str(tmp_path / "reader"))
    assert result.returncode == 0, result.stderr
    printed = subprocess.run([tmp_path / "reader"], capture_output=True, check=True).stdout
    assert printed == b"6 1 410112 56 3 1|" + BREAKS_OUT.encode()


def test_each_directions_algorithms_have_cudnns_names():
    claims = [
        f"{algorithm_constant(algorithm, direction)} == {number}"
        for direction, algorithms in LEGACY_ALGORITHMS.items()
        for number, algorithm in enumerate(algorithms)
    ]
    assert untrue(claims, "cudnn.h") == []


@pytest.mark.parametrize("with_forward", [False, True])
def test_a_program_finds_engines_and_gradients_and_never_takes_one_for_another(
    tmp_path, with_forward
):
    run = summary(
        on_graph("find", 5, "eng28_k2=3_k14=7", need=64),
        on_graph("find", 5, "eng1", direction="backward_data"),
        record("ALGO_3", 5, direction="backward_filter"),
        record("IMPLICIT_PRECOMP_GEMM", 5, sequence=["conv_bias"]),
        *[record("WINOGRAD", 5)] * with_forward,
    )
    (tmp_path / "choices.h").write_text(choices_header(choices_of(SweepResult(run))))
    strict = "-std=c99", "-pedantic-errors"
    result = cc(CALLER, *strict, f"-I{tmp_path}", "-o", str(tmp_path / "caller"))
    assert result.returncode == 0, result.stderr
    printed = subprocess.check_output([tmp_path / "caller"], text=True).splitlines()
    assert printed[:5] == ["-1 28 64 k2=3 k14=7", "-1 1 0", "3 -1 0", "1 -1 0", "none"]
    assert printed[5:] == (["6 -1 0", "6 of 1"] if with_forward else ["none"])


def test_a_reproducer_builds_without_warnings_and_takes_the_time_that_the_run_did(product):
    layer = {"name": "secret", "input": "2x8x40x56", "filters": 16, "kernel": "3x5", "pad": [1, 0]}
    outcome = product.sweep(layers=[layer], algorithms="heuristic", precision="fp16", **ENOUGH)
    written = product.run("report", product.out, "--reproducer", "heuristic", "--choices", "c.hpp")
    [source] = product.folder.glob("reproducer-*.cpp")
    assert f"c++ -O2 -std=c++14 {source.name} " in written.stderr
    assert "secret" not in source.read_text()
    program = reproducer.build(source, simulated_libraries(), *STRICT, "-O0", "-include", "c.hpp")
    assert_repeats(printed_by(product, program), outcome.rows["heuristic"])


# These graphs are among the recorded ones, so a cuDNN that cannot plan without a GPU runs them too.
WIDE = {"input": "1x32x14x14", "filters": 32, "kernel": 3, "pad": 1}
GRAPH = WIDE | {"api": "graph"}
CASES = {
    "legacy conv_bias": WIDE | {"sequence": ["conv_bias"]},
    "legacy backward_data": WIDE | {"direction": "backward_data"},
    "legacy backward_filter": WIDE | {"direction": "backward_filter"},
    "graph with steps": GRAPH | {"sequence": ["conv", "bias", "relu", "memset"]},
    "graph conv_bias": GRAPH | {"sequence": ["conv_bias"], "precision": "fp16", "layout": "NHWC"},
    "graph int8": GRAPH | {"sequence": ["conv_bias_relu"], "precision": "int8", "layout": "NHWC"},
    "graph backward_data": GRAPH | {"direction": "backward_data", "input": "2x8x21", "stride": 2},
    "graph backward_filter": GRAPH
    | {"direction": "backward_filter", "groups": 4, "dilation": 2, "precision": "fp16"},
}


def test_so_do_those_of_engines_gradients_and_fusions(product):
    layers = [keys | {"name": name.replace(" ", "-")} for name, keys in CASES.items()]
    slow = "kernel_percent=2000"  # A block's own cost then cannot show, however short it is.
    run = product.sweep(overrides=slow, layers=layers, algorithms="heuristic", **ENOUGH).summary
    assert len(run.cases) == len(CASES)
    for case in run.cases:
        # A recording answers only for a graph that equals the sweep's in every attribute.
        program = built(product, run, case.id)
        printed = printed_by(product, program, SIM_PLANS="recorded", SIM_SET=slow)
        assert_repeats(printed, case)
        if engine := engine_of(case.resolved.algorithm):
            assert str(engine.number) in printed["heuristic_ranks"].split()
