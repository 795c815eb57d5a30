"""A run states the oldest format whose readers would understand it."""

import json

import pytest

from bench.model.candidate import Engine
from bench.model.precision import MathType
from bench.model.records import new_record
from bench.model.summary import Resolved, Summary
from bench.store.reader import decode_summary
from bench.store.writer import encode_summary
from tests.config.typed import cases


@pytest.mark.parametrize(
    ("top", "number"),
    [
        ("api: legacy\ndirection: forward\ndeterministic: false\nsequence: conv_bias_relu", 1),
        ("api: [legacy, graph]", 2),
        ("direction: [forward, backward_filter]", 2),
        ("deterministic: true", 2),
        ("sequence: [[conv], [conv_bias]]", 2),
    ],
)
def test_only_a_new_axis_or_step_makes_a_run_format_2(top, number):
    run = Summary(cases=[new_record(case) for case in cases(top)])
    assert json.loads(encode_summary(run))["format"] == number


def test_an_engine_is_stored_with_its_knobs_and_notes_and_stays_hashable():
    record = new_record(cases("api: graph")[0])
    engine = Engine.of(28, [(3, 0), (9, -1), (2, 3)])
    record.resolved = Resolved.of_engine(engine, MathType.DEFAULT, ["TENSOR_CORE"])
    stored = encode_summary(Summary(cases=[record]))
    assert json.loads(stored)["cases"][0]["resolved"] == {
        "algorithm": "eng28_k2=3_k3=0",
        "math": "DEFAULT",
        "engine": "eng28_k2=3_k3=0",
        "knobs": [[2, 3], [3, 0]],
        "notes": ["TENSOR_CORE"],
    }
    assert {decode_summary(stored, "").cases[0].resolved} == {record.resolved}
