"""Real faults must fail, however much room the precision and the algorithm are given."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from bench.check.compare import compare
from bench.check.operands import Operands, make_operands
from bench.check.reference import sample_reference, whole_reference
from bench.model.candidate import NAMED_ALGORITHMS, Algorithm
from bench.model.geometry import Geometry
from bench.model.operation import Operation
from bench.model.precision import PRESETS, DataType, MathType
from bench.model.summary import Resolved
from tests.check.emulation import PRECISIONS, square

LAYERS = {
    "3x3": square(16, 56, 3, filters=16),
    "5x5": square(16, 56, 5, filters=16),
    "deep": square(512, 7, 3, filters=64),
    "depthwise": replace(square(32, 56, 3, filters=32), groups=32),
}
GEMM = Resolved(Algorithm.GEMM, MathType.FMA)


@cache
def outputs(layer):
    geometry = LAYERS[layer]
    operands = make_operands(Operation(geometry), DataType.BF16)
    right = whole_reference(np, Operation(geometry), operands)
    pad = geometry.pad[0]
    wrapped = np.pad(operands.x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], "wrap")
    unpadded = replace(geometry, input=wrapped.shape, pad=(0, 0))

    def with_value(index, value):
        changed = right.copy()
        changed[index] = value
        return changed

    faults = {
        "nan": with_value((-1, -1, -1, -1), np.nan),
        "infinity": with_value((0, 0, 0, 0), np.inf),
        "zeros": np.zeros_like(right),
        "flipped filter": whole_reference(
            np, Operation(geometry), Operands(operands.x, operands.w[..., ::-1, ::-1])
        ),
        "wrapped border": whole_reference(np, Operation(unpadded), Operands(wrapped, operands.w)),
        "blank last row": with_value((..., -1, slice(None)), 0),
        "blank last channel": with_value((slice(None), -1), 0),
        "relu applied": np.maximum(right, 0),
    }
    return sample_reference(Operation(geometry), operands), right, faults


@pytest.mark.parametrize("precision", PRECISIONS, ids=lambda each: each.name)
@pytest.mark.parametrize("layer", LAYERS)
def test_every_fault_fails_on_the_sample_with_every_algorithm(layer, precision):
    sample, right, faults = outputs(layer)

    def passes(output, algorithm):
        taken, resolved = output.ravel()[sample.indices], Resolved(algorithm, precision.math)
        return compare(
            taken, sample.values, Operation(LAYERS[layer]), precision, resolved
        ).acceptable

    for algorithm in NAMED_ALGORITHMS:
        assert passes(right, algorithm)
        assert [name for name, output in faults.items() if passes(output, algorithm)] == []


def test_errors_are_relative_to_the_references_rms():
    expected = np.full((2, 100_000), 2.0)
    actual = np.asfortranarray(expected, np.float32)
    actual[1, -1] = 3
    error = compare(actual, expected, Operation(LAYERS["3x3"]), PRESETS["fp32"], GEMM)
    assert (error.max, error.elements) == (0.5, 200_000)
    assert error.rms == pytest.approx(0.5 / 200_000**0.5)


def test_an_output_that_is_not_finite_has_no_error_figure():
    error = compare(
        np.float32([1, np.nan]), np.ones(2), Operation(LAYERS["3x3"]), PRESETS["fp32"], GEMM
    )
    assert (error.rms, error.max, error.acceptable) == (None, None, False)


def test_zeros_fail_where_padding_makes_the_reference_small():
    geometry = square(8, 1, 5, filters=128)
    expected = whole_reference(
        np, Operation(geometry), make_operands(Operation(geometry), DataType.BF16)
    )
    resolved = Resolved(Algorithm.WINOGRAD_NONFUSED, MathType.TENSOR_OP)
    assert not compare(
        0 * expected, expected, Operation(geometry), PRESETS["bf16"], resolved
    ).acceptable


def test_a_layer_that_reads_only_padding_must_give_zeros():
    geometry = Geometry((1, 4, 3), 4, (1,), (7,), (4,), (1,))
    expected = whole_reference(
        np, Operation(geometry), make_operands(Operation(geometry), DataType.FP32)
    )
    assert compare(
        np.zeros(expected.shape), expected, Operation(geometry), PRESETS["fp32"], GEMM
    ).acceptable
    assert not compare(
        expected + 0.01, expected, Operation(geometry), PRESETS["fp32"], GEMM
    ).acceptable


def test_shapes_are_never_broadcast():
    with pytest.raises(ValueError, match="shapes"):
        compare(np.ones(1), np.ones(4), Operation(LAYERS["3x3"]), PRESETS["fp32"], GEMM)
