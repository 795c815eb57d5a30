"""Every case ends as a row, and one bad case never costs another."""

import pytest

from bench.importers.load import load_plan
from bench.model.candidate import Algorithm
from bench.model.precision import MathType
from bench.model.summary import Pass, Status
from bench.runner.messages import Probe, Time
from bench.runner.process import RestartingWorker
from tests.product import LAYER, TIMEOUT_NS

AROUND_WINOGRAD = ["GEMM", "WINOGRAD", "WINOGRAD_NONFUSED"]


def test_refusals_carry_cudnns_reason_and_the_need(product):
    outcome = product.sweep(algorithms=["IMPLICIT_GEMM", "GEMM", "DIRECT"], workspace=0)
    assert outcome.status == 0
    assert outcome.statuses == {
        "IMPLICIT_GEMM": "ok",
        "GEMM": "over_limit",
        "DIRECT": "unsupported",
    }
    assert "CUDNN_STATUS_NOT_SUPPORTED" in outcome.rows["DIRECT"].reason
    assert outcome.rows["GEMM"].workspace_required_bytes == 8 * 9 * 12 * 12 * 4


def test_the_limit_is_handed_over_and_required_is_exact(product):
    outcome = product.sweep(algorithms="GEMM", workspace=["1MiB", "required", "max", "4096GiB"])
    sized, required, most, beyond = outcome.summary.cases
    assert {record.status for record in outcome.summary.cases} == {Status.OK}
    assert sized.workspace_given_bytes == 1 << 20
    assert required.workspace_given_bytes == required.workspace_required_bytes > 0
    assert most.workspace_given_bytes == most.workspace_limit_bytes > 1 << 20
    assert most.workspace_given_bytes < beyond.workspace_given_bytes < beyond.workspace_limit_bytes


def test_heuristic_and_find_resolve_within_the_limit(product):
    outcome = product.sweep(algorithms=["heuristic", "find"], workspace=[0, "16MiB", "required"])
    by_limit = {(each.algorithm, each.workspace): each for each in outcome.summary.cases}
    assert by_limit["heuristic", "0"].resolved.algorithm == Algorithm.IMPLICIT_GEMM
    assert by_limit["find", "0"].resolved.algorithm == Algorithm.IMPLICIT_GEMM
    assert by_limit["heuristic", "16MiB"].workspace_required_bytes > 0
    assert by_limit["find", "required"].resolved == by_limit["find", "16MiB"].resolved


def test_a_suggested_math_type_never_adds_rounding(product):
    outcome = product.sweep(
        overrides="heuristic_conversion=1", algorithms="heuristic", precision=["fp32", "tf32"]
    )
    fp32, tf32 = outcome.summary.cases
    assert (fp32.resolved.math, tf32.resolved.math) == (MathType.FMA, MathType.DEFAULT)
    assert fp32.error.rms < 1e-5


@pytest.mark.parametrize(
    ("behaviour", "status", "words"),
    [
        ("abort", "crashed", "SIGABRT"),
        ("segv", "crashed", "SIGSEGV"),
        ("kill", "crashed", "memory"),
        ("sticky", "failed", "ERROR"),
        ("hang", "timeout", "raise `timeout`"),
        ("wrong", "wrong", "differs from the reference"),
        ("nothing", "failed", "launched nothing"),
    ],
)
def test_a_misbehaving_algorithm_costs_only_its_own_case(product, behaviour, status, words):
    timeout = "4s" if behaviour == "hang" else None
    outcome = product.sweep(
        overrides=f"winograd={behaviour}", algorithms=AROUND_WINOGRAD, timeout=timeout
    )
    assert outcome.statuses == {"GEMM": "ok", "WINOGRAD": status, "WINOGRAD_NONFUSED": "ok"}
    assert words in outcome.rows["WINOGRAD"].reason
    assert outcome.status == 1
    assert outcome.summary.complete


@pytest.mark.parametrize(("behaviour", "status"), [("segv", "crashed"), ("wrong", "wrong")])
def test_a_fault_that_shows_only_while_timing_is_caught(product, behaviour, status):
    outcome = product.sweep(
        overrides=f"winograd={behaviour},winograd_from=400",
        algorithms=["WINOGRAD", "GEMM"],
        duration=None,
        iterations=150,
    )
    assert outcome.statuses == {"WINOGRAD": status, "GEMM": "ok"}
    assert outcome.rows["WINOGRAD"].error.acceptable  # The probe saw nothing amiss.
    assert outcome.rows["WINOGRAD"].reason.startswith("as a graph") == (behaviour == "wrong")


@pytest.mark.parametrize("behaviour", ["wrong", "nothing"])
def test_a_timing_worker_checks_the_very_call_that_it_is_about_to_time(product, behaviour):
    (case,) = load_plan(str(product.config(algorithms="WINOGRAD"))).cases
    with RestartingWorker(product.environment({}).items()) as worker:
        ready = worker.ask(Probe(case, case.workspace), TIMEOUT_NS).ready
    with RestartingWorker(
        product.environment({"SIM_SET": f"winograd={behaviour}"}).items()
    ) as worker:
        ended = worker.ask(Time(ready, clock_moves=False), TIMEOUT_NS)
    assert (ended.status, ended.reason.partition(",")[0]) == (Status.WRONG, "when timed")


