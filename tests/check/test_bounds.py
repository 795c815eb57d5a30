"""Honest rounding, emulated, must pass with room to spare."""

from functools import partial

import numpy as np
import pytest

from bench.check.bounds import error_bounds
from bench.check.compare import compare
from bench.check.operands import make_operands
from bench.check.reference import whole_reference
from bench.model.candidate import Algorithm, Engine
from bench.model.operation import Operation
from bench.model.precision import PRESETS, MathType
from bench.model.summary import Resolved
from tests.check.emulation import PRECISIONS, direct, fft, square, winograd

# Algorithm, filter size, emulation. 9x9 tiles keep no digit in less than fp32, and cuDNN's kernel
# for half storage is named winogradForwardData9x9_5x5<float, __half>.
METHODS = {
    "direct": (Algorithm.IMPLICIT_GEMM, 3, direct),
    "fft": (Algorithm.FFT, 5, fft),
    "winograd2x2": (Algorithm.WINOGRAD, 3, partial(winograd, tile=2)),
    "winograd4x4": (Algorithm.WINOGRAD_NONFUSED, 3, partial(winograd, tile=4)),
    "winograd9x9": (
        Algorithm.WINOGRAD_NONFUSED,
        5,
        partial(winograd, tile=9, inner=PRESETS["fp32"]),
    ),
}
every_precision = pytest.mark.parametrize("precision", PRECISIONS, ids=lambda each: each.name)


def emulate(method, precision, channels, size, **layer):
    algorithm, kernel, convolve = METHODS[method]
    geometry = square(channels, size, kernel, **layer)
    operands = make_operands(Operation(geometry), precision.storage)
    actual = convolve(geometry, operands, precision)
    expected = whole_reference(np, Operation(geometry), operands)
    return actual, expected, Operation(geometry), precision, Resolved(algorithm, precision.math)


@every_precision
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("channels", [1, 32, 512])
def test_emulated_rounding_passes_with_room(channels, method, precision):
    error = compare(*emulate(method, precision, channels, 12, filters=4))
    assert 0 < error.rms * 4 < error.rms_bound
    assert error.max * 2 < error.max_bound


@every_precision
@pytest.mark.parametrize("method", METHODS)
def test_any_single_element_passes_even_where_its_sum_cancels(method, precision):
    actual, expected, *rest = emulate(method, precision, 32, 9)
    actual, expected = actual.ravel(), expected.ravel()
    nearest_zero, most_wrong = np.argmin(abs(expected)), np.argmax(abs(actual - expected))
    for index in (nearest_zero, most_wrong):
        assert compare(actual[[index]], expected[[index]], *rest).acceptable


@every_precision
@pytest.mark.parametrize("method", METHODS)
def test_an_input_smaller_than_its_filter_passes(method, precision):
    assert compare(*emulate(method, precision, 32, 1, filters=100)).acceptable


@pytest.mark.parametrize(
    ("method", "name", "channels"),
    [
        ("direct", "bf16", 1),
        ("direct", "fp16-true", 4),
        ("fft", "fp16", 4),
        ("winograd4x4", "fp16", 1),
        ("winograd4x4", "bf16", 1),
        ("winograd4x4", "bf16", 8),
        ("winograd9x9", "fp32", 1),
        ("winograd9x9", "fp32", 8),
    ],
)
def test_the_tail_of_the_errors_fits_a_billion_elements(method, name, channels):
    actual, expected, *rest = emulate(method, PRESETS[name], channels, 36, filters=32, images=8)
    errors = abs(actual - expected)
    # An exponential tail, which is heavier than the real one, carried on for five more decades.
    one_in_1e3, one_in_1e4 = np.quantile(errors, [1 - 1e-3, 1 - 1e-4])
    one_in_1e9 = one_in_1e4 + 5 * (one_in_1e4 - one_in_1e3)
    assert one_in_1e9 < error_bounds(*rest, 10**9).max


@pytest.mark.parametrize(("asked", "done"), [("fp32", "tf32"), ("fp16", "fp16-true")])
def test_coarser_arithmetic_than_was_asked_for_fails(asked, done):
    actual, expected, operation, *_ = emulate("direct", PRESETS[done], 256, 8)
    resolved = Resolved(Algorithm.IMPLICIT_GEMM, PRESETS[asked].math)
    assert not compare(actual, expected, operation, PRESETS[asked], resolved).acceptable


def test_the_math_type_that_really_ran_sets_the_bounds():
    actual, expected, operation, precision, resolved = emulate("direct", PRESETS["tf32"], 8, 8)
    exact = Resolved(resolved.algorithm, MathType.FMA)
    assert compare(actual, expected, operation, precision, resolved).acceptable
    assert not compare(actual, expected, operation, precision, exact).acceptable


@pytest.mark.parametrize(
    ("method", "name", "notes"),
    [
        ("direct", "tf32", ["TENSOR_CORE"]),
        ("winograd9x9", "fp32", ["WINOGRAD", "WINOGRAD_TILE_13x13"]),
    ],
)
def test_an_engine_may_round_only_as_its_notes_say(method, name, notes):
    actual, expected, operation, precision, _ = emulate(method, PRESETS[name], 8, 36)
    noted, silent = (Resolved.of_engine(Engine(7), precision.math, each) for each in (notes, []))
    assert compare(actual, expected, operation, precision, noted).acceptable
    assert not compare(actual, expected, operation, precision, silent).acceptable
