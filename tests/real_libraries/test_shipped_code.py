"""The code that `bench report` writes, built against the real headers of this lane's cuDNN."""

import itertools
import subprocess

from bench.analysis.sweep import SweepResult
from bench.gpu import cudnn_api as api
from bench.model.axes import Layout
from bench.model.candidate import NAMED_ALGORITHMS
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
    printed_by,
    simulated_libraries,
)
from tests.views.summaries import GEMM, full_group, record, refused, summary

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


def test_a_reproducer_builds_without_warnings_and_takes_the_time_that_the_run_did(product):
    layer = {"name": "secret", "input": "2x8x40x56", "filters": 16, "kernel": "3x5", "pad": [1, 0]}
    outcome = product.sweep(layers=[layer], algorithms="heuristic", precision="fp16", **ENOUGH)
    written = product.run("report", product.out, "--reproducer", "heuristic", "--choices", "c.hpp")
    [source] = product.folder.glob("reproducer-*.cpp")
    assert f"c++ -O2 -std=c++14 {source.name} " in written.stderr
    assert "secret" not in source.read_text()
    program = reproducer.build(source, simulated_libraries(), *STRICT, "-O0", "-include", "c.hpp")
    assert_repeats(printed_by(product, program), outcome.rows["heuristic"])
