import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from bench.analysis.sweep import SweepResult
from bench.model.summary import Status
from bench.selection import select
from bench.views.sweep.screen.next_steps import StoredRun, next_steps
from bench.views.sweep.screen.sections import sweep_screen
from tests.views.summaries import (
    GEMM,
    MIB,
    PRECOMP,
    full_group,
    prose,
    record,
    refused,
    repeat,
    shown,
    summary,
)

NETWORK = (*full_group(layer="once", scale=2), *full_group(layer="often", count=5))
UNSURE = (record(GEMM, 89), record(PRECOMP, [44, 291, 44], queued=30))
FORMATS = [
    (each, layout) for each in ("tf32", "fp16", "bf16", "fp32") for layout in ("NCHW", "NHWC")
]


def stored(run, path="run"):
    return StoredRun(
        Path(path), run.cases, page=Path(path, "report.html"), baseline=Path(path, "s.json")
    )


def screen(*cases, path="run", **fields):
    run = summary(*cases, **fields)
    return shown(sweep_screen(SweepResult(run), stored(run, path)))


def words(*cases, **fields):
    return " ".join(screen(*cases, **fields).split())


def steps(*cases, **fields):
    run = summary(*cases, **fields)
    part = next_steps(SweepResult(run), stored(run))
    return {label: shlex.split(line) for label, line in part.show(part.count)[0].steps}


def orin_ladder(**common):
    """IMPLICIT_PRECOMP_GEMM has faster kernels, and costs the host more."""
    return [
        record(name, max(gpu, host), queued=gpu, size=size, layer="ladder", **common)
        for size, work in ((7, 20), (14, 50), (28, 120), (56, 400))
        for name, gpu, host in ((GEMM, work, 44), (PRECOMP, work / 2, 75))
    ]


def assert_fits(text):
    lines = text.splitlines()
    assert len(lines) <= 50
    assert max(map(cell_len, lines)) <= 100


@settings(max_examples=25, deadline=None)
@given(
    layers=st.integers(1, 14),
    formats=st.integers(1, len(FORMATS)),
    limits=st.sampled_from([1, 3, 30]),
    name=st.sampled_from(["a", "long_" * 40, "many words " * 18, "層" * 200]),
    warnings=st.sampled_from([0, 2, 300]),
    ladder=st.booleans(),
    unsure=st.booleans(),
)
def test_any_run_fits_one_screen_with_the_answer_on_top(
    layers, formats, limits, name, warnings, ladder, unsure
):
    cases = [
        record(
            algorithm,
            [time, 3 * time, time] if unsure else time,
            layer=f"{name}{layer}",
            precision=precision,
            layout=layout,
            limit=limit * MIB,
            env=(("CUDNN_X", name),),
        )
        for layer in range(layers)
        for precision, layout in FORMATS[:formats]
        for limit in range(limits if layer == 0 else 1)
        for algorithm, time in ((GEMM, 50), (PRECOMP, 40))
    ]
    text = screen(
        *cases,
        *(orin_ladder() if ladder else ()),
        path=name[:120],
        warnings=[name * 5] * warnings,
        label=name,
        board=name,
    )
    assert_fits(text)
    answer = " ".join(text.split("\n\n")[1].split())
    assert "convolutions take" in answer or "Use IMPLICIT_" in answer
    assert "Ship it" in text
    assert not warnings or "Warning:" in text


def test_ten_thousand_cases_fit_one_screen():
    cases = [case for n in range(334) for case in full_group(1 + n / 100, layer=f"layer{n}")]
    text = screen(*cases)
    assert_fits(text)
    assert "10,020 cases" in text
    assert "\nlayer333 " in text
    assert "more layers, with" in text


def test_a_network_is_answered_with_its_totals_and_what_less_workspace_costs():
    text = words(*NETWORK)
    assert "6 convolutions take 1.32 ms ± 0.7% with 401 KiB of workspace (tf32, NCHW, " in text
    assert "cuDNN's own picks take 1.65 ms ± 0.7%, 26% longer." in text
    assert "With less workspace: 18.4 KiB +26%, none +118%." in text
    assert "often 5 WINOGRAD 401 KiB 188 none 71%" in text
    assert "often. Stream time by workspace limit" in text
    assert "WINOGRAD over limit 188* 188=" in text
    assert "simulated" in text


