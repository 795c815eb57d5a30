"""Tests the totals, choices and twins of a fleet, on made-up runs."""

import random

import pytest
from msgspec.structs import replace

from bench.analysis.comparison.result import Outcome
from bench.analysis.fleet.conditions import SlowReason
from bench.analysis.fleet.result import FleetResult
from bench.errors import InputError
from bench.model.summary import BoardReading, Pass, Status
from tests.views.fleets import LAYERS, board_run, fleet_runs
from tests.views.summaries import GEMM, PRECOMP, US, record

NANO = {"device": "SIMULATED Orin Nano"}


def result_of(*runs):
    return FleetResult(fleet_runs(*runs))


def totals_us(total):
    return {board.host: round(time.mean / US, -1) for board, time in total.times.items()}


def failing(run, layer, algorithms=(GEMM, PRECOMP)):
    for case in run.cases:
        if case.layer == layer and case.algorithm in algorithms:
            case.status, case.repeats = Status.OUT_OF_MEMORY, []
    return run


def slow_hosts(*runs):
    return [slow.gap.board.host for slow in result_of(*runs).slow_boards]


def test_a_layer_that_one_board_lacks_leaves_every_total():
    (total,) = result_of(failing(board_run("b", 2, machine=NANO), "stem"), board_run("a")).totals
    assert totals_us(total) == {"a": 700, "b": 1400}
    assert (total.left_out, total.convolutions) == (("stem",), 4)


def test_an_unfinished_or_mostly_empty_board_takes_no_layer_from_the_others():
    unfinished = failing(board_run("b", complete=False), "stem")
    empty = failing(failing(board_run("c"), "stem"), "head")
    (total,) = result_of(unfinished, empty, board_run("a")).totals
    assert (totals_us(total), total.left_out) == ({"a": 1100}, ())


def test_a_layer_with_another_count_is_not_the_same_term():
    other = board_run("b", layers=LAYERS | {"stem": (400, 2)})
    assert totals_us(result_of(board_run("a"), other).totals[0]) == {"a": 700, "b": 700}


def test_each_setting_has_its_own_total_and_any_can_show_a_slow_twin():
    runs = [board_run(host) for host in "abc"]
    for run, time in zip(runs, (50, 50, 70), strict=True):
        run.cases += [record(GEMM, time, layer=name, precision="fp16") for name in LAYERS]
    result = result_of(*runs)
    assert [totals_us(total)["c"] for total in result.totals] == [1100, 210]
    (slow,) = result.slow_boards
    assert slow.gap.ratio == pytest.approx(1.4)


def test_shapes_that_make_no_network_are_still_added_up():
    def ladder(host, scale):
        cases = [record(GEMM, scale * size, size=size) for size in (40, 60)]
        return replace(board_run(host), cases=cases)

    result = result_of(ladder("a", 1), ladder("b", 2))
    assert (result.totals[0].network, totals_us(result.totals[0])) == (None, {"a": 100, "b": 200})
    assert len(result.slow_boards) == 1


def test_different_choices_come_with_what_the_other_costs():
    result = result_of(board_run("n", precomp=0.8, machine=NANO), board_run("a"), board_run("b"))
    assert [each.part.work.layer for each in result.differences] == ["block", "stem", "head"]
    camps = [
        (camp.choice.best.ran.algorithm, [b.host for b in camp.boards], round(camp.cost, 2))
        for camp in result.differences[0].camps
    ]
    assert camps == [(GEMM, ["a", "b"], 0.5), (PRECOMP, ["n"], 0.25)]


@pytest.mark.parametrize(("first", "second"), [(1.01, 0.8), (1.025, 0.975)])
def test_a_choice_that_costs_the_others_nothing_is_no_difference(first, second):
    result = result_of(board_run("a", precomp=first), board_run("b", precomp=second))
    chosen = [{c.best.ran.algorithm for c in board.choices.values()} for board in result.boards]
    assert chosen == [{GEMM}, {PRECOMP}]
    assert result.differences == []


def test_a_lead_within_noise_is_no_difference():
    noisy = board_run("a", precomp=1.04, noise=0.04)
    assert result_of(noisy, board_run("b", precomp=0.8)).differences == []


def test_an_algorithm_that_does_not_run_on_one_board_differs_and_explains():
    result = result_of(board_run("a"), failing(board_run("b"), "stem", [GEMM]))
    (difference,) = result.differences
    assert difference.camps[1].cost is None
    assert result.slow_boards[0].reasons == (SlowReason.LOST_ALGORITHM,)


def test_only_a_twin_beyond_the_threshold_is_slower():
    assert slow_hosts(board_run("a"), board_run("b", 1.08)) == ["b"]
    assert slow_hosts(board_run("a"), board_run("b", 1.025), board_run("c", 0.999)) == []
    assert slow_hosts(board_run("a"), board_run("b", 2, machine={"cudnn": "8.9.4"})) == []
    assert slow_hosts(board_run("a"), board_run("b", 2, complete=False)) == []


def test_one_fast_board_does_not_make_the_others_slow():
    assert slow_hosts(board_run("a", 0.8), board_run("b"), board_run("c")) == []


def test_noise_and_single_repeats_convict_no_board():
    (gap,) = result_of(board_run("a", noise=0.1), board_run("b", 1.1, noise=0.1)).gaps.values()
    assert gap.ratio > 1.03
    assert gap.outcome is Outcome.UNPROVEN

    once = board_run("b", 1.5)
    for case in once.cases:
        del case.repeats[1:]
    (gap,) = result_of(board_run("a"), once).gaps.values()
    assert gap.outcome is Outcome.TOO_FEW


def test_among_many_drifting_twins_only_the_slow_one_is_named():
    drift = random.Random(1)
    one_layer = {"layers": {"stem": (400, 1)}, "noise": 0.01}
    runs = [board_run(f"b{n}", drift.gauss(1, 0.015), **one_layer) for n in range(100)]
    result = result_of(*runs, board_run("slow", 1.12, **one_layer))
    assert sum(gap.ratio > 1.03 for gap in result.gaps.values()) > 1
    assert [slow.gap.board.host for slow in result.slow_boards] == ["slow"]


def lower_clock(repeat):
    repeat.passes[Pass.QUEUED].gpu_mhz = 1100


def heat(repeat):
    repeat.board = BoardReading(temperature_c=95, throttling=["thermal"])


def busy_host(repeat):
    repeat.disturbed, repeat.queued_ns = True, repeat.queued_ns / 1.2


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        (lower_clock, [SlowReason.GPU_CLOCK]),
        (heat, [SlowReason.THROTTLING, SlowReason.HEAT]),
        (busy_host, [SlowReason.BUSY_HOST, SlowReason.HOST]),
        (lambda _: None, []),
    ],
)
def test_a_slow_board_gets_only_the_reasons_that_its_run_shows(change, reasons):
    runs = [
        board_run(host, scale, machine={"variables": [f"CUDA_VISIBLE_DEVICES={host}"]})
        for host, scale in (("0", 1), ("1", 1.2))
    ]
    for repeat in (repeat for run in runs for case in run.cases for repeat in case.repeats):
        repeat.board = BoardReading(temperature_c=50, throttling=[])
    for repeat in (repeat for case in runs[1].cases for repeat in case.repeats):
        change(repeat)
    assert list(result_of(*runs).slow_boards[0].reasons) == reasons


def test_simulated_boards_are_not_set_beside_real_ones():
    with pytest.raises(InputError, match="a is simulated and b is not"):
        result_of(board_run("a"), board_run("b", machine={"device": "Orin"}))
