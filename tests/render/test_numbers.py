from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.render.numbers import bytes_rounded_up, time_scale

UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


@settings(max_examples=200, derandomize=True, database=None)
@given(st.integers(1, 1 << 42))
def test_a_printed_workspace_is_enough_and_at_most_one_percent_more(size_bytes):
    number, unit = bytes_rounded_up(size_bytes).split()
    assert size_bytes <= Fraction(number) * UNITS[unit] <= size_bytes * 1.01


@pytest.mark.parametrize(
    ("size_bytes", "text"), [(0, "0"), (16 << 20, "16 MiB"), ((16 << 20) + 1, "16.1 MiB")]
)
def test_a_round_size_is_not_raised(size_bytes, text):
    assert bytes_rounded_up(size_bytes) == text


@pytest.mark.parametrize(
    ("times_ns", "unit", "texts"),
    [
        ([2_340, 5e6, None], "µs", ["2.3", "5000.0", "-"]),
        ([2.345e6, 5e8], "ms", ["2.35", "500.00"]),
        ([-10, 3_000], "µs", ["0.0", "3.0"]),
    ],
)
def test_a_table_has_one_unit_that_suits_its_shortest_time(times_ns, unit, texts):
    scale = time_scale(times_ns)
    assert (scale.unit, list(map(scale.format, times_ns))) == (unit, texts)