def test_formats_are_ranked_on_the_layers_that_ran_in_each():
    cases = [
        record(GEMM, time, layer=layer, precision=precision, layout=layout)
        for layer in "ab"
        for precision, layout, time in (("tf32", "NCHW", 240), ("fp16", "NHWC", 100))
    ]
    ranking = "fp16 NHWC is 2.4× faster than tf32 NCHW"
    assert f"{ranking}." in words(*cases)
    assert f"{ranking}." in words(*cases[:2])
    assert f"{ranking}, on the 2 layers" in words(*cases, record(GEMM, 900, layer="c"))
    assert ranking in prose(*cases)
    assert "is within noise of" in words(record(GEMM, 100), record(GEMM, 100.2, precision="fp16"))


def test_the_orin_question_is_answered():
    text = words(*orin_ladder(), *NETWORK)
    assert f"{GEMM} idles at 1x64x7x7, waiting for the host: 24 µs (55%)" in text
    assert (
        f"{PRECOMP} idles up to 1x64x28x28, waiting for the host: 15 µs (20%) of each iteration at "
        "1x64x28x28, and 65 µs (87%) at 1x64x7x7."
    ) in text
    assert (
        f"Idle or not, {GEMM} is faster up to 1x64x14x14 (up to 1.7×); {PRECOMP} is faster from "
        "1x64x28x28 up (up to 2.0×)."
    ) in text
    assert steps(*orin_ladder())["Why idle"][-2:] == ["--only", "ladder/1x64x14x14"]


def test_a_loss_at_unlike_clocks_does_not_answer_the_orin_question():
    cases = [
        record(name, repeats=[repeat(200, 100, mhz=(306, 1300))] * 3, size=size)
        for name in (GEMM, PRECOMP)
        for size in (7, 14)
    ]
    assert f"Whether {GEMM} idles is unclear at every shape." in words(*cases)


def test_an_uncertain_choice_is_marked_and_explained():
    why = f"uncertain: {PRECOMP}'s repeats range from 44 µs to 291 µs"
    text = words(*UNSURE, record(GEMM, 10, layer="other"))
    assert f"block 1 {PRECOMP}? " in text
    assert f"? block is {why}" in text
    assert f"This choice is {why}" in words(*UNSURE)
    assert f"This choice is {why}" in prose(*UNSURE)
    assert "uncertain" not in words(*NETWORK)


def test_a_quick_run_says_so_and_is_not_offered_as_a_baseline():
    assert "this run was quick" in words(*NETWORK, quick=True)
    assert "Keep as baseline" not in steps(*NETWORK, quick=True)
    assert "Keep as baseline" in steps(*NETWORK)


def test_a_run_with_no_time_says_why():
    text = words(refused(GEMM, Status.FAILED, "the GPU fell off the bus"))
    assert "No recommendation" in text
    assert "1 case ended as failed: the GPU fell off the bus." in text
    assert "Ship it" not in text


@pytest.mark.parametrize("name", ["conv", "tf32", "light", "it's [a] $layer*"])
def test_the_command_for_one_layer_picks_that_layer_alone(name):
    cases = [record(GEMM, 99, layer=name, sequence=["conv"])]
    cases += [record(GEMM, 1, layer=f"{name}/light", sequence=["conv"])] * (name != "light")
    cases += [record(GEMM, 1, layer="other", sequence=["conv"])]
    pattern = steps(*cases)["One layer"][-1]
    assert select([case.id for case in cases], [pattern]) == [0]


def test_shipping_is_offered_for_one_of_several_cudnns():
    cases = [record(GEMM, 5, cudnn=label) for label in ("9.3.0", "8.9.7")]
    assert steps(*cases)["Ship it"][3:5] == ["--only", "cudnn=9.3.0"]


def test_an_unfinished_run_offers_to_resume():
    assert steps(*NETWORK, complete=False)["Finish it"][1:] == ["sweep", "run", "--resume"]


def test_the_table_of_totals_says_which_layers_a_figure_leaves_out():
    shared = [
        case
        for layer in ("a", "b")
        for precision in ("tf32", "fp16")
        for case in full_group(layer=layer, precision=precision)
    ]
    whole, lacking = (
        line
        for line in screen(*shared, record(GEMM, 50, layer="soak")).splitlines()
        if line.startswith(("tf32, ", "fp16, "))
    )
    assert whole.endswith("% at 2 layers")
    assert "without" not in whole
    assert "2, without soak" in lacking
    assert lacking.endswith("%")
