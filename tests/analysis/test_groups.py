import pytest

from bench.analysis.groups import group_cases
from bench.analysis.ladders import ladders
from tests.views.summaries import PRECOMP, record


@pytest.mark.parametrize(
    "difference",
    [
        {"layer": "other"},
        {"size": 28},
        {"filters": 32},
        {"precision": "fp16"},
        {"layout": "NHWC"},
        {"sequence": ("conv",)},
        {"env": (("NAME", "1"),)},
    ],
)
def test_cases_that_do_different_work_are_never_compared(difference):
    assert len(group_cases([record(), record(**difference)])) == 2


def test_algorithms_and_limits_share_a_group():
    (group,) = group_cases([record(), record(PRECOMP), record(limit=0)])
    assert group.limits == ["256MiB", "0"]


def test_a_ladder_is_one_layer_and_setting_in_order_of_work():
    cases = [record(size=32), record(size=8), record(size=8, precision="fp16"), record(size=16)]
    sizes = [
        [rung.geometry.input[-1] for rung in each.rungs] for each in ladders(group_cases(cases))
    ]
    assert sizes == [[8, 16, 32], [8]]
