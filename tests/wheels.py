"""Marks the tests that install other versions of cuDNN into bench's cache."""

import os

import pytest

needs_wheels = pytest.mark.skipif(
    not os.environ.get("BENCH_TEST_WHEELS"),
    reason="it downloads gigabytes of cuDNN wheels; set BENCH_TEST_WHEELS=1 to run it",
)
