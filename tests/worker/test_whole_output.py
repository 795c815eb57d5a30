"""The whole-output check. CuPy cannot run on the simulator, so NumPy stands in under its name."""

import pytest

from bench.model.summary import Status
from tests.product import LAYER, ROOT

LARGE = [LAYER | {"input": "1x4x80x80"}]
ELEMENTS = 8 * 80 * 80
STAND_IN = """
import types, numpy
from numpy import *
asnumpy = numpy.asarray
def get_default_memory_pool():
    return types.SimpleNamespace(free_all_blocks=lambda: None)
"""


def sweep_with_cupy(product, source, layers=LARGE):
    (product.folder / "modules").mkdir()
    (product.folder / "modules/cupy.py").write_text(source)
    path = f"{ROOT}:{product.folder / 'modules'}"
    return product.sweep(layers=layers, variables={"PYTHONPATH": path})


def test_cupy_widens_the_check_to_every_element(product):
    padded = {"name": "fused", "filters": 5, "precision": "int8", "sequence": ["conv_bias_relu"]}
    outcome = sweep_with_cupy(product, STAND_IN, [*LARGE, LARGE[0] | padded])
    for record in outcome.summary.cases:
        assert (record.status, record.error.elements) == (Status.OK, ELEMENTS)
    assert not any("CuPy" in note for note in outcome.summary.notes)


def test_cupy_checks_every_element_of_a_gradient(product):
    directions = {"direction": ["backward_data", "backward_filter"], "algorithms": ["ALGO_1"]}
    layer = {"input": "2x48x16x16", "filters": 40, "kernel": 3, **directions}
    records = sweep_with_cupy(product, STAND_IN, [layer]).summary.cases
    assert [(each.status, each.error.elements) for each in records] == [
        (Status.OK, 2 * 48 * 16 * 16),
        (Status.OK, 40 * 48 * 9),
    ]


def test_an_element_outside_the_sample_can_make_a_case_wrong(product):
    one_element_off = """
from bench.check import reference
from bench.worker import whole_output
def whole(xp, geometry, operands, true=reference.whole_reference):
    values = true(xp, geometry, operands)
    sampled = reference.sample_reference(geometry, operands).indices
    values.reshape(-1)[numpy.setdiff1d(numpy.arange(values.size), sampled)[0]] += 1
    return values
whole_output.whole_reference = whole
"""
    record = sweep_with_cupy(product, STAND_IN + one_element_off).rows["IMPLICIT_GEMM"]
    assert (record.status, record.repeats) == (Status.WRONG, [])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise ImportError('libcublas is missing')", "libcublas is missing"),
        ("import os; os.abort()", "SIGABRT"),
        (STAND_IN + "def asarray(a, *r, **k): return numpy.asarray(a, *r, **k)[::-1]", ""),
    ],
    ids=["import", "crash", "miscomputes"],
)
def test_cupys_failure_is_only_a_note(product, source, words):
    outcome = sweep_with_cupy(product, source)
    record = outcome.rows["IMPLICIT_GEMM"]
    assert (record.status, outcome.status) == (Status.OK, 0)
    assert 0 < record.error.elements < ELEMENTS
    (note,) = [note for note in outcome.summary.notes if "CuPy" in note]
    assert words in note
