"""The backward references are right, and their bounds tell rounding from faults."""

import tracemalloc
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
import pytest

from bench.check.compare import compare
from bench.check.operands import Operands, make_operands
from bench.check.reference import sample_reference, whole_reference
from bench.model.candidate import LEGACY_ALGORITHMS, Algorithm, Engine
from bench.model.geometry import Geometry
from bench.model.operation import Direction, Operation
from bench.model.precision import PRESETS, DataType
from bench.model.summary import Resolved
from tests.check.emulation import PRECISIONS, filter_gradient, square, winograd_filter_gradient
from tests.check.test_reference import LARGE, random_geometry, with_scipy

DATA, FILTER = Direction.BACKWARD_DATA, Direction.BACKWARD_FILTER
each_direction = pytest.mark.parametrize("direction", [DATA, FILTER], ids=lambda each: each.value)
every_precision = pytest.mark.parametrize("precision", PRECISIONS, ids=lambda each: each.name)


def by_scattering(operation, operands, border="constant"):
    """Goes through the taps, and sends y's gradient back along each, as the chain rule does."""
    geometry = operation.geometry
    images, groups = geometry.input[0], geometry.groups
    pads = [(0, 0), (0, 0), *((pad, pad) for pad in geometry.pad)]
    of_x = operation.direction is DATA
    x = np.pad(np.zeros(geometry.input) if of_x else operands.x.astype(float), pads, border)
    w = operands.w.astype(float) if of_x else np.zeros(geometry.filter)
    dy = operands.y.astype(float).reshape(images, groups, geometry.filters // groups, -1)
    for tap in np.ndindex(geometry.kernel):
        axes = zip(tap, geometry.dilation, geometry.stride, geometry.output[2:], strict=True)
        seen = x[(..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes))]
        weights = w[(..., *tap)]
        if of_x:
            grouped = weights.reshape(groups, -1, weights.shape[1])
            seen += np.einsum("ngkp,gkc->ngcp", dy, grouped).reshape(seen.shape)
        else:
            grouped = seen.reshape(images, groups, weights.shape[1], -1)
            weights += np.einsum("ngkp,ngcp->gkc", dy, grouped).reshape(weights.shape)
    inner = (slice(pad, pad + n) for pad, n in zip(geometry.pad, geometry.input[2:], strict=True))
    return x[(..., *inner)] if of_x else w


@each_direction
@pytest.mark.parametrize("seed", range(60))
def test_the_reference_agrees_with_scattering_and_is_the_adjoint_of_scipys(seed, direction):
    geometry = random_geometry(seed)
    operation = Operation(geometry, direction)
    operands = make_operands(operation, DataType.FP32)
    expected = by_scattering(operation, operands)
    for budget in (10**9, geometry.flops // 10):
        actual = whole_reference(np, operation, operands, budget)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)

    # For any v, the gradient times v equals dy times the forward pass with v in that place.
    probe = np.random.default_rng(seed).standard_normal(operation.result_shape)
    forward = with_scipy(geometry, replace(operands, **{operation.result.value: probe}))
    assert np.vdot(actual, probe) == pytest.approx(np.vdot(forward, operands.y), abs=1e-9)


@each_direction
@pytest.mark.parametrize("seed", range(30))
def test_no_element_sums_more_products_than_the_operation_says(seed, direction):
    operation = Operation(random_geometry(seed), direction)
    ones = {name.value: np.ones(operation.shape(name)) for name in operation.operands}
    assert by_scattering(operation, Operands(**ones)).max() <= operation.terms


@each_direction
@pytest.mark.parametrize(
    "geometry",
    [*LARGE, square(96, 20, 3, filters=80, images=3), square(8, 12, 9, filters=40)],
    ids=lambda geometry: geometry.filter_label,
)
def test_a_sample_is_small_right_and_reaches_every_corner(geometry, direction):
    operation = Operation(geometry, direction)
    operands = make_operands(operation, DataType.FP16)
    sample = sample_reference(operation, operands)
    assert sample.indices.size < 19_000
    expected = by_scattering(operation, operands).ravel()[sample.indices]
    np.testing.assert_allclose(sample.values, expected, rtol=0, atol=1e-12)
    taken = np.zeros(operation.result_shape, bool)
    taken.flat[sample.indices] = True
    corners = np.ix_(*[[0, -1]] * geometry.rank)
    assert taken[0, 0][corners].all()
    assert taken[-1, -1][corners].all()


@each_direction
def test_a_large_batch_and_image_are_summed_within_the_budget(direction):
    operation = Operation(square(4, 150, 3, filters=4, images=4), direction)
    operands = make_operands(operation, DataType.FP32)
    budget = 100_000  # All the patches would be 32 times this.
    tracemalloc.start()
    try:
        actual = whole_reference(np, operation, operands, budget)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes - actual.nbytes < 3 * 8 * budget
    np.testing.assert_allclose(actual, by_scattering(operation, operands), rtol=0, atol=1e-11)


FAULTY_LAYERS = {
    "3x3": square(16, 28, 3, filters=16, images=2),
    "batch": square(4, 28, 3, filters=4, images=32),
    "deep": square(128, 7, 3, filters=64, images=2),
    "strided": Geometry((2, 8, 29, 29), 16, (3, 3), (2, 2), (1, 1), (1, 1)),
    "depthwise": replace(square(32, 28, 3, filters=32, images=2), groups=32),
}


