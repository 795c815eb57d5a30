"""The product's idle time, held against the simulator's log of what truly happened.

A busy machine really does starve the simulated GPU. So each test here holds a figure against the
log of the same run, and test_method.py tests the verdicts, on a clock that nothing can disturb.
"""

import numpy as np
import pytest

import bench
from bench.model.summary import Pass

# Of two repeats the product would leave out one that was disturbed, and the log would not.
SAMPLING = {"repeats": 1, "duration": None, "iterations": 200, "warmup": "5ms"}
STEPS = 3


def plain_blocks(product, gated=False, graph=False):
    """The log's spans of whole blocks with no events inside."""
    return [
        span
        for span in product.log("span")
        if span["ops"] >= STEPS and not span["inner_events"]
        if (span["gated"], span["graph"]) == (gated, graph)
        if gated or graph or span["convs"] > 1  # One alone is a block's untimed opening.
    ]


def per_iteration(spans, field):
    return sum(span[field] for span in spans) / sum(span["convs"] for span in spans)


def only_row(outcome):
    (row,) = bench.load_cases(outcome.folder).to_dict("records")
    return row


@pytest.mark.parametrize("event_ns", [1000, 10000])
@pytest.mark.parametrize(("scenario", "least_starved"), [("host-bound", 0.3), ("gpu-bound", 0)])
def test_the_time_lost_is_the_time_that_the_gpu_starved(product, scenario, least_starved, event_ns):
    outcome = product.sweep(
        scenario=scenario,
        overrides=f"event_ns={event_ns}",
        algorithms="IMPLICIT_PRECOMP_GEMM",
        **SAMPLING,
    )
    stream = plain_blocks(product)
    iteration_ns, starved_ns = per_iteration(stream, "ns"), per_iteration(stream, "starved_ns")
    row = only_row(outcome)
    assert starved_ns >= least_starved * iteration_ns
    assert row["lost_ns"] == pytest.approx(starved_ns, abs=0.005 * iteration_ns)


def test_gaps_between_events_read_near_zero_while_the_gpu_starves(product):
    outcome = product.sweep(scenario="host-bound", overrides="event_ns=1000", **SAMPLING)
    launches = bench.load_launches(outcome.folder)
    free = launches[launches["pass"] == "stream_launches"]
    bracketed = [
        span
        for span in product.log("span")
        if span["ops"] == 1 and not span["gated"] and span["busy_ns"] < 100_000
    ]
    truly_starved_ns = np.median([span["starved_ns"] for span in bracketed])

    assert truly_starved_ns > 20_000
    assert free["gap_ns"].median() < 0.1 * truly_starved_ns  # the trap
    assert free["stall_ns"].median() == pytest.approx(truly_starved_ns, rel=0.1)
    assert (launches[launches["pass"] == "queued_launches"]["stall_ns"] == 0).all()


def test_the_clock_of_a_gpu_that_slows_down_when_starved_is_recorded(product):
    outcome = product.sweep(scenario="clock-ramp", **SAMPLING | {"iterations": 600})
    for repeat in outcome.rows["IMPLICIT_GEMM"].repeats:
        assert 1300 / 3.1 < repeat.passes[Pass.STREAM].gpu_mhz < 0.8 * 1300


def test_another_contexts_holes_slow_both_passes_and_so_are_not_lost_to_the_host(product):
    outcome = product.sweep(scenario="other-context", **SAMPLING)
    stream, queued = plain_blocks(product), plain_blocks(product, gated=True)
    holes_ns = [per_iteration(each, "other_ns") for each in (stream, queued)]
    assert holes_ns[0] > 0
    truly_lost_ns = per_iteration(stream, "starved_ns") + holes_ns[0] - holes_ns[1]
    assert only_row(outcome)["lost_ns"] == pytest.approx(
        truly_lost_ns, abs=0.005 * per_iteration(stream, "ns")
    )


def test_queued_figures_match_the_log_and_cover_the_same_iterations(product):
    outcome = product.sweep(duration="50ms")
    (repeat,) = outcome.rows["IMPLICIT_GEMM"].repeats
    queued = [span for span in product.log("span") if span["gated"] and span["convs"]]
    convs = [span["ns"] for span in queued if span["ops"] == 1]
    blocks, replays = plain_blocks(product, gated=True), plain_blocks(product, graph=True)
    assert repeat.queued_ns == pytest.approx(per_iteration(blocks, "ns"), rel=0.002)
    assert repeat.conv_ns == pytest.approx(np.median(convs), abs=64)
    assert sum(span["starved_ns"] for span in blocks) == 0
    assert repeat.passes[Pass.QUEUED].iterations == repeat.passes[Pass.STREAM].iterations
    assert repeat.passes[Pass.QUEUED].gpu_mhz == pytest.approx(1300, rel=0.01)
    assert repeat.host_ns >= 17_000 + 17_000 + 10_000
    assert repeat.event_pair_ns == pytest.approx(700, abs=32)
    assert repeat.graph_ns == pytest.approx(per_iteration(replays, "ns"), rel=0.002)
    assert repeat.graph_ns - per_iteration(replays, "starved_ns") < repeat.queued_ns
