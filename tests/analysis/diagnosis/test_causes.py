import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.analysis.idle import Bound, time_lost
from bench.model.summary import Status
from tests.analysis.diagnosis.measured import (
    STEPS,
    US,
    causes,
    diagnosed,
    one_round,
    reading,
    stretch,
    watch,
)
from tests.views.summaries import record, repeat

COMPETITOR = {"watch": watch(3), "queued": stretch([10, 200, 430], slow_call=False)}
EVERY_36 = stretch(range(6, STEPS, 36))
LOSES_TIME = {"sustained": reading(180, 20)}


def test_a_busy_gpu_is_gpu_bound_and_gets_the_nsys_line():
    case = diagnosed(one_round(), layer="it's")
    assert case.causes == ["gpu_bound"]
    assert case.profile_command.startswith("nsys profile ")
    assert "--only 'it'\"'\"'s/1x64x56x56/" in case.profile_command


def test_a_slow_host_costs_the_difference():
    case = diagnosed(one_round(host=160))
    assert [(each.cause, each.lost_ns) for each in case.findings] == [("host_bound", 60 * US)]
    assert case.profile_command is None


def test_a_loss_that_the_hosts_stamps_do_not_predict_is_not_blamed_on_it():
    slow = one_round(readings={"stream": reading(180, 20), **LOSES_TIME})
    assert causes(slow) == ["inconclusive"]


def test_a_host_that_is_slow_in_one_process_only_is_no_cause():
    assert causes([one_round(host=160), one_round(), one_round()]) == ["gpu_bound"]


def test_irregular_holdups_are_inconclusive_with_a_next_step():
    held = stretch([17, 60, 301, 322, 580])
    case = diagnosed(one_round(readings=LOSES_TIME, free=held, slowed=held))
    assert case.causes == ["inconclusive"]
    assert "taskset" in case.next_steps[0]


def test_a_gpu_that_clocks_down_is_slower_and_not_idle():
    starved = one_round(host=200, readings={"stream": reading(200, 200, mhz=650)})
    assert causes(starved) == ["clock_ramp"]


def test_what_a_lower_clock_does_not_explain_is_the_hosts():
    starved = one_round(host=400, readings={"stream": reading(400, 400, mhz=650)})
    assert causes(starved) == ["host_bound", "clock_ramp"]


@pytest.mark.parametrize(("mhz", "found"), [(650, "clock_ramp"), (1300, "gpu_bound")])
def test_slow_paced_frames_are_a_ramp_only_at_a_lower_clock(mhz, found):
    assert causes(one_round(readings={"paced": reading(200, mhz=mhz)})) == [found]


@pytest.mark.parametrize("readings", [{"graph": reading(80)}, {"empty": reading(5)}])
def test_gaps_show_as_a_graphs_saving_or_a_large_floor(readings):
    assert causes(one_round(readings=readings)) == ["device_gaps"]


def test_a_graph_that_only_ran_at_a_higher_clock_shows_no_gaps():
    assert causes(one_round(readings={"graph": reading(80, mhz=1625)})) == ["gpu_bound"]


def test_a_competitor_is_blamed_when_the_holes_match():
    assert causes(one_round(**COMPETITOR)) == ["other_context"]


@pytest.mark.parametrize(
    "half",
    [{"queued": stretch()}, {"queued": stretch([1, 50, 99], length=100)}, {"watch": watch(0)}],
    ids=["no holes", "other lengths", "no jumps"],
)
def test_half_the_evidence_for_a_competitor_is_inconclusive(half):
    assert causes(one_round(**COMPETITOR | half)) == ["inconclusive"]


def test_a_period_in_launches_is_a_blocking_call_even_among_other_holes():
    noisy = stretch(sorted({*range(6, STEPS, 36), 1, 50, 333}))
    (finding,) = diagnosed(one_round(free=noisy, slowed=EVERY_36), launches=4).findings
    assert finding.cause == "blocking_call"
    assert "Every 48 launches" in finding.evidence
    assert finding.lost_ns == pytest.approx(1000 * US / 12)


@pytest.mark.parametrize(
    "slowed",
    [stretch(range(6, STEPS, 24)), stretch(range(6, STEPS, 36), slow_call=False)],
    ids=["a period in time", "no slow call"],
)
def test_other_periods_are_no_blocking_call(slowed):
    assert causes(one_round(readings=LOSES_TIME, free=EVERY_36, slowed=slowed)) == ["inconclusive"]


def test_a_call_that_never_passes_the_gate_blocks():
    ungated = one_round(readings={"queued": None, "graph": None}, queued=None)
    assert causes(ungated, blocking_call="conv") == ["blocking_call"]
    assert causes(ungated) == ["inconclusive"]
    assert causes(one_round(), blocking_call="conv") == ["gpu_bound"]


def test_two_causes_come_largest_first():
    assert causes(one_round(host=160, **COMPETITOR)) == ["host_bound", "other_context"]
    assert causes(one_round(host=108, **COMPETITOR)) == ["other_context", "host_bound"]


def test_one_round_or_a_fault_is_inconclusive():
    assert causes([one_round(host=160)]) == ["inconclusive"]
    assert causes(one_round(host=160), status=Status.WRONG) == ["inconclusive"]


holdups = st.lists(st.integers(0, STEPS - 1), max_size=30, unique=True).map(sorted).map(stretch)


@st.composite
def disturbed_rounds(draw):
    """A disturbed host lengthens whatever runs free, and leaves the usual call as it was."""
    names = ("stream", "sustained", "graph", "paced")
    readings = {name: reading(draw(st.floats(100, 1000)), 20) for name in names}
    return one_round(readings=readings, free=draw(holdups), slowed=draw(holdups))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(disturbed_rounds(), min_size=3, max_size=3))
def test_a_disturbed_host_never_becomes_a_cause(rounds):
    assert causes(rounds) in (["gpu_bound"], ["inconclusive"])


@pytest.mark.parametrize(("gpu", "host_bound"), [(97, False), (93, True), (88, True)])
def test_a_sweep_and_a_diagnosis_agree_on_which_case_is_host_bound(gpu, host_bound):
    in_sweep = time_lost(record(repeats=[repeat(100, gpu)] * 3)).bound is Bound.HOST
    in_diagnosis = "host_bound" in causes(one_round(host=100, gpu=gpu))
    assert (in_sweep, in_diagnosis) == (host_bound, host_bound)
