"""The rules of docs/method.md for the timer and the passes, on a scripted GPU."""

from itertools import cycle, groupby

import numpy as np
import pytest

from bench.analysis.idle import LossKind, time_lost
from bench.gpu.gate import GateExpiredError
from bench.gpu.timer import BlockMode
from bench.model.summary import Pass
from bench.worker.blocks import find_chunk
from bench.worker.figures import PassBlocks, summarise
from tests.views.summaries import GEMM, record, tables
from tests.worker.scripted_gpu import EVENT_GPU_NS, MS, US, WAKE_NS, ScriptedGpu, step

FREE = BlockMode(gated=False, bracketed=False)
BRACKETED = BlockMode(gated=False, bracketed=True)
GPU_BOUND = [step("conv", 10 * US, 100 * US), step("relu", 10 * US, 20 * US)]
HOST_BOUND = [step("conv", 150 * US, 100 * US), step("relu", 50 * US, 20 * US)]


@pytest.fixture
def gpu(monkeypatch):
    return ScriptedGpu(monkeypatch)


def judged(gpu, steps, **settings):
    """The row of a case with two repeats."""
    repeats = [gpu.repeat(steps, iterations=400, **settings)[0] for _ in range(2)]
    return record(GEMM, repeats=repeats)


def measured_in_order(passes):
    """Each stretch of blocks of one pass, as its name and its iterations."""
    blocks = sorted(
        (block.stop_submitted_ns, name.value, block.iterations)
        for name, gathered in passes.gathered.items()
        for block in gathered.blocks
    )
    return [(name, sum(b[2] for b in same)) for name, same in groupby(blocks, lambda b: b[1])]


def test_the_stream_and_queued_passes_take_turns_twice_with_equal_iterations(gpu):
    assert measured_in_order(gpu.passes(GPU_BOUND, iterations=100)) == [
        *[("stream", 50), ("queued", 50)] * 2,
        ("stream_launches", 100),
        ("queued_launches", 100),
    ]


def test_each_pass_takes_its_share_of_the_duration(gpu):
    passes = gpu.passes(GPU_BOUND, chunk=64, duration_ns=1000 * MS)
    passes.run_graph(step("graph", 10 * US, 1 * MS), 8)
    shares = {name.value: each.elapsed_ns / (1000 * MS) for name, each in passes.gathered.items()}
    # Behind the gate the host and the GPU work in turn, so less of the wall time is the GPU's.
    assert shares.pop("queued_launches") == pytest.approx(0.12 * 122 / 150, rel=0.12)
    expected = {"stream": 0.24, "queued": 0.24, "stream_launches": 0.2, "graph": 0.1}
    assert shares == pytest.approx(expected, rel=0.11)


def test_a_graph_holds_a_millisecond_and_a_count_rounds_up_to_whole_replays(gpu):
    passes = gpu.passes(GPU_BOUND, iterations=100)
    assert passes.graph_iterations(launches=2) == 8  # of 120 µs
    passes.run_graph(step("graph", 10 * US, 8 * 110 * US), 8)
    repeat, _ = summarise(passes.gathered, ["conv", "relu"])
    assert repeat.passes[Pass.GRAPH].iterations == 104
    assert repeat.graph_ns == pytest.approx(110 * US, abs=10)


def test_a_free_block_opens_with_an_untimed_iteration_so_a_fast_host_loses_nothing(gpu):
    block = gpu.timer.measure(GPU_BOUND, 3, FREE)
    assert gpu.submissions[-1].opening == ["conv", "relu", "event"]
    assert block.elapsed_ns == 3 * 120 * US + EVENT_GPU_NS


def test_a_busy_gpu_shows_no_idle_time(gpu):
    row = judged(gpu, GPU_BOUND)
    assert (time_lost(row).kind, time_lost(row).idle_ns) == (LossKind.NONE_SEEN, 0)
    text = " ".join(tables(row).split())
    assert ("no idle time (watched for" in text, "is GPU-bound" in text) == (True, True)


