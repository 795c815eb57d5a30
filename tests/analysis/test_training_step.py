"""Totals of a run with several directions."""

from math import hypot

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.operation import Direction
from tests.views.summaries import US, record, summary

FORWARD, DATA, FILTER = Direction


def passes(layer, *times, **fields):
    """A layer with a time in each direction, or None where it lacks one."""
    return [
        record("FFT", [0.99 * time, time, 1.01 * time], layer=layer, direction=each, **fields)
        for each, time in zip(Direction, times, strict=False)
        if time
    ]


def totals(*cases):
    """The direction and time of each total. A training step has None for its direction."""
    found = SweepResult(summary(*cases)).networks
    return [(each.variant.direction, round(each.best.mean / US)) for each in found]


def test_a_step_adds_up_the_three_directions_with_their_noise():
    result = SweepResult(summary(*passes("stem", 10, None, 30), *passes("b", 1, 2, 3, count=4)))
    step = result.main_network
    assert [part.best.mean / US for part in step.parts] == pytest.approx([14, 8, 42])
    assert step.best.mean == pytest.approx(64 * US)
    assert step.best.noise == pytest.approx(hypot(*(part.best.noise for part in step.parts)))
    assert step.variant.unmatched == ()


@pytest.mark.parametrize("unlike", [{"precision": "fp16"}, {"layout": "NHWC"}, {"api": "graph"}])
def test_a_step_never_adds_unlike_settings(unlike):
    cases = *passes("a", 1, 2), *passes("a", None, None, 4, **unlike)
    assert totals(*cases) == [(FORWARD, 1), (DATA, 2), (FILTER, 4)]


def test_each_batch_has_a_step_of_its_own():
    cases = *passes("a", 1, 2, 4), *passes("a", 10, 20, 40, input=(8, 64, 56, 56))
    assert totals(*cases)[:2] == [(None, 7), (None, 70)]


def test_the_gradients_of_a_few_layers_make_no_step():
    assert None not in dict(totals(*passes("a", 1, 2, 4), *passes("b", 8), *passes("c", 16)))


def test_a_transposed_convolution_belongs_to_the_inference_even_if_it_mirrors_a_layer():
    assert totals(*passes("up", None, 2), *passes("down", 1)) == [(FORWARD, 3)]


def test_a_gradient_that_a_log_lists_as_a_layer_is_no_part_of_the_inference():
    cases = *passes("a", 1), *passes("b", None, 2), *passes("c", None, None, 4)
    assert totals(*cases) == [(None, 7), (FORWARD, 1), (DATA, 2), (FILTER, 4)]
