import pytest
from msgspec.structs import replace

from bench.cli.shipping import reproducer_of
from bench.errors import InputError
from bench.model.case import Sampling
from bench.model.summary import Status
from bench.views.shipping.reproducer import reproducer_source
from tests.views.shipping.reproduced import ENOUGH, assert_repeats, built, printed_by
from tests.views.summaries import GEMM, PRECOMP, full_group, record, refused, summary

LAYERS = [
    {
        "name": "padded",
        "input": "1x3x64x80",
        "filters": 6,
        "kernel": 3,
        "stride": 2,
        "pad": 1,
        "precision": "int8",
        "sequence": ["conv_bias_relu", "relu_kernel", "fill:4KiB"],
    },
    {
        "name": "line",
        "algorithms": GEMM,
        "input": "2x8x900",
        "filters": 8,
        "kernel": 5,
        "dilation": 2,
        "groups": 2,
        "embedding": "Lx1",
        "cache": "cold",
        "sequence": ["conv", "bias", "relu", "memset"],
    },
    {
        "name": "volume",
        "input": "1x4x6x20x24",
        "filters": 8,
        "kernel": "3x1x2",
        "pad": [1, 0, 2],
        "precision": "bf16",
        "layout": "NHWC",
        "workspace": "required",
    },
]


def test_it_repeats_every_kind_of_case(product):
    run = product.sweep(layers=LAYERS, algorithms=PRECOMP, **ENOUGH).summary
    for case in run.cases:
        assert_repeats(printed_by(product, built(product, run, case.id)), case)
    assert len(run.cases) == len(LAYERS)


def test_it_shows_a_fault_where_there_is_one_and_sets_the_cases_variables(product):
    env = (("CUDA_LAUNCH_BLOCKING", "1"),)
    wrong = record("WINOGRAD", size=6, filters=2, need=1, status=Status.WRONG, env=env)
    wrong.sampling = Sampling(repeats=1, duration_ns=10**6, warmup_ns=0)
    program = built(product, summary(wrong), "WINOGRAD")
    printed = printed_by(product, program, SIM_SCENARIO="wrong")
    assert (printed["status"], printed["output"]) == ("1", "WRONG")
    assert "stream_ns" in printed
    assert "block the host" in printed["not_measured"]
    printed = printed_by(product, program, SIM_SET="broken_install=1")
    assert printed["status"] == "1"
    assert printed["failed"].startswith("cudnnConvolutionForward: CUDNN_STATUS_")


def test_the_runs_text_stays_in_comments():
    text = "x\n#error \\"
    case = record(GEMM, 5, reason=text, kernels=[text])
    source = reproducer_source(reproducer_of(summary(case, device=text), GEMM), "case.cpp")
    lines = [line for line in source.splitlines() if "#error" in line]
    assert len(lines) == 3
    assert all(line.startswith("//") and not line.endswith("\\") for line in lines)


@pytest.mark.parametrize(
    ("cases", "pattern", "says"),
    [
        (full_group(), "FFT", r"matches 3 cases.*\n  block/"),
        (full_group(), "nothing", "--reproducer 'nothing' matches no case"),
        ([refused("heuristic")], "heuristic", "chose no algorithm"),
        ([replace(record(GEMM, 5), env={"LD_PRELOAD": "x"})], GEMM, "LD_PRELOAD"),
    ],
)
def test_a_case_that_cannot_be_repeated_gets_a_message(cases, pattern, says):
    with pytest.raises(InputError, match=says):
        reproducer_of(summary(*cases), pattern)
