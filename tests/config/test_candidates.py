"""Each API and direction takes the listed names that it has, and no value goes unused."""

import pytest
from msgspec.structs import replace

from bench.config.estimate import estimate
from bench.config.expand import plan_from_yaml
from bench.config.rerun import case_of
from bench.errors import InputError
from bench.model.records import new_record
from bench.model.summary import Summary
from tests.config.typed import cases, config, faults, plan

EVERYTHING = "api: [legacy, graph]\ndirection: [forward, backward_data, backward_filter]\n"
CUSTOM = "precision: [fp16, fp16:fp32:FMA]\n"


def names(top):
    found = {}
    for case in cases(top):
        found.setdefault(f"{case.api.value} {case.direction.value}", []).append(case.algorithm)
    return {pair: " ".join(listed) for pair, listed in found.items()}


def test_the_default_list_gives_each_api_and_direction_its_own_candidates():
    found = names(EVERYTHING)
    assert found["legacy backward_data"] == (
        "ALGO_0 ALGO_1 FFT FFT_TILING WINOGRAD WINOGRAD_NONFUSED heuristic"
    )
    assert found["legacy backward_filter"] == (
        "ALGO_0 ALGO_1 FFT ALGO_3 WINOGRAD WINOGRAD_NONFUSED FFT_TILING heuristic"
    )
    assert found["graph forward"] == found["graph backward_filter"] == "heuristic find"


def test_each_takes_the_listed_names_that_it_has_under_any_spelling():
    listed = "[3, GEMM, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, algo-1, ENG28_k3=0_k9=-1_k2=03, rank2]"
    assert names(f"{EVERYTHING}algorithms: {listed}") == {
        "legacy forward": "DIRECT GEMM",
        "legacy backward_data": "FFT_TILING FFT ALGO_1",
        "legacy backward_filter": "ALGO_3 ALGO_1",
        "graph forward": "eng28_k2=3_k3=0 rank2",
        "graph backward_data": "eng28_k2=3_k3=0 rank2",
        "graph backward_filter": "eng28_k2=3_k3=0 rank2",
    }


def test_all_is_as_many_ranks_as_there_are_engines():
    assert names("api: graph\nalgorithms: all\nengines: 3") == {
        "graph forward": "rank1 rank2 rank3"
    }
    assert len(cases("api: graph\nalgorithms: all")) == 10


def test_an_id_names_the_api_and_direction_after_the_variables():
    top = "api: graph\ndirection: dgrad\ndeterministic: yes\ncache: cold\nalgorithms: find\n"
    (case,) = cases(top + "env: {CUDNN_X: 1}")
    assert case.id.endswith(
        "/find/ws=256MiB/cache=cold/deterministic=true/CUDNN_X=1/api=graph/direction=backward_data"
    )
    assert cases("api: legacy\ndirection: forward\ndeterministic: false") == cases()


@pytest.mark.parametrize(
    ("top", "says"),
    [
        ("algorithms: eng28", "the legacy API has none. Set api: graph"),
        ("algorithms: rank1", "the legacy API has none"),
        ("algorithms: [find, GEMM]\napi: graph", "an algorithm of the legacy API"),
        ("algorithms: ALGO_3\ndirection: backward_data", "of backward_filter only"),
        ("algorithms: 7\ndirection: backward_filter", "of forward only"),
        ("algorithms: rank11\napi: graph", "Set engines: 11"),
        ("algorithms: rank0\napi: graph", "is not a rank"),
        ("algorithms: eng28_k2\napi: graph", "is not an engine's name"),
        ("algorithms: eng28_k2=1_k2=3\napi: graph", "is not an engine's name"),
        ("algorithms: engine28\napi: graph", "is not an engine's name"),
        ("engines: 5", "only the graph API has engines"),
        ("engines: 0\napi: graph", "out of range"),
        (f"{CUSTOM}api: graph", "no math types, so it cannot run fp16:fp32:FMA"),
        ("direction: backward", "is not a direction"),
        ("deterministic: maybe", "neither true nor false"),
        ("sequence: [conv_bias, conv]", "both conv and conv_bias."),
    ],
)
def test_a_value_that_cannot_be_used_is_one_fault_on_its_line(top, says):
    (fault,) = faults(config(top))
    assert fault.startswith("net.yaml:6: ")
    assert says in fault


def test_a_value_at_the_top_need_serve_only_some_layers():
    text = """
    algorithms: [GEMM, eng1]
    engines: 4
    layers:
      - {name: a, input: 1x8x8x8, filters: 8, kernel: 1}
      - {name: b, input: 1x8x8x8, filters: 8, kernel: 1, api: graph}
    """
    assert [(case.layer, case.algorithm) for case in plan(text).cases] == [
        ("a", "GEMM"),
        ("b", "eng1"),
    ]
    (fault,) = faults(text.replace(", eng1", ""))
    assert fault.startswith("net.yaml:5: this layer's API and direction have none of the names")


def test_what_one_api_cannot_run_is_left_out_with_a_note():
    unlisted = plan(config("api: [legacy, graph]\nalgorithms: GEMM"))
    assert [case.api for case in unlisted.cases] == ["legacy"]
    assert "nothing that the graph API has for forward" in unlisted.notes[0]
    custom = plan(config(f"{CUSTOM}api: [legacy, graph]\nalgorithms: find"))
    assert [case.precision.name for case in custom.cases if case.api == "graph"] == ["fp16"]
    assert "Only the legacy API runs fp16:fp32:FMA" in custom.notes[0]


def test_set_can_choose_the_api_and_is_blamed_for_a_key_that_it_cannot_use():
    assert len(plan_from_yaml(config(), "", "", ["api=graph", "engines=2"]).cases) == 2
    with pytest.raises(InputError, match="--set engines: engines: only the graph API"):
        plan_from_yaml(config(), "", "", ["engines=2"])


def test_every_row_reruns_as_its_case_and_an_edited_one_is_checked():
    found = cases(f"{EVERYTHING}algorithms: [all, eng3_k1=2]\nengines: 2\ndeterministic: true")
    run = Summary(cases=[new_record(case) for case in found])
    assert tuple(case_of(run, record) for record in run.cases) == found
    legacy, *_, rank, engine = run.cases
    for edited, says in (
        (replace(legacy, engines=3), "only the graph API has engines"),
        (replace(rank, engines=1), "'rank2' is unknown here"),
        (replace(engine, algorithm="eng03_k1=2"), "is unknown here"),
    ):
        with pytest.raises(InputError, match=says):
            case_of(run, edited)


def test_the_estimate_counts_engines_and_leaves_out_what_cannot_run_backward():
    def likely_ns(top, **layer):
        return estimate(cases(top, **layer)).likely_ns

    one = likely_ns("algorithms: IMPLICIT_GEMM")
    assert likely_ns("api: graph\nalgorithms: rank1\nlayout: NHWC") == one
    assert likely_ns("direction: wgrad\nalgorithms: ALGO_1", stride=2) == one
    assert likely_ns("direction: wgrad\nalgorithms: ALGO_0\ndeterministic: true") < one / 2
    assert likely_ns("direction: wgrad\nalgorithms: ALGO_1\nsequence: conv_bias") < one / 2
