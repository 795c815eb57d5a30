"""int8, the bias and ReLU: honest arithmetic passes, and each likely fault does not."""

import numpy as np
import pytest

from bench.check.compare import compare
from bench.check.operands import make_bias, make_operands, output_scale, round_to
from bench.check.reference import expected_output, sample_reference, step_is_right, whole_reference
from bench.model.axes import Layout
from bench.model.candidate import Algorithm
from bench.model.case import Case, Step, StepKind
from bench.model.precision import PRESETS
from bench.model.summary import Resolved
from tests.check.emulation import square

LAYERS = {
    "shortest sum": square(4, 24, 1),
    "padded": square(3, 12, 3, filters=6, images=2),
    "long sum": square(512, 10, 3),
    "very long sum": square(4096, 6, 5, filters=16),
}


class Output:
    """A case's sums, scale and bias, shaped to be combined."""

    def __init__(self, geometry, precision, kind):
        self.case = Case(
            "a", geometry, PRESETS[precision], Layout.NHWC, (Step(kind),), Algorithm.GEMM, 0
        )
        self.operation, self.storage = self.case.operation, self.case.precision.storage
        self.operands = make_operands(self.operation, self.storage)
        self.sums = whole_reference(np, self.operation, self.operands)
        self.scaled = self.sums.astype(np.float32) * output_scale(self.operation, self.storage)
        self.bias = make_bias(self.operation, self.storage)[:, None, None]

    def error(self, actual):
        expected = expected_output(self.case, self.sums.reshape(-1))
        resolved = Resolved(Algorithm.GEMM, self.case.precision.math)
        return compare(actual.reshape(-1), expected, self.operation, self.case.precision, resolved)


def saturated(values):
    return np.clip(values, -128, 127)


@pytest.fixture(scope="module", params=LAYERS)
def int8(request):
    return Output(LAYERS[request.param], "int8", StepKind.CONV)


def test_int8_is_exact_in_float_arithmetic_whichever_way_ties_go(int8):
    assert np.abs(int8.sums).max() < 2**24
    for rounded in (np.rint(int8.scaled), np.floor(int8.scaled + 0.5)):
        error = int8.error(saturated(rounded))
        assert (error.acceptable, error.max, error.max_bound) == (True, 0, 0)


def test_each_int8_fault_is_found(int8):
    right = saturated(np.rint(int8.scaled))
    one_off = right.copy()
    one_off.flat[np.argmin(np.abs(right - int8.scaled))] += 1
    faults = {
        "truncates": saturated(np.trunc(int8.scaled)),
        "ignores alpha": saturated(int8.sums),
        "writes nothing": np.full_like(right, -1),
        "one element off by one": one_off,
        "wraps": np.rint(int8.scaled).astype(np.int64).astype(np.int8),
        "saturates at -127": np.maximum(right, -127),
    }
    assert [name for name, actual in faults.items() if int8.error(actual).acceptable] == []
    assert np.mean(np.abs(right) >= 127) < 0.2


@pytest.mark.parametrize("precision", PRESETS)
def test_the_fused_output_needs_its_own_bias_and_then_relu(precision):
    output = Output(LAYERS["padded"], precision, StepKind.CONV_BIAS_RELU)
    scaled, bias = output.scaled, output.bias
    outputs = {
        "right": np.maximum(scaled + bias, 0),
        "no bias": np.maximum(scaled, 0),
        "no relu": scaled + bias,
        "relu first": np.maximum(scaled, 0) + bias,
        "another filter's bias": np.maximum(scaled + np.roll(bias, 1, axis=0), 0),
        "zeros": np.zeros_like(scaled),
    }
    errors = {name: output.error(round_to(each, output.storage)) for name, each in outputs.items()}
    assert [name for name, error in errors.items() if error.acceptable] == ["right"]


@pytest.mark.parametrize("precision", PRESETS)
def test_conv_bias_needs_the_bias_and_no_relu(precision):
    output = Output(LAYERS["padded"], precision, StepKind.CONV_BIAS)
    biased = output.scaled + output.bias
    outputs = (biased, output.scaled, np.maximum(biased, 0))
    passed = [output.error(round_to(each, output.storage)).acceptable for each in outputs]
    assert passed == [True, False, False]


def test_a_sample_gets_the_same_bias_as_the_whole_output():
    output = Output(square(4, 40, 3, images=2), "fp32", StepKind.CONV_BIAS_RELU)
    sample = sample_reference(output.operation, output.operands)
    whole = expected_output(output.case, output.sums.reshape(-1))
    assert sample.indices.size < whole.size
    sampled = expected_output(output.case, sample.values, sample.indices)
    assert np.allclose(sampled, whole[sample.indices])


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_a_bias_step_must_add_each_filters_own_value(precision):
    output = Output(LAYERS["padded"], precision, StepKind.CONV)
    before = round_to(output.scaled, output.storage)

    def is_right(bias):
        after = round_to(before + bias, output.storage)
        flat = (before.reshape(-1), after.reshape(-1), np.arange(before.size))
        return step_is_right(output.case, StepKind.BIAS, *flat)

    assert is_right(output.bias)
    assert not any(map(is_right, (0, 2 * output.bias, output.bias[::-1])))
