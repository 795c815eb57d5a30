import pytest
from msgspec.structs import replace

from bench.cli.shipping import reproducer_of
from bench.errors import InputError
from bench.model.case import Sampling
from bench.model.summary import Status
from bench.views.shipping.reproducer import reproducer_source
from tests.views.shipping.reproduced import ENOUGH, assert_repeats, built, printed_by
from tests.views.summaries import GEMM, PRECOMP, full_group, on_graph, record, refused, summary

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
# No two axes are alike, so that a reference which mixed them up would be wrong.
UNEVEN = {
    "input": "2x8x37x50",
    "filters": 12,
    "kernel": "3x2",
    "stride": [2, 3],
    "pad": [2, 1],
    "dilation": [1, 2],
    "groups": 2,
}
LAYERS += [
    UNEVEN | {"name": "biased", "sequence": ["conv_bias"]},
    UNEVEN
    | {"name": "dx", "direction": "backward_data", "algorithms": "ALGO_1", "layout": "NHWC"}
    | {"sequence": ["conv", "bias", "memset:64B"]},
    UNEVEN
    | {"name": "dw", "direction": "backward_filter", "algorithms": "heuristic"}
    | {"precision": "fp16", "sequence": ["conv", "relu"]},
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


def test_an_engines_program_shows_a_skipped_bias_and_a_refused_engine(product):
    layer = {"name": "fused", "input": "1x32x14x14", "filters": 32, "kernel": 3, "pad": 1}
    run = product.sweep(
        layers=[layer], api="graph", algorithms=["heuristic", "eng999"], sequence=["conv_bias"]
    ).summary
    program = built(product, run, "heuristic")
    printed = printed_by(product, program, SIM_SET="skip_pointwise=1")
    assert (printed["status"], printed["output"]) == ("1", "WRONG")
    printed = printed_by(product, built(product, run, "eng999"))
    assert (printed["status"], printed["engine"]) == ("1", "eng999")
    assert "of the engine: CUDNN_STATUS_NOT_SUPPORTED" in printed["failed"]


CALLS = {
    *("cudnnConvolutionForward(", "cudnnConvolutionBackwardData(", "cudnnBackendExecute("),
    *("cudnnConvolutionBackwardFilter(", "cudnnConvolutionBiasActivationForward("),
    *("cudnnAddTensor(", "cudnnActivationForward(", "cudnnSetTensorNdDescriptor(", "setenv("),
    *("POINTWISE_ADD", "POINTWISE_RELU_FWD", "KNOB_CHOICE", "ENGINEHEUR", "BWD_DATA_DX"),
    *("bench_watcher", "bench_relu32", "bench_relu16", "bench_fill", "bench_flush", "// @"),
}


@pytest.mark.parametrize(
    ("case", "calls"),
    [
        (
            record(GEMM, 5, sequence=["conv"]),
            {"cudnnConvolutionForward(", "cudnnSetTensorNdDescriptor("},
        ),
        (
            record("ALGO_1", 5, direction="backward_filter", sequence=["conv", "relu_kernel"]),
            {"cudnnConvolutionBackwardFilter(", "cudnnSetTensorNdDescriptor(", "bench_relu32"},
        ),
        (
            on_graph("eng1", 5, "eng1", direction="backward_data", sequence=["conv"]),
            {"cudnnBackendExecute(", "BWD_DATA_DX"},
        ),
        (
            on_graph("find", 5, "eng4_k2=3", sequence=["conv_bias"]),
            {"cudnnBackendExecute(", "POINTWISE_ADD", "KNOB_CHOICE", "ENGINEHEUR"},
        ),
    ],
)
def test_it_holds_only_the_calls_and_kernels_of_its_case(case, calls):
    source = reproducer_source(reproducer_of(summary(case), case.id), "case.cpp")
    assert {call for call in CALLS if call in source} == calls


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
        ([refused("rank3", api="graph")], "rank3", "chose no engine"),
        (
            [on_graph("find", 5, sequence=["conv_bias"], direction="backward_data")],
            "find",
            "only forward",
        ),
        ([replace(record(GEMM, 5), env={"LD_PRELOAD": "x"})], GEMM, "LD_PRELOAD"),
    ],
)
def test_a_case_that_cannot_be_repeated_gets_a_message(cases, pattern, says):
    with pytest.raises(InputError, match=says):
        reproducer_of(summary(*cases), pattern)
