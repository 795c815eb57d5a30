import pytest
from msgspec.structs import replace

from bench.analysis.groups import Entry
from bench.analysis.roofline import Bottleneck, peak_share
from bench.analysis.sweep import SweepResult
from bench.model.peaks import Arithmetic
from bench.model.records import split_by_cudnn
from bench.model.summary import Status
from bench.store.reader import read_summary
from tests.product import ROOT
from tests.views.peaks import PEAKS, pointwise, timed, with_peaks
from tests.views.summaries import MIB, repeat


def share_of(case, **fields):
    return peak_share(Entry(case), with_peaks(case, **fields))


@pytest.mark.parametrize(
    ("case", "limit", "least_us"),
    [
        (timed(50), Bottleneck.ARITHMETIC, 23.12),
        (timed(50, "WINOGRAD"), Bottleneck.ARITHMETIC, 23.12 / 2.25),
        (pointwise(50, size=200), Bottleneck.L2, 6.4),
        (pointwise(50, size=200, cache="cold"), Bottleneck.MEMORY, 25.6),
        (pointwise(200, size=400), Bottleneck.MEMORY, 102.4),
        # A large memset of scratch memory pushes a small layer out of L2.
        (replace(pointwise(50, size=200), tensor_bytes=8 * MIB), Bottleneck.MEMORY, 25.6),
        (pointwise(50, size=200, need=64 * MIB), Bottleneck.L2, 6.4),
        # Each kernel is a launch of 3 µs, and the events around them add 2.
        (timed(8, size=4), Bottleneck.LAUNCHES, 5),
        (timed(50, kernels=["tile"] * 10), Bottleneck.LAUNCHES, 32),
    ],
)
def test_the_peak_that_allows_least_is_the_limit(case, limit, least_us):
    share = share_of(case)
    assert share.limit is limit
    assert share.share * share.time_ns / 1000 == pytest.approx(least_us, rel=0.001)


def test_a_loop_that_waits_for_the_host_is_limited_by_launches_and_keeps_its_share():
    share = share_of(timed(50, stream_us=100))
    assert (share.limit, share.roof) == (Bottleneck.LAUNCHES, Bottleneck.ARITHMETIC)
    assert share.share == share_of(timed(50)).share


def test_a_share_is_never_clipped_and_a_low_one_explains_nothing():
    fast, usual, slow = (share_of(timed(conv_us)) for conv_us in (10, 50, 500))
    assert fast.share == pytest.approx(2.312, rel=0.001)
    assert [each.above_roof for each in (fast, usual, slow)] == [True, False, False]
    assert [each.explained for each in (fast, usual, slow)] == [True, True, False]


def test_a_quick_run_has_a_share_only_where_the_convolution_is_the_whole_iteration():
    quick = {"repeats": [repeat(50, conv_ns=None)]}
    assert share_of(timed(50, **quick)).share == share_of(timed(50)).share
    assert share_of(timed(50, sequence=("conv", "relu"), **quick)) is None


def test_there_is_no_share_without_a_sound_time_and_every_peak_that_it_needs():
    assert share_of(timed(50), peaks=None) is None
    assert share_of(timed(50, precision="fp16")) is None
    assert share_of(timed(50, status=Status.WRONG)) is None
    assert share_of(timed(50), peaks=replace(PEAKS, l2=None)) is None
    assert share_of(timed(50), peaks=replace(PEAKS, launch_ns=-1)) is None
    assert share_of(timed(50), peaks=replace(PEAKS, memory=None)) is not None


def test_each_cudnn_has_its_own_arithmetic_also_once_the_run_is_split():
    rates = {"8.9": 5, "9.3": 10}
    arithmetic = [Arithmetic(precision="tf32", cudnn=name, tflops=rates[name]) for name in rates]
    run = with_peaks(
        *(timed(50, cudnn=name) for name in rates),
        peaks=replace(PEAKS, arithmetic=arithmetic),
        cudnns={name: {} for name in rates},
    )
    for runs in ([run], split_by_cudnn(run).values()):
        shares = [each.share for one in runs for each in SweepResult(one).peak_shares.values()]
        assert shares == pytest.approx([0.925, 0.462], abs=0.001)


def test_the_small_layers_of_a_real_network_are_limited_by_launches():
    run = read_summary(ROOT / "results/h200/ultraface")
    assert SweepResult(run).peak_shares == {}
    # These peaks are made up, in the region of an H200's.
    run.peaks = replace(
        PEAKS,
        launch_ns=1900,
        l2=replace(PEAKS.l2, gbps=6000),
        arithmetic=[Arithmetic(precision="tf32", tflops=250)],
    )
    shares = SweepResult(run).peak_shares.values()
    assert len(shares) == 37
    assert all(each.roof is Bottleneck.LAUNCHES and 0.1 < each.share < 0.8 for each in shares)
