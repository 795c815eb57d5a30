import pytest

from bench.analysis.diagnosis.worst import worst_cases
from bench.model.summary import TracedKernel, TraceRecord
from bench.model.trials import KernelPair
from tests.analysis.diagnosis.measured import (
    US,
    causes,
    concluded,
    diagnosed,
    one_round,
    reading,
    stretch,
    subject,
)
from tests.views.summaries import record, refused

GEMM, PRECOMP = "IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM"
OFFSETS = "_Z20computeOffsetsKernelPi"


def experiment(case, name):
    return next(each for each in case.experiments if each.name == name)


def answers(precomp_round, **fields):
    _, (contrast,) = concluded(
        subject(one_round(host=45, gpu=200)), subject(precomp_round, PRECOMP, 4, **fields)
    )
    return [each.answer for each in contrast.answers]


def test_an_effect_has_its_interval_across_processes():
    rounds = [one_round(readings={"sync_each": reading(pace)}) for pace in (119, 120, 121)]
    effect = experiment(diagnosed(rounds), "sync_each").effect
    assert effect.mean_ns == 20 * US
    assert effect.interval_ns == pytest.approx((17_516, 22_484), abs=1)  # t is 4.303


def test_a_wide_interval_claims_neither_an_effect_nor_its_absence():
    rounds = [one_round(readings={"graph_of_one": reading(pace)}) for pace in (60, 100, 110)]
    case = diagnosed(rounds)
    assert "differ too widely" in experiment(case, "graph_of_one").conclusion
    assert case.remedies == []


def test_headroom_is_what_the_longest_delay_did_not_cost():
    assert experiment(diagnosed(one_round(host=40)), "headroom").effect.mean_ns == 60 * US
    assert "no time to spare" in experiment(diagnosed(one_round(host=140)), "headroom").conclusion


def test_experiments_rule_causes_in_and_out():
    case = diagnosed(one_round(host=160))
    assert {cause for each in case.experiments for cause in each.rules_in} == {"host_bound"}
    ruled_out = {cause for each in case.experiments for cause in each.rules_out}
    assert ruled_out == {"other_context", "clock_ramp", "blocking_call"}


def test_an_experiment_that_did_not_run_says_why():
    skipped = experiment(diagnosed(one_round(skipped={"larger": "no memory"})), "larger")
    assert (skipped.ran, skipped.effect, skipped.conclusion) == (False, None, "Not run: no memory.")


def test_remedies_are_ranked_by_gain_and_losses_are_left_out():
    tried = {
        "without:relu": reading(140),
        "without:conv": reading(30),
        "graph_of_one": reading(120),
        "other_clear": reading(170),
    }
    remedies = diagnosed(one_round(host=160, readings=tried)).remedies
    assert [each.gain.mean_ns / US for each in remedies] == [61, 40, 20]
    assert "relu" in remedies[2].action


@pytest.mark.parametrize(("long_loop", "gain"), [(140, 41), (900, 51)])
def test_a_graph_is_credited_with_a_periodic_block_but_not_with_noise(long_loop, gain):
    beats = stretch(range(6, 600, 60))  # 1 ms in every 20 iterations
    blocked = one_round(readings={"sustained": reading(long_loop)}, free=beats, slowed=beats)
    assert diagnosed(blocked).remedies[0].gain.mean_ns == gain * US


@pytest.mark.parametrize(("traced", "found"), [(101, "device_gaps"), (150, "gpu_bound")])
def test_traced_gaps_count_only_if_tracing_kept_the_pace(traced, found):
    pairs = [KernelPair("offsets", "main", 30 * US, 30 * US)]
    assert causes(one_round(readings={"traced": reading(traced)}, pairs=pairs)) == [found]


def test_the_orin_question_is_answered_in_plain_words():
    why, index, hidden, faster = answers(one_round(host=62, gpu=40), kernels=[OFFSETS, "main"])
    assert f"{GEMM} keeps the GPU busy" in why
    assert f"{PRECOMP} waits for the host" in why
    assert "the host 62 µs and the GPU 40 µs" in why
    assert index.startswith("On the GPU, and not only once")
    assert f"For {PRECOMP}, yes: a CUDA graph takes an iteration from 62 µs to 39 µs" in hidden
    assert faster.startswith(f"Running free, {PRECOMP} is faster: 62 µs against 200 µs.")


def test_each_kind_of_iteration_has_one_value_though_the_processes_differ():
    rounds = [one_round(host=host, gpu=gpu) for host, gpu in ((60, 30), (61, 31), (68, 38))]
    case = diagnosed(rounds)
    why, _, hidden, faster = answers(rounds)
    assert case.iteration.mean_ns == 63 * US
    assert "from 63 µs to 32 µs." in hidden
    for words in ("63 µs against 200 µs", "33 µs against 200 µs", "32 µs against 199 µs"):
        assert words in faster
    assert "the GPU 33 µs" in why
    assert "the GPU 33 µs" in experiment(case, "queued").conclusion
    assert "the GPU runs in 33 µs" in case.findings[0].evidence


def test_what_a_graph_saves_only_in_a_long_run_is_named_apart():
    beats = stretch(range(6, 600, 60))
    blocked = one_round(readings={"sustained": reading(140)}, free=beats, slowed=beats)
    assert "from 100 µs to 99 µs, and saves 40 µs more in a long run" in answers(blocked)[2]


@pytest.mark.parametrize(("launches", "words"), [(1, "on every call"), (0.25, "on 25% of")])
def test_a_trace_counts_the_index_step(launches, words):
    kernel = TracedKernel(name="offsets", helper="offsets", launches=launches, time_ns=5 * US)
    assert words in answers(one_round(trace=TraceRecord(iterations=9, kernels=[kernel])))[1]


@pytest.mark.parametrize(("kernels", "words"), [(["main"], "No kernel"), (None, "unknown")])
def test_an_index_step_that_was_not_seen_is_not_claimed(kernels, words):
    assert words in answers(one_round(), kernels=kernels)[1]


def test_algorithms_on_different_layers_are_not_contrasted():
    _, contrasts = concluded(subject(one_round()), subject(one_round(), PRECOMP, size=7))
    assert contrasts == []


def test_the_worst_layers_are_taken_each_with_a_case_to_contrast():
    def row(layer, algorithm, stream, size=56):
        return record(algorithm, stream * US, queued=100 * US, layer=layer, size=size)

    rows = [
        row("calm", GEMM, 100),
        row("bad", "FFT", 100),
        row("bad", GEMM, 120),
        row("bad", PRECOMP, 400),
        row("bad", PRECOMP, 390, size=7),
        row("poor", "FFT", 200),
        row("poor", "GEMM", 150),
        row("poor", "WINOGRAD", 100),
        refused("DIRECT"),
    ]
    assert worst_cases(rows) == [rows[index].id for index in (3, 2, 5, 7)]