def test_a_slow_hosts_loss_is_its_time_less_the_gpus(gpu):
    row = judged(gpu, HOST_BOUND)
    repeat = row.repeats[0]
    figures = (repeat.stream_ns, repeat.queued_ns, repeat.host_ns, repeat.host_late_ns)
    assert figures == pytest.approx((200 * US, 120 * US, 200 * US, 80 * US), rel=0.01)
    assert repeat.step_ns == {"conv": 100 * US + EVENT_GPU_NS, "relu": 20 * US + EVENT_GPU_NS}
    assert time_lost(row).idle_ns == pytest.approx(80 * US, rel=0.01)
    assert "host-bound" in tables(row)


def test_one_rare_pause_of_the_host_counts_in_full(gpu):
    gpu.host_pause_ns = lambda number: 30 * MS * (number == 20)
    repeat, _ = gpu.repeat(GPU_BOUND, iterations=100)
    # Until then the host had worked ahead by 100 µs an iteration.
    assert 27 * MS < 100 * (repeat.stream_ns - repeat.queued_ns) < 30 * MS
    assert repeat.host_call_max_ns == 30 * MS + 10 * US


def test_holes_that_the_hosts_stamps_do_not_predict_are_not_blamed_on_it(gpu):
    gpu.gpu_hole_ns = lambda number: MS * (number % 10 == 0 and not gpu.submissions[-1].gated)
    lost = time_lost(judged(gpu, GPU_BOUND))
    assert (lost.kind, lost.idle_ns) == (LossKind.UNEXPLAINED, None)
    assert lost.lost_ns == pytest.approx(100 * US, rel=0.05)


@pytest.mark.parametrize(("mhz", "kind"), [(960, "clocks_differ"), (980, "host_bound")])
def test_a_loss_is_idle_time_only_if_the_clocks_agree_within_3_percent(gpu, mhz, kind):
    gpu.mhz = lambda gated: 1000 if gated else mhz
    row = judged(gpu, HOST_BOUND)
    assert time_lost(row).kind.value == kind
    assert ("% idle" in tables(row)) == (kind == "host_bound")


def test_a_pass_has_the_mean_clock_of_its_blocks_weighted_by_their_time(gpu):
    passes = gpu.passes(GPU_BOUND, iterations=4)
    blocks = []
    for mhz in (500, 2000):  # The first block lasts four times as long.
        gpu.mhz = lambda gated, mhz=mhz: mhz
        blocks.append(gpu.timer.measure(GPU_BOUND, 100, FREE))
    repeat, _ = summarise(passes.gathered | {Pass.STREAM: PassBlocks(blocks)}, ["conv", "relu"])
    assert repeat.passes[Pass.STREAM].gpu_mhz == pytest.approx(800, abs=1)


def test_the_gap_percentiles_are_those_of_gap_plus_stall(gpu):
    conv = [step("conv", 20 * US, 10 * US)]
    # Of every 200 launches one waits 900 µs for the host, and five wait 300 µs.
    pauses_us = {0: 900} | dict.fromkeys((40, 80, 120, 160, 180), 300)
    gpu.host_pause_ns = lambda number: US * pauses_us.get(number % 200, 0)
    repeat, _ = gpu.repeat(conv, iterations=1000)
    usual_ns = repeat.gap_p50_ns
    assert 10 * US < usual_ns < 30 * US
    beyond_ns = (repeat.gap_p99_ns - usual_ns, repeat.gap_max_ns - usual_ns)
    assert beyond_ns == pytest.approx((300 * US, 900 * US), abs=15 * US)


