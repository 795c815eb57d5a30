import random

import pytest

from bench.analysis.choice import choose
from bench.analysis.groups import group_cases
from bench.analysis.network.totals import networks
from bench.analysis.network.variants import variants
from bench.importers.load import load_plan
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.records import new_record
from bench.model.summary import Status
from tests.views.summaries import GEMM, MIB, PRECOMP, US, full_group, ladder, record, refused


def networks_of(*cases):
    return networks({group: choose(group) for group in group_cases(cases)})


def test_totals_weigh_each_layer_by_its_count():
    [network] = networks_of(*full_group(layer="once", scale=2), *full_group(layer="often", count=5))
    assert network.best.mean == pytest.approx(7 * 188 * US)
    assert network.heuristic.mean == pytest.approx(7 * 236 * US)
    assert network.heuristic_loses
    assert [layer.group.layer for layer in network.layers] == ["often", "once"]
    assert [(each.limit, each.heuristic.mean, each.best.mean) for each in network.limits[:2]] == [
        ("0", pytest.approx(7 * 410 * US), pytest.approx(7 * 410 * US)),
        ("16MiB", pytest.approx(7 * 236 * US), pytest.approx(7 * 188 * US)),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_the_steps_are_exactly_where_trying_every_size_finds_them(seed):
    draw = random.Random(seed).randrange
    offers = [[(draw(12), draw(5, 30)) for _ in NAMED_ALGORITHMS[:4]] for _ in range(3)]
    [network] = networks_of(
        *(
            record(algorithm, time, need=need, layer=str(count), count=count)
            for count, layer in enumerate(offers, start=1)
            for algorithm, (need, time) in zip(NAMED_ALGORITHMS, layer, strict=False)
        )
    )
    first_size = {}
    for size in range(12):
        fitting = [[time for need, time in layer if need <= size] for layer in offers]
        if all(fitting):
            total = sum(count * min(times) for count, times in enumerate(fitting, start=1))
            first_size.setdefault(total * US, size)
    assert [(step.total.mean, step.size_bytes) for step in network.steps] == [*first_size.items()]
    assert network.steps[-1].total.mean == network.best.mean


def test_a_time_that_took_surplus_workspace_steps_at_what_it_was_given():
    slow, fast = (
        record(PRECOMP, 90, need=10, limit=MIB),
        record(PRECOMP, 50, need=10, limit=9 * MIB),
    )
    [network] = networks_of(slow, fast)
    assert [step.size_bytes for step in network.steps] == [10, 9 * MIB]


def test_layers_with_no_result_or_with_several_shapes_are_named_and_not_added():
    [network] = networks_of(
        record(GEMM, 10),
        record("FFT", 1, status=Status.WRONG),
        record("heuristic", 20, picks=PRECOMP, layer="asked"),
        refused(GEMM, layer="refused"),
        *ladder(),
    )
    assert network.best.mean == 30 * US
    assert network.heuristic is None
    assert (network.without_result, network.variant.unmatched) == (("refused",), ("ladder",))


def test_an_axis_makes_several_networks_and_a_layer_with_one_batch_is_in_each():
    found = networks_of(
        *(record(GEMM, time, precision=name) for name, time in (("tf32", 40), ("fp16", 20))),
        *(
            record(GEMM, time * batch, precision=name, layer="batched", input=(batch, 64, 56, 56))
            for name, time in (("tf32", 400), ("fp16", 200))
            for batch in (1, 2)
        ),
        record(GEMM, 1, precision="fp32", layer="head"),
    )
    assert [network.best.mean / US for network in found] == [440, 840, 220, 420]
    assert {network.variant.unmatched for network in found} == {("head",)}


def test_layers_that_each_have_their_own_steps_are_one_network():
    [network] = networks_of(record(GEMM, 3), record(GEMM, 4, layer="bare", sequence=["conv"]))
    assert network.best.mean == 7 * US


@pytest.mark.parametrize(
    "unlike", [{"precision": "fp16"}, {"layout": "NHWC"}, {"cache": "cold"}, {"env": (("A", "1"),)}]
)
def test_unlike_settings_are_never_added_up(unlike):
    alike = record(GEMM, 3), record(GEMM, 4, layer="second")
    [network] = networks_of(*alike, record(GEMM, 100, layer="odd", **unlike))
    assert (network.best.mean, network.variant.unmatched) == (7 * US, ("odd",))


def test_the_smoke_config_is_no_network():
    cases = load_plan("smoke", (), (), ()).cases
    assert variants(group_cases(map(new_record, cases))) == []
