"""The graph API through the command line: real cuDNN plans, and the simulator executes."""

import pytest

from bench.model.candidate import HEURISTIC, Api, engine_of
from bench.model.diagnosis import LossCause
from bench.model.figure import Figure
from bench.model.peaks import NO_PEAK
from bench.model.summary import Pass, Status
from tests.product import LAYER, Product
from tests.real_libraries.compiler import macro
from tests.runner.diagnose.scenarios import World

WIDE = LAYER | {"input": "1x32x14x14", "filters": 32}
GRAPH = {"api": "graph", "layers": [WIDE], "duration": None, "iterations": 4}


def layer(name, **keys):
    return WIDE | {"name": name} | keys


def by_layer(outcome):
    return {record.layer: record for record in outcome.summary.cases}


@pytest.fixture(scope="module")
def roles(tmp_path_factory):
    """One sweep of every role at two limits, in which planning takes known times."""
    product = Product(tmp_path_factory.mktemp("roles"))
    outcome = product.sweep(
        overrides="heuristic_ns=3000000,plan_ns=6000000,kernel_percent=2000",
        variables={"SIM_CUPTI": "ok"},
        **GRAPH | {"algorithms": ["all", "heuristic", "find"], "engines": 4},
        workspace=[0, "16MiB"],
        sequence=["conv", "bias", "relu", "memset"],
    )
    assert outcome.status == 0, outcome.stderr
    return outcome


def rows_at(outcome, limit):
    return {each.algorithm: each for each in outcome.summary.cases if each.workspace == limit}


def test_heuristic_is_the_first_rank_and_find_the_fastest(roles):
    rows = rows_at(roles, "16MiB")
    ranks = [rows[f"rank{place}"] for place in range(1, 5)]
    assert {each.status for each in rows.values()} == {Status.OK}
    assert len({each.resolved.engine for each in ranks}) == 4
    assert rows["heuristic"].resolved == ranks[0].resolved
    times = {each.resolved.engine: each.mean(Figure.CONV) for each in ranks}
    assert max(times.values()) > 1.1 * min(times.values())
    assert times[rows["find"].resolved.engine] < 1.03 * min(times.values())


def test_a_rank_is_one_engine_at_every_limit_and_the_choosers_keep_within_it(roles):
    tight, roomy = rows_at(roles, "0"), rows_at(roles, "16MiB")
    assert tight["rank1"].resolved == roomy["rank1"].resolved
    assert tight["rank1"].status is Status.OVER_LIMIT
    for chooser in ("heuristic", "find"):
        assert (tight[chooser].status, tight[chooser].workspace_required_bytes) == (Status.OK, 0)


def test_an_engine_gets_every_pass_a_trace_and_its_planning_times(roles):
    record = rows_at(roles, "16MiB")["heuristic"]
    (repeat,) = record.repeats
    assert all(repeat.passes[name].iterations >= 4 for name in Pass)
    assert set(repeat.step_ns) == {"conv", "bias", "relu", "memset"}
    assert repeat.heuristic_ns >= 3e6
    assert repeat.plan_ns >= 6e6
    engine = engine_of(record.resolved.engine)
    assert record.resolved.knobs == engine.knobs != ()
    assert record.resolved.notes
    assert any(f"eng{engine.number}" in name for name in record.kernels)
    assert any(f"eng{engine.number}" in each.name for each in record.trace.kernels)


def test_a_pinned_engine_runs_or_says_why_not(product, roles):
    rows = rows_at(roles, "16MiB").values()
    tensor = next(each.resolved for each in rows if "TENSOR_CORE" in each.resolved.notes)
    layers = [
        layer("pinned", algorithms=[tensor.engine], cold_start=True),
        layer("exact", algorithms=[tensor.engine], precision="fp32"),
        layer("absent", algorithms=["eng999"]),
        layer("late", algorithms=["rank200"], engines=200, input="1x1x4x4", precision="bf16"),
    ]
    rows = by_layer(product.sweep(**GRAPH | {"layers": layers, "algorithms": ["heuristic"]}))
    assert (rows["pinned"].status, rows["pinned"].resolved) == (Status.OK, tensor)
    assert rows["pinned"].repeats[0].cold_ns > 0
    assert {rows[name].status for name in ("exact", "absent", "late")} == {Status.UNSUPPORTED}
    assert "uses Tensor Cores, which takes precision: tf32" in rows["exact"].reason
    assert "eng999 does not build" in rows["absent"].reason
    assert "CUDNN_STATUS_NOT_SUPPORTED" in rows["absent"].reason
    assert "ends at rank" in rows["late"].reason