def test_a_late_host_shows_as_a_stall_and_a_slow_launch_as_unattributed(gpu):
    starved, _ = gpu.repeat(HOST_BOUND, iterations=200)
    assert starved.stall_ns + 2 * starved.gap_p50_ns > 80 * US
    assert (starved.stall_ns > 70 * US, starved.unattributed_ns) == (True, 0)

    gpu.gpu_hole_ns = lambda number: MS * (number % 10 == 0 and not gpu.submissions[-1].gated)
    preempted, _ = gpu.repeat(GPU_BOUND, iterations=200)
    assert preempted.stall_ns == 0
    assert preempted.unattributed_ns == pytest.approx(100 * US, rel=0.11)


@pytest.mark.parametrize("drift", [0, 0.001, -0.001])
def test_event_times_lie_on_the_hosts_clock_within_half_the_round_trip_and_drift(gpu, drift):
    gpu.drift = drift
    began_ns = gpu.now_ns
    steps = [step("conv", 10 * US, US), step("delay", 200 * US)]
    brackets = gpu.timer.measure(steps, 100, BRACKETED).brackets
    drift_ns = abs(drift) * (gpu.now_ns - began_ns)
    assert brackets.clock_error_ns == pytest.approx(WAKE_NS + drift_ns / 2, abs=100)
    # On an idle GPU a start event fires as its call returns, which is when the launch begins.
    errors_ns = (brackets.start_ns - brackets.host_start_ns)[1:, 0]
    assert np.abs(errors_ns).max() <= drift_ns / 2 + 100
    assert abs(errors_ns[0] + errors_ns[-1]) <= 0.1 * drift_ns + 10


def test_a_long_block_keeps_its_nanoseconds_although_cuda_answers_in_float32(gpu):
    steps = [step("conv", US, 20_000 * MS), step("relu", US, 1001)]
    brackets = gpu.timer.measure(steps, 3, BRACKETED).brackets
    assert set((brackets.end_ns - brackets.start_ns)[:, 1]) == {1001 + EVENT_GPU_NS}


def test_what_events_cost_is_reported_and_never_subtracted(gpu):
    passes = gpu.passes(GPU_BOUND, iterations=64)
    repeat, _ = summarise(passes.gathered, ["conv", "relu"])
    assert passes.event_pair_ns == EVENT_GPU_NS
    assert (repeat.conv_ns, repeat.device_gap_ns) == (100 * US + EVENT_GPU_NS, 2 * EVENT_GPU_NS)
    assert repeat.queued_launches_ns - repeat.queued_ns == pytest.approx(4 * EVENT_GPU_NS)


def test_a_cold_iteration_follows_a_flush_that_no_figure_includes(gpu):
    repeat, _ = gpu.repeat(GPU_BOUND, iterations=32, flush=step("flush", 10 * US, 500 * US))
    assert all(each.labels[0] == "flush" for each in gpu.submissions if "conv" in each.labels)
    assert repeat.stream_ns == repeat.queued_ns == 120 * US + EVENT_GPU_NS
    assert (repeat.conv_ns, repeat.host_ns) == (100 * US + EVENT_GPU_NS, 20 * US)
    assert (repeat.flush_ns, repeat.host_late_ns) == (500 * US + EVENT_GPU_NS, None)


def test_an_expired_gate_discards_its_block_and_halves_the_chunk(gpu):
    gpu.queue_depth = 60  # Eight iterations with events fit, and sixteen do not.
    passes = gpu.passes(GPU_BOUND, chunk=16, iterations=64)
    assert passes.chunk.iterations == 8
    assert [block.iterations for block in passes.gathered[Pass.QUEUED_LAUNCHES].blocks] == [8] * 8


def test_a_gate_that_keeps_expiring_costs_only_the_queued_passes(gpu):
    gpu.queue_depth = 0
    repeat, _ = gpu.repeat(HOST_BOUND, iterations=64)
    assert (repeat.queued_ns, repeat.conv_ns) == (None, None)
    assert "the conv call blocks" in repeat.passes[Pass.QUEUED].reason
    assert repeat.stream_ns == pytest.approx(200 * US, rel=0.02)


