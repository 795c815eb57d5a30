"""The header's lookup by shape, compiled and run."""

import subprocess
from pathlib import Path

from msgspec.structs import replace

from bench.analysis.sweep import SweepResult
from bench.importers.load import load_plan
from bench.model.records import new_record
from bench.views.shipping.c_text import array
from bench.views.shipping.choices import choices_of
from bench.views.shipping.header import choices_header
from tests.real_libraries.compiler import cc
from tests.views.summaries import record, summary


def resnet18():
    """Yields channels, size, filters, kernel and stride of each convolution, as torchvision has."""
    yield 3, 224, 64, 7, 2
    channels, size = 64, 56
    for filters in (64, 128, 256, 512):
        stride = filters // channels
        yield channels, size, filters, 3, stride
        if stride > 1:
            yield channels, size, filters, 1, stride
        channels, size = filters, size // stride
        yield from [(channels, size, filters, 3, 1)] * 3


def call(channels, size, filters, kernel, stride, precision='"tf32"', layout="NCHW"):
    sizes = (1, channels, size, size), (filters, channels, kernel, kernel), (stride, stride)
    arrays = (f"(int[]){array(each)}" for each in (*sizes, (kernel // 2,) * 2, (1, 1)))
    return (
        f"show(bench_find_choice({precision}, CUDNN_TENSOR_{layout}, 0, 2, {', '.join(arrays)}));"
    )


def test_all_twenty_layers_of_resnet18_find_their_entry(tmp_path):
    plan = load_plan(str(Path(__file__).with_name("resnet18.yaml")), ["IMPLICIT_GEMM"], (), ())
    timed = record(stream=10)
    outcome = {name: getattr(timed, name) for name in ("status", "resolved", "repeats")}
    run = summary(*(replace(new_record(case), **outcome) for case in plan.cases))
    (tmp_path / "choices.h").write_text(choices_header(choices_of(SweepResult(run))))
    layers = list(resnet18())
    first = layers[0]
    calls = [call(*layer) for layer in layers]
    calls += [call(*first, precision="NULL")]
    calls += [call(*first, precision='"fp32"'), call(*first, layout="NHWC"), call(*first[:4], 1)]
    source = f"""
        #include "choices.h"
        #include <stdio.h>
        static void show(const bench_choice *c) {{
            if (!c) puts("none");
            else printf("%d %d %d %d %d %d\\n", c->input[1], c->input[2], c->filter[0],
                        c->filter[2], c->stride[0], c->certain);
        }}
        int main(void) {{ {" ".join(calls)} }}
    """
    built = cc(source, "-std=c99", f"-I{tmp_path}", "-o", str(tmp_path / "lookup"))
    assert built.returncode == 0, built.stderr
    printed = subprocess.check_output([tmp_path / "lookup"], text=True).splitlines()
    assert (len(layers), len(run.cases)) == (20, 11)
    assert printed[:21] == [" ".join(map(str, (*layer, 1))) for layer in (*layers, first)]
    assert printed[21:] == ["none"] * 3
