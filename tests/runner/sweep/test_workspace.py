"""Memory that shows as free can be refused, and a worker keeps one workspace for all its cases."""

import json
from collections import Counter

import pytest

from bench.importers.load import load_plan
from bench.model.candidate import Algorithm
from bench.model.summary import Status
from bench.runner import messages
from bench.runner.process import RestartingWorker
from tests.product import LAYER, TIMEOUT_NS

MIB = 1 << 20
GEMM_NEEDS = 8 * 9 * 12 * 12 * 4


def at_most(size_bytes):
    return f"largest_allocation_bytes={size_bytes}"


def test_a_refused_limit_falls_back_and_the_run_says_what_was_given(product):
    outcome = product.sweep(
        "--full",
        overrides=at_most(300 * MIB),
        variables={"SIM_CUPTI": "ok"},
        algorithms=["IMPLICIT_GEMM", "GEMM", "heuristic", "find"],
        workspace="2GiB",
        cold_start=True,
    )
    assert set(outcome.statuses.values()) == {"ok"}
    for record in outcome.summary.cases:
        had = (record, *record.repeats, record.trace)
        assert [each.workspace_given_bytes for each in had] == [256 * MIB] * 3
        assert record.repeats[0].cold_workspace_given_bytes == 256 * MIB
    assert "given 256 MiB of workspace, since the whole limit of 2 GiB" in outcome.stdout


def test_only_a_refused_need_ends_a_case_and_cudnns_choices_move_on(product):
    outcome = product.sweep(
        "--full",
        overrides=at_most(5_000),  # The tensors fit, and no algorithm's workspace does.
        algorithms=["IMPLICIT_GEMM", "GEMM", "heuristic", "find"],
    )
    refused = outcome.rows.pop("GEMM")
    assert (refused.status, refused.workspace_given_bytes) == (Status.OUT_OF_MEMORY, None)
    assert "the driver refused 40.5 KiB" in refused.reason
    assert "so cuDNN could not choose that one" in " ".join(outcome.stdout.split())
    for record in outcome.rows.values():
        assert record.status is Status.OK
        assert record.workspace_required_bytes <= record.workspace_given_bytes <= 5_000


def test_compare_loses_no_case_to_a_refused_limit(product):
    before = product.sweep(workspace="2GiB").folder.rename(product.folder / "before")
    product.sweep(overrides=at_most(64 * MIB), workspace="2GiB")
    compared = json.loads(product.run("compare", before, product.out, "--json").stdout)
    assert [case["verdict"] for case in compared["cases"]] == ["inconclusive"]  # one repeat


def test_compare_blames_a_refused_need_and_not_cudnn(product):
    layers = [LAYER | {"input": "1x8x8x8"}]
    settings = {"layers": layers, "algorithms": ["GEMM", "heuristic"], "workspace": "required"}
    before = product.sweep(**settings).folder.rename(product.folder / "before")
    product.sweep(overrides=at_most(3_000), **settings)
    compared = json.loads(product.run("compare", before, product.out, "--json").stdout)
    assert [case["causes"][0] for case in compared["cases"]] == ["memory_refused"] * 2
    assert "the driver refused 18 KiB" in " ".join(
        product.run("compare", before, product.out).stdout.split()
    )


def test_every_later_stage_falls_back_when_the_probe_had_more(product):
    (case,) = load_plan(str(product.config(algorithms="GEMM", workspace="64MiB"))).cases
    with RestartingWorker(product.environment({}).items()) as worker:
        ready = worker.ask(messages.Probe(case, 64 * MIB), TIMEOUT_NS).ready
    assert (ready.choice.resolved.algorithm, ready.choice.given_bytes) == (Algorithm.GEMM, 64 * MIB)

    variables = product.environment({"SIM_SET": at_most(MIB // 2), "SIM_CUPTI": "ok"})
    with RestartingWorker(variables.items()) as worker:

        def ask(request):
            return worker.ask(request, TIMEOUT_NS)

        given = [
            ask(messages.ColdStart(ready)).given_bytes,
            ask(messages.Probe(case, 64 * MIB, pinned=ready.choice)).given_bytes,
            ask(messages.Time(ready, False)).repeat.workspace_given_bytes,
            ask(messages.TimeStreamOnly(ready, False)).workspace_given_bytes,
            ask(messages.RunExperiments(ready, {}, 4, True, False, 0)).workspace_given_bytes,
            ask(messages.Trace(ready)).given_bytes,
        ]
    assert given == [GEMM_NEEDS] * 6
    assert product.log("violation") == []


def test_each_worker_allocates_one_workspace_whatever_the_order_of_its_cases(product):
    limits = ["2MiB", "8MiB", "4MiB"]
    outcome = product.sweep(algorithms=["GEMM", "find"], workspace=limits, repeats=2)
    assert [each.workspace_given_bytes // MIB for each in outcome.summary.cases] == [2, 8, 4] * 2
    large = [each for each in product.log("allocation") if each["bytes"] > MIB]
    assert {each["bytes"] for each in large} == {8 * MIB}
    assert list(Counter(each["pid"] for each in large).values()) == [1] * 3  # a probe, two rounds


@pytest.mark.parametrize("integrated", [0, 1])
def test_a_held_workspace_gives_way_to_a_larger_layers_tensors(product, integrated):
    large = LAYER | {"name": "large", "input": "16x8x128x128", "kernel": 1, "pad": 0}
    outcome = product.sweep(
        overrides=f"memory_bytes={128 * MIB},integrated={integrated}",
        layers=[LAYER, large, LAYER | {"name": "again"}],
        workspace="1GiB",
        duration=None,
        iterations=2,
    )
    small, large, again = outcome.summary.cases
    assert {small.status, large.status, again.status} == {Status.OK}
    assert large.workspace_given_bytes <= 96 * MIB
    assert min(small.workspace_given_bytes, again.workspace_given_bytes) > 104 * MIB
