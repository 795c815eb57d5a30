import pickle
import tracemalloc
from math import prod
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from bench.check.operands import make_operands
from bench.check.reference import sample_reference, whole_reference
from bench.model.geometry import Geometry
from bench.model.operation import Operation
from bench.model.precision import DataType
from tests.check.emulation import square

LARGE = [
    Geometry((3, 4, 5000), 20, (9,), (2,), (4,), (3,), 2),
    Geometry((4, 6, 57, 41), 50, (3, 5), (1, 2), (1, 2), (1, 1)),
    Geometry((2, 40, 30, 30), 40, (3, 3), (1, 1), (1, 1), (1, 1), 40),
    Geometry((2, 3, 11, 20, 17), 9, (3, 3, 3), (1, 1, 1), (1, 1, 1), (1, 2, 1), 3),
    Geometry((300, 8, 1, 1), 300, (1, 1), (1, 1), (0, 0), (1, 1)),
]


def random_geometry(seed):
    generator = np.random.default_rng(seed)
    rank = 1 + seed % 3

    def draw(low, high):
        return tuple(generator.integers(low, high + 1, rank).tolist())

    images, groups, channels, filters = generator.integers(1, 4, 4).tolist()
    kernel, pad, dilation = draw(1, 4), draw(0, 4), draw(1, 3)
    axes = zip(kernel, dilation, pad, draw(0, 6), strict=True)
    sizes = (max(1, (k - 1) * d + 1 - 2 * p) + extra for k, d, p, extra in axes)
    shape = (images, groups * channels, *sizes)
    return Geometry(shape, groups * filters, kernel, draw(1, 3), pad, dilation, groups)


def with_scipy(geometry, operands):
    x = np.pad(operands.x.astype(float), [(0, 0), (0, 0), *((p, p) for p in geometry.pad)])
    w = np.zeros((*geometry.filter[:2], *geometry.reach))
    w[(..., *(slice(None, None, step) for step in geometry.dilation))] = operands.w
    strided = tuple(slice(None, None, step) for step in geometry.stride)
    y = np.empty(geometry.output)
    for image, k in np.ndindex(y.shape[:2]):
        channels = np.split(x[image], geometry.groups)[k * geometry.groups // geometry.filters]
        y[image, k] = signal.correlate(channels, w[k], "valid")[0][strided]
    return y


@pytest.mark.parametrize("seed", range(60))
def test_reference_agrees_with_scipy_however_it_is_tiled(seed):
    geometry = random_geometry(seed)
    operands = make_operands(Operation(geometry), DataType.FP32)
    expected = with_scipy(geometry, operands)
    for budget in (geometry.flops, geometry.flops // 20):
        actual = whole_reference(np, Operation(geometry), operands, budget)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("geometry", LARGE, ids=lambda geometry: geometry.filter_label)
def test_sample_is_small_right_and_reaches_every_corner(geometry):
    operands = make_operands(Operation(geometry), DataType.FP16)
    pickled = pickle.dumps(sample_reference(Operation(geometry), operands))
    sample = pickle.loads(pickled)
    assert len(pickled) < 300_000
    assert sample.indices.size < prod(geometry.output)
    whole = whole_reference(np, Operation(geometry), operands)
    np.testing.assert_allclose(sample.values, whole.ravel()[sample.indices], rtol=0, atol=1e-12)

    taken = np.zeros(geometry.output, bool)
    taken.flat[sample.indices] = True
    corners = np.ix_(*[[0, -1]] * len(geometry.kernel))
    assert taken[0, 0][corners].all()
    assert taken[-1, -1][corners].all()
    for axis, size in enumerate(geometry.output):
        stretches = np.array_split(taken, min(size, 20), axis)
        assert all(stretch.any() for stretch in stretches)


def test_a_small_output_is_sampled_whole():
    geometry = square(4, 10, 3)
    sample = sample_reference(
        Operation(geometry), make_operands(Operation(geometry), DataType.FP32)
    )
    assert sample.indices.tolist() == list(range(800))


def test_huge_dilation_and_padding_cost_no_memory():
    geometry = Geometry((1, 2, 3, 3, 3), 2, (3,) * 3, (1,) * 3, (10**5,) * 3, (10**5,) * 3)
    operands = make_operands(Operation(geometry), DataType.FP32)
    centre_tap = np.einsum("ncdhw,kc->nkdhw", operands.x, operands.w[:, :, 1, 1, 1], dtype=float)
    np.testing.assert_allclose(
        whole_reference(np, Operation(geometry), operands), centre_tap, atol=1e-12
    )


def test_whole_reference_works_within_its_budget():
    geometry = square(64, 64, 3, filters=4)
    operands = make_operands(Operation(geometry), DataType.FP32)
    budget = 100_000  # all the patches would be 24 times this
    tracemalloc.start()
    try:
        output = whole_reference(np, Operation(geometry), operands, budget)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes - output.nbytes < 2 * 8 * budget


class DeviceArray:
    """Like CuPy's, it never turns into a host array unasked."""

    def __init__(self, values):
        self.get = lambda: values

    def astype(self, dtype):
        return DeviceArray(self.get().astype(dtype))

    def reshape(self, *shape):
        return DeviceArray(self.get().reshape(*shape))

    def __getitem__(self, key):
        return DeviceArray(self.get()[key])


def test_host_and_device_arrays_are_never_mixed():
    xp = SimpleNamespace(
        float64=np.float64,
        asarray=DeviceArray,
        take=lambda array, indices, axis: DeviceArray(array.get().take(indices.get(), axis)),
        matmul=lambda left, right: DeviceArray(left.get() @ right.get()),
    )
    geometry = square(4, 10, 3)
    operands = make_operands(Operation(geometry), DataType.FP32)
    actual = whole_reference(xp, Operation(geometry), operands)
    np.testing.assert_allclose(actual, with_scipy(geometry, operands), atol=1e-12)


@pytest.mark.gpu
@pytest.mark.parametrize("geometry", LARGE, ids=lambda geometry: geometry.filter_label)
def test_cupy_agrees_with_numpy(geometry):
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("CuPy finds no GPU")
    operands = make_operands(Operation(geometry), DataType.FP32)
    expected = whole_reference(np, Operation(geometry), operands)
    np.testing.assert_allclose(
        whole_reference(cupy, Operation(geometry), operands), expected, atol=1e-12
    )