def test_a_failed_capture_costs_only_the_graph_figure(product):
    outcome = product.sweep(overrides="winograd=capture", algorithms=AROUND_WINOGRAD, repeats=2)
    assert set(outcome.statuses.values()) == {"ok"}
    for name, record in outcome.rows.items():
        assert (record.kernels is None) == (name == "WINOGRAD")
        for repeat in record.repeats:
            assert repeat.queued_ns > 0
            assert (repeat.graph_ns is None) == (name == "WINOGRAD")
    assert "capture failed" in outcome.rows["WINOGRAD"].repeats[0].passes[Pass.GRAPH].reason


@pytest.mark.parametrize(
    ("settings", "words", "blocking_call"),
    [
        ({"scenario": "blocking-call"}, "conv call blocks", "conv"),
        ({"env": {"CUDA_LAUNCH_BLOCKING": 1}}, "CUDA_LAUNCH_BLOCKING", None),
        (
            {
                "algorithms": "FFT_TILING",
                "workspace": "required",
                "layers": [LAYER | {"input": "600x1x4x4", "filters": 1}],
                "overrides": "launch_ns=1000",
            },
            "overfills the launch queue",
            None,
        ),
    ],
)
def test_a_case_that_cannot_be_queued_keeps_its_other_passes(
    product, settings, words, blocking_call
):
    (record,) = product.sweep(**settings).summary.cases
    (repeat,) = record.repeats
    assert record.status is Status.OK
    assert record.blocking_call == blocking_call
    assert (repeat.queued_ns, repeat.conv_ns, repeat.gap_p50_ns) == (None, None, None)
    assert words in repeat.passes[Pass.QUEUED].reason
    assert repeat.stream_ns > 0


def test_a_shallow_queue_shrinks_the_chunk_and_blames_no_call(product):
    record = product.sweep(overrides="queue_depth=64").rows["IMPLICIT_GEMM"]
    assert record.blocking_call is None
    assert record.repeats[0].queued_ns > 0


def test_cases_too_big_are_refused_before_allocating(product):
    big = LAYER | {"name": "big", "input": "64x8x512x512"}
    huge = LAYER | {"name": "huge", "input": "4096x8x512x512"}
    outcome = product.sweep(overrides=f"memory_bytes={256 << 20}", layers=[big, huge, LAYER])
    too_big, too_many, fine = outcome.summary.cases
    assert (too_big.status, too_many.status) == (Status.OUT_OF_MEMORY, Status.UNSUPPORTED)
    assert "safely free" in too_big.reason
    assert "8,589,934,592 elements" in too_many.reason
    assert (fine.status, outcome.status) == (Status.OK, 0)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [("broken_install=1", "cuDNN"), ("devices=0", "No usable GPU")],
)
def test_a_machine_that_cannot_run_is_an_error_and_leaves_no_run(product, overrides, words):
    outcome = product.sweep(overrides=overrides)
    assert outcome.status == 3
    assert words in outcome.stderr
    assert not product.out.exists()


def test_nothing_measured_fails_unless_fail_on_says_otherwise(product):
    assert product.sweep(algorithms="DIRECT").status == 1
    assert product.sweep("--resume", "--fail-on", "wrong,crashed", algorithms="DIRECT").status == 0
    refused = product.sweep("--fail-on", "slow")
    assert refused.status == 2
    assert "'slow'" in refused.stderr


def test_an_empty_fail_on_is_warned_of_and_none_is_not(product):
    empty = product.sweep("--fail-on", "", algorithms="DIRECT")
    assert (empty.status, "--fail-on is empty" in empty.stderr) == (0, True)
    meant = product.sweep("--resume", "--fail-on", "none", algorithms="DIRECT")
    assert (meant.status, "--fail-on" in meant.stderr) == (0, False)


@pytest.mark.parametrize(("behaviour", "status"), [("kill", "ok"), ("segv", "crashed")])
def test_resume_retries_a_case_only_if_its_worker_was_killed_from_outside(
    product, behaviour, status
):
    config = product.config(algorithms=["GEMM", "WINOGRAD"])
    first = product.run("sweep", config, variables={"SIM_SET": f"winograd={behaviour}"})
    (first.folder,) = (product.folder / "results").iterdir()
    assert (first.status, first.statuses["WINOGRAD"]) == (1, "crashed")
    assert ("--resume" in first.stdout) == (behaviour == "kill")

    # With no --out, only a run that has something left to do is found.
    again = product.run("sweep", config if behaviour == "kill" else first.folder, "--resume")
    again.folder = first.folder
    assert (again.statuses["WINOGRAD"], again.summary.complete) == (status, True)
    assert again.rows["WINOGRAD"].killed_by is None
    assert again.rows["GEMM"].repeats == first.rows["GEMM"].repeats
