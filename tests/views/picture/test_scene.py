import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.model.columns import sums
from bench.model.timeline import Calls, Ops, TraceSource
from bench.trace.analysis import analyse
from bench.trace.builder import TimelineBuilder
from bench.views.picture.scene import KINDS, LaneKind, build_scene
from bench.views.picture.text import TextTimeline, sparkline
from bench.views.picture.thinning import merged_count, thin_scene, thin_series

SEEDED = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def small_scene(ranges=(("conv", 0, 4000), ("relu", 50_000, 58_000))):
    """Two kernels queued in good time, then a third that the host launches late."""
    builder = TimelineBuilder()
    for each in ranges:
        builder.range(*each)
    launches = [
        ("computeOffsetsKernel", 0, 2000, 10_000, 20_000),
        ("gemm", 2000, 4000, 22_000, 40_000),
        ("activation", 50_000, 58_000, 60_000, 70_000),
    ]
    for number, (name, called, returned, start, end) in enumerate(launches):
        builder.call("cudaLaunchKernel", called, returned, correlation=number)
        builder.op(name, start, end, correlation=number)
    return build_scene(analyse(builder.build(TraceSource("test"))), 0, of_case=True)


def listed(marks):
    rows = zip(marks.kind, marks.start_ns.tolist(), marks.end_ns.tolist(), strict=True)
    return [(KINDS[kind], start, end) for kind, start, end in rows]


def test_work_is_told_apart_and_gaps_are_split_by_cause():
    scene = small_scene()
    assert [kind for kind, *_ in listed(scene.marks(LaneKind.WORK))] == ["helper", "main", "step"]
    assert listed(scene.marks(LaneKind.GAPS)) == [
        ("turnaround", 20_000, 22_000),
        ("host_work", 40_000, 50_000),
        ("launch", 50_000, 58_000),
        ("turnaround", 58_000, 60_000),
    ]


def test_the_queue_holds_what_is_launched_and_not_finished():
    scene = small_scene()
    assert scene.depth_times_ns.tolist() == [2000, 4000, 20_000, 40_000, 58_000, 70_000]
    assert scene.depths.tolist() == [1, 2, 1, 0, 1, 0]


def test_nested_ranges_get_a_lane_each():
    scene = small_scene([("outer", 0, 60_000), ("inner", 1000, 5000)])
    lanes = [lane for lane in scene.lanes if lane.kind is LaneKind.RANGES]
    assert [scene.names[lane.marks.name[0]] for lane in lanes] == ["outer", "inner"]


def test_the_text_timeline_shows_the_same_and_explains_only_what_it_drew():
    timeline = TextTimeline(60_000, width=30)
    rows = {title: cell.text for title, cell in timeline.rows(small_scene(), 10_000)}
    assert rows == {
        "host": "····················▄▄▄▄······",
        "GPU": "▓▓▓▓▓_█████████~~~~~~~~~_▒▒▒▒▒",
    }
    assert "~ waiting for the host" in timeline.key()
    assert "copy" not in timeline.key()


def test_a_sparkline_keeps_a_single_spike():
    assert sparkline([1] * 700 + [100] + [1] * 299, width=10) == "▁▁▁▁▁▁▁█▁▁"
    assert (sparkline([]), sparkline([0, 0])) == ("", "▁▁")
    assert sparkline([0, float("nan"), 0.45], high=1) == "▁·▄"


@SEEDED
@given(st.integers(0, 1000), st.integers(1, 4000), st.integers(100, 600))
def test_thinning_keeps_each_kinds_time_the_largest_gap_and_its_budget(seed, count, most):
    chance = np.random.default_rng(seed)
    times_ns = np.cumsum(1 + (3000 * chance.pareto(1.5, 2 * count)).astype(np.int64))
    shared = {"name": 0, "correlation": np.arange(count)}
    builder = TimelineBuilder()
    builder.name("kernel")
    builder.add(Ops.of(start_ns=times_ns[::2], end_ns=times_ns[1::2], **shared))
    builder.add(Calls.of(start_ns=times_ns[::2] - 900, end_ns=times_ns[::2] - 100, **shared))
    scene = build_scene(analyse(builder.build(TraceSource("test"))), 0)
    thinned = thin_scene(scene, most)

    assert sum(len(lane.marks) for lane in thinned.lanes) <= 1.3 * most
    assert merged_count(thinned) > 0 or count < most
    assert thinned.depths.max() == scene.depths.max()
    for lane, thin in zip(scene.lanes, thinned.lanes, strict=True):
        whole, kept = lane.marks, thin.marks
        kept_ns = np.where(kept.count > 1, kept.filled_ns, kept.duration_ns)
        totals_ns = sums(whole.kind, whole.duration_ns, len(KINDS))
        assert (sums(kept.kind, kept_ns, len(KINDS)) == totals_ns).all()
        assert kept.count.sum() == len(whole)
        assert kept_ns[kept.count == 1].max(initial=0) == whole.duration_ns.max(initial=0)


def test_a_thinned_series_keeps_dips_as_well_as_neighbouring_spikes():
    values = np.full(100_000, 50)
    values[[7, 8, 9, 60_000]] = 900, 800, 700, 1
    kept = thin_series(values, 90)
    assert len(kept) <= 90
    assert {7, 8, 9, 60_000} <= set(kept.tolist())