@cache
def outputs(layer, direction):
    geometry = FAULTY_LAYERS[layer]
    operation = Operation(geometry, direction)
    operands = make_operands(operation, DataType.BF16)
    right = by_scattering(operation, operands)
    short = operands.y.copy()
    short[..., -1, :] = 0
    faults = {
        "zeros": np.zeros_like(right),
        "last row of dy left out": by_scattering(operation, replace(operands, y=short)),
        "shifted by one": np.roll(right, 1, axis=-1),
    }
    if direction is DATA:
        flipped = replace(operands, w=operands.w[..., ::-1, ::-1])
        faults["flipped filter"] = by_scattering(operation, flipped)
    else:
        faults["flipped filter"] = right[..., ::-1, ::-1]
        faults["wrapped border"] = by_scattering(operation, operands, "wrap")
    return operation, sample_reference(operation, operands), right, faults


@each_direction
@every_precision
@pytest.mark.parametrize("layer", FAULTY_LAYERS)
def test_zeros_a_flipped_filter_and_a_wrong_border_are_found(layer, precision, direction):
    operation, sample, right, faults = outputs(layer, direction)

    def passes(values, algorithm):
        resolved = Resolved(algorithm, precision.math)
        taken = values.ravel()[sample.indices]
        return compare(taken, sample.values, operation, precision, resolved).acceptable

    for algorithm in LEGACY_ALGORITHMS[direction]:
        assert passes(right, algorithm)
        missed = {name for name, values in faults.items() if passes(values, algorithm)}
        # A border is a small part of each of w's sums, which the coarsest arithmetic can hide.
        coarse = precision.name == "fp16-true" or (
            precision.name == "bf16" and algorithm.startswith("WINOGRAD")
        )
        if direction is FILTER and coarse:
            missed -= {"last row of dy left out", "wrapped border"}
        assert missed == set(), algorithm


def emulated_error(emulate, precision, resolved, images, size):
    operation = Operation(square(2, size, 3, filters=4, images=images), FILTER)
    operands = make_operands(operation, precision.storage)
    actual = emulate(operation.geometry, operands, precision)
    return compare(actual, whole_reference(np, operation, operands), operation, precision, resolved)


@every_precision
@pytest.mark.parametrize(("images", "size"), [(1, 4), (16, 28)])
@pytest.mark.parametrize(
    ("algorithm", "parts"), [(Algorithm.ALGO_1, 1), (Algorithm.ALGO_0, 16), (Algorithm.ALGO_3, 256)]
)
def test_emulated_sums_over_batch_and_image_pass_with_room(
    algorithm, parts, images, size, precision
):
    def emulate(*arguments):
        return filter_gradient(*arguments, parts)

    error = emulated_error(emulate, precision, Resolved(algorithm, precision.math), images, size)
    assert 0 < error.rms * 3 < error.rms_bound
    assert error.max * 2 < error.max_bound


@every_precision
@pytest.mark.parametrize(("images", "size"), [(1, 4), (16, 28)])
def test_an_emulated_winograd_filter_gradient_passes_with_room(images, size, precision):
    resolved = Resolved(Algorithm.WINOGRAD_NONFUSED, precision.math)
    error = emulated_error(winograd_filter_gradient, precision, resolved, images, size)
    assert 0 < error.rms * 3 < error.rms_bound
    assert error.max * 2 < error.max_bound


@pytest.mark.parametrize("name", ["tf32", "fp16", "bf16"])
def test_the_winograd_engine_that_has_no_note_passes_and_no_other_may_err_so_much(name):
    precision = PRESETS[name]

    def passes(engine):
        resolved = Resolved.of_engine(engine, precision.math)
        return emulated_error(winograd_filter_gradient, precision, resolved, 16, 28).acceptable

    assert passes(Engine(17))
    assert passes(Engine(17, ((25, 1),)))
    assert not passes(Engine(1))


def test_only_a_candidate_that_splits_its_sums_may_round_their_parts():
    precision = PRESETS["bf16"]

    def passes(resolved):
        def emulate(*arguments):
            return filter_gradient(*arguments, 512)

        return emulated_error(emulate, precision, resolved, 8, 16).acceptable

    assert passes(Resolved(Algorithm.ALGO_0, precision.math))
    assert passes(Resolved.of_engine(Engine(20), precision.math, ["NONDETERMINISTIC"]))
    assert not passes(Resolved(Algorithm.ALGO_1, precision.math))
    assert not passes(Resolved.of_engine(Engine(1), precision.math))


def test_an_engine_gets_the_bounds_of_the_algorithm_that_its_notes_name():
    operation, precision = Operation(square(8, 8, 3)), PRESETS["fp32"]

    def bound(resolved):
        ones = np.ones(prod(operation.result_shape))
        return compare(ones, ones, operation, precision, resolved).rms_bound

    for algorithm, notes in (("GEMM", []), ("FFT", ["FFT"]), ("WINOGRAD", ["WINOGRAD_TILE_6x6"])):
        engine = Resolved.of_engine(Engine(2), precision.math, notes)
        assert bound(engine) == bound(Resolved(algorithm, precision.math))
