import pytest
from msgspec.structs import replace

from bench.analysis.demand import demand_of
from tests.views.summaries import GEMM, on_graph, record

DIRECT = 2 * 64 * 64 * 56 * 56 * 9
X_ELEMENTS, W_ELEMENTS = 64 * 56 * 56, 64 * 64 * 9


def demand(case):
    return demand_of(case, case.resolved)


@pytest.mark.parametrize(
    ("case", "saving", "tile"),
    [
        (record(GEMM), 1, None),
        (record("WINOGRAD"), 2.25, (2, 2)),
        (record("heuristic", picks="WINOGRAD_NONFUSED"), 4, (4, 4)),
        (record("WINOGRAD_NONFUSED", direction="backward_data"), 4, (4, 4)),
        (record("FFT_TILING"), 4.5, None),
        (on_graph("rank1", notes=("WINOGRAD", "WINOGRAD_TILE_4x4")), 2.25, (2, 2)),
        (on_graph("rank1", notes=("WINOGRAD",)), 4, (4, 4)),
        (on_graph("rank1", notes=("FFT",)), 4.5, None),
        (on_graph("rank1", picks="eng4", notes=()), 4.5, None),
        (on_graph("rank1", picks="eng17", notes=(), direction="backward_filter"), 4, (4, 4)),
        (on_graph("rank1", picks="eng17", notes=()), 1, None),
    ],
)
def test_a_transform_does_less_arithmetic(case, saving, tile):
    assert demand(case).operations == pytest.approx(DIRECT / saving)
    assert demand(case).winograd_tile == tile


def test_winograd_counts_whole_tiles_and_has_larger_ones_for_5x5():
    small = demand(record("WINOGRAD_NONFUSED", size=7))
    assert small.operations == 2 * 64 * 64 * 4 * 36
    five = replace(record("WINOGRAD_NONFUSED", size=9), kernel=(5, 5), pad=(2, 2))
    assert (demand(five).winograd_tile, demand(five).operations) == ((9, 9), 2 * 64 * 64 * 169)


def test_a_transform_that_does_more_than_the_direct_method_gets_no_credit_for_it():
    one_by_one = demand(replace(record("FFT"), kernel=(1, 1), pad=(0, 0)))
    assert (one_by_one.operations, one_by_one.fft) == (DIRECT / 9, False)


def test_traffic_is_each_tensor_once_with_a_fused_bias_and_no_workspace():
    plain = 4 * (2 * X_ELEMENTS + W_ELEMENTS)
    assert demand(record(need=1 << 30)).traffic_bytes == plain
    assert demand(record(precision="fp16")).traffic_bytes == plain / 2
    assert demand(record(sequence=("conv", "bias"))).traffic_bytes == plain
    assert demand(record(sequence=("conv_bias_relu",))).traffic_bytes == plain + 4 * 64


def test_a_long_stride_skips_part_of_x_unless_x_is_written():
    def traffic_bytes(direction):
        case = replace(record(direction=direction), kernel=(1, 1), pad=(0, 0), stride=(2, 2))
        return demand(case).traffic_bytes - 4 * 64 * 64

    assert traffic_bytes("forward") == traffic_bytes("backward_filter") == 4 * X_ELEMENTS / 2
    assert traffic_bytes("backward_data") == 4 * X_ELEMENTS * 1.25


def test_groups_divide_the_work_and_int8_padding_adds_to_it():
    assert demand(replace(record(), groups=64)).operations == DIRECT / 64
    assert demand(replace(record("WINOGRAD"), groups=4)).operations == DIRECT / 4 / 2.25
    padded = demand(record(precision="int8", filters=61))
    assert (padded.operations, padded.traffic_bytes) == (DIRECT, 2 * X_ELEMENTS + W_ELEMENTS)