def test_every_direction_shape_precision_and_fusion_gives_the_right_output(product):
    fused = [["conv_bias"], ["conv_bias_relu"]]
    directions = ["forward", "backward_data", "backward_filter"]
    layers = [
        layer("line", input="2x8x21", stride=2, direction=directions),
        layer("volume", input="1x8x4x6x8", filters=8, layout="NHWC", direction=directions),
        layer("groups", groups=4, dilation=2, precision="fp16", direction=directions),
        layer("types", precision=["fp32", "fp16-true", "bf16", "int8"], layout="NHWC"),
        layer("fused", precision=["tf32", "fp16", "int8"], layout="NHWC", sequence=fused),
        layer("repeatable", direction=directions[1:], deterministic=True),
    ]
    outcome = product.sweep("--quick", **GRAPH | {"layers": layers, "algorithms": ["heuristic"]})
    records = outcome.summary.cases
    assert len(records) == 21
    assert {each.id: each.reason for each in records if each.status is not Status.OK} == {}
    assert not any("NONDETERMINISTIC" in each.resolved.notes for each in records[-2:])


def test_a_fused_engine_that_skips_its_bias_is_wrong(product):
    settings = GRAPH | {"algorithms": ["heuristic"], "sequence": ["conv_bias"]}
    outcome = product.sweep(overrides="skip_pointwise=1", **settings)
    assert outcome.statuses == {"heuristic": "wrong"}


def test_an_engine_is_planned_again_after_a_capture_spoils_the_handle(product):
    outcome = product.sweep(scenario="blocking-call", **GRAPH | {"algorithms": ["heuristic"]})
    (record,) = outcome.summary.cases
    assert (record.status, record.kernels) == (Status.OK, None)


def test_an_engine_that_misses_a_library_costs_only_its_row(product):
    settings = GRAPH | {"algorithms": ["heuristic"], "api": ["legacy", "graph"]}
    legacy, graph = product.sweep(overrides="broken_engines=1", **settings).summary.cases
    assert (legacy.status, graph.status) == (Status.OK, Status.UNSUPPORTED)
    assert "CUDNN_STATUS_" in graph.reason
    assert legacy.repeats[0].plan_ns is None


def test_a_sweep_runs_on_recorded_plans(product):
    settings = GRAPH | {"algorithms": ["heuristic"], "sequence": ["conv_bias"]}
    outcome = product.sweep(variables={"SIM_PLANS": "recorded"}, **settings)
    assert outcome.statuses == {"heuristic": "ok"}


def test_a_legacy_sweep_stores_the_device_profile_and_needs_no_real_cudnn(product):
    outcome = product.sweep(scenario="h200", variables={"SIM_PLANNER": "exit 1"})
    profile = outcome.summary.device_profile
    assert outcome.statuses == {"IMPLICIT_GEMM": "ok"}
    if (macro("cudnn.h", "CUDNN_MAJOR"), macro("cudnn.h", "CUDNN_MINOR")) < (9, 8):
        assert profile is None
    else:
        assert (profile["deviceVer"], profile["multiProcessorCount"]) == (900, 132)


def test_a_slow_host_is_diagnosed_behind_an_engine():
    diagnosis = World("host-bound", algorithm=HEURISTIC, api=Api.GRAPH).diagnose()
    assert diagnosis.causes[0] is LossCause.HOST_BOUND


def test_a_run_of_engines_takes_its_peak_from_both_apis(product):
    outcome = product.sweep(**GRAPH, algorithms=["heuristic"], precision="fp16", peaks=True)
    assert not [note for note in outcome.summary.notes if note.startswith(NO_PEAK)]
    (peak,) = outcome.summary.peaks.arithmetic
    assert 0.25 * 42 < peak.tflops < 0.6 * 42  # An engine reaches 30 to 60% of the simulator's 42.
    # The worker that measures the peaks is the only one to run a legacy algorithm between events.
    spans = [span for span in product.log("span") if span["convs"]]
    (pid,) = {span["pid"] for span in spans if span["algorithm"] == "IMPLICIT_PRECOMP_GEMM"}
    assert len({span["algorithm"] for span in spans if span["pid"] == pid}) > 1
