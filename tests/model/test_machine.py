"""Tests which boards count as alike."""

import pytest

from bench.model.machine import unlike
from tests.views.fleets import ORIN


@pytest.mark.parametrize(
    "field", ["device", "power_mode", "gpu_max_mhz", "clocks_locked", "cudnn", "driver", "method"]
)
def test_hardware_mode_and_versions_set_boards_apart(field):
    (sentence,) = unlike({"a": {field: "x"}, "b": {field: "y"}, "c": {field: "x"}})
    assert sentence == f"They differ in {field.replace('_', ' ')}: x on a and c; y on b."


def test_two_gpus_of_one_machine_and_unknown_values_are_alike():
    first = ORIN | {"variables": ["CUDA_VISIBLE_DEVICES=0"], "python": "3.10", "driver": "540"}
    second = ORIN | {"variables": ["CUDA_VISIBLE_DEVICES=1"], "python": "3.12", "driver": None}
    assert unlike({"a": first, "b": second | {"gpu_max_mhz": 1300.0}}) == []
