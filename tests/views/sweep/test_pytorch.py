"""What a sweep of the graph API says, on the screen, in full, on the page and in the CSV."""

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.operation import Direction
from bench.selection import select
from bench.views.engines import engine_kind
from bench.views.sweep.page import sweep_page
from bench.views.sweep.rows import case_rows
from tests.views.summaries import GEMM, on_graph, prose, record, repeat, summary
from tests.views.sweep.test_screen import steps, words

BENCHMARK = "torch.backends.cudnn.benchmark = True"
CHANNELS_LAST = "model.to(memory_format=torch.channels_last)"
AUTOCAST = 'with torch.autocast("cuda", torch.float16)'
NETWORK = [
    case
    for layer in ({"layer": "a", "count": 3}, {"layer": "b"})
    for case in (
        record("heuristic", 200, picks=GEMM, **layer),
        record("WINOGRAD", 40, **layer),
        on_graph("heuristic", 100, **layer),
        on_graph("find", 80, "eng28", **layer),
        on_graph("heuristic", 125, layout="NHWC", **layer),
        on_graph("heuristic", 99, precision="fp16", **layer),
        on_graph("heuristic", 25, precision="fp16", layout="NHWC", **layer),
    )
]


@pytest.mark.parametrize("view", [words, prose])
def test_each_gain_comes_with_its_line_of_pytorch_and_nothing_else_does(view):
    text = view(*NETWORK)
    assert "cuDNN's pick under PyTorch's filters takes 400 µs" in text
    assert f"(find) is 1.2× faster (320 µs): {BENCHMARK}" in text
    assert "legacy algorithm is 2.5× faster (160 µs), but PyTorch cannot pin an algorithm." in text
    assert "tf32 NHWC is 1.2× slower (500 µs)." in text
    assert "fp16 NCHW gains nothing beyond noise." in text
    assert f"fp16 NHWC is 4.0× faster (100 µs): {AUTOCAST} and {CHANNELS_LAST}" in text
    assert text.count("torch.autocast") == text.count("channels_last") == 1
    assert "V8_API" not in text


def test_the_page_has_the_answer_and_each_engine():
    page = sweep_page(SweepResult(summary(*NETWORK)), None).decode()
    assert BENCHMARK in page
    assert "eng47: Tensor Cores" in page
    assert "graph API, forward" in page


@pytest.mark.parametrize(
    ("pick", "other", "gains"),
    [
        ([80, 100, 120], [70, 90, 110], False),
        ([99, 100, 101], [89, 90, 91], True),
        ([100], [92], False),
        ([100], [50], True),
    ],
)
def test_a_gain_must_exceed_the_noise_and_one_repeat_needs_a_wide_lead(pick, other, gains):
    text = words(on_graph("heuristic", pick), on_graph("heuristic", other, layout="NHWC"))
    assert (CHANNELS_LAST in text) is gains
    assert "add find to algorithms" in text


def test_only_the_layers_that_ran_both_ways_are_compared():
    cases = [on_graph("heuristic", 100, layer=name) for name in "abc"]
    text = words(*cases, on_graph("heuristic", 50, layer="a", layout="NHWC"))
    assert "on the 1 convolution timed both ways, is 2.0× faster (50 µs)" in text


def test_the_legacy_api_is_offered_only_where_its_own_pick_gains():
    text = words(on_graph("heuristic", 100), record("heuristic", 50, picks=GEMM))
    assert "own pick is 2.0× faster (50 µs): export TORCH_CUDNN_V8_API_DISABLED=1" in text
    assert "PyTorch's filters" not in words(record("heuristic", 50, picks=GEMM))


def test_a_training_step_shows_each_direction_and_can_be_shipped():
    cases = [on_graph("heuristic", 10 * n, direction=each) for n, each in enumerate(Direction, 1)]
    text = words(*cases)
    assert "training step" in text
    assert "takes 60 µs" in text
    assert "backward filter 30 µs" in text
    assert "Ship it" in steps(*cases)


def test_tables_and_rows_show_the_engine_and_the_time_to_plan_it():
    planned = [repeat(100, heuristic_ns=700_000, plan_ns=250_000)] * 3
    cases = [on_graph(f"rank{n}", picks=f"eng{n}_k2=3_k3=0", repeats=planned) for n in (10, 2)]
    text = prose(*cases)
    rows = [f"eng{n} k2=3 k3=0 Tensor Cores rank{n} 700 250" for n in (2, 10)]
    assert " ".join(rows) in text
    assert "rank2 → eng2_k2=3_k3=0" in text
    row = case_rows(SweepResult(summary(*cases)))[0]
    assert (row["knobs"], row["numerical_notes"]) == ("k2=3 k3=0", "TENSOR_CORE")
    assert (row["heuristic_ns"], row["plan_ns"]) == (700_000, 250_000)


def test_an_engine_is_described_by_its_notes_even_if_one_is_unknown():
    assert engine_kind(["STRICT_NAN_PROP"]) == "no Tensor Cores"
    assert engine_kind(["TENSOR_CORE", "WINOGRAD", "NEW"]) == "Tensor Cores, Winograd, NEW"


def test_a_fused_bias_is_set_beside_separate_steps():
    cases = record(GEMM, 100, sequence=["conv", "bias"]), record(GEMM, 50, sequence=["conv_bias"])
    assert "2.00× faster" in prose(*cases)


def test_a_case_among_several_settings_is_diagnosed_by_a_short_pattern():
    cases = [
        on_graph("heuristic", time, queued=10, layout=layout)
        for layout, time in (("NCHW", 100), ("NHWC", 50))
    ]
    pattern = steps(*cases)["Why idle"][-1]
    assert pattern.startswith("block/*/tf32/NCHW/")
    assert select([case.id for case in cases], [pattern]) == [0]
