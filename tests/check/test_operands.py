import struct

import numpy as np
import pytest

from bench.check.operands import decode, encode, make_operands, round_to
from bench.check.reference import whole_reference
from bench.model.axes import Layout
from bench.model.geometry import Geometry
from bench.model.operation import Operation
from bench.model.precision import DataType
from tests.check.emulation import square

FLOATS = (DataType.FP32, DataType.FP16, DataType.BF16)


def raw(values, storage, layout=Layout.NCHW):
    return np.frombuffer(encode(np.asarray(values, np.float32), storage, layout).data, np.uint8)


def test_operands_are_the_same_every_time():
    first, second = (make_operands(Operation(square(3, 9, 3)), DataType.FP16) for _ in range(2))
    assert np.array_equal(first.x, second.x)
    assert np.array_equal(first.w, second.w)


@pytest.mark.parametrize("layout", Layout)
@pytest.mark.parametrize("storage", [*FLOATS, DataType.INT8])
@pytest.mark.parametrize("spatial", [(30_000,), (5, 7), (3, 4, 5)])
def test_operands_survive_the_device_unchanged(spatial, storage, layout):
    ones = (1,) * len(spatial)
    x = make_operands(Operation(Geometry((2, 3, *spatial), 4, ones, ones, ones, ones)), storage).x
    stored = raw(x, storage, layout)
    assert x.dtype == np.float32
    assert stored.size == x.size * storage.size_bytes
    assert np.array_equal(decode(stored, x.shape, storage, layout), x)


def test_nhwc_puts_channels_innermost():
    values = np.arange(12).reshape(1, 3, 2, 2)
    stored = raw(values, DataType.FP32, Layout.NHWC).view(np.float32)
    assert stored.tolist() == [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]


def test_sixteen_bit_formats_have_their_standard_bits():
    assert raw([[1, -2.5]], DataType.FP16).tobytes() == struct.pack("<2e", 1, -2.5)
    assert raw([[1, -2.5]], DataType.BF16).tobytes() == struct.pack("<2H", 0x3F80, 0xC020)


def test_bf16_rounds_to_nearest_and_ties_to_even():
    values = np.float32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -1 - 2**-9])
    assert round_to(values, DataType.BF16).tolist() == [1, 1 + 2**-6, 1 + 2**-7, -1]


@pytest.mark.parametrize("storage", FLOATS)
def test_poison_stays_nan(storage):
    poison = decode(np.full(16, 0xFF, np.uint8), (16 // storage.size_bytes,), storage, Layout.NCHW)
    assert np.isnan(poison).all()
    assert np.isnan(round_to(poison, storage)).all()


@pytest.mark.parametrize(("channels", "kernel"), [(1, 1), (64, 3), (25_000, 3)])
def test_fp16_neither_overflows_nor_underflows_whatever_the_fan_in(channels, kernel):
    geometry = Geometry((2, channels, 6, 6), 8, (kernel,) * 2, (1, 1), (0, 0), (1, 1))
    operands = make_operands(Operation(geometry), DataType.FP16)
    for values in (operands.x, operands.w):
        assert abs(values).min() > 100 * np.finfo(np.float16).smallest_normal
    assert whole_reference(np, Operation(geometry), operands).std() == pytest.approx(1, abs=0.2)