@pytest.mark.parametrize(
    ("gpu_ns", "queue_depth", "chunk"),
    [(US, 1024, 64), (US, 100, 16), (3 * MS, 1024, 4)],
    ids=["640 entries", "the queue", "20 ms"],
)
def test_the_chunk_is_half_of_the_largest_trial(gpu, gpu_ns, queue_depth, chunk):
    gpu.queue_depth = queue_depth
    assert find_chunk(gpu.timer, [step("conv", US, gpu_ns)], launches=1).iterations == chunk


@pytest.mark.parametrize("variable", ["CUDA_LAUNCH_BLOCKING", "NV_COMPUTE_PROFILER_PERFWORKS_DIR"])
def test_the_gate_is_not_used_where_launches_wait(gpu, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    gpu.submissions.clear()
    assert find_chunk(gpu.timer, GPU_BOUND, launches=2).iterations == 0
    assert gpu.submissions == []


@pytest.mark.parametrize(("clock_moves", "warm_ups"), [(False, 1), (True, 6)])
def test_every_pass_is_warmed_in_its_own_mode_only_if_the_clock_moves(gpu, clock_moves, warm_ups):
    gpu.timer.tick_ns()
    began_ns = gpu.now_ns
    gpu.passes(GPU_BOUND, iterations=2, warmup_ns=100 * MS, clock_moves=clock_moves)
    assert (gpu.now_ns - began_ns) // (100 * MS) == warm_ups
    assert (sum(each.gated for each in gpu.submissions) > 100) == clock_moves


@pytest.mark.parametrize("tick_ns", [32, 1024])
def test_the_tick_is_recorded_and_its_rounding_is_no_stall(gpu, tick_ns):
    gpu.tick_ns = tick_ns
    repeat, _ = gpu.repeat([step("conv", US, 10 * US)], iterations=400)
    assert (repeat.tick_ns, repeat.stall_ns, repeat.unattributed_ns) == (tick_ns, 0, 0)
    assert repeat.conv_ns == pytest.approx(10 * US + EVENT_GPU_NS, rel=0.02)
    assert repeat.passes[Pass.QUEUED_LAUNCHES].blocks == (50 if tick_ns == 1024 else 25)


def test_events_that_queued_behind_other_work_give_no_tick_until_it_is_over(gpu):
    gpu._run(gpu.now_ns, 100 * MS)
    assert gpu.timer.tick_ns() is None
    gpu.tick_ns = 32
    assert gpu.timer.tick_ns() == 32


def test_an_anchor_is_the_tightest_of_its_tries(gpu):
    gpu.anchor_pauses_ns = cycle([MS, 0, MS])
    assert gpu.timer.measure(GPU_BOUND, 2, BRACKETED).brackets.clock_error_ns == WAKE_NS


def test_a_probe_of_the_clock_that_was_held_up_gives_no_reading(gpu):
    assert gpu.timer.measure(GPU_BOUND, 2, FREE).gpu_mhz == 1000
    gpu.probe_hole_ns = MS
    assert gpu.timer.measure(GPU_BOUND, 2, FREE).gpu_mhz is None


def test_the_gate_gives_up_after_250_ms_and_names_the_call_that_blocked(gpu):
    gated = BlockMode(gated=True, bracketed=False)
    gpu.timer.measure([step("conv", 249 * MS, US)], 1, gated)
    with pytest.raises(GateExpiredError, match="relu"):
        gpu.timer.measure([step("conv", US, US), step("relu", 251 * MS, US)], 1, gated)


def test_a_clock_that_moves_during_a_pass_has_every_later_pass_warmed_in_full(gpu):
    # Only the first pass's measured block, of 500 iterations, runs at another clock.
    gpu.mhz = lambda gated: 900 if gpu.submissions[-1].iterations == 500 else 1000
    gpu.passes(GPU_BOUND, chunk=64, iterations=1000, warmup_ns=500 * MS)
    assert sum(each.gated for each in gpu.submissions) > 500
