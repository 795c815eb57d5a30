"""What the simulator computes, against NumPy."""

import itertools

import numpy as np

from tests.child import simulated
from tests.simulator import layer as dnn
from tests.simulator.layer import Layer
from tests.simulator.rig import Rig, cu, ok


def reference(layer, pad=(1, 1), stride=(1, 1), dilation=(1, 1)):
    w = layer.w_values
    x = np.pad(layer.x_values, [(0, 0), (0, 0), *((p, p) for p in pad)])
    groups, spatial = x.shape[1] // w.shape[1], layer.y_shape[2:]
    y = np.zeros(layer.y_shape)
    for tap in itertools.product(*map(range, w.shape[2:])):
        axes = zip(tap, dilation, stride, spatial, strict=True)
        window = x[(..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes))]
        window = window.reshape(len(x), groups, w.shape[1], -1)
        weights = w[(..., *tap)].reshape(groups, -1, w.shape[1])
        y += (weights @ window).reshape(y.shape)
    return y


def error(layer):
    expected = reference(layer)
    return np.linalg.norm(layer.output() - expected) / np.linalg.norm(expected)


@simulated(overrides=f"memory_bytes={1 << 40}")
def test_random_geometry_agrees_with_numpy():
    rig, random = Rig(), np.random.default_rng(1)
    for rank, channels_last, _ in itertools.product((2, 3), (False, True), range(12)):
        n, groups, channels, filters = random.integers(1, [3, 4, 10, 12]).tolist()
        kernel, stride, dilation, pad = (random.integers(1, 4, rank) for _ in range(4))
        size = (kernel - 1) * dilation + random.integers(1, 6, rank)
        geometry = {"pad": (pad - 1).tolist(), "stride": [*stride], "dilation": [*dilation]}
        shapes = (n, groups * channels, *size), (groups * filters, channels, *kernel)
        layer = Layer(rig, *shapes, **geometry, channels_last=channels_last, math=dnn.FMA_MATH)
        layer.step(dnn.PRECOMP)
        assert np.allclose(layer.output(), reference(layer, **geometry), atol=1e-4)


@simulated(overrides=f"memory_bytes={1 << 40}")
def test_each_precision_has_its_own_rounding_error():
    rig = Rig()
    half = {"dtype": dnn.HALF, "math": dnn.TENSOR_MATH}
    for options, low, high in [
        ({"math": dnn.FMA_MATH}, 1e-8, 1e-6),
        ({"math": dnn.DEFAULT_MATH}, 2e-4, 4e-4),
        (half, 1.5e-4, 3e-4),
        ({**half, "compute": dnn.HALF}, 1e-3, 6e-3),
        ({"dtype": dnn.BFLOAT16}, 1e-3, 2.5e-3),
    ]:
        layer = Layer(rig, (1, 32, 9, 9), (16, 32, 3, 3), **options)
        layer.step(dnn.PRECOMP)
        assert low < error(layer) < high


@simulated()
def test_half_results_round_as_numpy_does_from_subnormals_to_infinity():
    rig = Rig()
    layer = Layer(rig, (1, 1, 1, 0x7C00), (1, 1, 1, 1), pad=(0, 0), dtype=dnn.HALF)
    x = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    for factor in np.float16([0.3, -1.7]):
        w = np.array([factor])
        layer.x.value, layer.w.value = rig.upload(x), rig.upload(w)
        layer.step()
        with np.errstate(over="ignore"):
            assert np.array_equal(layer.output().ravel(), x * factor)


@simulated()
def test_writes_land_in_stream_order_on_poisoned_memory():
    rig = Rig()
    layer = Layer(rig)
    assert np.isnan(layer.output()).all()
    layer.relu()
    assert np.isnan(layer.output()).all()
    layer.step()
    ok(cu.cuMemsetD8Async(layer.x.value, 0, layer.x_values.size * 4, rig.stream))
    ok(cu.cuMemFree(layer.w.value))  # neither may change a result that is still to be computed
    layer.relu()
    ok(rig.launch("bench_fill", layer.y.value + 48, 72))
    expected = np.maximum(reference(layer), 0).ravel()
    expected[12:30] = 0
    assert np.allclose(layer.output().ravel(), expected, atol=1e-4)
    assert rig.download(layer.y.value + 201, 6) == rig.download(layer.y.value, 208)[201:207]
    assert rig.download(layer.workspace.value + (3 << 30), 4) == b"\xff" * 4


@simulated()
def test_own_relu_kernels_zero_by_the_sign_bit_up_to_their_count():
    rig = Rig()
    for name, dtype in [("bench_relu32", np.float32), ("bench_relu16", np.float16)]:
        values = np.array([1, -2, -np.nan, 3, -4], dtype)
        pointer = rig.upload(values)
        ok(rig.launch(name, pointer, 4))
        assert np.frombuffer(rig.download(pointer, values.nbytes), dtype).tolist() == [
            1,
            0,
            0,
            3,
            -4,
        ]


@simulated("wrong")
def test_only_winograd_is_wrong_and_the_searches_avoid_it():
    layer = Layer(Rig())
    for algorithm in set(range(8)) - {dnn.DIRECT}:
        layer.step(algorithm)
        assert (error(layer) > 0.1) == (algorithm == dnn.WINOGRAD)
    for results in (layer.heuristic(), layer.find()):
        assert [r.algorithm for r in results[-2:]] == [dnn.WINOGRAD, dnn.DIRECT]


@simulated()
def test_the_heuristic_can_miss_what_find_finds():
    layer = Layer(Rig(), (1, 64, 14, 14), (64, 64, 3, 3))
    guessed = layer.heuristic()
    assert (guessed[0].algorithm, guessed[0].math) == (dnn.PRECOMP, dnn.TENSOR_MATH)
    assert guessed[0].memory == layer.need(dnn.PRECOMP) > 0
    assert [r.algorithm for r in guessed if r.status] == [dnn.DIRECT]
    layer.step()
    layer.workspace_bytes = 0
    assert [r.algorithm for r in layer.find() if not r.status] == [dnn.IMPLICIT_GEMM]
    assert np.isnan(layer.output()).all()
    layer.workspace_bytes = 1 << 30
    assert layer.find()[0].algorithm == dnn.IMPLICIT_GEMM


@simulated(overrides="heuristic_conversion=1")
def test_the_heuristic_can_suggest_converting_to_half():
    layer = Layer(Rig(), (1, 64, 28, 28), (64, 64, 3, 3), math=dnn.FMA_MATH)
    assert layer.heuristic()[0].math == dnn.CONVERSION_MATH


@simulated()
def test_unsupported_is_a_status_and_not_a_violation():
    rig = Rig()
    for options, supported in [
        ({"stride": (2, 2)}, [0, 1, 2, 5]),
        ({"stride": (3, 3)}, [0, 1, 2]),
        ({"dilation": (2, 2)}, [0, 1, 2]),
        ({"channels_last": True}, [0, 1]),
        ({"x": (1, 8, 40, 40), "w": (8, 8, 33, 33)}, [0, 1, 2, 4]),
        ({"x": (1, 8, 4, 300)}, [0, 1, 2, 5, 6, 7]),
        ({"w": (8, 8, 5, 5)}, [0, 1, 2, 4, 5, 7]),
    ]:
        layer = Layer(rig, **options)
        statuses = [layer.forward(algorithm) for algorithm in range(8)]
        assert [i for i, s in enumerate(statuses) if not s.startswith("NOT_SUPPORTED")] == supported
        assert statuses.count("SUCCESS") == len(supported)
    assert rig.count("violations") == 0
